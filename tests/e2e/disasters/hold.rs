//! What a held database does, and does not.

use carteiro_testkit::{Api, ClosedPort, Fields, Receiver, Scene, Stack, column, until};
use serde_json::{Value, json};

use super::{Backup, finish, is_held, position};

#[tokio::test]
async fn a_restored_dump_records_events_and_sends_mails_and_prunes_nothing_until_the_hold_ends() {
    let scene = Scene::with_gaps(&[3600], Receiver::script([200, 500, 200]).await).await;
    let (old, waiting) = (scene.publish().await, scene.publish().await);
    let tenant = format!("/v1/tenants/{}", scene.tenant);
    scene.api.patch(&tenant, json!({"notice_emails": ["ops@acme.example"]})).await.expect(200);
    let (copy, mail) = (Backup::of(&scene.stack).await.restored().await, ClosedPort::reserve());
    let notice = json!({"tenant_key": scene.tenant, "endpoint_key": scene.endpoint.key, "url": scene.receiver.url()});
    let overdue = format!(
        "UPDATE carteiro.queue SET due_at = now();
         INSERT INTO carteiro.notices (tenant_id, event_type, data) SELECT id, 'carteiro.endpoint.disabled', '{notice}' FROM carteiro.tenants"
    );
    let sql = copy.sql().await;
    sql.batch_execute(&overdue).await.unwrap();

    let server = copy.command(&["serve"]).set("smtp_url", format!("smtp://{}", mail.address()));
    let server = server.set("mail_from", "webhooks@platform.example").start().await;
    let api = server.api();
    api.patch(&tenant, json!({"retention": "1s"})).await.expect(200);
    let fresh = api.publish(&scene.tenant, json!({})).await.expect(201)["webhooks"][0].clone();

    assert_eq!((&fresh["held_by"], &api.webhook(&waiting).await["held_by"]), (&json!("restore"), &json!("restore")));
    api.resend(&waiting).await.expect_error(409, "restored");
    api.redeliver(&old).await.expect_error(409, "restored");
    api.post(&format!("{}/test", scene.endpoint.path), Value::Null).await.expect_error(409, "restored");
    let page = api.query("/v1/feed", &[("tenant_key", &scene.tenant)]).await.expect(200);
    assert_eq!((page.list("data").len(), page.text("held_by")), (0, "restore"));
    server.wait_for_log("restored copy").await;
    let doctor = copy.command(&["doctor"]).run().await.expect(1);
    assert!(doctor.stdout.contains("carteiro restore finish"), "{doctor:?}");
    let status = copy.command(&["restore", "status"]).run().await.expect(0).stdout;
    assert!(status.contains(&format!("2  {}", scene.endpoint.key)), "{status}");
    let asked = copy.command(&["restore", "finish"]).run().await.expect(1);
    assert!(asked.stderr.contains("--yes"), "{asked:?}");
    // Retention, the sweep and mail have all been round by then.
    let is_overdue = "SELECT FROM carteiro.events WHERE created_at < now() - interval '7 seconds'";
    until("the events to outlive their retention", async || sql.execute(is_overdue, &[]).await.unwrap() == 3).await;
    let metrics = server.metrics().await;
    assert_eq!(metrics.sum("carteiro_restore_hold", &[]), 1.0);
    assert_eq!(metrics.sum("carteiro_held_webhooks", &[("reason", "restore")]), 2.0);
    assert_eq!((scene.receiver.count(), metrics.sum("carteiro_mails_total", &[])), (2, 0.0));

    api.patch(&tenant, json!({"retention": null})).await.expect(200);
    finish(&copy).await;

    api.wait_for_status(&waiting, "sent").await;
    api.wait_for_status(fresh.text("webhook_key"), "sent").await;
    let rest = api.query("/v1/feed", &[("tenant_key", &scene.tenant), ("after", page.text("cursor"))]).await;
    assert_eq!(rest.expect(200).list("data").len(), 3);
    until("a try at the mail", async || server.metrics().await.sum("carteiro_mails_total", &[]) > 0.0).await;
    until("the metric", async || server.metrics().await.sum("carteiro_restore_hold", &[]) == 0.0).await;
}

#[tokio::test]
async fn during_a_hold_stored_credentials_may_only_publish() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let api = &scene.api;
    let operator = api.with_key(api.post("/v1/keys", json!({"role": "operator"})).await.expect(201).text("key"));
    let owner = api.as_role("owner", &scene.tenant).await;
    let application = owner.post("/v1/applications", json!({"name": "Shop"})).await.expect(201);
    let credentials = json!({"clientId": application["client_id"], "clientSecret": application["client_secret"]});
    let token = api.post("/compat/pluggy/auth", credentials.clone()).await.expect(200);
    let link = json!({"tenant_key": scene.tenant, "role": "owner", "user": "ana"});
    let link = api.post("/v1/dashboard-links", link).await.expect(201);
    let open_link = async || carteiro_testkit::http().get(link.text("url")).send().await.unwrap().status();
    assert!(open_link().await.is_success());
    assert_eq!(operator.publish(&scene.tenant, json!({})).await.expect(201)["webhooks"][0]["status"], "sent");

    scene.stack.command(&["restore", "begin"]).run().await.expect(0);

    assert_eq!(operator.publish(&scene.tenant, json!({})).await.expect(201)["webhooks"][0]["held_by"], "restore");
    let batch = json!({"events": [Api::event(&scene.tenant, json!({}))]});
    operator.post("/v1/events/batch", batch).await.expect(202);
    for (caller, path) in [(&operator, "/v1/tenants"), (&owner, "/v1/webhooks"), (&owner, "/v1/event-types")] {
        caller.get(path).await.expect_error(403, "restored");
    }
    operator.with_header("carteiro-tenant", &scene.tenant).get("/v1/endpoints").await.expect_error(403, "restored");
    api.post("/compat/pluggy/auth", credentials).await.expect(403);
    api.with_header("x-api-key", token.text("apiKey")).get("/compat/pluggy/webhooks").await.expect(403);
    assert!(open_link().await.is_client_error());

    finish(&scene.stack).await;
    owner.get("/v1/webhooks").await.expect(200);
}

#[tokio::test]
async fn finish_carries_out_a_withdrawal_that_no_process_has_and_the_event_never_goes_out() {
    let (source, receiver) = tokio::join!(Stack::new(), Receiver::start(200));
    source.migrate().await;
    let server = source.api().await;
    let (api, tenant) = (server.api().asynchronous(), server.api().tenant().await);
    api.endpoint(&tenant, &receiver.url(), json!({})).await;
    api.publish(&tenant, json!({"event_type": "wrong"})).await.expect(202);
    let right = api.publish(&tenant, json!({})).await.expect(202);
    api.post("/v1/cancellations", json!({"tenant_key": tenant, "event_type": "wrong", "withdraw": true}))
        .await
        .expect(202);
    let copy = Backup::of(&source).await.restored().await;

    finish(&copy).await;

    assert!(!is_held(&copy).await);
    assert_eq!(copy.sql().await.execute("TABLE carteiro.queue", &[]).await.unwrap(), 1);
    let server = copy.serve().await;
    server.api().wait_for_status(right["webhooks"][0].text("webhook_key"), "sent").await;
    assert_eq!(receiver.count(), 1);
}

#[tokio::test]
async fn a_webhook_keeps_the_epoch_in_which_it_was_numbered() {
    let fields = json!({"ordered": true, "profile": {"gaps_seconds": [3600]}});
    let scene = Scene::with(&[], fields, Receiver::script([500, 200]).await).await;
    let waiting = scene.publish().await;
    let copy = Backup::of(&scene.stack).await.restored().await;
    let server = copy.serve().await;
    server.api().publish(&scene.tenant, json!({})).await.expect(201);
    let status = copy.command(&["restore", "status"]).run().await.expect(0).stdout;
    assert!(status.split_once("Ordered endpoints").unwrap().1.contains(&scene.endpoint.key), "{status}");
    finish(&copy).await;

    server.api().resend(&waiting).await.expect(202);

    let seen: Vec<_> = scene.receiver.wait_for(3).await.iter().map(position).collect();
    let (before, after) = (seen[0].0, seen[2].0);
    assert_eq!(seen, [(before, 1), (before, 1), (after, 2)]);
    assert!(after > before && (chrono::Utc::now().timestamp() - after).abs() < 600, "{seen:?}");
    assert_eq!(column(&server.api().webhooks(&[]).await, "epoch"), [after, before]);
}
