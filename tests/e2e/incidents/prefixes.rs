//! A prefix and a range of time mean the same wherever they are taken.

use carteiro_testkit::{Fields, Receiver, Scene};
use serde_json::{Value, json};

use super::{pause, run_job};
use crate::privacy::analyst::{Folder, archived, wait_until_left};

const TYPES: [&str; 4] = ["payment.in", "payment.out.late", "payments.in", "payment"];

async fn publish_each_type(scene: &Scene) {
    for event_type in TYPES {
        scene.publish_with(json!({"event_type": event_type})).await;
    }
}

#[tokio::test]
async fn a_prefix_chooses_the_same_in_every_list_and_job() {
    let scene = Scene::start(Receiver::start(500).await).await;
    let (api, tenant) = (&scene.api, &scene.tenant);
    publish_each_type(&scene).await;
    let backfill = format!("{}/backfill", api.endpoint(tenant, &scene.receiver.url(), json!({})).await.path);

    for (pattern, expected) in [("payment.*", 2), (" payment.out.* ", 1), ("payment", 1), ("*", 4), ("payment_*", 0)] {
        for list in ["/v1/webhooks", "/v1/events", "/v1/feed"] {
            let page = api.query(list, &[("tenant_key", tenant), ("event_type", pattern)]).await.expect(200);
            assert_eq!(page.list("data").len(), expected, "{pattern} in {list}");
        }
        for status in ["", "pending_shipment"] {
            assert_eq!(api.webhooks(&[("event_type", pattern), ("status", status)]).await.len(), expected, "{pattern}");
        }
        let messages = format!("/compat/svix/api/v1/app/{tenant}/msg");
        assert_eq!(api.query(&messages, &[("event_types", pattern)]).await.expect(200).list("data").len(), expected);
        for (path, mut body) in [
            ("/v1/replays", json!({"tenant_key": tenant})),
            ("/v1/cancellations", json!({"tenant_key": tenant})),
            ("/v1/cancellations", json!({"tenant_key": tenant, "withdraw": true})),
            (&backfill, json!({"created_after": "2020-01-01"})),
        ] {
            (body["event_type"], body["dry_run"]) = (pattern.into(), true.into());
            assert_eq!(api.post(path, body).await.expect(200)["matched"], expected, "{pattern} in {path}");
        }
    }
    for list in ["/v1/webhooks", "/v1/events", "/v1/feed"] {
        api.query(list, &[("tenant_key", tenant), ("event_type", "pay*")]).await.expect_error(400, "payment.*");
    }
    let withdrawal = json!({"all_tenants": true, "event_type": "payment.*", "withdraw": true});
    assert_eq!(run_job(api, "/v1/cancellations", withdrawal).await["processed"], 2);
}

#[tokio::test]
async fn a_prefix_searches_the_archive() {
    let folder = Folder::new();
    let scene = folder.scene(json!({}), Receiver::start(200).await).await;
    publish_each_type(&scene).await;
    wait_until_left(&scene.stack, 0).await;
    assert_eq!(archived(&scene.api, &[("event_type", "payment.*")]).await.len(), 2);
}

#[tokio::test]
async fn a_pause_of_one_type_is_not_lifted_while_a_prefix_that_covers_it_is_being_cancelled() {
    let stack = carteiro_testkit::Stack::new().await;
    stack.migrate().await;
    let server = stack.api().await;
    let api = server.api();
    let (covered, other) = (json!({"event_type": "payment.in"}), json!({"event_type": "order.*"}));
    let (covered, other) = (pause(&api, covered).await, pause(&api, other).await);
    api.post("/v1/cancellations", json!({"all_tenants": true, "event_type": "payment.*"})).await.expect(202);

    api.delete(&covered).await.expect_error(409, "still running");
    api.delete(&other).await.expect(204);
}

#[tokio::test]
async fn a_range_of_time_that_is_backwards_is_refused_everywhere() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, tenant) = (&scene.api, &scene.tenant);
    let (earlier, later) = ("2026-05-05T10:00:00Z", "2026-05-05T10:00:01Z");
    for list in ["/v1/webhooks", "/v1/events", "/v1/audit", "/v1/archive"] {
        let backwards = api.query(list, &[("created_after", later), ("created_before", earlier)]).await;
        backwards.expect_error(400, "created_before is earlier");
        api.query(list, &[("created_after", later), ("created_before", later)]).await.expect(200);
    }
    for (path, mut body) in [
        ("/v1/replays", json!({"tenant_key": tenant})),
        ("/v1/cancellations", json!({"tenant_key": tenant})),
        (&format!("{}/backfill", scene.endpoint.path), Value::Null),
    ] {
        (body["created_after"], body["created_before"]) = (later.into(), earlier.into());
        api.post(path, body).await.expect_error(400, "created_before is earlier");
    }

    let app = format!("/compat/svix/api/v1/app/{tenant}");
    let endpoint = api.post(&format!("{app}/endpoint"), json!({"url": scene.receiver.url()})).await.expect(201);
    let endpoint = format!("{app}/endpoint/{}", endpoint.text("id"));
    api.query(&format!("{app}/msg"), &[("after", later), ("before", earlier)]).await.expect(400);
    api.query(&format!("{endpoint}/stats"), &[("since", later), ("until", earlier)]).await.expect(400);
    let backwards = json!({"since": chrono::Utc::now().to_rfc3339(), "until": earlier});
    api.post(&format!("{endpoint}/recover"), backwards).await.expect(400);
}
