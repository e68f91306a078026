//! `carteiro import svix`, against a stand-in for Svix.

use carteiro_testkit::{Fields, Output};
use serde_json::{Value, json};

use super::stand_in::{StandIn, TOKEN};
use super::{APP, MAIN, Scene};

pub(super) const SECRET: &str = "whsec_aW1wb3J0ZWQtc2VjcmV0LW9mLTI0LWJ5";
const TIME: &str = "2024-01-02T03:04:05.678Z";

pub(super) fn id(prefix: &str, number: usize) -> String {
    format!("{prefix}_2bVDCzYtTkqvQ8mRzXa7Lh{number:05}")
}

pub(super) fn endpoint(number: usize, url: &str, fields: Value) -> Value {
    let mut endpoint = json!({
        "id": id("ep", number), "url": url, "description": "", "version": 1, "metadata": {}, "createdAt": TIME,
        "secret": {"key": SECRET}, "headers": {"headers": {}, "sensitive": []},
    });
    endpoint.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    endpoint
}

async fn svix_for(scene: &Scene) -> StandIn {
    let url = &scene.receiver.url();
    let app = |number, uid: &str, endpoints: Value| json!({"id": id("app", number), "uid": uid, "name": uid, "metadata": {"n": uid}, "createdAt": TIME, "endpoint": endpoints});
    let main = json!({
        "uid": "main", "filterTypes": ["invoice.paid", "invoice.lost"], "channels": ["a"], "rateLimit": 50,
        "headers": {"headers": {"X-One": "header-value", "X-Two": "2", "X-Three": "3"}, "sensitive": []},
    });
    let endpoints = json!([
        endpoint(1, url, main),
        endpoint(2, url, json!({"uid": "guarded", "headers": {"headers": {}, "sensitive": ["Authorization"]}})),
        endpoint(3, url, json!({"secret": {"key": "whpk_cHVibGljLWtleQ=="}})),
    ]);
    let transformed = endpoint(4, url, json!({"transformation": {"enabled": true, "code": "function handler() {}"}}));
    StandIn::start(json!({
        "event-type": [
            {"name": "invoice.lost", "description": "Lost", "archived": true},
            {"name": "invoice.paid", "description": "Paid", "schemas": {"1": {"type": "object"}}},
        ],
        "app": [app(1, "acme", endpoints), app(2, "beta", json!([transformed])), app(3, "gamma", json!([]))],
    }))
    .await
}

pub(super) async fn import(scene: &Scene, svix: &StandIn, options: &[&str]) -> Output {
    let command = scene.api.command(&[&["import", "svix", "--from", &svix.url()], options].concat());
    let output = command.env("SVIX_AUTH_TOKEN", TOKEN).run().await;
    let printed = format!("{output:?}");
    assert!(![TOKEN, &SECRET[6..], "header-value"].iter().any(|secret| printed.contains(secret)), "{printed}");
    output
}

#[tokio::test]
async fn an_import_keeps_ids_secrets_headers_and_filters_and_reports_the_rest() {
    let scene = Scene::empty().await;
    let svix = svix_for(&scene).await;
    let dry = import(&scene, &svix, &["--dry-run"]).await.expect(1);
    assert!(dry.stderr.contains("429") && scene.listed("/app", "id").await.is_empty());
    assert!(scene.listed("/event-type", "name").await.is_empty());
    let report = import(&scene, &svix, &[]).await.expect(1).stdout;
    assert!(dry.stdout.starts_with(&report), "{}", dry.stdout);
    assert!(
        report.starts_with("2 event types: 2 created\n3 applications: 3 created\n4 endpoints: 4 created\n"),
        "{report}"
    );
    for (number, cause) in [(2, "Authorization"), (3, "Ed25519"), (4, "transformation")] {
        assert!(report.lines().any(|line| line.contains(&id("ep", number)) && line.contains(cause)), "{report}");
    }

    assert_eq!(scene.listed("/app", "id").await, [1, 2, 3].map(|number| id("app", number)));
    let main = scene.svix.get(&format!("/app/{}/endpoint/{}", id("app", 1), id("ep", 1))).await.expect(200);
    let kept = ["uid", "filterTypes", "channels", "rateLimit", "createdAt"].map(|name| &main[name]);
    assert_eq!(json!(kept), json!(["main", ["invoice.lost", "invoice.paid"], ["a"], 50, TIME]));
    assert_eq!(scene.listed("/app/acme/endpoint", "disabled").await, [true, true, false]);
    assert_eq!(scene.listed("/event-type?with_content=true", "schemas").await, [json!({"1": {"type": "object"}})]);
    scene.publish(json!({"channels": ["a"]})).await;
    let request = scene.receiver.wait_for(1).await.remove(0);
    assert_eq!(request.header("x-one"), Some("header-value"));
    let headers = request.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    standardwebhooks::Webhook::new(SECRET).unwrap().verify(&request.body, &headers).unwrap();

    let audited = async || scene.api.get("/v1/audit").await.expect(200);
    let (before, again) = (audited().await, import(&scene, &svix, &["--json"]).await.expect(1).json());
    assert_eq!(again["counts"]["endpoint"], json!({"unchanged": 4}));
    assert_eq!(again["held"], 3);
    assert_eq!(audited().await, before);
}

#[tokio::test]
async fn the_report_names_a_uid_that_is_taken_and_says_how_to_free_it() {
    let scene = Scene::empty().await;
    let svix = svix_for(&scene).await;
    scene.svix.post("/app", json!({"name": "Made here", "uid": "beta"})).await.expect(201);
    let report = import(&scene, &svix, &[]).await.expect(1).stdout;
    let taken = format!("{} (beta): Not imported: another application in Carteiro has its uid.", id("app", 2));
    assert!(report.contains(&taken) && !report.contains("transformation"), "{report}");

    scene.svix.patch("/app/beta", json!({"uid": null})).await.expect(200);
    let report = import(&scene, &svix, &[]).await.expect(1).stdout;
    assert!(report.contains(&format!("of {} (beta): Its transformation", id("app", 2))), "{report}");
    assert_eq!(scene.listed("/app/beta/endpoint", "id").await, [id("ep", 4)]);
}

#[tokio::test]
async fn a_later_run_takes_what_changed_in_svix_and_keeps_what_changed_here() {
    let scene = Scene::empty().await;
    let svix = svix_for(&scene).await;
    svix.data.lock().unwrap()["app"][1]["endpoint"][0]["secret"] = 500.into();
    assert!(import(&scene, &svix, &[]).await.expect(2).stderr.contains("1 application could not be read"));
    svix.data.lock().unwrap()["app"][1]["endpoint"][0]["secret"] = json!({"key": SECRET});
    import(&scene, &svix, &[]).await.expect(1);

    let headers = format!("{MAIN}/headers");
    scene.api.patch(&scene.main_under_v1().await, json!({"description": "ours"})).await.expect(200);
    scene.svix.patch(&headers, json!({"headers": {"X-Two": "ours", "X-Three": null}})).await.expect(204);
    scene.svix.post("/app/acme/endpoint/guarded/secret/rotate", json!({})).await.expect(204);
    scene.svix.delete("/app/gamma").await.expect(204);
    let rotated = "whsec_cm90YXRlZC1zZWNyZXQtb2YtMjQtYnl0";
    {
        let apps = &mut svix.data.lock().unwrap()["app"];
        (apps[0]["name"], apps[1]["endpoint"]) = ("Renamed".into(), json!([]));
        let main = &mut apps[0]["endpoint"][0];
        (main["description"], main["channels"], main["secret"]["key"]) = ("theirs".into(), Value::Null, rotated.into());
        main["headers"]["headers"] = json!({"X-One": "new", "X-Two": "new", "X-Three": "new", "X-Four": "new"});
    }
    let report = import(&scene, &svix, &[]).await.expect(1).stdout;
    assert!(report.contains("left as it is here: description.") && report.contains("deleted in Carteiro"), "{report}");
    assert_eq!(scene.listed("/app", "name").await, ["Renamed", "beta"]);
    assert!(scene.listed("/app/beta/endpoint", "id").await.is_empty());
    let main = scene.svix.get(MAIN).await.expect(200);
    assert_eq!([&main["description"], &main["channels"]], [&json!("ours"), &Value::Null]);
    assert_eq!(
        scene.svix.get(&headers).await.expect(200)["headers"],
        json!({"X-One": "new", "X-Two": "ours", "X-Four": "new"})
    );
    assert_eq!(scene.svix.get(&format!("{MAIN}/secret")).await.expect(200)["key"], rotated);
    assert_ne!(scene.svix.get(&format!("{APP}/endpoint/guarded/secret")).await.expect(200).text("key"), SECRET);

    scene.svix.delete(MAIN).await.expect(204);
    import(&scene, &svix, &[]).await.expect(1);
    scene.svix.get(MAIN).await.expect(404);
    let wrong = scene.api.command(&["import", "svix", "--from", &svix.url()]).env("SVIX_AUTH_TOKEN", "wrong");
    assert!(wrong.run().await.expect(2).stderr.contains("SVIX_AUTH_TOKEN"));
}
