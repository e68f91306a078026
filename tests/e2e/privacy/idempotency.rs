use carteiro_testkit::{ENCRYPTION_KEY, Fields, Gate, Receiver, Reply, Scene, eventually};
use reqwest::Method;
use serde_json::json;

use super::{is_in_backup, with_new_key};

#[tokio::test]
async fn the_same_request_gets_its_first_answer_on_any_replica_and_another_key_or_caller_is_new() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (replica, api) = (scene.stack.api().await, scene.api.with_header("idempotency-key", "k1"));
    let endpoint = json!({"tenant_key": scene.tenant, "url": scene.receiver.url()});
    let first = api.post("/v1/endpoints", endpoint.clone()).await;

    let again = api.at(&replica.api()).post("/v1/endpoints", endpoint.clone()).await;
    assert_eq!((again.status, &again.text, again.header("content-type")), (201, &first.text, Some("application/json")));
    assert!(!is_in_backup(&scene.stack, first.json.text("secret")).await);

    let other_key = with_new_key(&api, json!({"role": "operator"})).await;
    for other in
        [other_key, api.with_header("idempotency-key", "k2"), api.with_header("carteiro-tenant", &scene.tenant)]
    {
        other.post("/v1/endpoints", endpoint.clone()).await.expect(201);
    }
    let a_day_later =
        "UPDATE carteiro.answers SET expires_at = now(); UPDATE carteiro.idempotency_keys SET expires_at = now()";
    scene.stack.sql().await.batch_execute(a_day_later).await.unwrap();
    api.post("/v1/endpoints", endpoint).await.expect(201);
    assert_eq!(api.get("/v1/endpoints").await.expect(200).list("data").len(), 6);

    let application = json!({"tenant_key": "later", "name": "App"});
    api.post("/v1/applications", application.clone()).await.expect(404);
    api.post("/v1/tenants", json!({"name": "Later", "alias": "later"})).await.expect(201);
    api.post("/v1/applications", application).await.expect(201);
}

#[tokio::test]
async fn a_repeat_is_409_while_the_first_runs_even_if_its_caller_has_hung_up() {
    let gate = Gate::closed();
    let scene = Scene::start(Receiver::start(Reply::status(200).behind(&gate)).await).await;
    let (api, path) = (scene.api.with_header("idempotency-key", "k"), format!("{}/test", scene.endpoint.path));
    tokio::select! {
        answer = api.request(Method::POST, &path).send() => panic!("{answer:?}"),
        _ = scene.receiver.wait_for(1) => {}
    }

    assert_eq!(api.post(&path, json!(null)).await.expect(409)["code"], "CRT0040940");
    gate.open();
    let answer =
        eventually("the first to end", async || Some(api.post(&path, json!(null)).await).filter(|it| it.status != 409))
            .await;

    assert_eq!((answer.expect(200).text("outcome"), scene.receiver.count()), ("success", 1));
}

#[tokio::test]
async fn stored_answers_outlast_a_change_of_key_and_go_with_their_event_or_tenant() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let api = scene.api.with_header("idempotency-key", "k");
    let tenant = api.tenant().await;
    let endpoint = api.endpoint(&tenant, &scene.receiver.url(), json!({})).await;
    api.post(&format!("{}/rotate-secret", endpoint.path), json!({})).await.expect(200);
    api.post("/v1/dashboard-links", json!({"tenant_key": tenant, "role": "member", "user": "Ana"})).await.expect(201);
    let event = api.publish(&tenant, json!({})).await.expect(201);
    api.redeliver(event["webhooks"][0].text("webhook_key")).await.expect(200);

    let new_key = "bmV3LWVuY3J5cHRpb24ta2V5LWZvci10ZXN0cy0wMTI=";
    scene.stack.command(&["rekey"]).set("encryption_keys", format!("{new_key},{ENCRYPTION_KEY}")).run().await.expect(0);
    let rekeyed = scene.stack.command(&["api"]).set("encryption_keys", new_key).start().await;
    assert_eq!(api.at(&rekeyed.api()).tenant().await, tenant);

    let sql = scene.stack.sql().await;
    let stored = async || sql.execute("SELECT FROM carteiro.answers", &[]).await.unwrap();
    assert_eq!(stored().await, 5);
    api.delete(&format!("/v1/events/{}?tenant_key={tenant}", event.text("event_id"))).await.expect(204);
    assert_eq!(stored().await, 4);
    api.delete(&format!("/v1/tenants/{tenant}")).await.expect(204);
    assert_eq!(stored().await, 0);
}

#[tokio::test]
async fn a_key_that_comes_again_with_another_body_is_409_and_does_nothing() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let api = scene.api.with_header("idempotency-key", "k");
    for path in ["/v1/tenants", "/compat/svix/api/v1/app"] {
        assert!(api.post_raw(path, r#"{"name":""}"#).await.status >= 400, "a refusal leaves the key unused");
        let (one, other) = tokio::join!(api.post_raw(path, r#"{"name":"B"}"#), api.post_raw(path, r#"{"name": "B"}"#));
        assert_eq!([one.status.min(other.status), one.status.max(other.status)], [201, 409], "{path}");
    }
    assert_eq!(api.post("/v1/tenants", json!({"name": "C"})).await.expect(409)["code"], "CRT0040942");
    assert_eq!(api.get("/v1/tenants").await.expect(200).list("data").len(), 3);
}

#[tokio::test]
async fn a_repeat_of_a_request_whose_process_died_is_409_and_does_nothing() {
    let gate = Gate::closed();
    let scene = Scene::start(Receiver::start(Reply::status(200).behind(&gate)).await).await;
    let (replica, path) = (scene.stack.api().await, format!("{}/test", scene.endpoint.path));
    let api = scene.api.with_header("idempotency-key", "k");
    tokio::select! {
        answer = api.at(&replica.api()).request(Method::POST, &path).send() => panic!("{answer:?}"),
        _ = scene.receiver.wait_for(1) => {}
    }
    replica.kill().await;
    gate.open();

    let ended = async || Some(api.post(&path, json!(null)).await).filter(|it| it.json["code"] != "CRT0040940");
    assert_eq!(eventually("its lock to be freed", ended).await.expect(409)["code"], "CRT0040943");
    assert_eq!(api.webhooks(&[]).await.len(), 1);
}

#[tokio::test]
async fn a_request_that_failed_is_tried_again_only_if_it_changed_nothing() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, sql) = (scene.api.with_header("idempotency-key", "k"), scene.stack.sql().await);
    // Opening a portal commits a link, and then a token.
    let path = format!("/compat/svix/api/v1/auth/app-portal-access/{}", scene.tenant);
    let refuse = |table: &str| format!("ALTER TABLE carteiro.{table} ADD CONSTRAINT refusal CHECK (false)");
    let allow = |table: &str| format!("ALTER TABLE carteiro.{table} DROP CONSTRAINT refusal");

    for table in ["dashboard_links", "portal_tokens"] {
        sql.batch_execute(&refuse(table)).await.unwrap();
        api.post(&path, json!({})).await.expect(500);
        sql.batch_execute(&allow(table)).await.unwrap();
    }

    api.post(&path, json!({})).await.expect(409);
    assert_eq!(sql.execute("SELECT FROM carteiro.dashboard_links", &[]).await.unwrap(), 1);
}
