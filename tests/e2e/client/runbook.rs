//! Each incident of the runbook, got through by the commands printed there.

use carteiro_testkit::{Api, ClosedPort, Command, Fields, Receiver, Scene, Stack, column, until};
use serde_json::json;

use super::samples::{run, samples};
use crate::incidents::mail::MailServer;

const RUNBOOK: &str = include_str!("../../../docs/runbook.md");

fn steps(heading: &str, language: &str) -> Vec<&'static str> {
    let section = RUNBOOK.split_once(&format!("# {heading}\n")).unwrap().1;
    samples(section.split("\n##").next().unwrap(), language)
}

/// Runs one step of a procedure with these variables, and gives what it printed.
async fn follow(api: &Api, heading: &str, step: usize, variables: &[(&str, &str)]) -> String {
    let variables: String = variables.iter().map(|(name, value)| format!("{name}='{value}'\n")).collect();
    let script = [steps("Incidents", "sh")[0], &variables, steps(heading, "sh")[step]].concat();
    let (code, output) = run(api, &std::env::temp_dir(), "sh", &["-euc", &script]).await;
    assert_eq!(code, Some(0), "{output}");
    output
}

#[tokio::test]
async fn a_customer_is_back() {
    const HEADING: &str = "A customer is back after an outage";
    let profile = json!({"gaps_seconds": [3600], "overrides": {"once": {"gaps_seconds": []}}});
    let scene = Scene::with(&[], json!({"profile": profile}), Receiver::start(503).await).await;
    let waiting = [scene.publish().await, scene.publish().await];
    let exhausted = scene.publish_with(json!({"event_type": "once"})).await;
    scene.receiver.answer(200);
    let variables = [("TENANT", scene.tenant.as_str()), ("ENDPOINT", &scene.endpoint.key), ("SINCE", "4h")];

    follow(&scene.api, HEADING, 0, &variables).await;
    for key in &waiting {
        scene.api.wait_for_status(key, "sent").await;
    }
    assert!(scene.api.command(&["webhooks", "show", &waiting[1]]).run().await.stdout.contains("retry (catch-up)"));
    assert!(follow(&scene.api, HEADING, 1, &variables).await.contains("1 webhook queued again"));
    scene.api.wait_for_status(exhausted.text("webhook_key"), "sent").await;
}

#[tokio::test]
async fn wrong_events_were_published() {
    const HEADING: &str = "Wrong events were published";
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, delivered) = (&scene.api, scene.publish().await);

    follow(api, HEADING, 0, &[("TYPE", "order.paid")]).await;
    let held = scene.publish_async().await;
    let member = api.as_role("member", &scene.tenant).await;
    until("the feed to be held", async || member.get("/v1/feed").await.json["held_by"] == "paused").await;
    let pause = api.get("/v1/pauses").await.json["data"][0].take();
    let variables = [("TYPE", "order.paid"), ("SINCE", "1h"), ("PAUSE", pause.text("pause_key"))];
    assert!(follow(api, HEADING, 1, &variables).await.contains("2 events withdrawn"));
    let sent = follow(api, HEADING, 2, &variables).await;
    assert!(sent.contains(&delivered) && !sent.contains(&held), "{sent}");

    api.wait_for_status(&scene.publish_async().await, "sent").await;
    for key in [&delivered, &held] {
        member.redeliver(key).await.expect(409);
    }
    assert_eq!((scene.receiver.count(), api.webhook(&held).await.text("status")), (2, "failed"));
}

#[tokio::test]
async fn our_egress_was_broken() {
    let scene = Scene::start(Receiver::start(502).await).await;
    let (api, other) = (&scene.api, scene.api.tenant().await);
    api.endpoint(&other, &scene.receiver.url(), json!({"profile": api.profile(json!({})).await})).await;
    for tenant in [&scene.tenant, &other] {
        api.publish(tenant, json!({})).await.expect(201);
    }
    scene.receiver.answer(200);

    let output = follow(api, "Our own egress was broken", 0, &[("SINCE", "1h")]).await;

    assert!(output.contains("2 webhooks queued again") && output.contains("2 of 2"), "{output}");
    until("both sent", async || column(&api.webhooks(&[]).await, "status") == ["sent", "sent"]).await;
    until("the outcomes", async || api.command(&["jobs"]).run().await.stdout.contains("2 sent, 0 failed")).await;
}

#[tokio::test]
async fn a_customer_moves_to_a_new_endpoint() {
    const HEADING: &str = "A customer moves to a new endpoint";
    let (scene, new) = (Scene::start(Receiver::start(200).await).await, Receiver::start(200).await);
    let earlier = scene.publish_with(json!({})).await;
    let endpoint = scene.api.endpoint(&scene.tenant, &new.url(), json!({})).await;
    scene.api.publish(&scene.tenant, json!({})).await.expect(201);
    let admin = scene.api.as_role("admin", &scene.tenant).await;

    let output = follow(&admin, HEADING, 0, &[("ENDPOINT", &endpoint.key)]).await;

    assert!(output.contains("1 event would be queued") && output.contains("1 event queued"), "{output}");
    assert_eq!(new.wait_for(2).await[1].event_id(), earlier.text("event_id"));
    assert!(follow(&admin, HEADING, 0, &[("ENDPOINT", &endpoint.key)]).await.contains("0 events queued"));
    assert_eq!(scene.receiver.count(), 2);
}

#[tokio::test]
async fn a_customers_only_endpoint_is_down() {
    let port = ClosedPort::reserve();
    let url = format!("smtp://localhost:{}", port.address().port());
    let settings = [("smtp_url", &*url), ("mail_from", "webhooks@platform.example"), ("outage_notice_after", "1s")];
    let server = MailServer::start(port, None).await;
    let scene = Scene::with(&settings, json!({}), Receiver::start(503).await).await;
    let owner = scene.api.as_role("owner", &scene.tenant).await;

    follow(&owner, "A customer's only endpoint is down", 0, &[("TENANT", &scene.tenant)]).await;
    scene.publish().await;

    let failing = server.wait_for(|messages| messages.len() == 1).await.remove(0);
    assert_eq!(failing["X-RcptTo"], "oncall@acme.example");
    assert!(failing.text("Subject").contains(&scene.receiver.address().to_string()), "{failing}");
    for words in ["Failing since", "answered 503", "Check that"] {
        assert!(failing.text("text").contains(words), "{failing}");
    }
    scene.receiver.answer(200);
    scene.publish().await;
    assert!(server.wait_for(|messages| messages.len() == 2).await[1].text("Subject").contains("recovered"));
}

#[tokio::test]
async fn the_outbox_is_stuck() {
    let (scene, platform) = (Scene::start(Receiver::start(200).await).await, Stack::new().await);
    let (source, sql) = (platform.database_url(), platform.sql().await);
    Command::new(&["outbox", "install", "--source", &source]).run().await.expect(0);
    let insert = "INSERT INTO carteiro_outbox (tenant_key, event_type, event_data) VALUES ('acme', 't', '{}')";
    sql.batch_execute(insert).await.unwrap();
    let relay = scene.stack.command(&["outbox", "relay", "--source", &source]).start().await;
    let rejected = async || relay.metrics().await.sum("carteiro_outbox_rows", &[("state", "rejected")]);
    until("the gauge to show the row", async || rejected().await == 1.0).await;

    let [look, retry] = steps("The outbox is stuck, or rejects rows", "sql")[..] else { panic!("two steps") };
    assert!(sql.query_one(look, &[]).await.unwrap().get::<_, &str>("error").contains("tenant"));
    scene.api.patch(&format!("/v1/tenants/{}", scene.tenant), json!({"alias": "acme"})).await.expect(200);
    sql.batch_execute(retry).await.unwrap();

    scene.receiver.wait_for(1).await;
    until("the gauge to fall", async || rejected().await == 0.0).await;
}
