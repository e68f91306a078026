//! While any process has an attempt under way, every other answers `OWB0000008`.

use carteiro_testkit::{Api, Fields, Gate, Receiver, Reply, Scene};
use futures_util::future::join_all;
use serde_json::json;

async fn assert_being_sent(api: &Api, key: &str) {
    for answer in [api.resend(key).await, api.redeliver(key).await, api.cancel(key).await] {
        let expected = json!({
            "title": "Conflict",
            "code": "OWB0000008",
            "description": "Webhook is already being sent by another process.",
            "translation": "O webhook já está sendo enviado por outro processo.",
        });
        assert_eq!(answer.expect(409), expected);
    }
}

#[tokio::test]
async fn a_first_attempt_shuts_out_this_process_and_every_other() {
    let gate = Gate::closed();
    let scene = Scene::with_gaps(&[], Receiver::start(Reply::status(200).behind(&gate)).await).await;
    let other = scene.stack.serve().await;

    let (key, ()) = tokio::join!(scene.publish(), async {
        scene.receiver.wait_for(1).await;
        let webhooks = other.api().webhooks(&[]).await;
        assert_being_sent(&other.api(), webhooks[0].text("webhook_key")).await;
        assert_being_sent(&scene.api, webhooks[0].text("webhook_key")).await;
        gate.open();
    });

    assert_eq!(scene.receiver.count(), 1);
    assert!(other.metrics().await.sum("carteiro_lock_conflicts_total", &[]) >= 1.0);
    other.api().redeliver(&key).await.expect(200);
}

#[tokio::test]
async fn a_workers_retry_shuts_out_another_process() {
    let gate = Gate::closed();
    let scene = Scene::with_gaps(&[0], Receiver::script([500.into(), Reply::status(200).behind(&gate)]).await).await;
    let other = scene.stack.api().await;
    let key = scene.publish().await;
    scene.receiver.wait_for(2).await;

    assert_being_sent(&other.api(), &key).await;
    gate.open();
    assert_eq!(scene.api.wait_for_status(&key, "sent").await["total_attempts"], 2);
}

#[tokio::test]
async fn of_many_resends_at_once_on_two_processes_one_is_made() {
    let gate = Gate::closed();
    let receiver = Receiver::script([500.into(), Reply::status(200).behind(&gate)]).await;
    let scene = Scene::with_gaps(&[3600], receiver).await;
    let other = scene.stack.api().await;
    let (replicas, key) = ([scene.api.clone(), other.api()], scene.publish().await);
    let answered = std::cell::Cell::new(0);

    let answers = join_all((0..20).map(async |n| {
        let answer = replicas[n % 2].resend(&key).await;
        answered.set(answered.get() + 1);
        if answered.get() == 19 {
            gate.open();
        }
        answer
    }))
    .await;

    assert_eq!(answers.iter().filter(|answer| answer.status == 202).count(), 1);
    assert_eq!(answers.iter().filter(|answer| answer.json["code"] == "OWB0000008").count(), 19);
    assert_eq!(scene.receiver.count(), 2);
}
