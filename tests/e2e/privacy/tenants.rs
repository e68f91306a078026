use carteiro_testkit::{Api, Fields, Receiver, Scene, column, until};
use serde_json::json;

#[tokio::test]
async fn a_private_profile_is_unknown_to_all_but_the_tenants_that_an_operator_put_on_it() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, url) = (&scene.api, scene.receiver.url());
    let name = api.profile(json!({"private": true})).await;
    let path = format!("/v1/profiles/{name}");
    let chosen = api.post("/v1/tenants", json!({"name": "Bank", "profile": name})).await.expect(201);
    let is_known = async |api: &Api| {
        let list = api.get("/v1/profiles").await.expect(200);
        let created = api.post("/v1/endpoints", json!({"url": url, "profile": name})).await;
        match (column(list.list("data"), "name").contains(&json!(name)), api.get(&path).await.status, created.status) {
            (true, 200, 201) => true,
            (false, 404, 400) => false,
            mixed => panic!("{mixed:?}"),
        }
    };
    let stranger = api.as_role("owner", &scene.tenant).await;

    assert!(is_known(&api.as_role("admin", chosen.text("tenant_key")).await).await);
    assert!(!is_known(&stranger).await && !is_known(&api.with_header("carteiro-tenant", &scene.tenant)).await);
    stranger.patch(&scene.endpoint.path, json!({"profile": name})).await.expect_error(400, "must be one of those");

    api.patch(&scene.endpoint.path, json!({"profile": name})).await.expect(200);
    stranger.patch(&scene.endpoint.path, json!({"profile": name, "description": "Kept"})).await.expect(200);
    assert_eq!(api.patch(&path, json!({"private": null})).await.expect(200)["private"], false);
    assert!(is_known(&stranger).await);
}

#[tokio::test]
async fn a_tenants_retention_may_be_shorter_or_longer_than_the_setting() {
    let scene = Scene::with(&[("retention", "2s")], json!({}), Receiver::start(200).await).await;
    let api = &scene.api;
    for bad in ["30", "0s", "101y", "soon"] {
        api.post("/v1/tenants", json!({"name": "Bad", "retention": bad})).await.expect_error(400, "retention");
    }
    let longer = api.post("/v1/tenants", json!({"name": "Longer", "retention": " 30d "})).await.expect(201);
    assert_eq!(longer["retention"], "30d");
    let longer = longer.text("tenant_key");
    let left = async |api: &Api| column(api.get("/v1/events").await.expect(200).list("data"), "tenant_key");

    api.publish(longer, json!({})).await.expect(201);
    scene.publish().await;
    until("the setting to take the later event", async || left(api).await == [longer]).await;

    scene.server.stop().await;
    let server = scene.server.command().set("retention", "90d").start().await;
    let api = &server.api();
    api.publish(&scene.tenant, json!({})).await.expect(201);
    api.patch(&format!("/v1/tenants/{longer}"), json!({"retention": "1s"})).await.expect(200);
    until("the shorter retention to apply", async || left(api).await == [&*scene.tenant]).await;
}
