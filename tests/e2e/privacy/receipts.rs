use base64::prelude::*;
use carteiro_testkit::{Api, Authority, ClosedPort, Fields, Receiver, Reply, Scene};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::analyst::{Folder, wait_until_left};

async fn receipt(scene: &Scene, key: &str) -> Value {
    scene.api.get(&format!("/v1/webhooks/{key}/receipt")).await.expect(200)
}

#[tokio::test]
async fn a_receipt_has_the_last_body_and_each_attempts_address_and_certificate() {
    let authority = Authority::generate();
    let identity = authority.loopback();
    let der: String = identity.certificate_pem.lines().filter(|line| !line.starts_with('-')).collect();
    let tls = json!({"version": "TLSv1.3", "certificate_sha256": hex::encode(Sha256::digest(BASE64_STANDARD.decode(der).unwrap()))});
    let scene = Scene::with(&[("ca_file", authority.file())], json!({}), Receiver::tls(&identity, None).await).await;
    let key = scene.publish_with(json!({"event_data": {"payer": "João"}})).await.text("webhook_key").to_owned();
    assert_eq!(receipt(&scene, &key).await["body"], scene.receiver.requests()[0].text());

    // `legacy_tls` makes the handshake OpenSSL's.
    let change = json!({"legacy_tls": true, "template": {"body": "[{{ event_data.payer }}]"}});
    scene.api.patch(&scene.endpoint.path, change).await.expect(200);
    scene.api.redeliver(&key).await.expect(200);
    scene
        .api
        .patch(&scene.endpoint.path, json!({"template": {"body": "[{{ event_data.missing }}]"}}))
        .await
        .expect(200);
    scene.api.redeliver(&key).await.expect(200);

    let (receipt, sent) = (receipt(&scene, &key).await, &scene.receiver.requests()[1]);
    assert_eq!(
        (receipt.text("body"), receipt.text("body_sha256")),
        (sent.text(), &*hex::encode(Sha256::digest(&sent.body)))
    );
    assert_eq!(
        (&receipt["webhook"], receipt.list("attempts")),
        (&scene.api.webhook(&key).await, &*scene.api.attempts(&key).await)
    );
    let peers: Vec<_> = receipt.list("attempts").iter().map(|it| json!([it["peer_address"], it["tls"]])).collect();
    assert_eq!(peers, [json!(["127.0.0.1", tls]), json!(["127.0.0.1", tls]), json!([null, null])]);

    let stored =
        scene.stack.sql().await.query_one("SELECT max(pg_column_size(peer)) FROM carteiro.attempts", &[]).await;
    assert!(stored.unwrap().get::<_, i32>(0) <= 40);
    let stranger = scene.api.as_role("owner", &scene.api.tenant().await).await;
    stranger.get(&format!("/v1/webhooks/{key}/receipt")).await.expect(400);
}

#[tokio::test]
async fn an_attempt_has_an_address_once_it_connects_even_if_no_answer_comes() {
    let scene = Scene::with(
        &[],
        json!({"profile": {"timeout_seconds": 1}, "disabled": true}),
        Receiver::start(Reply::hang()).await,
    )
    .await;
    let key = scene.publish().await;
    assert_eq!(receipt(&scene, &key).await["body"], Value::Null);

    let silent = scene.api.redeliver(&key).await.expect(200);
    let closed = ClosedPort::reserve();
    scene.api.patch(&scene.endpoint.path, json!({"url": closed.url()})).await.expect(200);
    let refused = scene.api.redeliver(&key).await.expect(200);

    assert_eq!(
        json!([silent["outcome"], silent["peer_address"], silent["tls"]]),
        json!(["timeout", "127.0.0.1", null])
    );
    assert_eq!(json!([refused["outcome"], refused["peer_address"]]), json!(["connect", null]));
}

#[tokio::test]
async fn a_receipts_body_is_the_accepted_one_or_else_the_last_that_left_also_in_the_archive() {
    let (folder, closed) = (Folder::new(), ClosedPort::reserve());
    let endpoint = json!({"profile": {}, "url": closed.url(), "template": {"body": "[0]"}});
    let scene = Scene::with(&[], endpoint, Receiver::start(200).await).await;
    let (api, open) = (&scene.api, scene.receiver.url());
    let [accepted, refused, unsent] = [scene.publish().await, scene.publish().await, scene.publish().await];
    let redeliver = async |key: &str, url: &str, body: &str, status: u16| {
        scene.receiver.answer(status);
        api.patch(&scene.endpoint.path, json!({"url": url, "template": {"body": body}})).await.expect(200);
        api.redeliver(key).await.expect(200);
    };
    redeliver(&accepted, &open, "[1]", 200).await;
    redeliver(&accepted, &open, "[2]", 422).await;
    redeliver(&refused, &open, "[3]", 422).await;
    redeliver(&refused, &closed.url(), "[4]", 200).await;
    let check = async |api: &Api, archived: bool| {
        for (key, body) in [(&accepted, Some("[1]")), (&refused, Some("[3]")), (&unsent, None)] {
            let receipt = api.command(&["receipt", key]).run().await.expect(0).json();
            let hash = body.map(|body| hex::encode(Sha256::digest(body)));
            assert_eq!(
                json!([receipt["body"], receipt["body_sha256"], receipt["archived"]]),
                json!([body, hash, archived])
            );
        }
    };

    check(api, false).await;
    assert!(!api.command(&["webhooks", "show", &unsent]).run().await.expect(0).stdout.contains("body sent"));
    scene.server.stop().await;
    let server = folder.start_archiving(scene.server.command()).await;
    wait_until_left(&scene.stack, 0).await;
    check(&server.api(), true).await;
}

#[tokio::test]
async fn a_receipt_keeps_the_accepted_attempt_however_many_follow_it() {
    let scene = Scene::with(&[], json!({"template": {"body": "[1]"}}), Receiver::start(200).await).await;
    let key = scene.publish().await;
    let refusals = "INSERT INTO carteiro.attempts (webhook_id, number, started_at, duration_ms, http_status, trigger, outcome, url,
                                                   request_headers, request_body, peer)
                    SELECT webhook_id, later, now(), 1, 422, 'manual', 'http_status', url, request_headers, '[2]', peer
                    FROM carteiro.attempts, generate_series(2, 1100) later";
    scene.stack.sql().await.batch_execute(refusals).await.unwrap();

    let receipt = receipt(&scene, &key).await;
    assert_eq!((receipt.text("body"), receipt.list("attempts").len()), ("[1]", 1001));
}
