//! The quiet tenant, which publishes and reads with stored keys while another makes noise.

use std::time::Duration;

use anyhow::Result;
use carteiro_testkit::Api;
use futures_util::future::join_all;
use reqwest::Method;
use tokio::time::{Instant, sleep, timeout};

use crate::Table;
use crate::driver::{Flow, Layout, Mode};
use crate::rig::Rig;
use crate::table::{Target, percentile};

/// Bodies over 16 KiB have a budget of their own.
const LARGE: Mode = Mode::Large(32 << 10);
const PUBLISHES_A_SECOND: usize = 30;
const BETWEEN_READS: Duration = Duration::from_millis(100);
/// A page of this many large events is over 512 KiB, and so is streamed.
const FEED_PAGE_EVENTS: usize = 20;
/// How long an answer or an arrival is awaited.
const TIMEOUT: Duration = Duration::from_secs(5);
const P99_UNDER_MS: f64 = 250.0;

pub struct Neighbour {
    pub flow: Flow,
    member: Api,
}

/// Times are in milliseconds. What never ended counts with its wait so far, and as a failure.
pub struct Observed {
    publishes: Vec<f64>,
    arrivals: Vec<f64>,
    lists: Vec<f64>,
    feed_pages: Vec<f64>,
    failures: usize,
}

impl Neighbour {
    pub async fn open(rig: &Rig<'_>) -> Result<Self> {
        let flow = rig.flow(Layout::ONE).await?;
        flow.publisher.flood(LARGE, 1, FEED_PAGE_EVENTS).await?;
        flow.verify(&rig.sql).await?;
        let member = rig.server.api().as_role("member", &flow.route().tenant_key).await;
        Ok(Self { flow, member })
    }

    pub async fn observe(&self, duration: Duration) -> Result<Observed> {
        let (ledger, feed) = (&self.flow.ledger, format!("/v1/feed?limit={FEED_PAGE_EVENTS}"));
        let first = ledger.log().events.len();
        let refused_before = self.refused_publishes();
        let publishing = async {
            self.flow.publisher.pace(&[Mode::Sync, Mode::Async, LARGE], PUBLISHES_A_SECOND, duration).await?;
            anyhow::Ok(self.flow.wait_for_receiver(TIMEOUT).await)
        };
        let publishing = async { (timeout(duration + TIMEOUT, publishing).await, ledger.now()) };
        let ((published, ended), (lists, failed_lists), (feed_pages, failed_pages)) = tokio::join!(
            publishing,
            self.time_reads("/v1/webhooks?cursor=&page_size=10", duration),
            self.time_reads(&feed, duration),
        );
        published.ok().transpose()?;

        let refused = self.refused_publishes() - refused_before;
        let log = ledger.log();
        let events = &log.events[first..];
        let unfinished = events.iter().filter(|event| !event.acknowledged || !event.accepted).count();
        let publishes = events.iter().map(|event| {
            let answered = if event.acknowledged { event.acknowledged_at } else { ended };
            (answered - event.published) * 1e3
        });
        Ok(Observed {
            publishes: publishes.collect(),
            arrivals: log.waits(ended).split_off(first),
            lists,
            feed_pages,
            failures: refused + unfinished + failed_lists + failed_pages,
        })
    }

    fn refused_publishes(&self) -> usize {
        let log = self.flow.ledger.log();
        log.unavailable + log.unanswered
    }

    /// Reads at a steady pace, however slow the answers. Gives each read's time, and how many failed.
    async fn time_reads(&self, path: &str, duration: Duration) -> (Vec<f64>, usize) {
        let reads = (0..duration.div_duration_f64(BETWEEN_READS) as u32).map(async |number| {
            sleep(BETWEEN_READS * number).await;
            let (request, start) = (self.member.request(Method::GET, path).timeout(TIMEOUT), Instant::now());
            let body = async { request.send().await?.error_for_status()?.bytes().await }.await;
            (start.elapsed().as_secs_f64() * 1e3, body.is_err())
        });
        let (times, failed): (Vec<f64>, Vec<bool>) = join_all(reads).await.into_iter().unzip();
        (times, failed.into_iter().filter(|&failed| failed).count())
    }
}

impl Observed {
    pub fn report(&self, case: &str, table: &mut Table) {
        let Self { publishes, arrivals, lists, feed_pages, failures } = self;
        for (what, times) in [("publish", publishes), ("arrival", arrivals), ("list", lists), ("feed", feed_pages)] {
            table.add(
                format!("{case}: neighbour's {what}, p99"),
                percentile(times, 99),
                " ms",
                Target::Under(P99_UNDER_MS),
            );
        }
        table.add(format!("{case}: neighbour's refusals and timeouts"), *failures as f64, "", Target::AtMost(0.0));
    }
}
