use carteiro_core::{PauseKey, WakeUp, event_type};
use carteiro_store::history::{Page, Paging};
use carteiro_store::pauses::{Lifting, Pause, PauseEffect};
use serde::Deserialize;
use serde_json::json;

use crate::actions::check_prose;
use crate::{Api, Caller, Error, Fault, Permission};

const MOST_PAUSES: i64 = 1000;
const MOST_TYPES_SHOWN: usize = 20;

/// With neither `tenant_key` nor `event_type`, it pauses all.
#[derive(Debug, Clone, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPause {
    /// Only operators see it.
    #[schema(min_length = 1, max_length = 2000)]
    pub reason: String,
    /// A key or an alias.
    #[schema(min_length = 1, max_length = 255)]
    pub tenant_key: Option<String>,
    /// A name, or a prefix such as `payment.*`.
    #[schema(min_length = 1, max_length = 255)]
    pub event_type: Option<String>,
}

impl Api {
    /// Newest first. A tenant sees those that hold its webhooks, without their reasons.
    pub async fn pauses(
        &self,
        caller: &Caller,
        tenant_key: Option<&str>,
        paging: Paging,
    ) -> Result<Page<Pause>, Error> {
        caller.require(Permission::Read)?;
        let mut page = self.store().pauses().list(self.list_scope(caller, tenant_key).await?, paging).await?;
        page.data.iter_mut().filter(|_| caller.tenant_id().is_some()).for_each(|pause| pause.reason = None);
        Ok(page)
    }

    pub async fn create_pause(&self, caller: &Caller, new: NewPause) -> Result<Pause, Error> {
        caller.require(Permission::Operate)?;
        let reason =
            Some(new.reason.trim()).filter(|reason| !reason.is_empty()).ok_or_else(|| Error::required("reason"))?;
        check_prose("reason", reason)?;
        let pattern = event_type::parse_filter("event_type", new.event_type.as_deref())?;
        let (tenant, key) = (self.scope(caller, new.tenant_key.as_deref()).await?, PauseKey::random());
        let details = json!({"event_type": pattern, "reason": null, "reason_for_operators": reason});
        let audit = caller.did("pause.create", key, details);
        let created =
            self.store().pauses().create(key, (tenant, pattern.as_deref()), reason, MOST_PAUSES, &audit).await?;
        created.ok_or_else(|| Fault::TooManyPauses.with(&[&MOST_PAUSES]))
    }

    /// The pause is in force already, so what cannot be read is left out, and is no error.
    pub async fn pause_effect(&self, caller: &Caller, pause: &Pause) -> Result<PauseEffect, Error> {
        caller.require(Permission::Operate)?;
        let (held, known) =
            tokio::join!(self.store().pauses().count_held(pause), self.store().pauses().known_event_types());
        let mut effect = PauseEffect { held_webhooks: held.ok(), ..PauseEffect::default() };
        let (Some(pattern), Ok(known)) = (&pause.event_type, known) else { return Ok(effect) };
        let covered = known.iter().filter(|name| event_type::is_held_by(Some(pattern), name));
        effect.matching_types = covered.take(MOST_TYPES_SHOWN).cloned().collect();
        if effect.matching_types.is_empty() && effect.held_webhooks.unwrap_or_default() == 0 {
            effect.suggestions = event_type::probably_meant(pattern, &known);
            let advice = match &effect.suggestions[..] {
                [] => "It takes one name, in its exact letter case, or a prefix such as payment.*".to_owned(),
                [one] => format!("Did you mean {one}?"),
                several => format!("Did you mean {}? Each takes a pause of its own.", several.join(" and ")),
            };
            effect.warning =
                Some(format!("This pause holds nothing so far: no known event type is \"{pattern}\". {advice}"));
        }
        Ok(effect)
    }

    pub async fn lift_pause(&self, caller: &Caller, key: &str) -> Result<(), Error> {
        caller.require(Permission::Operate)?;
        let key: PauseKey = key.parse().map_err(|_| Fault::PauseNotFound)?;
        let (api, audit) = (self.clone(), caller.did("pause.lift", key, json!({})));
        self.detached(async move {
            match api.store().pauses().lift(key, &audit).await? {
                Lifting::NotFound => Err(Fault::PauseNotFound.into()),
                Lifting::Cancelling => Err(Fault::StillCancelling.into()),
                Lifting::Lifted(endpoints) => {
                    endpoints.into_iter().for_each(|endpoint| api.0.sender.wake(WakeUp::for_all(endpoint)));
                    Ok(())
                }
            }
        })
        .await
    }
}
