//! `reconcile`, over a period that retention has reached.

use carteiro_testkit::{Api, Fields, Output, Receiver, Scene, column, until};
use serde_json::json;

use crate::privacy::analyst::{Folder, wait_until_left};

async fn reconcile(api: &Api, file: &str, more: &[&str]) -> Output {
    api.command(&[&["reconcile", "--processed", "-", "--allow-empty"], more].concat()).stdin(file).run().await
}

#[track_caller]
fn assert_is_incomplete(output: Output) {
    let output = output.expect(2);
    assert!(output.stderr.contains("--since") && !output.stdout.contains("none is missing"), "{output:?}");
}

#[tokio::test]
async fn reconcile_reads_the_archive_and_replays_only_what_is_in_postgres() {
    let folder = Folder::new();
    let scene = folder.scene(json!({"event_types": ["order.paid"]}), Receiver::start(200).await).await;
    let (api, tenant) = (&scene.api, &scene.tenant);
    let old = scene.publish_with(json!({"event_data": {"order": "A-1"}})).await;
    let events = vec![Api::event(tenant, json!({})); 120];
    let batch = api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
    let unwanted = api.publish(tenant, json!({"event_type": "unwanted"})).await.expect(201);
    wait_until_left(&scene.stack, 0).await;
    let down = Receiver::start(500).await;
    let other = api.endpoint(tenant, &down.url(), json!({"event_types": ["late"]})).await;
    let late = api.publish(tenant, json!({"event_type": "late"})).await.expect(201);
    let file: Vec<_> = batch.list("data").iter().map(|event| event.text("event_id")).collect();
    let (file, member) = (file.join("\n"), api.as_role("member", tenant).await);

    let report = reconcile(&member, &file, &["--json"]).await.expect(1).json();
    assert_eq!(column(report.list("missing"), "event_id"), [late["event_id"].clone(), old["event_id"].clone()]);
    assert_eq!(column(report.list("without_endpoint"), "event_id"), [unwanted["event_id"].clone()]);
    let archived = &report["missing"][1];
    assert_eq!(json!([report["checked"], archived["archived"]]), json!([122, true]));
    assert_eq!(archived["webhook_data"], scene.receiver.requests()[0].json());
    assert_eq!(archived["created_at"], old["created_at"]);

    assert_eq!(reconcile(api, &file, &["--json", "--endpoint", &other.key]).await.expect(1).json()["checked"], 1);
    let whole = format!("{file}\n{}", old.text("event_id"));
    reconcile(api, &whole, &["--endpoint", &scene.endpoint.key, "--since", "2020-01-01"]).await.expect(0);
    let by_column = ["--json", "--type", "order.paid", "--match", "event_data.order"];
    let rows = format!("order\n{}", "1\n".repeat(120));
    let report = reconcile(api, &rows, &by_column).await.expect(1).json();
    assert_eq!(column(report.list("missing"), "event_id"), [old["event_id"].clone()]);

    let said = reconcile(api, &file, &["--replay"]).await.expect(1).stdout;
    assert!(said.contains("2 missing, 1 queued again") && said.contains("1 is archived"), "{said}");
}

#[tokio::test]
async fn reconcile_does_not_vouch_for_a_period_that_retention_has_deleted() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, tenant) = (&scene.api, &scene.tenant);
    api.patch(&format!("/v1/tenants/{tenant}"), json!({"retention": "1s"})).await.expect(200);
    scene.publish().await;
    wait_until_left(&scene.stack, 0).await;

    assert_is_incomplete(reconcile(api, "", &[]).await);
    assert_is_incomplete(reconcile(api, "", &["--endpoint", &scene.endpoint.key, "--since", "1h"]).await);
    let refused = reconcile(api, "", &["--json", "--tenant", tenant]).await.expect(2);
    assert_eq!(refused.stdout, "");
    let advised = refused.stderr.split_whitespace().skip_while(|word| *word != "--since").nth(1).unwrap();
    reconcile(api, "", &["--since", advised]).await.expect(0);
    reconcile(api, "", &["--tenant", &api.tenant().await]).await.expect(0);
}

#[tokio::test]
async fn reconcile_does_not_vouch_for_files_that_have_expired() {
    let folder = Folder::new();
    let url = folder.url();
    let settings =
        [("archive_url", &*url), ("archive_interval", "1s"), ("retention", "1s"), ("archive_retention", "1s")];
    let scene = Scene::with(&settings, json!({}), Receiver::start(200).await).await;
    scene.publish().await;
    wait_until_left(&scene.stack, 0).await;
    until("the file to expire", async || folder.files().is_empty()).await;

    assert_is_incomplete(reconcile(&scene.api, "", &["--since", "1h"]).await);
}
