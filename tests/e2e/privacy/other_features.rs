//! The archive and redaction, together with order, channels and the Svix-style API.

use carteiro_testkit::{Fields, Receiver};
use serde_json::json;

use super::analyst::{Folder, archived, wait_until_left};
use crate::incidents::run_job;

#[tokio::test]
async fn the_archive_keeps_order_and_channels_and_a_redaction_finds_an_ordering_key_there() {
    let folder = Folder::new();
    let scene = folder.scene(json!({"ordered": true}), Receiver::start(200).await).await;
    scene.publish_with(json!({"ordering_key": "account-of-maria", "channels": ["pix", "sp"]})).await;
    wait_until_left(&scene.stack, 0).await;
    let kept = async || {
        let row = archived(&scene.api, &[]).await.remove(0);
        json!([row["ordering_key"], row["sequence"], row["channels"], row["withdrawn"]])
    };
    assert_eq!(kept().await, json!(["account-of-maria", 1, ["pix", "sp"], false]));

    run_job(&scene.api, "/v1/redactions", json!({"tenant_key": scene.tenant, "q": "of-maria"})).await;

    assert_eq!(kept().await, json!([null, 1, [], true]));
    assert!(!folder.holds("maria").await, "the attempt's headers had the key too");
}

#[tokio::test]
async fn an_archived_message_of_the_svix_style_api_keeps_its_id_and_its_body_in_its_receipt() {
    let folder = Folder::new();
    let scene = folder.scene(json!({"event_types": ["another"]}), Receiver::start(200).await).await;
    let (api, app) = (&scene.api, format!("/compat/svix/api/v1/app/{}", scene.tenant));
    api.post(&format!("{app}/endpoint"), json!({"url": scene.receiver.url()})).await.expect(201);
    let payload = r#"{ "amount":1.10 }"#;
    let message = format!(r#"{{"eventType":"invoice.paid","payload":{payload}}}"#);
    let message = api.post_raw(&format!("{app}/msg"), message).await.expect(202);

    wait_until_left(&scene.stack, 0).await;

    let row = archived(api, &[]).await.remove(0);
    let receipt = api.command(&["receipt", row.text("webhook_key")]).run().await.expect(0).json();
    assert_eq!(receipt["body"], payload);
    assert!(receipt["attempts"][0].to_string().contains(message.text("id")), "{receipt}");
}
