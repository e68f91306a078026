use carteiro_testkit::{Fields, Gate, Receiver, Reply, Scene, until};
use serde_json::json;

use super::{count, pause, publish_many, run_job, wait_for_job};

#[tokio::test]
async fn one_in_an_attempt_is_cancelled_when_that_ends_unless_it_succeeded() {
    let gate = Gate::closed();
    let replies = [Reply::status(200).behind(&gate), Reply::status(500).behind(&gate)];
    let scene = Scene::with_gaps(&[0, 0], Receiver::script(replies).await).await;
    let succeeding = scene.publish_async().await;
    scene.receiver.wait_for(1).await;
    let failing = scene.publish_async().await;
    scene.receiver.wait_for(2).await;
    let lift = pause(&scene.api, json!({"event_type": "other.*"})).await;

    let body = json!({"tenant_key": scene.tenant, "reason": "wrong amounts"});
    let job = scene.api.post("/v1/cancellations", body).await.expect(202);
    let path = format!("/v1/jobs/{}", job.text("job_key"));
    until("the job to meet both", async || scene.api.get(&path).await.expect(200)["processed"] == 2).await;
    assert_eq!(scene.api.get(&path).await.expect(200)["state"], "running");
    scene.api.delete(&lift).await.expect_error(409, "still running");
    gate.open();

    let job = wait_for_job(&scene.api, job.text("job_key")).await;
    assert_eq!(json!([job["matched"], job["processed"]]), json!([1, 1]), "the one that was delivered was counted");
    assert_eq!(scene.api.webhook(&succeeding).await["status"], "sent");
    assert_eq!(scene.api.webhook(&failing).await["failure_reason"], "cancelled");
    assert_eq!(scene.receiver.count(), 2, "an immediate retry left after the cancellation");
    scene.api.delete(&lift).await.expect(204);
    let entry = scene.api.get("/v1/audit?action=webhook.cancel").await.expect(200);
    assert_eq!(entry["data"][0]["details"]["reason"], "wrong amounts");
}

#[tokio::test]
async fn pause_withdraw_and_lift_let_no_wrong_event_leave_by_any_way() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, tenant, wrong) = (&scene.api, &scene.tenant, json!({"event_type": "wrong"}));
    let delivered = scene.publish_with(wrong.clone()).await;
    let lift = pause(api, json!({})).await;
    let held = publish_many(api, tenant, 600, wrong).await;
    let right = publish_many(api, tenant, 1, json!({})).await.remove(0);

    let mut withdrawal = json!({"all_tenants": true, "event_type": "wrong", "withdraw": true});
    assert_eq!(run_job(api, "/v1/cancellations", withdrawal.clone()).await["processed"], 601);
    api.delete(&lift).await.expect(204);
    api.wait_for_status(&right, "sent").await;

    assert_eq!(count(api, &[("status", "failed")]).await, 600);
    for (key, status) in [(delivered.text("webhook_key"), "sent"), (&held[0], "failed")] {
        let webhook = api.webhook(key).await;
        assert_eq!(json!([webhook["status"], webhook["withdrawn"]]), json!([status, true]));
        api.redeliver(key).await.expect_error(409, "withdrawn");
        api.resend(key).await.expect_error(409, "withdrawn");
    }
    let replay = json!({"tenant_key": tenant, "event_type": "wrong", "status": "sent,failed"});
    assert_eq!(api.post("/v1/replays", replay).await.expect(202)["matched"], 0);
    let backfill = format!("{}/backfill", api.endpoint(tenant, &scene.receiver.url(), json!({})).await.path);
    let all = json!({"created_after": "2020-01-01", "dry_run": true});
    assert_eq!(api.post(&backfill, all).await.expect(200)["matched"], 1);
    assert_eq!(api.query("/v1/feed", &[("tenant_key", tenant)]).await.expect(200).list("data").len(), 1);
    assert_eq!(scene.receiver.count(), 2);
    withdrawal["status"] = "failed".into();
    api.post("/v1/cancellations", withdrawal).await.expect_error(400, "status cannot be given with withdraw");
}

#[tokio::test]
async fn an_empty_filter_that_would_cancel_all_is_refused() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for withdraw in [false, true] {
        let body = json!({"all_tenants": true, "event_type": "*", "withdraw": withdraw});
        scene.api.post("/v1/cancellations", body).await.expect_error(400, "needs at least one filter");
        let body = json!({"tenant_key": scene.tenant, "item_id": " ", "withdraw": withdraw});
        scene.api.post("/v1/cancellations", body).await.expect_error(400, "item_id is empty");
    }
}

#[tokio::test]
async fn a_stopped_cancellation_does_not_count_one_that_is_still_in_its_attempt() {
    let gate = Gate::closed();
    let scene = Scene::start(Receiver::script([Reply::status(500), Reply::status(200).behind(&gate)]).await).await;
    scene.publish().await;
    scene.publish_async().await;
    scene.receiver.wait_for(2).await;
    let job = scene.api.post("/v1/cancellations", json!({"tenant_key": scene.tenant})).await.expect(202);
    let path = format!("/v1/jobs/{}", job.text("job_key"));
    until("the job to meet both", async || scene.api.get(&path).await.expect(200)["processed"] == 2).await;

    assert_eq!(scene.api.post(&format!("{path}/stop"), json!(null)).await.expect(200)["processed"], 1);
}
