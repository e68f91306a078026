//! Wake-ups over RabbitMQ: one delay queue for each gap, and a ready queue that workers consume.

mod check;
mod consumer;
mod publisher;
mod server;

use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use consumer::run as consume;
use prometheus::{IntGauge, Registry};
pub(crate) use publisher::run as publish;
pub use server::{Error, Server};

pub(crate) struct RabbitMq {
    server: Server,
    connected: IntGauge,
    publishing: AtomicBool,
    /// True also in a process that does not consume.
    consuming: AtomicBool,
}

impl RabbitMq {
    pub fn new(server: Server, registry: &Registry) -> Result<Self, prometheus::Error> {
        let connected =
            IntGauge::new("carteiro_broker_connected", "1 while this process can use RabbitMQ, and otherwise 0.")?;
        registry.register(Box::new(connected.clone()))?;
        Ok(Self { server, connected, publishing: AtomicBool::new(false), consuming: AtomicBool::new(true) })
    }

    fn set(&self, side: &AtomicBool, up: bool) {
        side.store(up, Ordering::SeqCst);
        self.connected.set((self.publishing.load(Ordering::SeqCst) && self.consuming.load(Ordering::SeqCst)).into());
    }
}
