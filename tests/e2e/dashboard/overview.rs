use carteiro_testkit::{Receiver, Scene, until};
use serde_json::json;

use super::visitor::Visitor;

async fn counts(visitor: &Visitor, period: &str) -> [String; 2] {
    let page = visitor.http.get(&format!("/dashboard/overview?period={period}")).await.text;
    ["deliveries", "failures"].map(|id| {
        let (_, rest) = page.split_once(&format!("id=\"{id}\">")).unwrap();
        rest.split_once('<').unwrap().0.to_owned()
    })
}

#[tokio::test]
async fn the_overview_sums_every_replicas_attempts_and_keeps_them_as_they_age() {
    let scene = Scene::with_gaps(&[], Receiver::script([200, 500, 200]).await).await;
    let (replica, other) = (scene.stack.api().await, scene.api.tenant().await);
    scene.api.endpoint(&other, &scene.receiver.url(), json!({})).await;
    scene.publish().await;
    scene.publish().await;
    scene.receiver.answer(200);
    for tenant in [&scene.tenant, &other] {
        replica.api().publish(tenant, json!({})).await.expect(201);
    }
    replica.stop().await;
    let (member, operator) =
        (Visitor::by_link(&scene.api, &scene.tenant, "member").await, Visitor::by_key(&scene.api).await);
    until("the sums of both replicas", async || counts(&operator, "1h").await == ["3", "1"]).await;
    assert_eq!(counts(&member, "1h").await, ["2", "1"]);

    let sql = scene.stack.sql().await;
    let copy_into_the_past = "
        INSERT INTO carteiro.tallies
        SELECT tenant_id, date_trunc('hour', now(), 'UTC') - age, sum(successes), sum(failures), carteiro.sum_each(answers)
        FROM carteiro.tallies, unnest('{3 days 1 minute, 3 days 2 minutes, 40 days}'::interval[]) age
        GROUP BY tenant_id, age";
    sql.batch_execute(copy_into_the_past).await.unwrap();
    let _worker = scene.stack.worker().await;
    let old_rows = "SELECT count(*) FROM carteiro.tallies WHERE starts_at < now() - interval '1 day'";
    let left = async || sql.query_one(old_rows, &[]).await.unwrap().get::<_, i64>(0);
    until("one old hour for each tenant, and one for all", async || left().await == 3).await;
    assert_eq!([counts(&member, "24h").await, counts(&member, "7d").await], [["2", "1"], ["6", "3"]]);

    scene.api.delete(&format!("/v1/tenants/{}", scene.tenant)).await.expect(204);
    assert_eq!(left().await, 2);
    assert!(!member.is_signed_in().await);
}
