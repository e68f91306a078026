//! Running work again and again.

use std::time::Duration;

use carteiro_store::Error;
use tokio::time::MissedTickBehavior;

/// The sweep and the gauges cost a little for each endpoint that has work due. Past 5,000 of those, this rest is longer
/// than their period, so that a crowd does not make them take over a core.
pub(crate) async fn rest_after(endpoints: usize) {
    tokio::time::sleep(Duration::from_micros(400) * endpoints.min(50_000) as u32).await;
}

/// Does a chore now and at every `period`, for ever. Of a run of failures, the first is logged.
pub(crate) async fn every<Chore: Future<Output = Result<(), Error>>>(
    period: Duration,
    name: &str,
    chore: impl Fn() -> Chore,
) {
    let mut ticks = tokio::time::interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut failing = false;
    loop {
        ticks.tick().await;
        let done = chore().await;
        if let Err(error) = &done
            && !failing
        {
            tracing::warn!(%error, chore = name, "a chore failed, and will be tried again");
        }
        failing = done.is_err();
    }
}
