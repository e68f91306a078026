//! From events to committed webhooks.

use std::collections::HashSet;

use carteiro_core::{EndpointId, NewEvent, WakeUp, WebhookKey};
use carteiro_sender::{FirstAttempt, Reservation, Sender};
use carteiro_store::{Draft, Error, NewRow, Recorded, Routing, Store};
use prometheus::IntCounter;

use crate::{Mode, PublishError, Published};

#[derive(Clone)]
pub(crate) struct Recorder {
    pub store: Store,
    pub sender: Sender,
    pub events: IntCounter,
}

/// A committed event, with those of its webhooks that this process holds for a first attempt.
pub(crate) struct Accepted {
    pub published: Published,
    pub first_attempts: Vec<FirstAttempt>,
}

impl Recorder {
    /// One commit for all, in which each event stands or falls alone.
    pub async fn record_each(
        &self,
        events: &[(&NewEvent, Mode)],
    ) -> Result<Vec<Result<Accepted, PublishError>>, Error> {
        let routings = self.store.route(&events.iter().map(|(new, _)| *new).collect::<Vec<_>>()).await?;
        let routed =
            || events.iter().zip(&routings).filter_map(|(&(new, mode), it)| Some((new, mode, it.as_ref().ok()?)));
        let synchronous = routed().filter(|(_, mode, _)| *mode == Mode::Sync).map(|(new, _, routing)| (new, routing));
        let mut reserved = self.sender.reserve(&synchronous.collect::<Vec<_>>()).await.into_iter();
        let draft = |(new, mode, routing)| {
            let reserved = if mode == Mode::Sync { reserved.next() } else { None };
            reserved.unwrap_or_else(|| (Draft::along(new, routing, WebhookKey::random), Vec::new()))
        };
        let (drafts, reservations): (Vec<_>, Vec<_>) = routed().map(draft).unzip();
        let mut outcomes = drafts.iter().zip(self.store.record_each(&drafts).await?).zip(reservations);
        let mut woken = HashSet::new();
        let answer = |routing: &Result<Routing, _>| {
            routing.as_ref().map_err(|&reason| PublishError::Refused { index: 0, reason })?;
            let ((draft, recorded), reservations) = outcomes.next().ok_or(PublishError::Busy)?;
            self.accept(0, draft, recorded, reservations, &mut woken)
        };
        Ok(routings.iter().map(answer).collect())
    }

    pub async fn draft_all<'a>(&self, events: &[&'a NewEvent]) -> Result<Vec<Draft<'a>>, PublishError> {
        let routings = self.store.route(events).await?;
        let draft = |(index, (new, routing)): (usize, (_, Result<Routing, _>))| {
            let routing = routing.map_err(|reason| PublishError::Refused { index, reason })?;
            Ok(Draft::along(new, &routing, WebhookKey::random))
        };
        events.iter().copied().zip(routings).enumerate().map(draft).collect()
    }

    pub async fn record_all(&self, drafts: &[Draft<'_>]) -> Result<Vec<Published>, PublishError> {
        let mut outcomes: Vec<_> = drafts.iter().zip(self.store.record_whole(drafts).await?).enumerate().collect();
        // If one was refused, none was committed: that one must come up before any other is announced.
        outcomes.sort_by_key(|(_, (_, one))| matches!(one, Recorded::New { .. } | Recorded::Duplicate { .. }));
        let mut woken = HashSet::new();
        let accept = |(index, (draft, recorded))| self.accept(index, draft, recorded, Vec::new(), &mut woken);
        outcomes.into_iter().map(accept).map(|accepted| Ok(accepted?.published)).collect()
    }

    /// Wakes the workers for each new webhook that gets no first attempt here. One wake-up serves all of an endpoint's
    /// webhooks in a commit.
    fn accept(
        &self,
        index: usize,
        draft: &Draft<'_>,
        recorded: Recorded,
        reservations: Vec<Option<Reservation>>,
        woken: &mut HashSet<EndpointId>,
    ) -> Result<Accepted, PublishError> {
        let event_id = draft.new.event.event_id;
        let (created_at, rows) = match recorded {
            Recorded::New { created_at, rows } => (created_at, rows),
            Recorded::Duplicate { event_datetime, webhooks } => {
                let published = Published { event_id, event_datetime, webhooks, duplicate: true };
                return Ok(Accepted { published, first_attempts: Vec::new() });
            }
            Recorded::Rejected(reason) => return Err(PublishError::Refused { index, reason }),
            Recorded::Failed(error) => return Err(error.into()),
        };
        self.events.inc();
        let (mut reservations, mut first_attempts) = (reservations.into_iter(), Vec::new());
        for ((_, subscriber), &NewRow { id, place }) in draft.webhooks().zip(&rows) {
            if let Some(reservation) = reservations.next().flatten() {
                first_attempts.push(reservation.redeem(id, created_at, draft.new, place));
            } else if place.is_none_or(|place| !place.behind) && woken.insert(subscriber.id) {
                self.sender.wake(WakeUp { endpoint: subscriber.id, due: created_at });
            }
        }
        let event_datetime = draft.new.event.event_datetime;
        let published =
            Published { event_id, event_datetime, webhooks: draft.queued(created_at, &rows), duplicate: false };
        Ok(Accepted { published, first_attempts })
    }
}
