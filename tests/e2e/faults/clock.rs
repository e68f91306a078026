//! A process whose clock is not Postgres's, and a Postgres whose clock leaps.

use std::path::PathBuf;

use carteiro_testkit::{Command, Fields, LocalServices, Receiver, Reply, Stack, until};
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;

use super::{Customer, assert_not_early, lone_api};

fn with_clock(command: Command, offset: &str) -> Command {
    let preload = std::process::Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
    let preload = String::from_utf8(preload.expect("faketime is installed").stdout).unwrap();
    command.env("LD_PRELOAD", preload.trim()).env("FAKETIME", offset).env("FAKETIME_DONT_FAKE_MONOTONIC", 1)
}

/// A Postgres of one's own, under faketime.
struct Leaping {
    stack: Stack,
    file: PathBuf,
    services: LocalServices,
}

impl Leaping {
    async fn start() -> Self {
        let (services, servers) = LocalServices::postgres().await;
        let stack = Stack::on(servers).await;
        let data: String = stack.sql().await.query_one("SHOW data_directory", &[]).await.unwrap().get(0);
        services.run("stop", &["postgres"]).await;
        let leaping = Self { stack, file: PathBuf::from(data).with_file_name("clock"), services };
        leaping.set_clock("+0");
        leaping.services.run("start", &["postgres"]).await;
        leaping
    }

    fn set_clock(&self, offset: &str) {
        let whole = self.file.with_extension("new");
        std::fs::write(&whole, format!("{offset}\n")).unwrap();
        std::fs::rename(whole, &self.file).unwrap();
    }
}

/// Every time that something is ordered, scheduled or kept by.
const TIMES: &str = "
    SELECT min(at), max(at) FROM (
        SELECT to_timestamp((id >> 20) / 1000) FROM carteiro.events
        UNION ALL SELECT to_timestamp((id >> 20) / 1000) FROM carteiro.webhooks
        UNION ALL SELECT to_timestamp(last_value / 1000) FROM carteiro.id_floor
        UNION ALL SELECT created_at FROM carteiro.events
        UNION ALL SELECT due_at FROM carteiro.queue
        UNION ALL SELECT created_at FROM carteiro.audit) times (at)";

#[tokio::test]
async fn a_leap_of_postgress_clock_deletes_nothing_and_strands_nothing() {
    let postgres = Leaping::start().await;
    let (stack, began) = (&postgres.stack, Utc::now());
    let server = stack.serve().await;
    let (up, down) = (Receiver::start(200).await, Receiver::start(500).await);
    let (healthy, failing) = (Customer::new(&server, &up, &[]).await, Customer::new(&server, &down, &[600]).await);
    let expiring = server
        .api()
        .profile(json!({"gaps_seconds": [600], "overrides": {"order.paid": {"expires_after_seconds": 3600}}}))
        .await;
    let expiring = Customer::with(&server, &down, json!({"profile": expiring})).await;
    let mut sent = vec![healthy.publish().await];
    let mut waiting = vec![failing.publish().await, expiring.publish().await];

    for offset in ["+365d", "+0", "-365d", "+0"] {
        postgres.set_clock(offset);
        // A process that starts in the leap has not seen it happen. Its retention runs at once.
        let late = stack.api().await;
        let worker = stack.worker().await;
        for api in [server.api(), late.api()] {
            let queued = api.asynchronous().publish(&healthy.tenant, json!({})).await.expect(202);
            sent.push(queued["webhooks"][0].text("webhook_key").to_owned());
            let failed = api.publish(&failing.tenant, json!({})).await.expect(201);
            waiting.push(failed["webhooks"][0].text("webhook_key").to_owned());
            api.query("/v1/feed", &[("tenant_key", &healthy.tenant)]).await.expect(200);
            api.tenant().await;
        }
        healthy.wait_until_sent(&sent).await;
        let doctor = stack.command(&["doctor", "--json"]).run().await.json();
        let clock = doctor.list("checks").iter().find(|check| check["check"] == "clock").expect("a check of the clock");
        assert_eq!(clock["ok"], offset == "+0", "{doctor}");
        let skew = async || server.metrics().await.sum("carteiro_clock_skew_seconds", &[]).abs();
        until("the gauge", async || (skew().await > 3e7) == (offset != "+0")).await;
        tokio::join!(late.stop(), worker.stop());
    }

    let api = server.api();
    assert_eq!(api.webhooks(&[("status", "sent")]).await.len(), sent.len());
    assert_eq!(api.webhooks(&[("status", "pending_shipment")]).await.len(), waiting.len());
    assert_eq!(down.count(), waiting.len(), "a retry was early");
    let times = stack.sql().await.query_one(TIMES, &[]).await.unwrap();
    let (first, last): (DateTime<Utc>, DateTime<Utc>) = (times.get(0), times.get(1));
    assert!(first > began - TimeDelta::minutes(1) && last < Utc::now() + TimeDelta::minutes(11), "{first} to {last}");
    assert!(server.logs().contains("clock has leapt"));
}

#[tokio::test]
async fn a_process_whose_own_clock_is_a_year_off_keeps_postgress_time() {
    let (stack, api) = lone_api().await;
    let receiver = Receiver::start(200).await;
    let customer = Customer::new(&api, &receiver, &[]).await;
    let mut keys = vec![customer.publish().await];

    for offset in ["+365d", "-365d"] {
        let server = with_clock(stack.command(&["serve"]), offset).start().await;
        let event = server.api().asynchronous().publish(&customer.tenant, json!({})).await.expect(202);
        keys.push(event["webhooks"][0].text("webhook_key").to_owned());
        customer.wait_until_sent(&keys).await;
        server.stop().await;
    }

    let recent = "SELECT FROM carteiro.events WHERE created_at BETWEEN now() - interval '1 hour' AND now()";
    assert_eq!(stack.sql().await.execute(recent, &[]).await.unwrap(), 3);
}

/// The wake-up comes after the gap, 12 s early. With the sweep off, only parking it for the right time starts the retry.
#[tokio::test]
async fn a_retry_is_woken_by_postgress_clock_and_not_the_pods() {
    let (stack, api) = lone_api().await;
    let receiver = Receiver::script([Reply::status(503).header("retry-after", "13"), 200.into()]).await;
    let worker = with_clock(stack.command(&["worker"]), "+8").set("sweep_interval", "0s").start().await;
    tokio::join!(api.wait_for_broker(), worker.wait_for_broker());
    let profile = api.api().profile(json!({"gaps_seconds": [1], "honor_retry_after": true})).await;
    let customer = Customer::with(&api, &receiver, json!({"profile": profile})).await;

    customer.wait_until_sent(&[customer.publish().await]).await;

    let [first, second] = &receiver.requests()[..] else { panic!("{:?}", receiver.requests()) };
    assert_not_early(first, second, 13);
    let [by_api, by_worker] = [first, second].map(|it| it.header("webhook-timestamp").unwrap().parse::<i64>().unwrap());
    assert!(by_worker - by_api >= 13 + 7, "the worker's clock was not ahead");
}
