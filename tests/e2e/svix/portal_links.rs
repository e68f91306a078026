//! What a portal was given holds in the dashboard and under `/v1` too.

use carteiro_testkit::{Fields, column};
use serde_json::{Value, json};

use super::{Scene, under_svix};
use crate::dashboard::visitor::Visitor;

async fn open_portal(scene: &Scene, access: Value) -> Visitor {
    let portal = scene.svix.post("/auth/app-portal-access/acme", access).await.expect(200);
    Visitor::by_following(&scene.api, &portal.text("url").replace(&scene.api.url, "")).await
}

#[tokio::test]
async fn a_read_only_portals_link_cannot_resend() {
    let scene = Scene::start().await;
    let event = scene.api.publish("acme", json!({})).await.expect(201);
    let page = format!("/dashboard/webhooks/{}", event["webhooks"][0].text("webhook_key"));
    for (read_only, status, requests) in [(true, 403, 1), (false, 303, 2)] {
        let visitor = open_portal(&scene, json!({"readOnly": read_only})).await;
        assert_eq!(visitor.post(&page, &[("action", "redeliver")]).await.status, status);
        assert_eq!(scene.receiver.count(), requests);
        assert_eq!(visitor.http.get(&page).await.text.contains(r#"id="redeliver""#), !read_only);
    }
}

#[tokio::test]
async fn a_type_with_feature_flags_is_seen_only_by_the_platform_and_by_portals_that_have_one() {
    let scene = Scene::start().await;
    let types = [("for.all", None), ("for.beta", Some("beta")), ("for.staff", Some("staff"))];
    for (name, flag) in types {
        scene.svix.post("/event-type", json!({"name": name, "description": "", "featureFlag": flag})).await.expect(201);
    }
    assert_eq!(scene.api.get("/v1/event-types").await.expect(200).list("data").len(), 3);
    let (member, owner) = (scene.api.as_role("member", "acme").await, scene.api.as_role("owner", "acme").await);
    for api in [&member, &owner, &scene.api.with_header("carteiro-tenant", "acme")] {
        let page = api.get("/v1/event-types").await.expect(200);
        assert_eq!(column(page.list("data"), "name"), ["for.all"]);
        assert_eq!(page["pagination"]["total_rows"], 1);
        api.get("/v1/event-types/for.beta").await.expect(404);
        assert_eq!(column(under_svix(api).get("/event-type").await.expect(200).list("data"), "name"), ["for.all"]);
    }

    let visitors = [
        (Visitor::by_key(&member).await, [true, false, false]),
        (open_portal(&scene, json!({"featureFlags": ["beta"]})).await, [true, true, false]),
        (Visitor::by_key(&scene.api).await, [true, true, true]),
    ];
    for (visitor, expected) in visitors {
        for path in ["/dashboard", "/dashboard/catalogue"] {
            let page = visitor.http.get(path).await.text;
            assert_eq!(types.map(|(name, _)| page.contains(name)), expected, "{path}");
        }
    }
}

#[tokio::test]
async fn expire_all_ends_an_applications_tokens_links_and_sessions_or_those_of_some_session_ids() {
    const EXPIRE: &str = "/auth/app/acme/expire-all";
    let scene = Scene::start().await;
    scene.svix.post("/app", json!({"name": "Other", "uid": "other"})).await.expect(201);
    let mut portals = Vec::new();
    for (app, session_id) in [("acme", Some("ana")), ("acme", Some("bia")), ("acme", None), ("other", Some("ana"))] {
        let path = format!("/auth/app-portal-access/{app}");
        let access = scene.svix.post(&path, json!({"sessionId": session_id})).await.expect(200);
        let session = Visitor::by_following(&scene.api, &access.text("url").replace(&scene.api.url, "")).await;
        portals.push((scene.svix.with_key(access.text("token")), session));
    }
    let of_no_portal = Visitor::by_link(&scene.api, "acme", "admin").await;
    scene.svix.post("/auth/app-portal-access/acme", json!({})).await.expect(200);
    let open = async || {
        let mut open = Vec::new();
        for (token, session) in &portals {
            let works = token.get("/event-type").await.status == 200;
            assert_eq!(session.is_signed_in().await, works);
            open.push(works);
        }
        open
    };

    scene.svix.post(EXPIRE, json!({"sessionIds": ["ana"]})).await.expect(204);
    assert_eq!(open().await, [false, true, true, true]);

    scene.svix.post(EXPIRE, json!({"expiry": 600})).await.expect(204);
    assert_eq!(open().await, [false, true, true, true]);
    let sql = scene.stack.sql().await;
    assert_eq!(sql.execute("TABLE carteiro.dashboard_links", &[]).await.unwrap(), 0);
    for table in ["portal_tokens", "dashboard_sessions"] {
        let age = format!("UPDATE carteiro.{table} SET expires_at = expires_at - interval '10 minutes'");
        sql.batch_execute(&age).await.unwrap();
    }
    assert_eq!(open().await, [false, false, false, true]);
    assert!(of_no_portal.is_signed_in().await);
    scene.svix.post(EXPIRE, json!({"expiry": -1})).await.expect(422);
    scene.svix.post("/auth/app/nobody/expire-all", json!({})).await.expect(404);
}
