//! A healthy endpoint beside others that hang, or that have far more to be sent.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::healthy::Healthy;
use crate::driver::{Layout, Reply};
use crate::rig::{Network, Rig};
use crate::{Options, Table, seed};

const BACKLOG: usize = 100_000;
/// A backlog that takes longer is left undrained.
const LONGEST_DRAIN: Duration = Duration::from_secs(30);

/// From the neighbours' first request, through two rounds of their timeouts.
pub async fn hanging(
    layout: Layout<'_>,
    fields: Value,
    network: Network,
    options: &Options,
    table: &mut Table,
) -> Result<()> {
    let rig = Rig::serve_over(options, network).await?;
    let healthy = Healthy::open(&rig).await?;
    let hanging = rig.flow_with(Layout { script: |_, _| Reply::HANG, ..layout }, &fields).await?;
    seed::backlog(&rig.stack, &hanging, options.count(20_000)).await?;
    hanging.first_request().await;
    healthy.publish_while(options.seconds(30), || true).await?;
    eprintln!("    the hanging endpoints got {} requests", hanging.ledger.log().requests.len());
    let endpoints = hanging.publisher.routes().len();
    let with = if fields.is_null() { String::new() } else { format!(" with {fields}") };
    let index = if network == Network::Loopback { "" } else { ", at a distance" };
    healthy.report(&rig, &format!("{endpoints} hanging endpoints{with}{index}"), 250.0, table).await
}

pub async fn backlog(options: &Options, table: &mut Table) -> Result<()> {
    draining(Layout::ONE, "another tenant's backlog", 250.0, options, table).await
}

/// Each tenant has as many endpoints as one may.
pub async fn crowd(tenants: usize, p99_under: f64, options: &Options, table: &mut Table) -> Result<()> {
    let layout = Layout { tenants: options.count(tenants), endpoints_each: 100, ..Layout::ONE };
    let whose = format!("{} endpoints' backlog", layout.tenants * layout.endpoints_each);
    draining(layout, &whose, p99_under, options, table).await
}

/// For as long as the backlog drains at full speed.
async fn draining(layout: Layout<'_>, whose: &str, p99_under: f64, options: &Options, table: &mut Table) -> Result<()> {
    let (rig, count) = (Rig::serve(options).await, options.count(BACKLOG));
    let (healthy, flooded) = (Healthy::open(&rig).await?, rig.flow(layout).await?);
    eprintln!("    the endpoints took {:.1} s to create", flooded.ledger.now());
    seed::backlog(&rig.stack, &flooded, count).await?;
    let start = flooded.first_request().await;
    healthy.publish_while(LONGEST_DRAIN, || flooded.missing() > 0).await?;
    eprintln!("    {} of the backlog arrived in {:.1} s", count - flooded.missing(), flooded.ledger.now() - start);
    healthy.report(&rig, &format!("{whose} of {count}"), p99_under, table).await?;
    match flooded.missing() {
        0 => flooded.verify(&rig.sql).await.map(drop),
        _ => flooded.verify_so_far(&rig.sql).await,
    }
}
