//! Group commit. A group is whatever arrived while the last one ran, so an idle process adds no delay.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::Error;

const MOST_WAITING: usize = 4096;
const MOST_ITEMS: usize = 512;
const MOST_BYTES: usize = 4 << 20;
const MOST_AT_ONCE: usize = 2;
/// One group at a time makes the largest groups. The next starts beside one that is held up, as by a row lock.
const HELD_UP: Duration = Duration::from_millis(20);
/// It also starts once this many have gathered, so that Postgres works on one group while another waits for the disk.
const ENOUGH: usize = 16;

pub struct Group<In, Out> {
    waiting: mpsc::Sender<Member<In, Out>>,
}

struct Member<In, Out> {
    item: Arc<In>,
    bytes: usize,
    reply: oneshot::Sender<Result<Out, Error>>,
}

impl<In: Send + Sync + 'static, Out: Send + 'static> Group<In, Out> {
    /// `work` answers each item in order, or fails and leaves no trace. It runs until the `Group` is dropped.
    pub fn start<Work>(work: impl Fn(Vec<Arc<In>>) -> Work + Send + Sync + 'static) -> Self
    where
        Work: Future<Output = Result<Vec<Out>, Error>> + Send + 'static,
    {
        let (waiting, mut arrivals) = mpsc::channel(MOST_WAITING);
        let (work, turns) = (Arc::new(work), Arc::new(Semaphore::new(MOST_AT_ONCE)));
        tokio::spawn(async move {
            let mut last = tokio::spawn(async {});
            while let Some((members, turn)) = gather(&mut arrivals, last, &turns).await {
                let work = work.clone();
                last = tokio::spawn(async move {
                    run(&*work, members).await;
                    drop(turn);
                });
            }
        });
        Self { waiting }
    }

    /// An item whose caller has stopped waiting is dropped, unless its group has started.
    pub async fn submit(&self, item: Arc<In>, bytes: usize) -> Result<Out, Error> {
        let (reply, answer) = oneshot::channel();
        self.waiting.try_send(Member { item, bytes, reply }).map_err(|_| Error::Busy)?;
        answer.await.map_err(|_| Error::Busy)?
    }
}

async fn gather<In, Out>(
    arrivals: &mut mpsc::Receiver<Member<In, Out>>,
    last: JoinHandle<()>,
    turns: &Arc<Semaphore>,
) -> Option<(Vec<Member<In, Out>>, OwnedSemaphorePermit)> {
    let is_full = |members: usize, bytes: usize, most: usize| members >= most || bytes >= MOST_BYTES;
    let (mut members, mut bytes, mut last) = (Vec::new(), 0, pin!(timeout(HELD_UP, last)));
    while !is_full(members.len(), bytes, ENOUGH) {
        let member = tokio::select! {
            biased;
            _ = &mut last => break,
            member = arrivals.recv() => member?,
        };
        bytes += member.bytes;
        members.push(member);
    }
    let turn = turns.clone().acquire_owned().await.ok()?;
    members.retain(|member| !member.reply.is_closed());
    while members.is_empty() || !is_full(members.len(), bytes, MOST_ITEMS) {
        let next = if members.is_empty() { Some(arrivals.recv().await?) } else { arrivals.try_recv().ok() };
        let Some(member) = next else { break };
        if !member.reply.is_closed() {
            bytes += member.bytes;
            members.push(member);
        }
    }
    Some((members, turn))
}

async fn run<In, Out, Work>(work: &impl Fn(Vec<Arc<In>>) -> Work, members: Vec<Member<In, Out>>)
where
    Work: Future<Output = Result<Vec<Out>, Error>>,
{
    let mut groups = vec![members];
    while let Some(mut members) = groups.pop() {
        match work(members.iter().map(|member| member.item.clone()).collect()).await {
            Ok(answers) => {
                members.into_iter().zip(answers).for_each(|(member, answer)| drop(member.reply.send(Ok(answer))))
            }
            // One bad item must fail only its own caller: halve the group until it stands alone.
            Err(error) if members.len() > 1 && !error.is_unavailable() => {
                groups.extend([members.split_off(members.len() / 2), members]);
            }
            Err(error) => members.into_iter().for_each(|member| drop(member.reply.send(Err(error.clone())))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn one_bad_item_fails_only_its_own_caller() {
        let sizes = Arc::new(parking_lot::Mutex::new(Vec::new()));
        let seen = sizes.clone();
        let group = Group::start(move |items: Vec<Arc<u8>>| {
            seen.lock().push(items.len());
            std::future::ready(items.iter().map(|n| 12_u8.checked_div(**n).ok_or(Error::Unexpected("zero"))).collect())
        });
        let answers = futures_util::future::join_all([1, 2, 0, 4].map(|n| group.submit(Arc::new(n), 1))).await;
        assert_eq!(answers.into_iter().map(Result::ok).collect::<Vec<_>>(), [Some(12), Some(6), None, Some(3)]);
        assert_eq!(sizes.lock()[0], 4);
    }
}
