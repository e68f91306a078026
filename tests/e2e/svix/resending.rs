//! A resend is acknowledged before its attempt, so it must outlive the process that took it.

use carteiro_testkit::{Gate, Reply, until};
use serde_json::{Value, json};

use super::{APP, Scene};

async fn resend(scene: &Scene, message: &str) {
    scene.svix.post(&format!("{APP}/msg/{message}/endpoint/main/resend"), Value::Null).await.expect(202);
}

async fn wait_until_none_is_owed(scene: &Scene) {
    let sql = scene.stack.sql().await;
    until("the resends to end", async || sql.execute("SELECT FROM carteiro.resends", &[]).await.unwrap() == 0).await;
}

async fn delivered(scene: &Scene) -> String {
    let message = scene.publish(json!({})).await;
    until("its delivery", async || scene.api.webhooks(&[("status", "sent")]).await.len() == 1).await;
    message
}

#[tokio::test]
async fn resends_at_the_endpoints_limit_or_under_way_outlive_a_kill_and_are_each_made() {
    let scene = Scene::start().await;
    scene.api.patch(&scene.main_under_v1().await, json!({"max_in_flight": 1})).await.expect(200);
    let message = delivered(&scene).await;
    scene.receiver.answer(Reply::hang());
    resend(&scene, &message).await;
    scene.receiver.wait_for(2).await;
    resend(&scene, &message).await;
    resend(&scene, &message).await;

    scene.server.kill().await;
    scene.receiver.answer(200);
    let _worker = scene.stack.command(&["worker"]).start().await;

    scene.receiver.wait_for(5).await;
    wait_until_none_is_owed(&scene).await;
    assert_eq!(scene.receiver.count(), 5);
}

#[tokio::test]
async fn a_waiting_resend_is_dropped_when_its_event_is_withdrawn() {
    let scene = Scene::start().await;
    let (message, gate) = (delivered(&scene).await, Gate::closed());
    scene.receiver.answer(Reply::status(200).behind(&gate));
    resend(&scene, &message).await;
    scene.receiver.wait_for(2).await;
    resend(&scene, &message).await;

    scene.api.command(&["cancel", "--withdraw", "--tenant", "acme"]).run().await.expect(0);
    gate.open();

    wait_until_none_is_owed(&scene).await;
    assert_eq!(scene.receiver.count(), 2);
}
