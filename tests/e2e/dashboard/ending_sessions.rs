use carteiro_testkit::{Api, Fields, Receiver, Scene};
use serde_json::json;

use super::visitor::{Visitor, post_form};

#[tokio::test]
async fn a_platform_ends_the_sessions_and_unused_links_of_one_user_or_of_a_whole_tenant() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, tenant, other) = (&scene.api, scene.tenant.as_str(), &scene.api.tenant().await);
    let link = async |tenant: &str, user: &str| {
        let link = api.post("/v1/dashboard-links", json!({"tenant_key": tenant, "role": "admin", "user": user})).await;
        link.expect(201).text("url").replace(&api.url, "")
    };
    let sign_in = async |tenant: &str, user: &str| Visitor::by_following(api, &link(tenant, user).await).await;
    let (ana, bob) = (sign_in(tenant, "Ana+erp@example.com").await, sign_in(tenant, "bob").await);
    let namesake = sign_in(other, "Ana+erp@example.com").await;
    let (unused, bobs_unused) = (link(tenant, "Ana+erp@example.com").await, link(tenant, "bob").await);
    let operator = Visitor::by_key(api).await;

    let owner = api.as_role("owner", tenant).await;
    api.delete("/v1/dashboard-sessions").await.expect_error(400, "tenant_key");
    owner.delete("/v1/dashboard-sessions?user=").await.expect_error(400, "user");
    owner.delete(&format!("/v1/dashboard-sessions?tenant_key={other}")).await.expect(400);
    assert!(ana.is_signed_in().await);

    // As people type it: in another letter case, and with a bare `+`.
    owner.delete("/v1/dashboard-sessions?user=ana+erp@example.com").await.expect(204);
    assert_eq!([ana.is_signed_in().await, bob.is_signed_in().await], [false, true]);
    assert_eq!(post_form(&Api::new(&api.url), &unused, &[]).await.status, 410);
    assert_eq!(Api::new(&api.url).get(&bobs_unused).await.status, 200);

    api.delete(&format!("/v1/dashboard-sessions?tenant_key={tenant}")).await.expect(204);
    assert!(!bob.is_signed_in().await);
    assert_eq!(post_form(&Api::new(&api.url), &bobs_unused, &[]).await.status, 410);
    assert!(namesake.is_signed_in().await && operator.is_signed_in().await);
    assert_eq!(owner.get("/v1/audit?action=dashboard_session.end").await.expect(200).list("data").len(), 2);
}
