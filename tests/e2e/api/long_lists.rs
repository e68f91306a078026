//! Lists that are heavy, slow, or put together from several indexes.

use carteiro_testkit::{Api, Fields, Receiver, Scene, column};
use serde_json::{Value, json};

/// Every row, a few at a time.
async fn walk(api: &Api, filters: &[(&str, &str)], page_size: &str) -> Vec<Value> {
    let (mut rows, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = api
            .query("/v1/webhooks", &[filters, &[("cursor", &after), ("page_size", page_size)]].concat())
            .await
            .expect(200);
        rows.extend_from_slice(page.list("data"));
        cursor = page["pagination"]["next_cursor"].as_str().map(str::to_owned);
    }
    rows
}

#[tokio::test]
async fn each_combination_of_filters_gives_what_sifting_the_whole_list_gives() {
    let fails_odd_orders =
        Receiver::with(|request| if request.json()["event_data"]["order"] == 1 { 500 } else { 200 }.into());
    let scene = Scene::start(fails_odd_orders.await).await;
    let (api, one_try) = (&scene.api, scene.api.profile(json!({})).await);
    let mut tenants = vec![scene.tenant.clone()];
    for _ in 0..5 {
        tenants.push(api.tenant().await);
    }
    for tenant in &tenants {
        api.endpoint(tenant, &scene.receiver.url(), json!({"profile": one_try})).await;
    }
    let held = api.endpoint(&scene.tenant, &scene.receiver.url(), json!({})).await;
    api.patch(&held.path, json!({"disabled": true})).await.expect(200);
    for n in 0..42 {
        let event = json!({"event_type": format!("type{}", n % 5 % 2), "item_id": format!("item{}", n % 4), "event_data": {"order": n / 7 % 2}});
        api.publish(&tenants[n * n % 11 % 6], event).await.expect(201);
    }

    let all = walk(api, &[], "100").await;
    for status in ["on_queue", "pending_shipment", "sent", "failed"] {
        assert!(column(&all, "status").contains(&status.into()), "none is {status}");
    }
    let (tenant, kind) = (("tenant_key", scene.tenant.as_str()), ("event_type", "type1"));
    let scopes = [
        vec![],
        vec![tenant],
        vec![kind],
        vec![tenant, kind],
        vec![("endpoint_key", &held.key), kind],
        vec![("item_id", "item0")],
    ];
    for status in ["", "failed", "on_queue", "pending_shipment,failed", "on_queue,pending_shipment", "sent,on_queue"] {
        for scope in &scopes {
            let matches = |row: &&Value| {
                (status.is_empty() || status.contains(row.text("status")))
                    && scope.iter().all(|(name, value)| row[name] == *value)
            };
            let expected: Vec<_> = all.iter().filter(matches).cloned().collect();
            let filters = [scope.as_slice(), &[("status", status)]].concat();
            assert_eq!(walk(api, &filters, "3").await, expected, "{filters:?}");
            let second = api
                .query("/v1/webhooks", &[&filters[..], &[("page", "2"), ("page_size", "2")]].concat())
                .await
                .expect(200);
            assert_eq!(second.list("data"), expected.chunks(2).nth(1).unwrap_or_default(), "{filters:?}");
            assert_eq!(second["pagination"]["total_rows"], expected.len(), "{filters:?}");
        }
    }
}

#[tokio::test]
async fn a_page_too_heavy_for_one_piece_arrives_whole_and_in_order() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let data: Vec<_> =
        [900_000, 10, 600_000, 300_000, 1_000_000].iter().map(|&size| json!({"text": "x".repeat(size)})).collect();
    for data in data.iter().rev() {
        scene.publish_with(json!({"event_data": data})).await;
    }

    let (webhooks, events) =
        tokio::join!(scene.api.get("/v1/webhooks?page_size=4"), scene.api.get("/v1/events?cursor="));

    assert_eq!(webhooks.header("transfer-encoding"), Some("chunked"));
    let (webhooks, events) = (webhooks.expect(200), events.expect(200));
    assert!(column(&column(webhooks.list("data"), "webhook_data"), "event_data") == data[..4]);
    assert_eq!(webhooks["pagination"]["total_rows"], 5);
    assert!(column(events.list("data"), "event_data") == data);
}

#[tokio::test]
async fn a_list_that_runs_past_its_timeout_says_how_to_narrow_it() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let blocker = scene.stack.sql().await;
    blocker.batch_execute("BEGIN; LOCK TABLE carteiro.events").await.unwrap();

    scene.api.get("/v1/webhooks?q=needle").await.expect_error(400, "Narrow it with created_after");

    blocker.batch_execute("ROLLBACK").await.unwrap();
    scene.api.get("/v1/webhooks?q=needle").await.expect(200);
}

#[tokio::test]
async fn q_finds_text_that_the_publisher_escaped_and_text_across_the_envelope() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let data = r#"{"a":"A\u00c7\u00C3O \ud83d\ude00","b":"x\/y","c":"YQ\u003d\u003d","n":"\u0000"}"#;
    let event = format!(r#"{{"tenant_key":"{}","event_type":"t","event_data":{data}}}"#, scene.tenant);
    scene.api.post_raw("/v1/events", event).await.expect(201);

    for (text, found) in
        [("ação 😀", 1), ("X/Y", 1), ("YQ==", 1), (r"\u0000", 1), (r#""event_data":{"a""#, 1), ("acao", 0), ("x.y", 0)]
    {
        assert_eq!(scene.api.webhooks(&[("q", text)]).await.len(), found, "{text}");
    }
}
