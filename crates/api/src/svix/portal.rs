//! Portal tokens. Only the Svix-style API asks for them, so they open nothing else.

use carteiro_core::{ActorType, Role};
use carteiro_store::access::KeyHash;
use carteiro_store::audit::Actor;
use carteiro_store::svix::{App, PortalGrant, PortalRights};
use chrono::TimeDelta;
use serde_json::json;

use crate::access::caller::Limits;
use crate::access::sessions::NewDashboardLink;
use crate::actions::new_credential;
use crate::{Api, Caller, Error, Fault, Permission};

const PREFIX: &str = "appsk_crt_";
const USER: &str = "app portal";

/// A caller with a key, or with a portal token.
#[derive(Clone)]
pub struct Visitor {
    pub caller: Caller,
    pub portal: Option<Portal>,
}

#[derive(Clone)]
pub struct Portal {
    token: KeyHash,
    pub rights: PortalRights,
}

impl Visitor {
    pub(crate) fn reads_secrets(&self) -> bool {
        self.portal.as_ref().map_or(self.caller.may(Permission::Operate), |portal| !portal.rights.read_only)
    }
}

fn role(rights: &PortalRights) -> Role {
    if rights.read_only { Role::Member } else { Role::Admin }
}

impl Api {
    /// Gives a dashboard link, and a token. An owner cannot, since the token reads secrets and its key does not.
    pub async fn open_portal(
        &self,
        caller: &Caller,
        app: &App,
        rights: PortalRights,
        lifetime: TimeDelta,
    ) -> Result<(String, String), Error> {
        caller.require(Permission::Operate)?;
        let (token, role) = (new_credential(PREFIX), role(&rights));
        let (tenant_key, user) = (Some(app.key.to_string()), USER.to_owned());
        let link = NewDashboardLink {
            tenant_key,
            role,
            user,
            language: None,
            next: None,
            embed: None,
            rights: rights.clone(),
        };
        let lifetime = caller.lifetime_within(lifetime, self.store().now());
        let link = self.create_dashboard_link(caller, link).await?;
        let grant = PortalGrant { key: caller.key_hash.ok_or(Fault::NoValidKey)?, tenant: (app.id, app.key), rights };
        let audit = caller.did("portal_token.create", USER, json!({"role": role}));
        let created = self.store().svix().create_portal_token(KeyHash::of(&token), &grant, lifetime, &audit).await?;
        if created { Ok((link.url, token)) } else { Err(Fault::TenantNotFound.into()) }
    }

    pub async fn close_portal(&self, caller: &Caller, portal: &Portal) -> Result<(), Error> {
        Ok(self
            .store()
            .svix()
            .end_portal_token(portal.token, &caller.did("portal_token.revoke", USER, json!({})))
            .await?)
    }

    /// `None` for anything but a portal token.
    pub(crate) async fn portal_visitor(&self, token: &str) -> Result<Option<Visitor>, Error> {
        let Some(token) = Some(token.trim()).filter(|token| token.starts_with(PREFIX)).map(KeyHash::of) else {
            return Ok(None);
        };
        let PortalGrant { key, tenant, rights } =
            self.store().svix().portal_grant(token).await?.ok_or(Fault::NoValidKey)?;
        let behind = self.authenticate_hash(key).await?;
        let actor =
            Actor { name: USER.to_owned(), actor_type: Some(ActorType::Portal), role: role(&rights), ..behind.actor };
        let limits = Limits { portal: rights.clone(), ..behind.limits };
        // Its own hash, so that it is never given an answer that was stored for the key behind it.
        let caller = Caller { actor, tenant: Some(tenant), key_hash: Some(token), limits };
        self.admit(&caller)?;
        Ok(Some(Visitor { caller, portal: Some(Portal { token, rights }) }))
    }
}
