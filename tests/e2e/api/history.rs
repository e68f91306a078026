//! The filters of `GET /v1/webhooks`.

use carteiro_testkit::{Api, Fields, Receiver, Scene, column};
use chrono::{FixedOffset, TimeDelta};
use serde_json::{Value, json};

use crate::schedule::time_of;

async fn types(api: &Api, filters: &[(&str, &str)]) -> Vec<Value> {
    column(&api.webhooks(filters).await, "event_type")
}

#[tokio::test]
async fn the_status_filter_takes_one_or_several_in_any_case_and_the_list_is_newest_first() {
    let scene = Scene::with_gaps(&[3600], Receiver::script([200, 500]).await).await;
    scene.publish_with(json!({"event_type": "sent"})).await;
    scene.publish_with(json!({"event_type": "pending_shipment"})).await;
    let failed = scene.publish_with(json!({"event_type": "failed"})).await;
    scene.api.cancel(failed.text("webhook_key")).await.expect(200);
    scene.api.patch(&scene.endpoint.path, json!({"disabled": true})).await.expect(200);
    scene.publish_with(json!({"event_type": "on_queue"})).await;

    let all = ["on_queue", "failed", "pending_shipment", "sent"];
    assert_eq!(column(&scene.api.webhooks(&[]).await, "status"), all);
    for status in all {
        assert_eq!(types(&scene.api, &[("status", status)]).await, [status]);
    }
    assert_eq!(types(&scene.api, &[("status", "SENT,On_Queue")]).await, ["on_queue", "sent"]);
    let empty = ["status", "event_type", "created_after", "created_before", "tenant_key", "endpoint_key", "event_id"];
    let empty: Vec<_> = empty.iter().chain(&["client_id", "item_id", "q", "page"]).map(|name| (*name, "")).collect();
    assert_eq!(types(&scene.api, &empty).await, all);
}

#[tokio::test]
async fn each_key_filter_finds_its_webhooks_and_filters_combine() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let other = scene.api.tenant().await;
    scene.api.endpoint(&other, &scene.receiver.url(), json!({})).await;
    let application = scene.api.post("/v1/applications", json!({"tenant_key": other, "name": "App"})).await.expect(201);
    scene.publish_with(json!({"event_type": "ours", "item_id": "item-1"})).await;
    let theirs = json!({"tenant_key": other, "event_type": "theirs", "item_id": "item-2", "client_id": application["client_id"]});
    let theirs = scene.publish_with(theirs).await;

    for filter in ["tenant_key", "endpoint_key", "event_id", "client_id", "item_id", "event_type"] {
        assert_eq!(types(&scene.api, &[(filter, theirs.text(filter))]).await, ["theirs"], "{filter}");
    }
    for filter in ["tenant_key", "endpoint_key", "event_id", "client_id"] {
        assert_eq!(types(&scene.api, &[(filter, &theirs.text(filter).to_uppercase())]).await, ["theirs"], "{filter}");
    }
    assert_eq!(types(&scene.api, &[("item_id", "item-1"), ("event_type", "ours")]).await, ["ours"]);
    assert!(types(&scene.api, &[("item_id", "item-1"), ("event_type", "theirs")]).await.is_empty());
    assert!(types(&scene.api, &[("event_type", "our")]).await.is_empty());
}

#[tokio::test]
async fn q_is_literal_text_in_the_body_or_the_keys_in_any_letter_case() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let data = json!({"name": "Conceição d'Ávila", "note": "100% a_b", "nul": "\u{0}"});
    let wanted = scene.publish_with(json!({"event_type": "wanted", "event_data": data})).await;
    scene.publish_with(json!({"event_type": "decoy", "event_data": {"note": "1000 aXb"}})).await;

    let (key, event_id) = (wanted.text("webhook_key").to_uppercase(), wanted.text("event_id"));
    for q in ["conceição", "CONCEIÇÃO D'áVILA", "100%", "a_b", "%", "\"nul\"", "WANTED", "\\", &key, event_id] {
        assert_eq!(types(&scene.api, &[("q", q)]).await, ["wanted"], "{q}");
    }
    for q in ["absent", ".*", "' OR ''='", "1%X"] {
        assert!(types(&scene.api, &[("q", q)]).await.is_empty(), "{q}");
    }
}

#[tokio::test]
async fn both_time_bounds_include_the_whole_second_minute_or_day_that_they_name() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let created = time_of(&scene.publish_with(json!({})).await, "created_at");
    let (utc, brasilia) = (FixedOffset::east_opt(0).unwrap(), FixedOffset::west_opt(3 * 3600).unwrap());
    let found = async |bound, time: &str| !scene.api.webhooks(&[(bound, time)]).await.is_empty();

    for (format, zone, unit) in [
        ("%Y-%m-%dT%H:%M:%S", utc, TimeDelta::seconds(1)),
        ("%Y-%m-%d %H:%M:%S", utc, TimeDelta::seconds(1)),
        ("%Y-%m-%dT%H:%M:%SZ", utc, TimeDelta::seconds(1)),
        ("%Y-%m-%dT%H:%M:%S%:z", brasilia, TimeDelta::seconds(1)),
        ("%Y-%m-%dT%H:%M:%S%:z", FixedOffset::east_opt(19_800).unwrap(), TimeDelta::seconds(1)),
        ("%Y-%m-%dT%H:%M", utc, TimeDelta::minutes(1)),
        ("%Y-%m-%d", utc, TimeDelta::days(1)),
    ] {
        let [before, during, after] =
            [created - unit, created, created + unit].map(|time| time.with_timezone(&zone).format(format).to_string());
        assert!(found("created_after", &during).await && found("created_before", &during).await, "{during}");
        assert!(!found("created_after", &after).await, "{after}");
        assert!(!found("created_before", &before).await, "{before}");
    }
    assert!(found("created_after", &created.format("%Y-%m-%dT%H:%M:%S.000Z").to_string()).await);
}

#[tokio::test]
async fn a_bad_filter_is_a_400_that_names_it() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for (filter, value) in [
        ("status", "delivered"),
        ("status", "sent,lost"),
        ("created_after", "yesterday"),
        ("created_before", "2026-02-30"),
        ("created_before", "2026-05-05T25:00:00"),
        ("endpoint_key", "17"),
        ("event_id", "17"),
        ("page", "0"),
        ("page", "two"),
        ("page_size", "0"),
        ("page_size", "-1"),
        ("cursor", "not a cursor"),
        ("statuss", "sent"),
    ] {
        scene.api.query("/v1/webhooks", &[(filter, value)]).await.expect_error(400, filter);
    }
    scene.api.query("/v1/webhooks", &[("created_after", "05/06/2026")]).await.expect_error(400, "ambiguous");

    let odd = ["\0", "99999999999999999999", "9223372036854775807", "0000-01-01", "9999-12-31"];
    for filter in ["event_type", "item_id", "tenant_key", "client_id", "q", "page", "page_size", "created_before"] {
        for value in odd {
            let answer = scene.api.query("/v1/webhooks", &[(filter, value)]).await;
            assert!([200, 400, 404].contains(&answer.status), "{filter}={value:?}: {}", answer.text);
        }
    }
}
