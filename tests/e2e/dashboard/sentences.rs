//! What the pages say of a webhook, or of an event, comes from the rule that decides.

use carteiro_testkit::{Fields, Receiver, Scene};
use serde_json::json;

use super::visitor::Visitor;
use crate::incidents::run_job;

#[tokio::test]
async fn a_redacted_webhook_shows_no_body_as_sent() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let webhook = scene.publish_with(json!({})).await;
    let (key, redaction) =
        (webhook.text("webhook_key"), json!({"tenant_key": scene.tenant, "event_id": webhook["event_id"]}));
    scene.api.post("/v1/redactions", redaction).await.expect(202);
    scene.api.wait_for_webhook(key, |webhook| webhook["redacted_at"].is_string()).await;

    let member = Visitor::by_link(&scene.api, &scene.tenant, "member").await;
    for path in [format!("/webhooks/{key}"), format!("/webhooks/{key}/body")] {
        let page = member.open(&path).await;
        assert_eq!(page.text("payload-title"), "Body removed");
        assert!(!page.has("body") && !page.has("redeliver") && !page.html.contains("had no body"), "{path}");
    }
}

#[tokio::test]
async fn a_webhook_that_a_stopped_job_never_attempted_blames_no_receiver() {
    let scene = Scene::start(Receiver::start(200).await).await;
    scene.publish().await;
    let added = scene.api.endpoint(&scene.tenant, &scene.receiver.url(), json!({"disabled": true})).await;
    let job = run_job(&scene.api, &format!("{}/backfill", added.path), json!({"created_after": "2020-01-01"})).await;
    scene.api.post(&format!("/v1/jobs/{}/stop?take_back=true", job.text("job_key")), json!(null)).await.expect(200);
    let webhooks = scene.api.webhooks(&[("endpoint_key", added.key.as_str())]).await;
    let key = webhooks[0].text("webhook_key");

    let member = Visitor::by_link(&scene.api, &scene.tenant, "member").await;
    member.open("").await.shows(&format!("row-{key}"), "Job stopped");
    member.open(&format!("/webhooks/{key}")).await.shows("next-step", "stopped before any attempt");
    member.open(&format!("/webhooks/{key}/receipt")).await.shows("summary", "No attempt was made");
}

#[tokio::test]
async fn a_pause_takes_away_what_it_would_refuse() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let sent = scene.publish().await;
    scene.api.patch(&scene.endpoint.path, json!({"disabled": true})).await.expect(200);
    let held = scene.publish().await;
    let (admin, endpoint) =
        (Visitor::by_link(&scene.api, &scene.tenant, "admin").await, format!("/endpoints/{}", scene.endpoint.key));
    assert!(admin.open(&format!("/webhooks/{held}")).await.has("redeliver") && admin.open(&endpoint).await.has("test"));

    scene.api.post("/v1/pauses", json!({"reason": "r"})).await.expect(201);
    for key in [sent, held] {
        let page = admin.open(&format!("/webhooks/{key}")).await;
        page.shows("cost", "cannot be redelivered during the pause");
        assert!(!page.has("redeliver") && !page.text("next-step").contains("Redeliver"));
    }
    assert!(!admin.open(&endpoint).await.has("test"));
    assert!(
        !admin.open("?status=sent").await.has("cancel-all") && admin.open("?status=on_queue").await.has("cancel-all")
    );
}

#[tokio::test]
async fn the_preview_routes_as_a_publish_does_and_invents_nothing() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let application = async || {
        scene.api.post("/v1/applications", json!({"tenant_key": scene.tenant, "name": "app"})).await.expect(201)["client_id"].take()
    };
    let (ours, theirs) = (application().await, application().await);
    let template = json!({"body": "[{{ event_id }}, {{ event_datetime }}, {{ event_data.payer }}]"});
    let change = json!({"client_id": ours, "filter": {"kind": "pix"}, "template": template});
    scene.api.patch(&scene.endpoint.path, change).await.expect(200);
    let admin = Visitor::by_link(&scene.api, &scene.tenant, "admin").await;

    let wanted = json!({"kind": "pix", "payer": "Ana"});
    for (client_id, data, left_out_by, said) in [
        (&theirs, &wanted, json!("application"), "only another application's events"),
        (&json!(null), &wanted, json!("application"), "only another application's events"),
        (&ours, &json!({"kind": "boleto"}), json!("filter"), "The filter leaves it out"),
        (&ours, &wanted, json!(null), "It would be sent"),
    ] {
        let event = json!({"event_type": "order.paid", "client_id": client_id, "event_data": data, "event_datetime": "2020-02-03T04:05:06Z"});
        let published = scene.api.publish(&scene.tenant, event.clone()).await.expect(201);
        let preview = scene.api.post(&format!("{}/preview", scene.endpoint.path), event).await.expect(200);
        assert_eq!(preview["left_out_by"], left_out_by);
        assert_eq!(preview["matches"], !published.list("webhooks").is_empty());

        let sample = format!("/endpoints/{}/shape?sample=event:{}", scene.endpoint.key, published.text("event_id"));
        let page = admin.open(&sample).await;
        page.shows("matches", said);
        if left_out_by.is_null() {
            assert_eq!(page.text("preview-body"), scene.receiver.requests()[0].text());
        }
    }
    let broken = json!({"event_type": "a", "event_data": {}, "template": {"body": "{{"}});
    scene.api.post(&format!("{}/preview", scene.endpoint.path), broken).await.expect_error(400, "template");
}
