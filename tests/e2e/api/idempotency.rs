//! `event_id` and `Idempotency-Key`: publishing twice sends once.

use carteiro_testkit::{Receiver, Scene};
use futures_util::future::join_all;
use serde_json::json;
use uuid::Uuid;

use crate::schedule::outwait;

#[tokio::test]
async fn thirty_concurrent_publishes_of_one_event_id_send_it_once() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let second = scene.stack.api().await;
    let replicas = [scene.api.clone(), second.api()];
    let event = json!({"event_id": Uuid::new_v4().to_string()});

    let answers = join_all((0..30).map(|n| replicas[n % 2].publish(&scene.tenant, event.clone()))).await;

    let with_status = |status| answers.iter().filter(|answer| answer.status == status).count();
    assert_eq!((with_status(201), with_status(200)), (1, 29));
    let webhooks = scene.api.webhooks(&[("tenant_key", &scene.tenant)]).await;
    assert_eq!(webhooks.len(), 1);
    assert!(answers.iter().all(|answer| answer.json["webhooks"][0]["webhook_key"] == webhooks[0]["webhook_key"]));
    outwait(&scene, 1).await;
    assert_eq!(scene.receiver.count(), 1);
}

#[tokio::test]
async fn a_repeat_is_200_if_its_data_is_equal_as_json_and_409_if_not() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (tenant, id) = (&scene.tenant, Uuid::new_v4());
    let publish = async |event_type: &str, data: &str| {
        let event =
            format!(r#"{{"tenant_key":"{tenant}","event_id":"{id}","event_type":"{event_type}","event_data":{data}}}"#);
        scene.api.post_raw("/v1/events", event).await
    };

    let first = publish("a", r#"{"n":"\u0000ç","big":12345678901234567890123,"l":[1,2]}"#).await.expect(201);
    let again = publish("a", r#"{ "l":[1, 2], "big":12345678901234567890123, "n":"\u0000\u00e7" }"#).await.expect(200);
    assert_eq!(again, first);
    for (event_type, data) in [
        ("b", r#"{"n":"\u0000ç","big":12345678901234567890123,"l":[1,2]}"#),
        ("a", r#"{"n":"\u0000ç","big":12345678901234567890124,"l":[1,2]}"#),
        ("a", r#"{"n":"\u0000ç","big":12345678901234567890123,"l":[2,1]}"#),
    ] {
        publish(event_type, data).await.expect_error(409, "event_id");
    }
    assert_eq!(scene.receiver.count(), 1);
}

#[tokio::test]
async fn an_event_id_is_unique_only_within_its_tenant() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (other, id) = (scene.api.tenant().await, Uuid::new_v4().to_string());
    for (tenant, event_type) in [(&scene.tenant, "ours"), (&other, "theirs")] {
        scene.api.publish(tenant, json!({"event_id": id, "event_type": event_type})).await.expect(201);
    }
    for (tenant, event_type) in [(&scene.tenant, "ours"), (&other, "theirs")] {
        let event = scene.api.get(&format!("/v1/events/{id}?tenant_key={tenant}")).await.expect(200);
        assert_eq!(event["event_type"], event_type);
    }
}

#[tokio::test]
async fn an_idempotency_key_stands_in_for_the_event_id() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let keyed = |key| scene.api.with_header("idempotency-key", key);

    let first = keyed("order 17: paid").publish(&scene.tenant, json!({})).await.expect(201);
    assert_eq!(keyed("order 17: paid").publish(&scene.tenant, json!({})).await.expect(200), first);
    keyed("order 17: paid").publish(&scene.tenant, json!({"event_data": {}})).await.expect_error(409, "");
    let other = keyed("pedido 18: não pago").publish(&scene.tenant, json!({})).await.expect(201);
    assert_ne!(other["event_id"], first["event_id"]);
    let both = keyed("order 19").publish(&scene.tenant, json!({"event_id": Uuid::new_v4().to_string()})).await;
    both.expect_error(400, "Idempotency-Key");
    assert_eq!(scene.receiver.count(), 2);
}
