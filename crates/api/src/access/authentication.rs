//! From a key to a [`Caller`].

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use carteiro_core::{ActorType, Role};
use carteiro_store::access::KeyHash;
use carteiro_store::audit::Actor;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::caller::Limits;
use crate::{Api, Caller, Error, Fault, Permission};

/// How long a key that another replica revoked still works on this one.
pub const KEYS_TRUSTED_FOR: Duration = Duration::from_secs(2);
const MOST_KNOWN: usize = 10_000;

/// Requests that bring the same key at once share one look-up.
type LookUp = Arc<OnceCell<Result<Caller, Error>>>;

/// Recently seen keys, so that publishing asks the database nothing more.
#[derive(Default)]
pub(crate) struct KnownKeys(Mutex<HashMap<KeyHash, (Instant, LookUp)>>);

impl KnownKeys {
    fn look_up(&self, hash: KeyHash) -> LookUp {
        let mut known = self.0.lock();
        if let Some((_, look_up)) = known.get(&hash).filter(|(since, _)| since.elapsed() < KEYS_TRUSTED_FOR) {
            return look_up.clone();
        }
        if known.len() >= MOST_KNOWN {
            known.clear();
        }
        let look_up = LookUp::default();
        known.insert(hash, (Instant::now(), look_up.clone()));
        look_up
    }

    pub(crate) fn forget_all(&self) {
        self.0.lock().clear();
    }
}

impl Api {
    pub(crate) async fn authenticate(&self, key: &str) -> Result<Caller, Error> {
        self.authenticate_hash(KeyHash::of(key.trim())).await
    }

    pub(crate) async fn authenticate_hash(&self, hash: KeyHash) -> Result<Caller, Error> {
        if hash == self.0.operator {
            let actor = Actor {
                name: "operator_key".to_owned(),
                actor_type: Some(ActorType::OperatorKey),
                role: Role::Operator,
                key_id: None,
            };
            return Ok(Caller { actor, tenant: None, key_hash: Some(hash), limits: Limits::default() });
        }
        let look_up = self.0.known_keys.look_up(hash);
        let caller = look_up.get_or_init(|| self.stored_caller(hash)).await.clone();
        if caller.is_err() {
            self.0.known_keys.0.lock().remove(&hash);
        }
        let caller = caller?;
        if caller.expires_at().is_some_and(|end| end <= self.store().now()) {
            Err(Fault::NoValidKey.into())
        } else {
            Ok(caller)
        }
    }

    async fn stored_caller(&self, hash: KeyHash) -> Result<Caller, Error> {
        let key = self.store().keys().authenticate(hash).await?.ok_or(Fault::NoValidKey)?;
        let name = key.name.unwrap_or_else(|| format!("key {}", key.key_id));
        let actor = Actor { name, actor_type: Some(ActorType::Key), role: key.role, key_id: Some(key.key_id) };
        let limits = Limits {
            expires_at: key.expires_at,
            support: key.support,
            restored: key.restored,
            tenant_keys: key.tenant_keys.map(Into::into),
            event_types: key.event_types.map(Into::into),
            ..Limits::default()
        };
        Ok(Caller { actor, tenant: key.tenant_id.zip(key.tenant_key), key_hash: Some(hash), limits })
    }

    /// `Carteiro-Tenant`: an operator becomes that tenant's admin. A tenant's own key gains nothing by it.
    pub(crate) async fn acting_for(&self, caller: Caller, named: &str) -> Result<Caller, Error> {
        caller.require(Permission::Read)?;
        let tenant = self.named_tenant(&caller, named).await?;
        if caller.role() != Role::Operator {
            return Ok(caller);
        }
        if tenant.closed_at.is_some() {
            return Err(Fault::TenantClosed.into());
        }
        let actor = Actor { role: Role::Admin, ..caller.actor };
        Ok(Caller { actor, tenant: Some((tenant.id, tenant.tenant_key)), ..caller })
    }

    /// Whether the database is a restored copy, and is held.
    pub async fn is_restore_held(&self) -> Result<bool, Error> {
        Ok(self.store().restore().held_since().await?.is_some())
    }

    /// Counts one request against `tenant_rate_limit`.
    pub(crate) fn admit(&self, caller: &Caller) -> Result<(), Error> {
        match self.0.tenant_rates.as_ref().zip(caller.tenant_id()) {
            Some((rates, tenant)) if rates.check_key(&tenant).is_err() => {
                Err(Fault::TenantRateLimited.with(&[&self.0.settings.tenant_rate_limit]))
            }
            _ => Ok(()),
        }
    }
}
