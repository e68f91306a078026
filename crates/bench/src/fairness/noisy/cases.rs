//! Each case: what it sets up, which noise it makes, and what it judges besides the neighbour's times.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use carteiro_testkit::{Proxy, Stack, until};
use futures_util::future::{join_all, try_join_all};
use reqwest::Method;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::NoTls;

use super::endpoints::{BROTLI_ATTEMPTS, BROTLI_ENDPOINTS, ENDPOINTS_FOR_5_MB, Kind, MOST_ENDPOINTS, TEMPLATE_BYTES};
use super::erasures::Archive;
use super::scene::Scene;
use super::tenant::{Tenant, send};
use crate::driver::{Flow, Mode};
use crate::rig::{self, Rig};
use crate::table::{Target, median};
use crate::{Options, Table, seed, usage};

const LONG_HISTORY: usize = 250_000;
const ARCHIVE_FILES: usize = 2_200;
const WITHDRAWN: usize = 500;
const HIGHEST_LIMIT: Kind = Kind::MaxInFlight(10_000);
/// Work that takes longer counts as this long.
const LONGEST_WORK: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(250);

pub async fn stalled_uploads(options: &Options, table: &mut Table) -> Result<()> {
    let scene = Scene::serve(options).await?;
    scene.beside("20 stalled uploads", scene.tenant.stall_uploads(), table).await
}

pub async fn rare_feed(options: &Options, table: &mut Table) -> Result<()> {
    let scene = with_history(LONG_HISTORY, options).await?;
    scene.beside("A rare type's feed", scene.tenant.read_rare_feed(), table).await
}

pub async fn searches(options: &Options, table: &mut Table) -> Result<()> {
    let scene = with_history(LONG_HISTORY, options).await?;
    let tenant = &scene.tenant;
    scene.beside("A search a second", tenant.each_second(1, async || tenant.search().await), table).await?;
    scene.beside("30 searches at once", tenant.at_once(30, async || tenant.search().await), table).await
}

pub async fn slow_reads(options: &Options, table: &mut Table) -> Result<()> {
    let scene = Scene::serve(options).await?;
    scene.tenant.add_large_events().await?;
    scene.beside("Slow reads", scene.tenant.read_slowly(), table).await
}

pub async fn many_jobs(options: &Options, table: &mut Table) -> Result<()> {
    let (case, scene) = ("400 jobs", with_history(100_000, options).await?);
    let (first, second) = (scene.another_tenant().await?, scene.another_tenant().await?);
    for tenant in [&first, &second] {
        seed::backlog(&scene.rig.stack, &tenant.flow, WITHDRAWN).await?;
    }
    let alone = time_withdrawal(&first.flow).await?;
    let noise = async {
        scene.tenant.start_jobs().await?;
        let running = scene.rig.sql.execute("SELECT FROM carteiro.jobs WHERE state = 'running'", &[]).await?;
        ensure!(running > 0, "the noisy tenant's jobs had ended before the withdrawal began");
        time_withdrawal(&second.flow).await
    };
    let beside = scene.beside(case, noise, table).await?;
    table.add(format!("{case}: an operator's withdrawal of {WITHDRAWN}, alone"), alone, " s", Target::None);
    table.add(format!("{case}: that withdrawal's delay beside them"), beside - alone, " s", Target::Under(1.0));
    Ok(())
}

async fn time_withdrawal(flow: &Flow) -> Result<f64> {
    let body = json!({"tenant_key": flow.route().tenant_key, "withdraw": true});
    seconds_of(async {
        let processed = flow.operator.job("/v1/cancellations", body).await?;
        ensure!(processed == WITHDRAWN as u64, "{processed} of {WITHDRAWN} events were withdrawn");
        Ok(())
    })
    .await
}

pub async fn expunges(options: &Options, table: &mut Table) -> Result<()> {
    let (case, files) = ("100 expunges", options.count(ARCHIVE_FILES));
    let (archive, rig) = Archive::serve(options).await?;
    let scene = Scene::on(rig, options).await?;
    let (tenant, other, sql) = (&scene.tenant, scene.another_tenant().await?, &scene.rig.sql);
    let event = archive.fill(sql, &other, 1).await?;
    archive.fill(sql, tenant, files).await?;
    let messages = tenant.add_messages().await;
    archive.mark_unread(tenant)?;

    let erase = async {
        let path = format!("/v1/events/{event}?tenant_key={}", other.key());
        let (status, body) = send(other.operator.request(Method::DELETE, &path)).await?;
        ensure!(status == 204, "another tenant's erasure was answered {status}: {body}");
        Ok(())
    };
    let finish = async {
        let pending =
            "SELECT FROM carteiro.archive_erasures UNION ALL SELECT FROM carteiro.jobs WHERE state = 'running'";
        while sql.execute(pending, &[]).await? > 0 {
            sleep(POLL).await;
        }
        Ok(())
    };
    let noise = async {
        tenant.expunge(&messages).await?;
        tokio::try_join!(seconds_of(erase), seconds_of(finish))
    };
    let (erased, finished) = scene.beside(case, noise, table).await?;
    table.add(format!("{case}: another tenant's erasure"), erased, " s", Target::Under(2.0));
    table.add(format!("{case}: until all are done"), finished, " s", Target::Under(10.0));
    table.add(format!("{case}: files read, of {files}"), archive.files_read(tenant)? as f64, "", Target::AtMost(0.0));
    let expunged = sql.execute("SELECT FROM carteiro.events WHERE redacted_at IS NOT NULL", &[]).await?;
    ensure!(expunged as usize == messages.len(), "{expunged} of {} messages were expunged", messages.len());
    Ok(())
}

pub async fn brotli(options: &Options, table: &mut Table) -> Result<()> {
    let (case, scene) = ("Answers in Brotli", Scene { peak_under_mib: 200.0, ..Scene::serve(options).await? });
    scene.tenant.add_endpoints(Kind::Brotli, BROTLI_ENDPOINTS).await;
    scene.beside(case, scene.tenant.answer_in_brotli(), table).await?;
    let sent = "SELECT FROM carteiro.webhooks WHERE event_type = 'brotli' AND state = 'sent'";
    let sent = scene.rig.sql.execute(sent, &[]).await? as f64;
    table.add(format!("{case}: attempts recorded"), sent, "", Target::AtLeast(BROTLI_ATTEMPTS as f64));
    Ok(())
}

pub async fn large_templates(options: &Options, table: &mut Table) -> Result<()> {
    let (case, scene) = ("40 large templates", Scene { peak_under_mib: 256.0, ..Scene::serve(options).await? });
    let others = try_join_all((1..options.count(40)).map(|_| scene.another_tenant())).await?;
    let tenants = Vec::from_iter(others.iter().chain([&scene.tenant]));
    join_all(tenants.iter().map(|tenant| tenant.add_endpoints(Kind::LargeTemplate, 1))).await;
    scene.beside(case, try_join_all(tenants.iter().map(|tenant| tenant.render_large_bodies())), table).await?;
    let requests = tenants.iter().flat_map(|tenant| tenant.requests(Kind::LargeTemplate));
    let large = requests.filter(|request| request.body.len() >= TEMPLATE_BYTES).count();
    table.add(format!("{case}: large bodies that arrived"), large as f64, "", Target::AtLeast(1.0));
    Ok(())
}

pub async fn lock_table(options: &Options, table: &mut Table) -> Result<()> {
    let (case, (_postgres, stack)) = ("1,000 ordered, hanging endpoints", rig::own_postgres().await?);
    let scene = Scene::on(Rig::on(stack, options, "api", &[]).await, options).await?;
    let others = try_join_all((1..options.count(10)).map(|_| scene.another_tenant())).await?;
    let tenants = Vec::from_iter(others.iter().chain([&scene.tenant]));
    join_all(tenants.iter().map(|tenant| tenant.fill_with_endpoints(Kind::Ordered))).await;
    for tenant in &tenants {
        tenant.hold_locks().await?;
    }
    let _workers = join_all((0..3).map(|_| scene.rig.worker())).await;
    let noise = async { Ok(watch_locks(&scene.rig.stack, scene.duration).await) };
    let (fullest, refused) = scene.beside(case, noise, table).await?;

    let requests = Vec::from_iter(tenants.iter().flat_map(|tenant| tenant.requests(Kind::Ordered)));
    let webhooks: HashSet<_> = requests.iter().map(|request| (&request.target, request.event_id())).collect();
    table.add(format!("{case}: attempts"), requests.len() as f64, "", Target::AtLeast(100.0));
    table.add(format!("{case}: repeated"), (requests.len() - webhooks.len()) as f64, "", Target::AtMost(0.0));
    table.add(format!("{case}: most locks held"), fullest, "", Target::None);
    table.add(format!("{case}: another program's refusals"), refused as f64, "", Target::AtMost(0.0));
    Ok(())
}

/// Again and again, connects and takes 1,000 locks, as another program's backup might. Gives the most locks that it found
/// in the table, and how often it was refused.
async fn watch_locks(stack: &Stack, duration: Duration) -> (f64, usize) {
    let (count, take) = (
        "SELECT count(*)::float8 FROM pg_locks WHERE NOT fastpath",
        "SELECT pg_advisory_xact_lock(0, number) FROM generate_series(1, 1000) AS number",
    );
    let look = async || -> Result<f64> {
        let (sql, connection) = tokio_postgres::connect(&stack.database_url(), NoTls).await?;
        tokio::spawn(connection);
        let held = sql.query_one(count, &[]).await?.try_get(0)?;
        sql.batch_execute(take).await?;
        Ok(held)
    };
    let (mut fullest, mut refused, end) = (0.0_f64, 0, Instant::now() + duration);
    while Instant::now() < end {
        match look().await {
            Ok(held) => fullest = fullest.max(held),
            Err(_) => refused += 1,
        }
        sleep(POLL).await;
    }
    (fullest, refused)
}

pub async fn high_limits(options: &Options, table: &mut Table) -> Result<()> {
    let (case, (postgres, scene)) = ("High limits", through_a_proxy("serve", options).await?);
    let (tenant, modest) = (&scene.tenant, scene.another_tenant().await?);
    let low = bytes_for_an_event(&modest, Kind::MaxInFlight(10), &postgres).await?;
    let high = bytes_for_an_event(tenant, HIGHEST_LIMIT, &postgres).await?;
    table.add(format!("{case}: sent to Postgres for an event"), high / 1e3, " kB", Target::None);
    table.add(format!("{case}: to that at a limit of 10"), high / low, "×", Target::Under(1.25));
    scene.beside(case, tenant.each_second(2, async || tenant.publish(HIGHEST_LIMIT).await), table).await
}

/// The median of a few events, each of which goes to 100 new endpoints of this kind.
async fn bytes_for_an_event(tenant: &Tenant, kind: Kind, postgres: &Proxy) -> Result<f64> {
    tenant.fill_with_endpoints(kind).await;
    let mut bytes = Vec::new();
    for events in 1..=5 {
        let before = postgres.bytes_from_clients();
        tenant.publish(kind).await?;
        until("the event to reach every endpoint", async || tenant.receiver.count() >= events * MOST_ENDPOINTS).await;
        bytes.push((postgres.bytes_from_clients() - before) as f64);
    }
    Ok(median(&bytes))
}

pub async fn large_settings(options: &Options, table: &mut Table) -> Result<()> {
    let (case, (postgres, scene)) = ("5 MB of settings", through_a_proxy("api", options).await?);
    let tenant = &scene.tenant;
    tenant.add_endpoints(Kind::LargeSettings, ENDPOINTS_FOR_5_MB).await;
    let alone = statements_for_a_publish(&scene, 0, &postgres).await?;
    let beside = statements_for_a_publish(&scene, 3, &postgres).await?;
    table.add(format!("{case}: statements added to the neighbour's publish"), beside - alone, "", Target::AtMost(0.0));
    // Not before, since its chores would be counted.
    let _worker = scene.rig.worker().await;
    scene.beside(case, tenant.each_second(10, async || tenant.publish(Kind::LargeSettings).await), table).await
}

/// The median for the neighbour's publish, when this many of the noisy tenant's come before each. An evicted route costs more.
async fn statements_for_a_publish(scene: &Scene<'_>, noisy_publishes: usize, postgres: &Proxy) -> Result<f64> {
    let mut counts = Vec::new();
    for _ in 0..9 {
        for _ in 0..noisy_publishes {
            scene.tenant.publish(Kind::LargeSettings).await?;
        }
        postgres.take_statements();
        scene.neighbour.flow.publisher.flood(Mode::Sync, 1, 1).await?;
        let statements = postgres.take_statements();
        counts.push(statements.iter().filter(|statement| statement.application != "carteiro-locks").count() as f64);
    }
    ensure!(median(&counts) > 0.0, "the proxy saw no statement of a publish");
    Ok(median(&counts))
}

pub async fn blocked_replays(options: &Options, table: &mut Table) -> Result<()> {
    let (case, scene) = ("Two blocked replays", with_history(5_000, options).await?);
    let _locks = scene.tenant.lock_history(&scene.rig.stack).await?;
    scene.beside(case, scene.tenant.replay_history(), table).await?;
    let jobs = scene.rig.sql.execute("SELECT FROM carteiro.jobs", &[]).await?;
    ensure!(jobs > 0, "no replay began");
    Ok(())
}

/// The body is 12 MB, and the target leaves room for a few copies of it.
pub async fn many_channels(options: &Options, table: &mut Table) -> Result<()> {
    let rig = Rig::serve(options).await;
    let (api, channels) = (rig.server.api(), r#""a","#.repeat(options.count(3_000_000) - 1));
    let event = format!(r#""tenant_key":"{}","event_type":"wide","event_data":{{}}"#, api.tenant().await);
    let before = usage::peak_mib(rig.server.id())?;
    let answer =
        api.post_raw("/v1/events/batch", format!(r#"{{"events":[{{{event},"channels":[{channels}"a"]}}]}}"#)).await;
    let growth = usage::peak_mib(rig.server.id())? - before;
    table.add("3,000,000 channels: growth of the peak memory", growth, " MiB", Target::Under(48.0));
    answer.expect_error(400, "channels");
    Ok(())
}

/// A tenant may have only 100 endpoints, so it has fewer of each kind.
pub async fn all_at_once(options: &Options, table: &mut Table) -> Result<()> {
    let (archive, rig) = Archive::serve(options).await?;
    let scene = Scene::on(rig, options).await?;
    let tenant = &scene.tenant;
    archive.fill(&scene.rig.sql, tenant, options.count(ARCHIVE_FILES)).await?;
    seed::failures(&scene.rig.stack, &tenant.flow, options.count(LONG_HISTORY)).await?;
    tenant.add_large_events().await?;
    let messages = tenant.add_messages().await;
    tenant.add_endpoints(Kind::Brotli, BROTLI_ENDPOINTS).await;
    tenant.add_endpoints(Kind::LargeTemplate, 1).await;
    tenant.add_endpoints(Kind::Ordered, 25).await;
    tenant.add_endpoints(HIGHEST_LIMIT, 25).await;
    tenant.add_endpoints(Kind::LargeSettings, ENDPOINTS_FOR_5_MB).await;
    let _locks = tenant.lock_history(&scene.rig.stack).await?;
    let noise = async {
        tokio::try_join!(
            tenant.stall_uploads(),
            tenant.read_rare_feed(),
            tenant.at_once(30, async || tenant.search().await),
            tenant.read_slowly(),
            tenant.start_jobs(),
            tenant.expunge(&messages),
            // In this order, since attempts that hang may take the whole of the tenant's share.
            async {
                tenant.answer_in_brotli().await?;
                tenant.render_large_bodies().await?;
                tenant.hold_locks().await
            },
            tenant.each_second(2, async || tenant.publish(HIGHEST_LIMIT).await),
            tenant.replay_history(),
        )
    };
    scene.beside("All at once", noise, table).await?;
    let kinds = [Kind::Brotli, Kind::LargeTemplate, Kind::Ordered, HIGHEST_LIMIT];
    let requests = kinds.map(|kind| (kind, tenant.requests(kind).len()));
    eprintln!("    its receiver's requests: {requests:?}");
    let unreached = requests.iter().filter(|(_, count)| *count == 0).count();
    table.add("All at once: kinds of its endpoints that got no request", unreached as f64, "", Target::AtMost(0.0));
    Ok(())
}

/// The noisy tenant has this many failed webhooks.
async fn with_history(webhooks: usize, options: &Options) -> Result<Scene<'_>> {
    let scene = Scene::serve(options).await?;
    seed::failures(&scene.rig.stack, &scene.tenant.flow, options.count(webhooks)).await?;
    Ok(scene)
}

/// The proxy sees what the process sends to Postgres.
async fn through_a_proxy<'a>(role: &str, options: &'a Options) -> Result<(Proxy, Scene<'a>)> {
    let stack = Stack::new().await;
    let proxy = Proxy::noting_statements(&stack.database_url()).await;
    let rig = Rig::on(stack, options, role, &[("database_url", &proxy.url())]).await;
    Ok((proxy, Scene::on(rig, options).await?))
}

async fn seconds_of(work: impl Future<Output = Result<()>>) -> Result<f64> {
    let start = Instant::now();
    timeout(LONGEST_WORK, work).await.ok().transpose()?;
    Ok(start.elapsed().as_secs_f64())
}
