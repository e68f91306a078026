//! What a publisher's `tenant_keys` and `event_types` let it publish.

use carteiro_core::{NewEvent, event_type};
use carteiro_store::shares::Requester;

use crate::{Api, Caller, Error, Fault};

impl Api {
    /// A key that is not narrowed costs nothing. A refusal of one among several events names its index.
    pub async fn check_publisher(&self, caller: &Caller, events: &mut [NewEvent]) -> Result<(), Error> {
        let is_batch = events.len() > 1;
        let refusal = |index, field: &str| {
            let error = Fault::KeyNarrowed.with(&[&field]);
            if is_batch { error.at_index(index) } else { error }
        };
        if let Some(allowed) = &caller.limits.event_types {
            let is_allowed =
                |new: &NewEvent| event_type::patterns_matching(&new.event.event_type).any(|it| allowed.contains(&it));
            if let Some(index) = events.iter().position(|new| !is_allowed(new)) {
                return Err(refusal(index, "event_types"));
            }
        }
        let Some(allowed) = &caller.limits.tenant_keys else { return Ok(()) };
        let is_listed = |new: &NewEvent| new.tenant.as_key().is_some_and(|key| allowed.contains(&key));
        let others: Vec<_> = events.iter().filter(|new| !is_listed(new)).map(|new| &new.tenant).collect();
        let named = if others.is_empty() {
            Vec::new()
        } else {
            // A publish waits for no share of connections.
            Requester::Process.scope(self.store().tenants().named(&others)).await?
        };
        for (index, new) in events.iter_mut().enumerate().filter(|(_, new)| !is_listed(new)) {
            let tenant = named.iter().find(|it| it.is_named(&new.tenant) && allowed.contains(&it.tenant_key));
            // The alias could pass to another tenant before the event is recorded.
            new.tenant = tenant.ok_or_else(|| refusal(index, "tenant_keys"))?.tenant_key.into();
        }
        Ok(())
    }
}
