//! Both kinds of paging.

use std::collections::HashSet;

use carteiro_testkit::{Api, Fields, Receiver, Scene, column};
use serde_json::{Value, json};

/// Webhooks in one batch share a creation time, which is what makes paging hard.
async fn publish_batch(scene: &Scene, count: usize) -> Vec<Value> {
    let events = vec![Api::event(&scene.tenant, json!({})); count];
    let answer = scene.api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
    column(answer.list("data"), "event_id")
}

#[tokio::test]
async fn numbered_pages_hold_each_webhook_once_and_at_most_a_hundred() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let published = publish_batch(&scene, 205).await;

    let mut listed = HashSet::new();
    for (page, rows, next_page) in [(1, 100, json!(2)), (2, 100, json!(3)), (3, 5, Value::Null), (4, 0, Value::Null)] {
        let mut list = scene.api.get(&format!("/v1/webhooks?page={page}&page_size=5000")).await.expect(200);
        assert_eq!(list.list("data").len(), rows);
        listed.extend(column(list.list("data"), "event_id"));
        assert_eq!(list["pagination"]["next_cursor"].take().is_null(), next_page.is_null());
        let expected = json!({
            "current_page": page, "next_page": next_page, "rows_per_page": 100, "total_pages": 3, "total_rows": 205,
            "next_cursor": null,
        });
        assert_eq!(list["pagination"], expected);
    }
    assert_eq!(listed, published.into_iter().collect());
    assert_eq!(scene.api.webhooks(&[]).await.len(), 100);

    let exact = scene.api.get("/v1/webhooks?page=5&page_size=41").await.expect(200);
    assert_eq!((&exact["pagination"]["total_pages"], &exact["pagination"]["next_page"]), (&json!(5), &Value::Null));
    let none = scene.api.get("/v1/webhooks?event_type=none").await.expect(200);
    assert_eq!((&none["data"], &none["pagination"]["total_rows"]), (&json!([]), &json!(0)));
}

#[tokio::test]
async fn a_cursor_repeats_and_skips_nothing_while_events_arrive() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let mut published = [publish_batch(&scene, 25).await, publish_batch(&scene, 25).await].concat();

    for path in ["/v1/webhooks", "/v1/events"] {
        let (expected, mut listed, mut cursor) = (published.clone(), Vec::new(), Some(String::new()));
        while let Some(at) = cursor {
            let list = scene.api.query(path, &[("cursor", &at), ("page_size", "7")]).await.expect(200);
            cursor = list["pagination"]["next_cursor"].as_str().map(str::to_owned);
            assert_eq!(list["pagination"], json!({"rows_per_page": 7, "next_cursor": cursor}));
            listed.extend(column(list.list("data"), "event_id"));
            published.extend(publish_batch(&scene, 2).await);
        }
        assert_eq!(listed.len(), expected.len(), "{path}");
        assert_eq!(listed.iter().collect::<HashSet<_>>(), expected.iter().collect(), "{path}");
    }
}

#[tokio::test]
async fn a_numbered_pages_cursor_leads_to_the_next_page() {
    let scene = Scene::start(Receiver::start(200).await).await;
    publish_batch(&scene, 10).await;
    let first = scene.api.get("/v1/webhooks?page_size=4").await.expect(200);

    let by_cursor =
        scene.api.webhooks(&[("page_size", "4"), ("cursor", first["pagination"].text("next_cursor"))]).await;
    let by_number = scene.api.webhooks(&[("page_size", "4"), ("page", "2")]).await;
    assert_eq!(by_cursor.len(), 4);
    assert_eq!(column(&by_cursor, "webhook_key"), column(&by_number, "webhook_key"));
}
