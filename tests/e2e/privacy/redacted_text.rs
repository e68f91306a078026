//! What a redaction's `q` finds, and what is left of it.

use carteiro_testkit::{Api, Fields, Receiver, Scene};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::analyst::{Folder, archived, wait_until_left};
use super::is_in_backup;
use crate::incidents::run_job;

/// A `q`, and an event's members that hold it.
const FOUND: [(&str, &str); 6] = [
    ("YWJjZA==", r#""event_data":{"a":"YWJjZA\u003d\u003d"}"#),
    ("josé silva", r#""event_data":{"a":"{\"name\":\"Jos\\u00e9 Silva\"}"}"#),
    ("12345678901", r#""event_data":{"cpf":"123.456.789-01"}"#),
    ("987.654.321-00", r#""event_data":{"cpf":98765432100}"#),
    ("11122233344", r#""event_data":{"a":1},"ordering_key":"111 222 333 44""#),
    ("maria-costa", r#""event_data":{"a":1},"channels":["pix","of-maria-costa"]"#),
];
const KEPT: &str = r#""event_data":{"a":[9123456789012,"José","Silva"]},"channels":["pix"]"#;

async fn publish_all(api: &Api, tenant: &str) {
    for members in FOUND.map(|(_, members)| members).into_iter().chain([KEPT]) {
        let event = format!(r#"{{"tenant_key":"{tenant}","event_type":"a",{members}}}"#);
        api.post_raw("/v1/events", event).await.expect(201);
    }
}

#[tokio::test]
async fn a_text_is_found_alike_in_postgres_and_the_archive_of_all_tenants_and_by_a_dry_run() {
    let folder = Folder::new();
    let scene = folder.scene(json!({}), Receiver::start(200).await).await;
    let (api, young) = (&scene.api, scene.api.tenant().await);
    api.patch(&format!("/v1/tenants/{young}"), json!({"retention": "1d"})).await.expect(200);
    publish_all(api, &scene.tenant).await;
    wait_until_left(&scene.stack, 0).await;
    publish_all(api, &young).await;

    let redact = async |q| {
        let count = async |body| api.post("/v1/redactions", body).await.expect(200)["matched"].take();
        assert_eq!(count(json!({"tenant_key": young, "q": q, "dry_run": true})).await, 1, "{q}");
        assert_eq!(count(json!({"all_tenants": true, "q": q, "dry_run": true})).await, 2, "{q}");
        api.post("/v1/redactions", json!({"all_tenants": true, "q": q})).await.expect(202)
    };
    let mut jobs = Vec::new();
    for (q, _) in FOUND {
        jobs.push(redact(q).await);
    }
    for job in jobs {
        assert_eq!(crate::incidents::wait_for_job(api, job.text("job_key")).await["processed"], 2);
    }

    let in_postgres = api.query("/v1/events", &[("tenant_key", &young)]).await.expect(200).list("data").to_vec();
    for rows in [in_postgres, archived(api, &[]).await] {
        let is_empty = |row: &&Value| json!([row["event_data"], row["channels"]]) == json!([{}, []]);
        assert_eq!((rows.iter().filter(is_empty).count(), &rows[0]["channels"]), (FOUND.len(), &json!(["pix"])));
    }
    let both = json!({"all_tenants": true, "tenant_key": young, "q": "123456"});
    api.post("/v1/redactions", both).await.expect_error(400, "all_tenants cannot be given with tenant_key");
}

#[tokio::test]
async fn only_a_keyed_hash_of_an_ordering_key_stays_and_its_numbering_goes_on_under_a_new_encryption_key() {
    const KEY: &str = "123.456.789-01";
    let folder = Folder::new();
    let ordered = json!({"ordered": true});
    let (archiving, keeping) =
        tokio::join!(async { folder.scene(ordered.clone(), Receiver::start(200).await).await }, async {
            Scene::with(&[], ordered.clone(), Receiver::start(200).await).await
        });
    let plain_hash = Uuid::from_slice(&Sha256::digest(KEY)[..16]).unwrap().to_string();
    for (scene, left_in_postgres) in [(&archiving, 0), (&keeping, 1)] {
        scene.publish_with(json!({"ordering_key": KEY})).await;
        wait_until_left(&scene.stack, left_in_postgres).await;
        assert!(is_in_backup(&scene.stack, &plain_hash).await);

        run_job(&scene.api, "/v1/redactions", json!({"tenant_key": scene.tenant, "q": "12345678901"})).await;

        assert!(!is_in_backup(&scene.stack, &plain_hash).await);
        assert_eq!(scene.publish_with(json!({"ordering_key": KEY})).await["sequence"], 2);
        assert_eq!(scene.publish_with(json!({"ordering_key": "another"})).await["sequence"], 1);
    }

    let new_key = "bmV3IGtleSBuZXcga2V5IG5ldyBrZXkgbmV3IGtleSE=";
    let both_keys = format!("{new_key},{}", carteiro_testkit::ENCRYPTION_KEY);
    keeping.stack.command(&["rekey"]).set("encryption_keys", both_keys).run().await.expect(0);
    let replica = keeping.stack.command(&["api"]).set("encryption_keys", new_key).start().await;
    let event = replica.api().publish(&keeping.tenant, json!({"ordering_key": KEY})).await.expect(201);
    assert_eq!(event["webhooks"][0]["sequence"], 3);
}

#[tokio::test]
async fn only_a_keyed_hash_of_svixs_event_id_stays_and_a_repeat_is_still_known() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (api, tenant) = (&scene.api, &scene.tenant);
    let messages = format!("/compat/svix/api/v1/app/{tenant}/msg");
    let message = json!({"eventType": "a", "eventId": "cpf-12345678901", "payload": {"a": 1}});
    let once = api.with_header("idempotency-key", "k");
    let first = once.post(&messages, message.clone()).await.expect(202);
    let webhook = api.webhooks(&[]).await.remove(0);
    api.wait_for_status(webhook.text("webhook_key"), "sent").await;

    let job = run_job(api, "/v1/redactions", json!({"tenant_key": tenant, "q": "123.456.789-01"})).await;

    assert_eq!(job["processed"], 1);
    for trace in ["12345678901", webhook.text("event_id"), first.text("id")] {
        assert!(!is_in_backup(&scene.stack, trace).await, "{trace}");
    }
    assert_eq!(once.post(&messages, message.clone()).await.expect(202)["id"], first["id"]);
    api.post(&messages, message).await.expect(409);
    for name in [first.text("id"), "cpf-12345678901"] {
        let found = api.get(&format!("{messages}/{name}")).await.expect(200);
        assert_eq!(
            json!([found["id"], found["eventId"], found["payload"]]),
            json!([first["id"], null, {"expired": true}])
        );
    }
    api.get(&format!("/v1/events/{}?tenant_key={tenant}", webhook.text("event_id"))).await.expect(200);
    assert_eq!(api.webhooks(&[]).await.len(), 1);
}
