//! A message's `tags`.

use carteiro_testkit::until;
use serde_json::{Value, json};

use super::{APP, MAIN, Scene, message};

const MESSAGES: &str = "/app/acme/msg";

#[tokio::test]
async fn tags_are_shown_and_filter_each_list() {
    let scene = Scene::start().await;
    let tags = json!(["project/7", "a\\b#c"]);
    let created = scene.svix.post(MESSAGES, message(json!({"tags": tags}))).await.expect(202);
    let id = created["id"].as_str().unwrap();
    scene.publish(json!({"tags": ["other", " other "]})).await;
    scene.publish(json!({})).await;
    let attempts = format!("{APP}/attempt/endpoint/main");
    until("three attempts", async || scene.listed(&attempts, "id").await.len() == 3).await;

    assert_eq!(created["tags"], tags);
    let expected = [Value::Null, json!(["other"]), tags];
    assert_eq!(scene.listed(MESSAGES, "tags").await, expected);
    assert_eq!(
        carteiro_testkit::column(scene.api.get("/v1/events").await.expect(200)["data"].as_array().unwrap(), "tags"),
        expected
    );
    for (list, member) in [
        (MESSAGES.to_owned(), "id"),
        (format!("{MAIN}/msg"), "id"),
        (attempts, "msgId"),
        (format!("{APP}/attempt/msg/{id}"), "msgId"),
    ] {
        assert_eq!(scene.listed(&format!("{list}?tag=a%5Cb%23c"), member).await, [id], "{list}");
        assert!(scene.listed(&format!("{list}?tag=project"), member).await.is_empty(), "{list}");
    }
    for wrong in [json!(["a\nb"]), json!([""]), json!(vec!["a"; 11])] {
        assert_eq!(
            scene.svix.post(MESSAGES, message(json!({"tags": wrong}))).await.expect(422)["detail"][0]["loc"][1],
            "tags"
        );
    }
}
