//! An endpoint's secret and headers, which Svix shows again and Carteiro otherwise never does.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use carteiro_core::svix::Origin;
use carteiro_core::{EndpointKey, Secrets};
use carteiro_store::Target;
use carteiro_store::management::Endpoint;
use carteiro_store::svix::EndpointNotes;
use chrono::TimeDelta;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::Visitor;
use crate::{Api, Caller, EndpointPatch, Error, Fault, Permission};

/// Long enough to hear of a refusal, and far shorter than any client's timeout.
const RESEND_ANSWER: Duration = Duration::from_millis(500);
/// Longer than any attempt that may be in the way.
const RESEND_PATIENCE: Duration = Duration::from_secs(70);

/// What the Svix-style API adds to a new endpoint, or to a change.
pub struct SvixFields {
    /// For a new one.
    pub key: Option<EndpointKey>,
    pub notes: EndpointNotes,
    pub secret_origin: Origin,
    /// By the name of each header that may be shown again, in lower case.
    pub header_origins: BTreeMap<String, Origin>,
}

impl Api {
    pub async fn svix_profile(&self) -> Result<String, Error> {
        Ok(self.store().svix_profile().await?)
    }

    /// Refuses the values that saving would refuse.
    pub fn check_endpoint(&self, change: EndpointPatch) -> Result<(), Error> {
        Ok(change.check(&self.0.sender).map(drop)?)
    }

    /// With its credentials, to change some and keep the rest. They are not to be shown.
    pub async fn target_to_change(&self, caller: &Caller, endpoint: &Endpoint) -> Result<Arc<Target>, Error> {
        caller.require(Permission::Administer)?;
        self.target_of(caller, endpoint).await
    }

    /// `None` if it may not be shown: not to this visitor, or not at all.
    pub async fn reveal_secret(&self, visitor: &Visitor, endpoint: &Endpoint) -> Result<Option<String>, Error> {
        let target = self.target_of(&visitor.caller, endpoint).await?;
        let secrets = &target.credentials.as_ref().ok_or(Fault::Undecryptable)?.secrets;
        if !visitor.reads_secrets() || secrets.origin().is_none() {
            return Ok(None);
        }
        self.audit_reading(visitor, "endpoint.read_secret", endpoint).await?;
        Ok(Some(secrets.current().to_owned()))
    }

    /// Those of the `wanted` headers that may be shown to this visitor.
    pub async fn reveal_headers(
        &self,
        visitor: &Visitor,
        endpoint: &Endpoint,
        wanted: fn(&str) -> bool,
    ) -> Result<BTreeMap<String, String>, Error> {
        let target = self.target_of(&visitor.caller, endpoint).await?;
        let headers = target.credentials.as_ref().ok_or(Fault::Undecryptable)?.headers.with_origins();
        let shown = headers.filter(|(name, _, origin)| visitor.reads_secrets() && origin.is_some() && wanted(name));
        let shown: BTreeMap<_, _> = shown.map(|(name, value, _)| (name.to_owned(), value.to_owned())).collect();
        if !shown.is_empty() {
            self.audit_reading(visitor, "endpoint.read_headers", endpoint).await?;
        }
        Ok(shown)
    }

    pub async fn rotate_secret_to(
        &self,
        caller: &Caller,
        endpoint: &Endpoint,
        next: Secrets,
        overlap: TimeDelta,
    ) -> Result<(), Error> {
        caller.require(Permission::Administer)?;
        let endpoint = self.endpoint(caller, &endpoint.endpoint_key.to_string()).await?;
        self.rotate(caller, &endpoint, &next, overlap).await.map(drop)
    }

    /// Redelivers without waiting for the outcome, and after any attempt that is under way.
    pub async fn redeliver_soon(&self, caller: &Caller, key: String) -> Result<(), Error> {
        let (api, caller, until) = (self.clone(), caller.clone(), Instant::now() + RESEND_PATIENCE);
        let work = self.0.sender.spawn(async move {
            loop {
                match api.redeliver(&caller, &key).await {
                    Err(Error { fault: Fault::BeingSent | Fault::EndpointLimited, .. }) if Instant::now() < until => {
                        sleep(RESEND_ANSWER).await;
                    }
                    ended => return ended.map(drop),
                }
            }
        });
        timeout(RESEND_ANSWER, work).await.map_or(Ok(()), |ended| ended.map_err(Error::internal)?)
    }

    async fn target_of(&self, caller: &Caller, endpoint: &Endpoint) -> Result<Arc<Target>, Error> {
        caller.require(Permission::Read)?;
        let target = self.store().target(endpoint.id).await?;
        Ok(target.filter(|target| !target.deleted && caller.reaches(target.tenant)).ok_or(Fault::EndpointNotFound)?)
    }

    /// Nothing is shown unless this is recorded.
    async fn audit_reading(&self, visitor: &Visitor, action: &'static str, endpoint: &Endpoint) -> Result<(), Error> {
        let entry = visitor.caller.did(action, endpoint.endpoint_key, json!({}));
        Ok(self.store().record_audit(Some(endpoint.tenant_id), &entry).await?)
    }
}
