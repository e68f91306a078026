//! The boxes for public keys, for OAuth's less common ways, and for a test's event.

use carteiro_testkit::{Fields, Receiver, Scene};
use serde_json::json;

use super::visitor::Visitor;

#[tokio::test]
async fn an_endpoint_is_made_with_a_public_key_rotates_it_and_goes_back_to_a_secret() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (admin, url) =
        (Visitor::by_link(&scene.api, &scene.tenant, "admin").await, format!("{}/own", scene.receiver.url()));
    let blank = admin.open("/endpoints/new").await;
    admin.submit("/endpoints/new", &blank, &[("url", &url), ("signing", "ed25519")]).await.shows("notice", "“Profile”");
    let made =
        admin.submit("/endpoints/new", &blank, &[("url", &url), ("signing", "ed25519"), ("profile", "standard")]).await;
    let path = format!("/endpoints/{}", made.text("endpoint-key"));
    assert_eq!(made.text("public-key"), scene.api.get(&format!("/v1{path}")).await.json.text("public_key"));

    let rotated = admin.press(&path, "rotate").await;
    rotated.shows("overlaps", "An old key also signs until");
    assert!(rotated.text("public-key") != made.text("public-key") && !rotated.has("secret") && !made.has("secret"));

    let connection = format!("{path}/connection");
    let shared = admin.submit(&connection, &admin.open(&connection).await, &[("signing", "hmac")]).await;
    assert!(shared.text("secret").starts_with("whsec_") && !shared.has("public-key"));
}

#[tokio::test]
async fn a_change_to_oauth_keeps_its_parameters_and_its_way() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let admin = Visitor::by_link(&scene.api, &scene.tenant, "admin").await;
    let (path, url) = (format!("/endpoints/{}/connection", scene.endpoint.key), scene.receiver.url());
    let first = [
        ("token_url", url.as_str()),
        ("client_id", "acme"),
        ("auth", "basic_raw"),
        ("parameters", "resource = urn:a=b"),
    ];
    for typed in [&first[..], &[("scope", "write")]] {
        let typed = [typed, &[("client_secret", "hush")]].concat();
        admin.submit(&path, &admin.open(&path).await, &typed).await.shows("endpoint-oauth2", "resource=urn:a=b");
    }
    let saved = scene.api.get(&scene.endpoint.path).await.json["oauth2"].take();
    assert_eq!(
        json!([saved["auth"], saved["scope"], saved["parameters"]]),
        json!(["basic_raw", "write", {"resource": "urn:a=b"}])
    );
}

#[tokio::test]
async fn a_test_takes_an_event_for_the_template() {
    let template = json!({"template": {"body": "[{{ event_type }}, {{ event_data.valor }}]"}});
    let scene = Scene::with(&[], template, Receiver::start(200).await).await;
    let (admin, path) =
        (Visitor::by_link(&scene.api, &scene.tenant, "admin").await, format!("/endpoints/{}", scene.endpoint.key));
    let refused =
        admin.submit(&path, &admin.open(&path).await, &[("event_type", "pix.paid"), ("event_data", "{")]).await;
    refused.shows("notice", "“The event's data” is not valid JSON");
    admin.submit(&path, &refused, &[("event_data", r#"{"valor": 9.90}"#)]).await.shows("notice", "Delivered");
    assert_eq!(scene.receiver.requests()[0].text(), r#"["pix.paid", 9.90]"#);
}
