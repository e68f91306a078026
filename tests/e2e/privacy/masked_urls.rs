//! A token in a URL is not for a member or a support key to read.

use carteiro_testkit::{Api, Fields, Receiver, Reply, Scene};
use serde_json::json;

use super::analyst::{Folder, wait_until_left};
use super::with_new_key;
use crate::dashboard::visitor::Visitor;

/// Every token below holds this.
const SECRET: &str = "s3cr3t";
const TAIL: &str = "/in/path-s3cr3t-0123456789?token=query-s3cr3t&v=2";
const MASKED_TAIL: &str = "/in/***?token=***&v=***";
const SVIX: &str = "/compat/svix/api/v1/app";

/// The endpoint also gets a former URL, and its receiver quotes the URL as many servers do. Gives the webhook's key.
async fn publish_to_a_url_with_tokens(scene: &Scene) -> String {
    scene.receiver.answer(Reply::status(200).body(format!("Got POST {TAIL}")));
    for tail in ["/former-s3cr3t-0123456789", TAIL] {
        let url = format!("{}{tail}", scene.receiver.url());
        scene.api.patch(&scene.endpoint.path, json!({"url": url})).await.expect(200);
    }
    scene.publish().await
}

async fn support(api: &Api) -> Api {
    with_new_key(api, json!({"role": "operator", "support": true})).await
}

/// Each path shows the operator a token, and shows the others none.
async fn assert_masked(operator: &Api, others: &[&Api], paths: &[String]) {
    for path in paths {
        assert!(operator.get(path).await.text.contains(SECRET), "{path} has no token to mask");
        for api in others {
            let answer = api.get(path).await;
            assert_eq!(answer.status, 200, "{path}");
            assert!(!answer.text.contains(SECRET), "{path}: {}", answer.text);
        }
    }
}

#[tokio::test]
async fn no_route_or_page_shows_a_member_or_a_support_key_a_token_in_a_url() {
    let scene = Scene::with(&[("tenant_rate_limit", "0")], json!({}), Receiver::start(200).await).await;
    let webhook = publish_to_a_url_with_tokens(&scene).await;
    let (api, tenant, endpoint) = (&scene.api, &scene.tenant, &scene.endpoint);
    let (member, support) = (api.as_role("member", tenant).await, support(api).await);
    let acting_support = support.with_header("carteiro-tenant", tenant);

    let url = |api: Api| async move { api.get(&endpoint.path).await.expect(200).text("url").to_owned() };
    assert_eq!(url(member.clone()).await, format!("{}{MASKED_TAIL}", scene.receiver.url()));
    assert_eq!(url(api.as_role("admin", tenant).await).await, format!("{}{TAIL}", scene.receiver.url()));
    let attempt = member.redeliver(&webhook).await.expect(200);
    assert_eq!(attempt.text("url"), format!("{}{MASKED_TAIL}", scene.receiver.url()));
    assert_eq!(attempt.text("response_excerpt"), "Got POST /in/***?token=***&v=***");

    let oauth2 =
        json!({"token_url": format!("{}?key=s3cr3t", scene.receiver.url()), "client_id": "a", "client_secret": "b"});
    let more = json!({"oauth2": oauth2, "template": {"path": "template-s3cr3t-0123456789"}});
    api.patch(&endpoint.path, more).await.expect(200);
    let first = async |path: &str| api.get(path).await.expect(200)["data"][0].text("id").to_owned();
    let app = format!("{SVIX}/{tenant}");
    let (in_svix, message) = (first(&format!("{app}/endpoint")).await, first(&format!("{app}/msg")).await);
    let attempt = first(&format!("{app}/attempt/msg/{message}")).await;
    let routes = [
        "/v1/endpoints".to_owned(),
        endpoint.path.clone(),
        format!("/v1/webhooks/{webhook}/attempts"),
        format!("/v1/webhooks/{webhook}/receipt"),
        format!("{app}/endpoint"),
        format!("{app}/endpoint/{in_svix}"),
        format!("{app}/msg/{message}/endpoint"),
        format!("{app}/attempt/endpoint/{in_svix}"),
        format!("{app}/msg/{message}/attempt/{attempt}"),
    ];
    assert_masked(api, &[&member, &support, &acting_support], &routes).await;
    assert_masked(api, &[&support, &acting_support], &["/v1/audit".to_owned()]).await;

    let [operator, member, support] =
        [Visitor::by_key(api).await.http, Visitor::by_key(&member).await.http, Visitor::by_key(&support).await.http];
    let pages = [
        "/dashboard".to_owned(),
        "/dashboard/endpoints".to_owned(),
        format!("/dashboard/endpoints/{}", endpoint.key),
        format!("/dashboard/webhooks/{webhook}"),
        format!("/dashboard/webhooks/{webhook}/receipt"),
    ];
    assert_masked(&operator, &[&member, &support], &pages).await;
    assert_masked(&operator, &[&support], &["/dashboard/audit".to_owned()]).await;
    assert_eq!(api.get(&format!("/v1/webhooks?q={SECRET}")).await.expect(200)["data"], json!([]));
}

#[tokio::test]
async fn the_archive_shows_a_member_no_token_in_a_url() {
    let folder = Folder::new();
    let scene = folder.scene(json!({}), Receiver::start(200).await).await;
    let webhook = publish_to_a_url_with_tokens(&scene).await;
    wait_until_left(&scene.stack, 0).await;
    let (api, dates) = (&scene.api, "created_after=2020-01-01&created_before=2100-01-01");
    let paths = [format!("/v1/archive?{dates}"), format!("/v1/webhooks/{webhook}/receipt")];
    assert_masked(api, &[&api.as_role("member", &scene.tenant).await, &support(api).await], &paths).await;
}
