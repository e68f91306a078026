//! A caller's batch is recorded whole or not at all. Small ones share a transaction, or after an outage they would wait
//! in line for one each while single events flowed past. Memory grows with a batch's webhooks, and a small body can make
//! 100,000 of those.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use carteiro_core::{NewEvent, Share, Shares, TenantRef, WebhookKey};
use carteiro_store::{Draft, Error, Group, Recorded};
use tokio::time::{Instant, timeout, timeout_at};

use crate::own_copies::OwnCopies;
use crate::publish::Recorder;
use crate::{ANSWER_WITHIN, NO_TIME_FOR_FILTERS, PublishError, Published};

/// An event counts as this much at least, so that a group has about as many as one of single events.
const EVENT_BYTES: usize = 8 << 10;
/// What a batch is allowed for each MiB, beyond the usual time.
const TIME_FOR_A_MIB: Duration = Duration::from_millis(250);
/// Batches with more webhooks than this go one at a time, beside the others.
const WIDE: usize = 10_000;
/// Each of those takes seconds, so this is for a line of several.
const WIDE_WAIT: Duration = Duration::from_secs(60);

/// `None` if it has too many webhooks for a group.
type Outcome = Result<Option<Vec<Published>>, PublishError>;

/// A caller's events, whose filters have run.
pub(crate) struct Batch {
    events: Vec<NewEvent>,
    own: OwnCopies,
}

pub(crate) struct Batches {
    recorder: Recorder,
    group: Group<Batch, Outcome>,
    /// Wide batches take turns by the tenant of their first event.
    wide: Shares<Option<TenantRef>>,
}

impl Batches {
    pub fn start(recorder: Recorder) -> Self {
        let for_groups = recorder.clone();
        let group = Group::start(move |batches| record_together(for_groups.clone(), batches));
        Self { recorder, group, wide: Shares::new(1, 1) }
    }

    pub async fn filter(&self, mut events: Vec<NewEvent>, mut own: OwnCopies) -> Result<Arc<Batch>, Error> {
        let filtered = timeout(ANSWER_WITHIN, self.recorder.run_filters(&mut events, &mut own));
        filtered.await.map_err(|_| NO_TIME_FOR_FILTERS)??;
        Ok(Arc::new(Batch { events, own }))
    }

    /// A batch that meets a stale copy comes back here, so that no group waits while it is read and filtered again.
    pub async fn record(&self, mut batch: Arc<Batch>) -> Result<Vec<Published>, PublishError> {
        let bytes: usize = batch.events.iter().map(|new| new.event.data.as_str().len()).sum();
        let deadline = Instant::now() + ANSWER_WITHIN + TIME_FOR_A_MIB * (bytes >> 20) as u32;
        let mut wide_turn = None;
        loop {
            let outcome = if wide_turn.is_some() {
                record_whole(&self.recorder, std::slice::from_ref(&batch), usize::MAX).await
            } else {
                self.record_in_a_group(&batch, bytes, deadline).await
            };
            match outcome {
                Ok(Some(published)) => return Ok(published),
                Ok(None) => wide_turn = Some(self.take_wide_turn(&batch).await?),
                Err(PublishError::Store(Error::Stale)) => {
                    batch = self.filter(batch.events.clone(), batch.own.for_retry()).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn record_in_a_group(&self, batch: &Arc<Batch>, bytes: usize, deadline: Instant) -> Outcome {
        let submitted = self.group.submit(batch.clone(), bytes.max(batch.events.len() * EVENT_BYTES));
        let answer_of_group = timeout_at(deadline, submitted).await.map_err(Error::from)?;
        answer_of_group?
    }

    async fn take_wide_turn(&self, batch: &Batch) -> Result<Share<Option<TenantRef>>, Error> {
        let tenant = batch.events.first().map(|new| new.tenant.clone());
        self.wide.take_within(tenant, 1, WIDE_WAIT).await.map_err(|_| Error::Exhausted("wide_batches"))
    }
}

async fn record_together(recorder: Recorder, batches: Vec<Arc<Batch>>) -> Result<Vec<Outcome>, Error> {
    match record_whole(&recorder, &batches, WIDE).await {
        Ok(Some(published)) => {
            let mut published = published.into_iter();
            Ok(batches.iter().map(|batch| Ok(Some(published.by_ref().take(batch.events.len()).collect()))).collect())
        }
        Err(PublishError::Store(error)) => Err(error),
        alone if batches.len() == 1 => Ok(vec![alone]),
        // Nothing was committed, and the group is halved until that one stands alone.
        _ => Err(Error::Unexpected("a batch that cannot share its transaction")),
    }
}

async fn record_whole(recorder: &Recorder, batches: &[Arc<Batch>], most_webhooks: usize) -> Outcome {
    let drafts = draft_all(recorder, batches).await?;
    if drafts.iter().map(|draft| draft.route.subscribers.len()).sum::<usize>() > most_webhooks {
        return Ok(None);
    }
    record_all(recorder, &drafts).await.map(Some)
}

async fn draft_all<'a>(recorder: &Recorder, batches: &'a [Arc<Batch>]) -> Result<Vec<Draft<'a>>, PublishError> {
    let mut events = Vec::new();
    for batch in batches {
        events.extend(batch.events.iter().map(|new| (new, &batch.own)));
    }
    let routes = recorder.route(&events).await?;
    let mut drafts = Vec::with_capacity(events.len());
    for (index, ((new, _), route)) in events.into_iter().zip(routes).enumerate() {
        let route = route.map_err(|reason| PublishError::Refused { index, reason })?;
        drafts.push(Draft::new(new, route, WebhookKey::random));
    }
    Ok(drafts)
}

async fn record_all(recorder: &Recorder, drafts: &[Draft<'_>]) -> Result<Vec<Published>, PublishError> {
    let recorded = recorder.store.events().record_whole(drafts).await?;
    recorder.forget_stale(drafts, &recorded);
    let mut outcomes: Vec<_> = drafts.iter().zip(recorded).enumerate().collect();
    // If one was refused, none was committed: that one must come up before any other is announced.
    outcomes.sort_by_key(|(_, (_, one))| matches!(one, Recorded::New { .. } | Recorded::Duplicate { .. }));
    let mut woken = HashSet::new();
    let accept = |(index, (draft, recorded))| recorder.accept(index, draft, recorded, Vec::new(), &mut woken);
    outcomes.into_iter().map(accept).map(|accepted| Ok(accepted?.published)).collect()
}
