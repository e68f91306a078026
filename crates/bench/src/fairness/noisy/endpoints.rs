//! The noise that a tenant can make with its endpoints, and with their receiver.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use carteiro_testkit::{Api, Gate, Reply, Request};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::tenant::{SECOND, Tenant, send};

pub const MOST_ENDPOINTS: usize = 100;
pub const BROTLI_ATTEMPTS: usize = 256;
pub const BROTLI_ENDPOINTS: usize = 8;
pub const TEMPLATE_BYTES: usize = 1_600_000;
/// Each has 125 kB of settings.
pub const ENDPOINTS_FOR_5_MB: usize = 40;
const TEMPLATE_ROWS: usize = 1_000;
const ORDERED_IN_FLIGHT: usize = 20;
/// From Node's `zlib.brotliCompressSync(Buffer.alloc(1 << 26, 32), {params: {1: 4, 2: 24}})`. Its window is 16 MiB.
const SPACES_IN_BROTLI: &[u8] = b"\
    \xcf\xff\xff\x7f\x00\x24\x40\xe2\xb1\x40\x72\xef\xff\xf9\xff\xff\x0f\x80\x04\x40\x1c\x16\x80\xee\xfd\x3f\
    \xff\xff\xff\x01\x90\x00\x88\xc3\x02\xd0\xbd\xff\xcf\xff\xff\x7f\x00\x12\x00\x71\x58\x00\xba\xf7\xff";

/// A kind of endpoint. Each takes an event type of its own, which is also in the path of its URL.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Brotli,
    /// Its receiver hangs.
    LargeTemplate,
    /// It has a `max_in_flight` too, and its receiver hangs.
    Ordered,
    MaxInFlight(u32),
    /// It takes no event that is published.
    LargeSettings,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Brotli => "brotli",
            Self::LargeTemplate => "template",
            Self::Ordered => "ordered",
            Self::MaxInFlight(_) => "limited",
            Self::LargeSettings => "settings",
        }
    }

    fn fields(self) -> Value {
        let event_types = [self.name()];
        match self {
            Self::Brotli => json!({"event_types": event_types}),
            Self::LargeTemplate => {
                let row = json!("x".repeat(TEMPLATE_BYTES / TEMPLATE_ROWS));
                let body = format!("[{{% for row in event_data.rows %}}{row},{{% endfor %}}0]");
                json!({"event_types": event_types, "template": {"body": body}})
            }
            Self::Ordered => json!({"event_types": event_types, "ordered": true, "max_in_flight": ORDERED_IN_FLIGHT}),
            Self::MaxInFlight(limit) => json!({"event_types": event_types, "max_in_flight": limit}),
            Self::LargeSettings => {
                json!({"event_types": Vec::from_iter((0..500).map(|number| format!("{number:x<250}")))})
            }
        }
    }

    fn got(self, request: &Request) -> bool {
        request.target.contains(self.name())
    }
}

impl Tenant {
    /// They have a minute's timeout and no retries, so a webhook that arrives twice was repeated.
    pub async fn add_endpoints(&self, kind: Kind, count: usize) {
        let mut fields = kind.fields();
        fields["profile"] = self.operator.profile(json!({})).await.into();
        for number in 0..count {
            let url = format!("{}/{}/{number}", self.receiver.url(), kind.name());
            self.operator.endpoint(self.key(), &url, fields.clone()).await;
        }
        self.receiver.answer_with(|request| reply(request, &Gate::closed()));
    }

    /// As many as a tenant may have, so its disabled endpoint makes way.
    pub async fn fill_with_endpoints(&self, kind: Kind) {
        self.operator.delete(&format!("/v1/endpoints/{}", self.flow.route().endpoint_key)).await.expect(204);
        self.add_endpoints(kind, MOST_ENDPOINTS).await;
    }

    pub fn requests(&self, kind: Kind) -> Vec<Request> {
        self.receiver.requests().into_iter().filter(|request| kind.got(request)).collect()
    }

    /// In one batch, each with an ordering key of its own. A refused batch is sent again while the load lasts.
    async fn publish_batch(&self, kind: Kind, count: usize, data: Value) -> Result<()> {
        let events = (0..count).map(|key| {
            Api::event(
                self.key(),
                json!({"event_type": kind.name(), "event_data": data, "ordering_key": key.to_string()}),
            )
        });
        let batch = json!({"events": Vec::from_iter(events)});
        let (is_accepted, latest) = (Cell::new(false), Instant::now() + self.duration);
        let publish = async || {
            let answer = send(self.operator.request(Method::POST, "/v1/events/batch").json(&batch)).await?;
            is_accepted.set(answer.0 == 202);
            Ok(answer)
        };
        loop {
            self.count("batches", publish()).await?;
            if is_accepted.get() {
                return Ok(());
            }
            ensure!(Instant::now() < latest, "the noisy tenant's batch for {kind:?} was never accepted");
            sleep(SECOND).await;
        }
    }

    /// One event, synchronously.
    pub async fn publish(&self, kind: Kind) -> Result<()> {
        let event = Api::event(self.key(), json!({"event_type": kind.name()}));
        self.count("publishes", send(self.operator.request(Method::POST, "/v1/events").json(&event))).await
    }

    /// The receiver holds its answers until it has every attempt, or for a third of the load, and gives them all at once.
    pub async fn answer_in_brotli(&self) -> Result<()> {
        let (gate, latest) = (Gate::closed(), Instant::now() + self.duration / 3);
        let held = gate.clone();
        self.receiver.answer_with(move |request| reply(request, &held));
        self.publish_batch(Kind::Brotli, BROTLI_ATTEMPTS / BROTLI_ENDPOINTS, json!({})).await?;
        while self.requests(Kind::Brotli).len() < BROTLI_ATTEMPTS && Instant::now() < latest {
            sleep(Duration::from_millis(100)).await;
        }
        gate.open();
        Ok(())
    }

    /// Small events, of which the template makes large bodies.
    pub async fn render_large_bodies(&self) -> Result<()> {
        self.publish_batch(Kind::LargeTemplate, 20, json!({"rows": vec![0; TEMPLATE_ROWS]})).await
    }

    /// Each attempt that hangs holds three locks: its webhook's, its ordering key's and a seat.
    pub async fn hold_locks(&self) -> Result<()> {
        self.publish_batch(Kind::Ordered, ORDERED_IN_FLIGHT, json!({})).await
    }
}

/// Answers in Brotli wait for the gate.
fn reply(request: &Request, gate: &Gate) -> Reply {
    if Kind::Brotli.got(request) {
        Reply::status(200).header("content-encoding", "br").body(SPACES_IN_BROTLI).behind(gate)
    } else if Kind::LargeTemplate.got(request) || Kind::Ordered.got(request) {
        Reply::hang()
    } else {
        Reply::status(200)
    }
}
