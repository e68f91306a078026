//! `carteiro reconcile`, for a receiver that knows messages only by their `svix-id`.

use carteiro_testkit::column;
use serde_json::json;

use super::Scene;

#[tokio::test]
async fn a_file_of_message_ids_shows_which_message_is_missing() {
    let scene = Scene::start().await;
    let (one, two) = (scene.publish(json!({"eventId": "inv-1"})).await, scene.publish(json!({})).await);
    let lost = scene.publish(json!({"eventType": "invoice.lost"})).await;
    scene.receiver.wait_for(3).await;
    let reconcile = async |file: String| {
        scene.api.command(&["reconcile", "--processed", "-", "--tenant", "acme", "--json"]).stdin(file).run().await
    };
    for file in [
        format!("{one}\n{two}\n"),
        json!([{"id": one}, {"id": two}]).to_string(),
        format!("svix-id,answers\r\n{one},{lost}\r\n{two},\r\n"),
        format!("id;eventId\n{one};inv-1\n{two};\n"),
    ] {
        let found = reconcile(file.clone()).await.expect(1).json();
        assert_eq!(column(found["missing"].as_array().unwrap(), "event_type"), ["invoice.lost"], "{file}");
    }
    reconcile(format!("{one} {two} {lost}")).await.expect(0);
}
