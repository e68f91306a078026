//! Counting and logging the requests that were refused for want of something.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;
use prometheus::{IntCounterVec, Opts, Registry};

use super::underway::Refusal;

/// In an outage or a flood there would otherwise be a line for every request.
const LOG_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Refusals {
    counters: IntCounterVec,
    logged_at: Mutex<HashMap<(&'static str, StatusCode), Instant>>,
}

impl Refusals {
    pub fn register(registry: &Registry) -> Result<Self, prometheus::Error> {
        let help = "Requests that got a 429 or a 503, by the resource that they lacked.";
        let counters = IntCounterVec::new(Opts::new("carteiro_api_refusals_total", help), &["resource", "status"])?;
        registry.register(Box::new(counters.clone()))?;
        // So that the metric exists before the first refusal.
        counters.with_label_values(&["postgres", StatusCode::SERVICE_UNAVAILABLE.as_str()]).reset();
        Ok(Self { counters, logged_at: Mutex::default() })
    }

    /// Any other status means that the request got by without the resource.
    pub fn record(&self, status: StatusCode, Refusal { resource, cause, requester }: Refusal) {
        if !matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            return;
        }
        self.counters.with_label_values(&[resource, status.as_str()]).inc();
        let mut logged_at = self.logged_at.lock();
        if logged_at.get(&(resource, status)).is_none_or(|last| last.elapsed() >= LOG_EVERY) {
            logged_at.insert((resource, status), Instant::now());
            tracing::warn!(status = status.as_u16(), resource, cause, ?requester, "a request was refused");
        }
    }
}
