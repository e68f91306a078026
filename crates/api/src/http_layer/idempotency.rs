//! `Idempotency-Key`, for any request that creates or starts something. Publishing has its own way: the `event_id`.

use axum::body::{Body, to_bytes};
use axum::response::{IntoResponse, Response};
use carteiro_core::{Fingerprint, LockKey, TenantId, WebhookKey};
use carteiro_store::access::{KeyUse, StoredAnswer, Subject};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::resources::WAIT;
use crate::{Api, Caller, Error, Fault};

pub struct Repeatable {
    pub key: Option<Vec<u8>>,
    pub path: String,
    pub body: Vec<u8>,
}

impl Repeatable {
    pub fn of(headers: &HeaderMap, path: &str, body: &[u8]) -> Self {
        Self { key: Self::key_in(headers), path: path.to_owned(), body: body.to_vec() }
    }

    /// An empty one is none.
    pub(crate) fn key_in(headers: &HeaderMap) -> Option<Vec<u8>> {
        headers.get("idempotency-key").map(|key| key.as_bytes().to_vec()).filter(|key| !key.is_empty())
    }

    /// Frozen, since a caller may repeat a request across an upgrade.
    fn fingerprint(&self, caller: &Caller) -> Fingerprint {
        let credential = caller.key_hash.as_ref().map(|hash| hash.as_bytes());
        let body = Fingerprint::of(&self.body);
        let parts = json!([self.key, credential, caller.name(), caller.tenant_key(), self.path, body]);
        Fingerprint::of(parts.to_string().as_bytes())
    }

    /// The same for every body.
    fn fingerprint_of_key(&self, caller: &Caller) -> Fingerprint {
        let credential = caller.key_hash.as_ref().map(|hash| hash.as_bytes());
        let parts = json!([self.key, credential, caller.name(), caller.tenant_key(), self.path]);
        Fingerprint::of(parts.to_string().as_bytes())
    }

    fn subject(&self, tenant: Option<TenantId>, webhook: Option<WebhookKey>, answer: &[u8]) -> Subject {
        #[derive(Deserialize)]
        struct Named {
            tenant_key: String,
        }
        let name = |json: &[u8]| {
            let named: Named = super::json::parse(json).ok()?;
            Some(named.tenant_key).filter(|name| !name.trim().is_empty())
        };
        let key = self.path.split('/').find_map(|segment| segment.trim().parse().ok());
        Subject { tenant, tenant_name: name(answer).or_else(|| name(&self.body)), key, webhook }
    }
}

impl Api {
    /// Does `work` unless the same request has had a 2xx within a day, which it then gives again. A [`TenantId`] among
    /// the extensions of the answer says whose it is, where the request does not. A [`WebhookKey`] there says whose
    /// data it holds.
    pub async fn once<Work>(
        &self,
        mut caller: Caller,
        request: Repeatable,
        work: impl FnOnce(Caller) -> Work,
    ) -> Result<Response, Error>
    where
        Work: Future<Output = Result<Response, Error>> + Send + 'static,
    {
        if request.key.is_none() {
            return work(caller).await;
        }
        let (api, fingerprint, own) = (self.clone(), request.fingerprint(&caller), caller.tenant_id());
        let key = request.fingerprint_of_key(&caller);
        caller.limits.idempotency_key = Some(key);
        let work = work(caller);
        if let Some(answer) = self.store().answers().find(fingerprint).await? {
            return repeat(answer);
        }
        let permit = self.0.resources.idempotent_requests.take_within(1, WAIT).await?;
        // A caller who hangs up is the very one who will repeat the request.
        self.detached(async move {
            let _permit = permit;
            let lock = api.0.sender.locks().try_lock(vec![lock_key(fingerprint)], 1).await?.pop();
            if let Some(answer) = api.store().answers().find(fingerprint).await? {
                return repeat(answer);
            }
            let lock = lock.ok_or(Fault::StillRunning)?;
            let answer = async {
                let response = api.first_time(key, fingerprint, work).await?;
                api.keep(&request, fingerprint, own, response).await
            };
            let answer = answer.await;
            lock.release().await;
            answer
        })
        .await
    }

    /// Does `work` if no request has used the key. The caller holds the request's lock, so an earlier use by the same
    /// request has ended without an answer.
    async fn first_time(
        &self,
        key: Fingerprint,
        request: Fingerprint,
        work: impl Future<Output = Result<Response, Error>>,
    ) -> Result<Response, Error> {
        match self.store().answers().take_key(key, request).await?.ok_or(Fault::StillRunning)? {
            KeyUse::First => {}
            KeyUse::SameRequest => return Err(Fault::AnswerLost.into()),
            KeyUse::OtherBody => return Err(Fault::OtherBody.into()),
        }
        let outcome = work.await;
        let has_failed = !outcome.as_ref().is_ok_and(|response| response.status().is_success());
        if has_failed && let Err(error) = self.store().answers().give_back_key(key).await {
            tracing::warn!(%error, "could not free the Idempotency-Key of a request that failed");
        }
        outcome
    }

    async fn keep(
        &self,
        request: &Repeatable,
        fingerprint: Fingerprint,
        own: Option<TenantId>,
        response: Response,
    ) -> Result<Response, Error> {
        if !response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let body = to_bytes(body, usize::MAX).await.map_err(Error::internal)?;
        let (tenant, webhook) = (head.extensions.get::<TenantId>(), head.extensions.get::<WebhookKey>());
        let subject = request.subject(tenant.copied().or(own), webhook.copied(), &body);
        let answer = StoredAnswer { status: head.status.as_u16(), body: String::from_utf8_lossy(&body).into_owned() };
        // The work is done, and an error would invite the caller to do it again.
        if let Err(error) = self.store().answers().keep(fingerprint, &subject, &answer).await {
            tracing::error!(%error, "could not store the answer to a request with an Idempotency-Key");
        }
        Ok(Response::from_parts(head, Body::from(body)))
    }
}

/// Shaped as a webhook's lock, so that it is never a seat's. A process that dies frees it.
fn lock_key(Fingerprint(request): Fingerprint) -> i64 {
    let bytes = std::array::from_fn(|place| request[place]);
    LockKey::Webhook(WebhookKey(uuid::Builder::from_random_bytes(bytes).into_uuid())).number()
}

fn repeat(StoredAnswer { status, body }: StoredAnswer) -> Result<Response, Error> {
    let status = StatusCode::from_u16(status).map_err(Error::internal)?;
    let json = (!body.is_empty()).then_some([(CONTENT_TYPE, "application/json")]);
    Ok((status, json, [("idempotent-replayed", "true")], Body::from(body)).into_response())
}
