//! A script's unset variable gives an empty value, which must never widen a job.

use carteiro_testkit::{Fields, Receiver, Scene};
use serde_json::json;

#[tokio::test]
async fn an_empty_filter_of_any_job_is_refused_by_name_and_starts_nothing() {
    let scene = Scene::with_gaps(&[], Receiver::start(500).await).await;
    let (api, tenant, failed) = (&scene.api, &scene.tenant, scene.publish().await);
    let backfill = format!("{}/backfill", scene.endpoint.path);
    let of_webhooks = "status event_type created_after created_before endpoint_key event_id client_id item_id q";

    for (path, valid, fields) in [
        ("/v1/replays", json!({"tenant_key": tenant}), of_webhooks),
        ("/v1/replays", json!({"all_tenants": true, "created_after": "2020-01-01"}), "tenant_key event_type"),
        ("/v1/cancellations", json!({"tenant_key": tenant}), of_webhooks),
        ("/v1/cancellations", json!({"all_tenants": true, "withdraw": true, "q": "order"}), "tenant_key item_id"),
        (backfill.as_str(), json!({"created_after": "2020-01-01"}), "created_after created_before event_type"),
        ("/v1/redactions", json!({"tenant_key": tenant, "q": "order.paid"}), "tenant_key event_id item_id q"),
    ] {
        for field in fields.split(' ') {
            for empty in [json!(""), json!([])] {
                let mut body = valid.clone();
                body[field] = empty;
                api.post(path, body).await.expect_error(400, field);
            }
        }
    }
    for (field, empty) in [("q", json!(" ")), ("status", json!(",")), ("event_types", json!([]))] {
        api.post("/v1/replays", json!({"tenant_key": tenant, field: empty})).await.expect_error(400, field);
    }
    let of_no_keys = json!({"tenant_key": tenant, "webhook_keys": [], "dry_run": true});
    assert_eq!(api.post("/v1/replays", of_no_keys).await.expect(200)["matched"], 0);

    assert!(api.get("/v1/jobs").await.expect(200).list("data").is_empty());
    assert_eq!(api.webhook(&failed).await["status"], "failed");
}
