//! Adds latency on the way to Postgres, as if it were in another zone.

use std::time::Duration;

use anyhow::Result;
use carteiro_testkit::Proxy;
use tokio::sync::oneshot;

/// A delaying proxy on a thread of its own. On the driver's, a busy receiver would add to the delay.
pub struct Distance {
    pub proxy: Proxy,
    _keeps_the_thread: oneshot::Sender<()>,
}

impl Distance {
    pub async fn to(url: String, each_way: Duration) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let proxy = runtime.spawn(async move { Proxy::to(&url).await });
        let (keeper, dropped) = oneshot::channel();
        std::thread::spawn(move || runtime.block_on(dropped));
        let proxy = proxy.await?;
        proxy.delay(each_way);
        Ok(Self { proxy, _keeps_the_thread: keeper })
    }
}
