//! Channels and filters.

use carteiro_testkit::{Api, Fields, Receiver, Scene};
use serde_json::{Value, json};

async fn is_sent(scene: &Scene, event: Value) -> bool {
    !scene.api.publish(&scene.tenant, event).await.expect(201).list("webhooks").is_empty()
}

#[tokio::test]
async fn an_endpoint_with_channels_gets_only_the_events_that_share_one() {
    let scene = Scene::with(&[], json!({"channels": [" sp", "rj", "sp"]}), Receiver::start(200).await).await;
    let (api, path) = (&scene.api, &scene.endpoint.path);
    assert_eq!(api.get(path).await.json["channels"], json!(["sp", "rj"]));
    for (channels, expected) in [(json!(null), false), (json!(["mg", "SP"]), false), (json!(["mg", "rj"]), true)] {
        assert_eq!(is_sent(&scene, json!({"channels": channels})).await, expected, "{channels}");
    }
    let arguments =
        ["publish", "--tenant", &scene.tenant, "--type", "a", "--data", "{}", "--channel", "a,b", "--channel", "sp"];
    api.command(&arguments).run().await.expect(0);
    assert_eq!(api.get("/v1/events").await.json["data"][0]["channels"], json!(["a,b", "sp"]));
    assert_eq!(scene.receiver.count(), 2);

    api.publish(&scene.tenant, json!({"channels": vec!["a"; 11]}))
        .await
        .expect_error(400, "channels must have at most 10");
    api.patch(path, json!({"channels": ["a", ""]})).await.expect_error(400, "channels[1]");
    api.patch(path, json!({"channels": null})).await.expect(200);
    assert!(is_sent(&scene, json!({"channels": ["mg"]})).await);
}

#[tokio::test]
async fn a_filter_is_kept_as_written_and_a_change_holds_at_once_on_every_replica() {
    const FILTER: &str = r#"{"amount":{"$gte":12345678901234567890.10}, "payer.state":"SP"}"#;
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, path, replica) = (&scene.api, &scene.endpoint.path, scene.stack.command(&["api"]).start().await);
    // A large event has its filters run on another thread.
    let is_sent = async |amount: &str, padding: usize| {
        let data = format!(r#"{{"pad":"{}","amount":{amount},"payer":[{{"state":"SP"}}]}}"#, "x".repeat(padding));
        let event = format!(r#"{{"tenant_key":"{}","event_type":"a","event_data":{data}}}"#, scene.tenant);
        !replica.api().post_raw("/v1/events", event).await.expect(201).list("webhooks").is_empty()
    };
    assert!(is_sent("1", 100_000).await);

    let change = api.request(reqwest::Method::PATCH, path).body(format!(r#"{{"filter":{FILTER}}}"#));
    assert!(change.send().await.unwrap().text().await.unwrap().contains(FILTER));
    for padding in [100_000, 0] {
        assert!(!is_sent("12345678901234567890.09", padding).await);
        assert!(is_sent("12345678901234567890.1", padding).await);
    }
    api.patch(path, json!({"filter": {"a": {"$regex": "b"}}}))
        .await
        .expect_error(400, "filter.a.$regex is an unknown operator");
    api.patch(path, json!({"filter": {"amount": 1}})).await.expect(200);
    assert!(is_sent("1", 0).await);
    api.patch(path, json!({"filter": null})).await.expect(200);
    assert!(is_sent("2", 0).await);
}

#[tokio::test]
async fn each_event_of_a_batch_goes_to_the_endpoints_whose_filters_it_passes() {
    let scene = Scene::with(&[], json!({"filter": {"n": {"$lt": 2}}}), Receiver::start(200).await).await;
    scene.api.endpoint(&scene.tenant, &scene.receiver.url(), json!({"filter": {"n": {"$in": [1, 2]}}})).await;
    let events = [0, 1, 2, 3].map(|n| Api::event(&scene.tenant, json!({"event_data": {"n": n}})));
    let batch = scene.api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
    assert_eq!(batch.list("data").iter().map(|event| event.list("webhooks").len()).collect::<Vec<_>>(), [1, 2, 1, 0]);
    assert_eq!(scene.api.post(&format!("{}/test", scene.endpoint.path), Value::Null).await.json["outcome"], "success");
}

#[tokio::test]
async fn a_range_compares_an_amount_in_text_by_its_value() {
    let scene = Scene::with(&[], json!({"filter": {"valor": {"$gte": "1000.00"}}}), Receiver::start(200).await).await;
    for (valor, webhooks) in [("9.90", 0), ("1000", 1), ("10000.00", 1)] {
        let event = scene.api.publish(&scene.tenant, json!({"event_data": {"valor": valor}})).await.expect(201);
        assert_eq!(event.list("webhooks").len(), webhooks, "{valor}");
    }
}

#[tokio::test]
async fn a_filter_can_name_a_member_with_a_dot_and_an_element_by_its_number() {
    let filter = json!({"@odata\\.type": "pix", "items.0.sku": "a"});
    let scene = Scene::with(&[], json!({"filter": filter}), Receiver::start(200).await).await;
    for (first, second, expected) in [("a", "b", true), ("b", "a", false)] {
        let data = json!({"@odata.type": "pix", "items": [{"sku": first}, {"sku": second}]});
        assert_eq!(is_sent(&scene, json!({"event_data": data})).await, expected);
    }
}

#[tokio::test]
async fn brackets_in_a_path_pick_elements_and_still_name_a_member_that_has_them() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let items = json!({"items": [{"sku": "a"}, {"sku": "b"}], "rows": [[1, 2], [3]]});
    for (filter, data, expected) in [
        (json!({"items[0].sku": "a"}), &items, true),
        (json!({"items[0].sku": "b"}), &items, false),
        (json!({"items[1].sku": {"$ne": "b"}}), &items, false),
        (json!({"items[*].sku": "b", "items[].sku": "a", "rows[1][0]": {"$gt": 2}}), &items, true),
        (json!({"items[0]": "a", "data[id]": 1}), &json!({"items[0]": "a", "data[id]": 1}), true),
    ] {
        scene.api.patch(&scene.endpoint.path, json!({"filter": filter})).await.expect(200);
        assert_eq!(is_sent(&scene, json!({"event_data": data})).await, expected, "{filter}");
    }
}
