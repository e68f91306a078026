//! `make bench-fairness`: what bad neighbours cost a healthy endpoint, and what floods cost in memory.

use std::time::Duration;

use anyhow::{Result, ensure};
use carteiro_testkit::until;

use crate::driver::{Flow, Layout, Mode, Reply};
use crate::rig::{Load, Rig};
use crate::table::{Target, percentile};
use crate::{Options, Table, seed, usage};

const HEALTHY_RATE: usize = 20;

#[derive(Clone, Copy, Debug, clap::ValueEnum, strum::VariantArray)]
pub enum Measure {
    /// Beside 20 hanging endpoints with 1,000 due each.
    FewHanging,
    /// Beside 1,000 hanging endpoints with 20 due each.
    ManyHanging,
    /// Beside another tenant's backlog of 100,000.
    Backlog,
    /// Throughput to one endpoint that takes 200 ms.
    Slow,
    /// A worker's memory while it drains 1,000,000.
    Million,
    /// Memory under 200 publishers of 1 MiB events.
    Large,
}

pub async fn run(measures: &[Measure], options: &Options, table: &mut Table) -> Result<()> {
    for measure in measures {
        eprintln!("{measure:?}");
        match measure {
            Measure::FewHanging => beside_hanging(Layout { tenants: 20, ..Layout::ONE }, options, table).await?,
            Measure::ManyHanging => beside_hanging(Layout::THOUSAND, options, table).await?,
            Measure::Backlog => beside_backlog(options, table).await?,
            Measure::Slow => slow_endpoint(options, table).await?,
            Measure::Million => huge_backlog(options, table).await?,
            Measure::Large => large_events(options, table).await?,
        }
    }
    Ok(())
}

/// Two healthy endpoints: the API makes the first attempts for one, and the worker for the other.
struct Healthy([(Flow, Mode, &'static str); 2]);

impl Healthy {
    async fn open(rig: &Rig<'_>) -> Result<Self> {
        let (first, second) = (rig.flow(Layout::ONE).await?, rig.flow(Layout::ONE).await?);
        Ok(Self([(first, Mode::Sync, "synchronous"), (second, Mode::Async, "asynchronous")]))
    }

    async fn publish_for(&self, duration: Duration) -> Result<()> {
        let pace =
            async |(flow, mode, _): &(Flow, Mode, _)| flow.publisher.pace(&[*mode], HEALTHY_RATE, duration).await;
        tokio::try_join!(pace(&self.0[0]), pace(&self.0[1])).map(drop)
    }

    async fn report(&self, rig: &Rig<'_>, beside: &str, table: &mut Table) -> Result<()> {
        for (flow, _, mode) in &self.0 {
            flow.verify(&rig.sql).await?;
            let latencies = flow.ledger.log().latencies(0);
            let [p50, p99, most] = [50, 99, 100].map(|percent| percentile(&latencies, percent));
            eprintln!("    {} events, p50 {p50:.1} ms, slowest {most:.1} ms", latencies.len());
            table.add(format!("Beside {beside}, {mode}, p99"), p99, " ms", Target::Under(250.0));
        }
        Ok(())
    }
}

async fn first_request(flow: &Flow) {
    until("the neighbours' first request", async || !flow.ledger.log().requests.is_empty()).await;
}

/// From the neighbours' first request, through two rounds of their timeouts.
async fn beside_hanging(layout: Layout<'_>, options: &Options, table: &mut Table) -> Result<()> {
    let rig = Rig::serve(options).await;
    let (healthy, hanging) =
        (Healthy::open(&rig).await?, rig.flow(Layout { script: |_, _| Reply::HANG, ..layout }).await?);
    seed::backlog(&rig.stack, &hanging, options.count(20_000)).await?;
    first_request(&hanging).await;
    healthy.publish_for(options.seconds(30)).await?;
    eprintln!("    the hanging endpoints got {} requests", hanging.ledger.log().requests.len());
    healthy.report(&rig, &format!("{} hanging endpoints", layout.tenants * layout.endpoints_each), table).await
}

/// For as long as the backlog drains at full speed.
async fn beside_backlog(options: &Options, table: &mut Table) -> Result<()> {
    let rig = Rig::serve(options).await;
    let (api, count) = (rig.server.api(), options.count(100_000));
    let (healthy, flooded) = (Healthy::open(&rig).await?, rig.flow(Layout::ONE).await?);
    let endpoint = format!("/v1/endpoints/{}", flooded.publisher.routes()[0].endpoint_key);
    api.patch(&endpoint, serde_json::json!({"disabled": true})).await.expect(200);
    seed::backlog(&rig.stack, &flooded, count).await?;
    api.patch(&endpoint, serde_json::json!({"disabled": false})).await.expect(200);
    first_request(&flooded).await;
    let alongside = async {
        while flooded.missing() > 0 {
            healthy.publish_for(Duration::from_secs(1)).await?;
        }
        Ok(())
    };
    tokio::try_join!(flooded.verify(&rig.sql), alongside)?;
    healthy.report(&rig, &format!("another tenant's backlog of {count}"), table).await
}

async fn slow_endpoint(options: &Options, table: &mut Table) -> Result<()> {
    let rig = Rig::serve(options).await;
    let flow = rig.flow(Layout { script: |_, _| Reply::ACCEPT.after_ms(200), ..Layout::ONE }).await?;
    let rate = rig.throughput(&flow, Load::BATCHES, options.count(10_000)).await?;
    table.add("One endpoint that takes 200 ms", rate, "/s", Target::AtLeast(250.0));
    Ok(())
}

async fn huge_backlog(options: &Options, table: &mut Table) -> Result<()> {
    let rig = Rig::start(options, "api", &[]).await;
    let (flow, count) = (rig.flow(Layout::THOUSAND).await?, options.count(1_000_000));
    seed::backlog(&rig.stack, &flow, count).await?;
    let start = flow.ledger.now();
    let worker = rig.worker().await;
    let seconds = flow.verify(&rig.sql).await? - start;
    let case = format!("A worker started on {count} due webhooks");
    table.add(format!("{case}, peak memory"), usage::peak_mib(worker.id())?, " MiB", Target::Under(100.0));
    table.add(format!("{case}, rate"), count as f64 / seconds, "/s", Target::None);
    Ok(())
}

async fn large_events(options: &Options, table: &mut Table) -> Result<()> {
    let rig = Rig::serve(options).await;
    let flow = rig.flow(Layout::ONE).await?;
    let load = Load { mode: Mode::Large(1 << 20), publishers: 200 };
    rig.throughput(&flow, load, options.count(1_000).max(load.publishers)).await?;
    let (case, log) = ("200 publishers of 1 MiB events", flow.ledger.log());
    table.add(format!("{case}, peak memory"), usage::peak_mib(rig.server.id())?, " MiB", Target::None);
    table.add(format!("{case}, publishes told 503"), log.unavailable as f64, "", Target::None);
    ensure!(log.unanswered == 0, "{} publishes got no answer at all", log.unanswered);
    Ok(())
}
