//! The readers of the feed in this process. One that waits holds no connection: a single loop looks for news for all of
//! them, and those that then want the same page share one reading of it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use carteiro_core::TenantId;
use carteiro_store::feed::{FeedCursor, FeedPage};
use carteiro_store::{Error, Group, Store};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, oneshot};
use tokio_util::sync::CancellationToken;

use crate::Api;

const LOOK_EVERY: Duration = Duration::from_millis(40);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Wanted {
    pub after: FeedCursor,
    pub event_type: Option<String>,
    pub limit: u32,
}

/// A page, and its whole answer once somebody has written that.
pub(crate) struct Reading {
    pub page: FeedPage,
    pub answer: OnceCell<Bytes>,
}

/// A horizon, and the pages that are being read up to it.
pub(crate) struct News {
    pub horizon: i64,
    /// Weak, since a reader that waits keeps its news, and must not keep other tenants' pages with it.
    readings: Mutex<HashMap<Wanted, Weak<OnceCell<Arc<Reading>>>>>,
}

impl News {
    fn reading_of(&self, wanted: &Wanted) -> Arc<OnceCell<Arc<Reading>>> {
        let mut readings = self.readings.lock();
        readings.get(wanted).and_then(Weak::upgrade).unwrap_or_else(|| {
            let reading = Arc::default();
            readings.insert(wanted.clone(), Arc::downgrade(&reading));
            reading
        })
    }
}

struct Waiter {
    tenant: TenantId,
    /// Moves on as the horizon passes over nothing of the tenant's.
    position: i64,
    wake: oneshot::Sender<(i64, Arc<News>)>,
}

pub(crate) struct Readers {
    store: Store,
    /// Requests that arrive together get the same news, and so share their readings too.
    news: Group<(), Arc<News>>,
    /// `None` while nobody looks for news, as when the process is stopping.
    waiting: Mutex<Option<Vec<Waiter>>>,
}

impl Readers {
    pub fn new(store: Store) -> Self {
        let reader = store.clone();
        let news = Group::start(move |asked: Vec<Arc<()>>| {
            let store = reader.clone();
            async move {
                let news = Arc::new(News { horizon: store.feed().horizon().await?, readings: Mutex::default() });
                Ok(vec![news; asked.len()])
            }
        });
        Self { store, news, waiting: Mutex::default() }
    }

    /// As of a moment after this call.
    pub async fn news(&self) -> Result<Arc<News>, Error> {
        self.news.submit(Arc::new(()), 0).await
    }

    pub async fn read(&self, news: &News, wanted: &Wanted) -> Result<Arc<Reading>, Error> {
        let shared = news.reading_of(wanted);
        let read = || async {
            let page =
                self.store.feed().page(wanted.after, wanted.event_type.as_deref(), wanted.limit, news.horizon).await?;
            Ok(Arc::new(Reading { page, answer: OnceCell::new() }))
        };
        shared.get_or_try_init(read).await.cloned()
    }

    /// False when the process is stopping, and readers must not wait.
    pub fn is_watched(&self) -> bool {
        self.waiting.lock().is_some()
    }

    /// Ends when the tenant has an event after this cursor, with the position to read from. `None` if it cannot wait.
    pub async fn wait(&self, FeedCursor { tenant, position, .. }: FeedCursor) -> Option<(i64, Arc<News>)> {
        let (wake, woken) = oneshot::channel();
        self.waiting.lock().as_mut()?.push(Waiter { tenant, position, wake });
        woken.await.ok()
    }

    /// Wakes those that have news, and gives the rest back.
    async fn look(&self, waiters: Vec<Waiter>) -> Result<Vec<Waiter>, Error> {
        let (news, mut lowest) = (self.news().await?, HashMap::new());
        for waiter in waiters.iter().filter(|waiter| waiter.position < news.horizon - 1) {
            let position = lowest.entry(waiter.tenant).or_insert(waiter.position);
            *position = waiter.position.min(*position);
        }
        if lowest.is_empty() {
            return Ok(waiters);
        }
        let (first, mut rest) = (self.store.feed().first_events(&lowest, news.horizon).await?, Vec::new());
        for waiter in waiters {
            match first.get(&waiter.tenant) {
                Some(id) => drop(waiter.wake.send((waiter.position.max(id - 1), news.clone()))),
                None => rest.push(Waiter { position: waiter.position.max(news.horizon - 1), ..waiter }),
            }
        }
        Ok(rest)
    }
}

impl Api {
    /// Lets readers of the feed wait, until `stop`. After a fault, each gets the empty page that it had.
    pub async fn watch_feed(self, stop: CancellationToken) {
        let (readers, mut waiters) = (&self.0.feed, Vec::new());
        while !stop.is_cancelled() {
            waiters.extend(readers.waiting.lock().replace(Vec::new()).into_iter().flatten());
            waiters.retain(|waiter| !waiter.wake.is_closed());
            if !waiters.is_empty() {
                waiters = readers.look(waiters).await.unwrap_or_default();
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        readers.waiting.lock().take();
    }
}
