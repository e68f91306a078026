//! An application's credentials, exchanged for a JWT that every replica can check.

use carteiro_core::signature::{sign_jwt, verify_jwt};
use carteiro_core::{ActorType, ClientId, Fingerprint, Role};
use carteiro_store::access::KeyHash;
use carteiro_store::audit::Actor;
use carteiro_store::tenants::Application;
use chrono::Utc;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::http_layer::call::{Answer, Call, ok};
use crate::{Api, Caller, Error, Fault};

const LIFE_SECONDS: i64 = 2 * 3600;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct PluggyCredentials {
    client_id: String,
    client_secret: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct PluggyToken {
    api_key: String,
}

#[derive(Deserialize)]
struct Claims {
    sub: ClientId,
    exp: i64,
    /// Stands for the secret that signed in. The last release's tokens have none.
    secret: Option<String>,
}

pub(super) async fn sign_in(mut call: Call) -> Answer {
    let PluggyCredentials { client_id, client_secret } = call.json().await?;
    let found = call.api.store().applications().find(client_id.parse().map_err(|_| Fault::NoValidCredentials)?).await?;
    let application = found.filter(|found| found.accepts(&client_secret));
    let application = application.ok_or(Fault::NoValidCredentials)?;
    admit(&call.api, &caller(&application)).await?;
    let now = Utc::now().timestamp();
    let end = application.expires_at.map_or(i64::MAX, |end| end.timestamp()).min(now + LIFE_SECONDS);
    let claims = json!({"sub": application.client_id, "iat": now, "exp": end, "secret": mark_of_secret(&application)});
    ok(PluggyToken { api_key: sign_jwt(signing_key(&call.api).as_bytes(), &claims.to_string()) })
}

/// The application is read each time, so that its tokens end with it and with its secret.
pub(super) async fn signed_in(call: &mut Call) -> Result<(Caller, ClientId), Error> {
    let token = call.headers.get("x-api-key").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let claims = verify_jwt::<Claims>(signing_key(&call.api).as_bytes(), token);
    let claims = claims.filter(|claims| claims.exp > Utc::now().timestamp()).ok_or(Fault::NoValidToken)?;
    let application = call.api.store().applications().find(claims.sub).await?;
    let application = application
        .filter(|it| !it.has_expired && claims.secret.as_ref().is_none_or(|mark| *mark == mark_of_secret(it)));
    let caller = caller(&application.ok_or(Fault::NoValidToken)?);
    admit(&call.api, &caller).await?;
    Ok((caller.claiming(call.headers.get("carteiro-actor"))?, claims.sub))
}

/// A restore revives deleted applications, so none is let in during the hold.
async fn admit(api: &Api, caller: &Caller) -> Result<(), Error> {
    api.admit(caller)?;
    if api.is_restore_held().await? { Err(Fault::KeyRestored.into()) } else { Ok(()) }
}

fn mark_of_secret(application: &Application) -> String {
    Fingerprint::of(application.secret_hash.as_bytes()).to_string()
}

/// It manages endpoints as an admin does. The handlers keep it to its own.
fn caller(application: &Application) -> Caller {
    let actor = Actor {
        name: format!("application {}", application.client_id),
        actor_type: Some(ActorType::Application),
        role: Role::Admin,
        key_id: None,
    };
    Caller {
        actor,
        tenant: Some((application.tenant_id, application.tenant_key)),
        key_hash: None,
        limits: Default::default(),
    }
}

/// From a setting that all replicas share, so that nothing in the database can forge a token.
fn signing_key(api: &Api) -> KeyHash {
    KeyHash::of(&format!("pluggy tokens\n{}", api.0.settings.operator_key.expose_secret()))
}
