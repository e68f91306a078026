//! Waiting for a condition.

use std::time::{Duration, Instant};

/// How long a wait lasts before it fails. Generous, because only a failing test pays for it.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Polls until `probe` gives a value, and panics with `what` after [`WAIT_TIMEOUT`].
pub async fn eventually<T>(what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
    eventually_within(WAIT_TIMEOUT, what, probe).await
}

/// Polls until `condition` holds, and panics with `what` after [`WAIT_TIMEOUT`].
pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    eventually(what, async || condition().await.then_some(())).await;
}

/// Polls until `probe` gives a value, and panics with `what` after `limit`.
pub async fn eventually_within<T>(limit: Duration, what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe().await {
            return value;
        }
        assert!(start.elapsed() < limit, "waited {limit:?} in vain for: {what}");
        let pause = (start.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(100));
        tokio::time::sleep(pause).await;
    }
}
