//! From events to committed webhooks.

use carteiro_core::{NewEvent, WakeUp};
use carteiro_sender::Sender;
use carteiro_store::{Draft, Error, Recorded, Store};
use prometheus::IntCounter;

use crate::first_attempts::{FirstAttempt, Reservations};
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
        let (all, mut reservations) = (events.iter().map(|(new, _)| *new).collect::<Vec<_>>(), Reservations::default());
        let synchronous = events.iter().filter(|(_, mode)| *mode == Mode::Sync).count();
        let (routes, ()) = tokio::join!(self.store.routes(&all), reservations.lock_ahead(&self.sender, synchronous));
        let (mut drafts, mut answers) = (Vec::new(), Vec::new());
        for (&(new, mode), route) in events.iter().zip(routes?) {
            answers.push(route.map(|route| {
                drafts.push(match mode {
                    Mode::Sync => reservations.draft(&self.sender, new, route),
                    Mode::Async => Draft::new(new, route),
                });
            }));
        }
        let mut recorded = Vec::new();
        if !drafts.is_empty() {
            reservations.lock_the_rest(&self.sender).await;
            (recorded, reservations.targets) = self.store.record(&drafts, &reservations.endpoints()).await?;
        }
        let mut outcomes = drafts.iter().zip(recorded);
        let answer = |routed: Result<(), _>| {
            routed.map_err(|reason| PublishError::Refused { index: 0, reason })?;
            let (draft, recorded) = outcomes.next().ok_or(PublishError::Busy)?;
            self.accept(0, draft, recorded, &mut reservations)
        };
        Ok(answers.into_iter().map(answer).collect())
    }

    pub async fn draft_all<'a>(&self, events: &'a [NewEvent]) -> Result<Vec<Draft<'a>>, PublishError> {
        let routes = self.store.routes(&events.iter().collect::<Vec<_>>()).await?;
        let draft = |(index, (new, route)): (usize, (_, Result<_, _>))| {
            route.map(|route| Draft::new(new, route)).map_err(|reason| PublishError::Refused { index, reason })
        };
        events.iter().zip(routes).enumerate().map(draft).collect()
    }

    pub async fn record_all(&self, drafts: &[Draft<'_>]) -> Result<Vec<Published>, PublishError> {
        let mut outcomes: Vec<_> = drafts.iter().zip(self.store.record_all(drafts).await?).enumerate().collect();
        // If one was refused, none was committed: that one must come up before any other is announced.
        outcomes
            .sort_by_key(|(_, (_, recorded))| matches!(recorded, Recorded::New { .. } | Recorded::Duplicate { .. }));
        let accept = |(index, (draft, recorded))| self.accept(index, draft, recorded, &mut Reservations::default());
        outcomes.into_iter().map(accept).map(|accepted| Ok(accepted?.published)).collect()
    }

    /// Wakes the workers for each new webhook that gets no first attempt here.
    fn accept(
        &self,
        index: usize,
        draft: &Draft<'_>,
        recorded: Recorded,
        reservations: &mut Reservations,
    ) -> Result<Accepted, PublishError> {
        let event_id = draft.new.event.event_id;
        let (created_at, ids) = match recorded {
            Recorded::New { created_at, ids } => (created_at, ids),
            Recorded::Duplicate { event_datetime, webhooks } => {
                let published = Published { event_id, event_datetime, webhooks, duplicate: true };
                return Ok(Accepted { published, first_attempts: Vec::new() });
            }
            Recorded::Rejected(reason) => return Err(PublishError::Refused { index, reason }),
            Recorded::Failed(error) => return Err(error.into()),
        };
        self.events.inc();
        let mut first_attempts = Vec::new();
        for (place, ((key, subscriber), id)) in draft.webhooks().zip(ids).enumerate() {
            match reservations.redeem(place, id, (key, subscriber), created_at, draft.new) {
                Some(first_attempt) => first_attempts.push(first_attempt),
                None => self.sender.wake(WakeUp { endpoint: subscriber.id, due: created_at }),
            }
        }
        let event_datetime = draft.new.event.event_datetime;
        let published = Published { event_id, event_datetime, webhooks: draft.queued(created_at), duplicate: false };
        Ok(Accepted { published, first_attempts })
    }
}
