//! Wake-ups, over RabbitMQ's delay queues or else through Postgres. A wake-up says only which endpoint has work due
//! when, so a lost, late, doubled or unreadable one is harmless, and nothing here makes its caller wait. It depends on
//! `carteiro-store` and `carteiro-core`.

mod message;
mod postgres;
mod rabbitmq;
mod topology;
mod unsent;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use carteiro_core::WakeUp;
use carteiro_store::Store;
use parking_lot::Mutex;
pub use postgres::check as check_postgres;
use prometheus::Registry;
pub use rabbitmq::{Error, Server};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::rabbitmq::RabbitMq;
use crate::topology::Tier;
use crate::unsent::Unsent;

/// A wake-up that is due sooner than this is handed to the worker, which keeps its own timer for it.
pub const SOON: Duration = Duration::from_secs(5);
/// Under load, one message carries all that gathered in this time. An idle process publishes at once.
const GATHER: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Broker(Arc<Shared>);

/// How a wake-up reached this process.
#[derive(Clone, Copy)]
pub enum Source {
    RabbitMq,
    Postgres,
}

struct Shared {
    store: Store,
    rabbitmq: Option<RabbitMq>,
    unsent: Mutex<Unsent>,
    some_unsent: Notify,
    worker: OnceLock<Box<dyn Fn(WakeUp) + Send + Sync>>,
    closing: CancellationToken,
    closed: CancellationToken,
}

impl Broker {
    /// Connects in the background, and again whenever it must. With no `server`, wake-ups go through Postgres.
    pub fn start(server: Option<Server>, store: Store, registry: &Registry) -> Result<Self, prometheus::Error> {
        let shared = Arc::new(Shared {
            store,
            rabbitmq: server.map(|server| RabbitMq::new(server, registry)).transpose()?,
            unsent: Mutex::default(),
            some_unsent: Notify::new(),
            worker: OnceLock::new(),
            closing: CancellationToken::new(),
            closed: CancellationToken::new(),
        });
        let broker = Self(shared.clone());
        tokio::spawn(async move {
            match &shared.rabbitmq {
                Some(rabbitmq) => rabbitmq::publish(&shared, rabbitmq).await,
                None => postgres::publish(&shared).await,
            }
            shared.closed.cancel();
        });
        Ok(broker)
    }

    /// For work that is due now. This process's own worker, if it has one, hears at once.
    pub fn wake(&self, wake_up: WakeUp) {
        self.0.worker.get().inspect(|worker| worker(wake_up));
        self.0.send_soon(Tier::READY, wake_up);
    }

    /// For work that is due after one of a profile's gaps, or somewhat later.
    pub fn wake_after(&self, gap_seconds: u32, wake_up: WakeUp) {
        if gap_seconds == 0 { self.wake(wake_up) } else { self.0.send_soon(Tier(gap_seconds), wake_up) }
    }

    /// Makes `worker` hear this process's own wake-ups without a round trip.
    pub fn attach(&self, worker: impl Fn(WakeUp) + Send + Sync + 'static) {
        let _ = self.0.worker.set(Box::new(worker));
    }

    /// Hands `worker` the fleet's wake-ups as they come due, until `stop`. It listens to Postgres also when it has
    /// RabbitMQ, since other processes of the fleet may have none.
    pub async fn consume(&self, worker: impl Fn(WakeUp, Source), stop: &CancellationToken) {
        let shared = &*self.0;
        let hear = |wake_up: WakeUp, source| match (wake_up.due - shared.store.now()).to_std() {
            Ok(early) if early >= SOON => {
                // Without delay queues, looking ahead finds it when its time is near.
                if shared.rabbitmq.is_some() {
                    shared.send_soon(Tier::largest_within(early), wake_up);
                }
            }
            _ => worker(wake_up, source),
        };
        let listening = postgres::listen(&shared.store, |wake_up| hear(wake_up, Source::Postgres));
        let delayed = async {
            if let Some(rabbitmq) = &shared.rabbitmq {
                rabbitmq::consume(rabbitmq, |wake_up| hear(wake_up, Source::RabbitMq), stop).await;
            } else {
                let looking = postgres::look_ahead(&shared.store, |wake_up| worker(wake_up, Source::Postgres));
                stop.run_until_cancelled(looking).await;
            }
        };
        tokio::join!(stop.run_until_cancelled(listening), delayed);
    }

    /// Publishes what is still waiting, if that takes under two seconds. Otherwise the sweep stands in.
    pub async fn close(&self) {
        self.0.closing.cancel();
        let _ = tokio::time::timeout(Duration::from_secs(2), self.0.closed.cancelled()).await;
    }
}

impl Shared {
    fn send_soon(&self, tier: Tier, wake_up: WakeUp) {
        self.unsent.lock().add(tier, wake_up);
        self.some_unsent.notify_one();
    }
}
