//! A caller's batch is recorded whole or not at all. Small ones share a transaction, or after an outage they would wait
//! in line for one each while single events flowed past. Memory grows with a batch's webhooks, and a small body can make
//! 100,000 of those.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use carteiro_core::{NewEvent, Shares, TenantRef, WebhookKey};
use carteiro_store::{Draft, Error, Group, Recorded};
use tokio::time::timeout;

use crate::publish::Recorder;
use crate::{ANSWER_WITHIN, PublishError, Published};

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

pub(crate) struct Batches {
    recorder: Recorder,
    group: Group<Vec<NewEvent>, Outcome>,
    /// Wide batches take turns by the tenant of their first event.
    wide: Shares<Option<TenantRef>>,
}

impl Batches {
    pub fn start(recorder: Recorder) -> Self {
        let for_groups = recorder.clone();
        let group = Group::start(move |batches| record_together(for_groups.clone(), batches));
        Self { recorder, group, wide: Shares::new(1, 1) }
    }

    pub async fn record(&self, events: Vec<NewEvent>) -> Result<Vec<Published>, PublishError> {
        let bytes: usize = events.iter().map(|new| new.event.data.as_str().len()).sum();
        let (time_limit, events) = (ANSWER_WITHIN + TIME_FOR_A_MIB * (bytes >> 20) as u32, Arc::new(events));
        let in_a_group = self.group.submit(events.clone(), bytes.max(events.len() * EVENT_BYTES));
        if let Some(published) = timeout(time_limit, in_a_group).await.map_err(Error::from)??? {
            return Ok(published);
        }
        let turn = self.wide.take_within(events.first().map(|new| new.tenant.clone()), 1, WIDE_WAIT).await;
        let _turn = turn.map_err(|_| Error::Exhausted("wide_batches"))?;
        let published = record_whole(&self.recorder, &Vec::from_iter(&*events), usize::MAX).await?;
        Ok(published.ok_or(Error::Unexpected("a batch with too many webhooks to count"))?)
    }
}

async fn record_together(recorder: Recorder, batches: Vec<Arc<Vec<NewEvent>>>) -> Result<Vec<Outcome>, Error> {
    let events: Vec<_> = batches.iter().flat_map(|batch| batch.iter()).collect();
    match record_whole(&recorder, &events, WIDE).await {
        Ok(Some(published)) => {
            let mut published = published.into_iter();
            Ok(batches.iter().map(|batch| Ok(Some(published.by_ref().take(batch.len()).collect()))).collect())
        }
        Err(PublishError::Store(error)) => Err(error),
        alone if batches.len() == 1 => Ok(vec![alone]),
        // Nothing was committed, and the group is halved until that one stands alone.
        _ => Err(Error::Unexpected("a batch that cannot share its transaction")),
    }
}

async fn record_whole(recorder: &Recorder, events: &[&NewEvent], most_webhooks: usize) -> Outcome {
    loop {
        let drafts = draft_all(recorder, events).await?;
        if drafts.iter().map(|draft| draft.route.subscribers.len()).sum::<usize>() > most_webhooks {
            return Ok(None);
        }
        match record_all(recorder, &drafts).await {
            Err(PublishError::Store(Error::Stale)) => {}
            recorded => return recorded.map(Some),
        }
    }
}

async fn draft_all<'a>(recorder: &Recorder, events: &[&'a NewEvent]) -> Result<Vec<Draft<'a>>, PublishError> {
    let mut drafts = Vec::with_capacity(events.len());
    for (index, (new, route)) in events.iter().zip(recorder.route(events).await?).enumerate() {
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
