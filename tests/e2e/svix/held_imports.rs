//! An imported endpoint that cannot be served as before holds its messages until it is mended.

use carteiro_testkit::{Authority, Fields, column, until};
use chrono::{TimeDelta, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use super::import::{SECRET, endpoint, id, import};
use super::stand_in::StandIn;
use super::{APP, MAIN, Scene};
use crate::dashboard::visitor::Visitor;

/// The key pair of RFC 8032's first test.
const PRIVATE_KEY: &str = "whsk_nWGxne/9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A=";
const PUBLIC_KEY: &str = "whpk_11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=";

/// It has the application "acme", with the endpoint "main".
async fn svix_with(scene: &Scene, mut fields: Value) -> StandIn {
    fields["uid"] = "main".into();
    let app = json!({"id": id("app", 1), "uid": "acme", "name": "Acme", "endpoint": [endpoint(1, &scene.receiver.url(), fields)]});
    StandIn::start(json!({"event-type": [], "app": [app]})).await
}

fn change_main(svix: &StandIn, member: &str, value: Value) {
    svix.data.lock().unwrap()["app"][0]["endpoint"][0][member] = value;
}

fn transformation() -> Value {
    json!({"enabled": true, "code": "function handler(webhook) { delete webhook.payload.cpf; return webhook }"})
}

async fn lacks(scene: &Scene) -> Value {
    scene.svix.get(MAIN).await.expect(200)["lacks"].take()
}

/// Publishes one, and sees that it has a webhook that waits.
async fn publish_held(scene: &Scene) -> String {
    let id = scene.publish(json!({"payload": {"invoice": 1, "cpf": "private"}})).await;
    assert_eq!(scene.api.webhooks(&[]).await[0]["held_by"], "disabled");
    id
}

#[tokio::test]
async fn nothing_reaches_an_endpoint_that_had_a_transformation_until_it_has_a_template() {
    let scene = Scene::empty().await;
    let svix = svix_with(&scene, json!({"transformation": transformation()})).await;
    let report = import(&scene, &svix, &[]).await.expect(1).stdout;
    assert!(report.contains("Held until mended and enabled: 1 endpoint") && report.contains("template"), "{report}");
    let (message, under_v1) = (publish_held(&scene).await, scene.main_under_v1().await);
    assert_eq!(scene.api.get(&under_v1).await.expect(200)["lacks"], json!(["template"]));
    let (sql, gate) =
        (scene.stack.sql().await, "SELECT WHERE 'a held import' IN (SELECT carteiro.features_in_use(12))");
    assert_eq!(sql.execute(gate, &[]).await.unwrap(), 1);
    let page = Visitor::by_key(&scene.api).await.http.get(&under_v1.replace("/v1", "/dashboard")).await.text;
    assert!(page.split(r#"id="lacks""#).nth(1).is_some_and(|notice| notice.contains(">template<")), "{page}");

    let (enable, admin) = (json!({"disabled": false}), scene.api.as_role("admin", "acme").await);
    admin.patch(&under_v1, enable.clone()).await.expect_error(409, "lacks");
    scene.svix.patch(MAIN, enable.clone()).await.expect(409);
    let whole = json!({"uid": "main", "url": scene.receiver.url()});
    assert_eq!(scene.svix.call(Method::PUT, MAIN, whole).await.expect(200)["disabled"], true);
    scene.svix.post(&format!("{APP}/msg/{message}/endpoint/main/resend"), Value::Null).await.expect(409);
    scene.api.redeliver(scene.api.webhooks(&[]).await[0].text("webhook_key")).await.expect(409);
    scene.api.post(&format!("{under_v1}/test"), Value::Null).await.expect(409);

    admin.patch(&under_v1, json!({"template": {"body": r#"{"invoice": {{ event_data.invoice }}}"#}})).await.expect(200);
    assert_eq!(lacks(&scene).await, Value::Null);
    assert!(import(&scene, &svix, &[]).await.expect(1).stdout.contains("held until it is enabled"));
    publish_held(&scene).await;
    assert_eq!(scene.receiver.count(), 0);
    admin.patch(&under_v1, enable).await.expect(200);
    for request in scene.receiver.wait_for(2).await {
        assert_eq!(request.json(), json!({"invoice": 1}));
    }
    import(&scene, &svix, &[]).await.expect(0);
    assert_eq!(sql.execute(gate, &[]).await.unwrap(), 0);

    scene.svix.patch(MAIN, json!({"disabled": true})).await.expect(200);
    scene.publish(json!({})).await;
    assert_eq!(scene.api.webhooks(&[]).await.len(), 2);
}

#[tokio::test]
async fn each_thing_that_cannot_be_copied_is_named_and_only_an_operator_can_do_without_it() {
    let scene = Scene::empty().await;
    let fields = json!({
        "url": "https://user:password@example.com/hook", "oauth": {"clientId": "a"}, "mtls": {}, "ca": {"cert": "none"},
        "headers": {"headers": {"X-Plain": "1", "X-Nome": "João"}, "sensitive": ["Authorization"]},
    });
    let svix = svix_with(&scene, fields).await;
    assert!(!import(&scene, &svix, &[]).await.expect(1).stdout.contains(":password"));
    let all = ["oauth2", "client_certificate", "url", "ca_pem", "headers.Authorization", "headers.X-Nome"];
    assert_eq!(lacks(&scene).await, json!(all));
    publish_held(&scene).await;
    scene.api.patch(&scene.main_under_v1().await, json!({"disabled": false})).await.expect_error(409, "lacks");

    change_main(&svix, "url", scene.receiver.url().into());
    scene.svix.patch(&format!("{MAIN}/headers"), json!({"headers": {"authorization": "Basic a"}})).await.expect(204);
    import(&scene, &svix, &[]).await.expect(1);
    assert_eq!(lacks(&scene).await, json!(["oauth2", "client_certificate", "ca_pem", "headers.X-Nome"]));

    scene.api.patch(&scene.main_under_v1().await, json!({"disabled": false})).await.expect(200);
    let request = scene.receiver.wait_for(1).await.remove(0);
    assert_eq!([request.header("x-plain"), request.header("authorization")], [Some("1"), Some("Basic a")]);
    import(&scene, &svix, &[]).await.expect(0);
}

#[tokio::test]
async fn a_hold_follows_what_changes_in_svix_and_an_endpoint_that_is_disabled_there_holds_nothing() {
    let scene = Scene::empty().await;
    let svix = svix_with(&scene, json!({"disabled": true, "transformation": transformation(), "mtls": 403})).await;
    assert!(import(&scene, &svix, &[]).await.expect(0).stderr.contains("refused to show an endpoint's mutual TLS"));
    scene.publish(json!({})).await;
    assert!(scene.api.webhooks(&[]).await.is_empty());
    scene.svix.patch(MAIN, json!({"disabled": false})).await.expect(409);

    change_main(&svix, "disabled", false.into());
    import(&scene, &svix, &[]).await.expect(1);
    publish_held(&scene).await;

    change_main(&svix, "transformation", json!({"enabled": false, "code": "function handler() {}"}));
    import(&scene, &svix, &[]).await.expect(0);
    scene.receiver.wait_for(1).await;

    change_main(&svix, "oauth-config", json!({"enabled": true, "config": {"clientId": "a"}}));
    import(&scene, &svix, &[]).await.expect(1);
    publish_held(&scene).await;
}

#[tokio::test]
async fn what_svix_refuses_to_show_again_ends_no_hold_and_clears_no_ca() {
    let (scene, authority) = (Scene::empty().await, Authority::generate());
    let roots = std::fs::read_to_string(authority.file()).unwrap();
    let fields = json!({
        "transformation": transformation(), "oauth-config": {"enabled": true}, "mtls": {}, "ca": {"cert": roots},
    });
    let svix = svix_with(&scene, fields).await;
    import(&scene, &svix, &[]).await.expect(1);
    publish_held(&scene).await;

    for part in ["transformation", "oauth-config", "mtls", "ca"] {
        change_main(&svix, part, 403.into());
    }
    import(&scene, &svix, &[]).await.expect(1);

    let ours = scene.api.get(&scene.main_under_v1().await).await.expect(200);
    assert_eq!(ours["lacks"], json!(["template", "oauth2", "client_certificate"]));
    assert!(ours["disabled"] == true && ours["ca_pem"].is_string(), "{ours}");
    assert_eq!(scene.receiver.count(), 0);
}

#[tokio::test]
async fn an_ed25519_endpoint_waits_for_its_private_key_and_then_shows_only_the_public_one() {
    let scene = Scene::empty().await;
    let svix = svix_with(&scene, json!({"secret": {"key": PUBLIC_KEY}})).await;
    import(&scene, &svix, &[]).await.expect(1);
    publish_held(&scene).await;
    let secret = format!("{MAIN}/secret");

    scene
        .svix
        .post(&format!("{secret}/rotate"), json!({"key": PRIVATE_KEY, "gracePeriodSeconds": 0}))
        .await
        .expect(204);
    scene.svix.patch(MAIN, json!({"disabled": false})).await.expect(200);

    let request = scene.receiver.wait_for(1).await.remove(0);
    let signatures: Vec<_> = request.header("svix-signature").unwrap().split(' ').collect();
    assert!(matches!(signatures[..], [only] if only.starts_with("v1a,")), "{signatures:?}");
    assert_eq!(scene.svix.get(&secret).await.expect(200)["key"], PUBLIC_KEY);
    import(&scene, &svix, &[]).await.expect(0);

    let client = scene.svix.with_header("user-agent", "svix-libs/2.0.0/python");
    let rotated = client.post(&format!("{secret}/rotate"), json!({})).await.expect(200);
    assert!(rotated.text("key").starts_with("whpk_") && rotated["key"] != PUBLIC_KEY, "{rotated}");
}

#[tokio::test]
async fn a_rotation_is_held_if_its_old_secret_was_never_imported_and_else_both_sign() {
    let scene = Scene::empty().await;
    let recently = Utc::now() - TimeDelta::hours(1);
    let svix = svix_with(&scene, json!({"updatedAt": recently})).await;
    assert!(import(&scene, &svix, &["--dry-run"]).await.expect(0).stdout.contains("If that was a rotation"));
    let last_sent = |signatures: &str| {
        let app = &mut svix.data.lock().unwrap()["app"][0];
        let attempt = json!({"id": "atmpt_1", "msgId": "msg_1", "timestamp": recently});
        app["attempt"] = json!({"endpoint": {id("ep", 1): {"data": [attempt]}}});
        app["msg"] =
            json!({"msg_1": {"attempt": {"atmpt_1": {"headers": {"sentHeaders": {"svix-signature": signatures}}}}}});
    };

    last_sent("v1,new v1,old");
    assert!(import(&scene, &svix, &[]).await.expect(1).stdout.contains("earlier secret"));
    publish_held(&scene).await;
    last_sent("v1,new");
    import(&scene, &svix, &[]).await.expect(0);
    scene.receiver.wait_for(1).await;

    let next = "whsec_cm90YXRlZC1zZWNyZXQtb2YtMjQtYnl0";
    change_main(&svix, "secret", json!({"key": next}));
    last_sent("v1,newer v1,new");
    import(&scene, &svix, &[]).await.expect(0);
    scene.publish(json!({})).await;
    let request = scene.receiver.wait_for(2).await.remove(1);
    let headers = request.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    for secret in [SECRET, next] {
        standardwebhooks::Webhook::new(secret).unwrap().verify(&request.body, &headers).unwrap();
    }
    until("both to be sent", async || column(&scene.api.webhooks(&[]).await, "status") == ["sent"; 2]).await;
}

#[tokio::test]
async fn an_import_exits_1_for_what_it_skips_but_not_for_what_was_deleted_here() {
    let scene = Scene::empty().await;
    let svix = svix_with(&scene, json!({"filterTypes": ["all"]})).await;
    assert!(import(&scene, &svix, &[]).await.expect(1).stdout.contains("1 endpoint: 1 skipped"));
    change_main(&svix, "filterTypes", Value::Null);
    import(&scene, &svix, &[]).await.expect(0);
    for path in [MAIN, APP] {
        scene.svix.delete(path).await.expect(204);
        assert!(import(&scene, &svix, &[]).await.expect(0).stdout.contains("deleted in Carteiro"));
    }
}
