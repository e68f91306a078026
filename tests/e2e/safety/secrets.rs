use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use carteiro_testkit::{Authority, ENCRYPTION_KEY, Fields, Receiver, Request, Scene, Stack, until};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use sha2::Sha256;

fn mac(key: &[u8], message: &str) -> Vec<u8> {
    Hmac::<Sha256>::new_from_slice(key).unwrap().chain_update(message).finalize().into_bytes().to_vec()
}

/// Whether the secret verifies the Standard Webhooks signature, and the profile's own.
fn verifies(request: &Request, secret: &str) -> (bool, bool) {
    let (time, body) = (request.header("webhook-timestamp").unwrap(), request.text());
    let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap()).unwrap();
    let standard =
        format!("v1,{}", BASE64_STANDARD.encode(mac(&key, &format!("{}.{time}.{body}", request.event_id()))));
    let own = if let Some(header) = request.header("malvo-signature") {
        let expected = format!("v1={}", hex::encode(mac(secret.as_bytes(), &format!("{time}.{body}"))));
        header.split(',').any(|part| part == expected)
    } else if let Some((signed, signature)) = request.header("signature").and_then(|jwt| jwt.rsplit_once('.')) {
        signature == BASE64_URL_SAFE_NO_PAD.encode(mac(secret.as_bytes(), signed))
    } else {
        request.header("x-mac") == Some(&BASE64_STANDARD.encode(mac(secret.as_bytes(), body)))
    };
    (request.header("webhook-signature").unwrap().split(' ').any(|part| part == standard), own)
}

#[tokio::test]
async fn a_rotation_signs_with_both_secrets_where_a_header_has_room_and_else_with_the_old() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let api = &scene.api;
    let hmac = json!({"signature": "hmac", "hmac": {"header": "X-Mac", "prefix": "", "encoding": "base64"}});
    for (profile, has_room) in [("malvo", true), ("qitech", false), (&api.profile(hmac).await, false)] {
        let tenant = api.tenant().await;
        let endpoint = api.endpoint(&tenant, &scene.receiver.url(), json!({"profile": profile})).await;
        let rotate = async |request| {
            api.post(&format!("{}/rotate-secret", endpoint.path), request).await.expect(200).text("secret").to_owned()
        };
        let deliver = async || {
            api.publish(&tenant, json!({})).await.expect(201);
            scene.receiver.requests().pop().unwrap()
        };

        let second = rotate(json!({})).await;
        let request = deliver().await;
        assert_eq!(
            [verifies(&request, &endpoint.secret), verifies(&request, &second)],
            [(true, true), (true, has_room)]
        );

        let third = rotate(json!({"overlap_seconds": 0})).await;
        let request = deliver().await;
        let verdicts = [&endpoint.secret, &second, &third].map(|secret| verifies(&request, secret));
        assert_eq!(verdicts, [(false, false), (false, false), (true, true)], "{profile}");

        if profile == "qitech" {
            let fourth = rotate(json!({"overlap_seconds": 1})).await;
            until("the overlap to end", async || verifies(&deliver().await, &fourth) == (true, true)).await;
            assert_eq!(verifies(&deliver().await, &third), (false, false));
        }
    }
}

#[tokio::test]
async fn after_rekey_the_old_key_can_be_retired() {
    let (stack, authority) = (Stack::new().await, Authority::generate());
    let receiver = Receiver::tls(&authority.loopback(), Some(&authority)).await;
    let server = stack.serve().await;
    let (api, client) = (server.api(), authority.issue(&["client"]));
    let tenant = api.tenant().await;
    let certificate = json!({"certificate_pem": client.certificate_pem, "private_key_pem": client.private_key_pem});
    let fields = json!({"profile": "malvo", "headers": {"X-Token": "t0ken"}, "client_certificate": certificate});
    let endpoint = api.endpoint(&tenant, &receiver.url(), fields).await;
    let rotated = api.post(&format!("{}/rotate-secret", endpoint.path), json!({})).await.expect(200);
    server.stop().await;
    let new_key = BASE64_STANDARD.encode([7; 32]);
    let rekey = |keys: &str| stack.command(&["rekey"]).set("encryption_keys", keys).run();

    let without_the_old = rekey(&new_key).await;
    assert!(
        without_the_old.code != Some(0) && without_the_old.stderr.contains("encryption_keys"),
        "{without_the_old:?}"
    );
    rekey(&format!("{new_key},{ENCRYPTION_KEY}")).await.expect(0);
    rekey(&new_key).await.expect(0);

    let server = server.command().set("encryption_keys", &new_key).set("ca_file", authority.file()).start().await;
    server.api().publish(&tenant, json!({})).await.expect(201);
    let [request] = &receiver.requests()[..] else { panic!("{} requests", receiver.count()) };
    assert_eq!([verifies(request, &endpoint.secret), verifies(request, rotated.text("secret"))], [(true, true); 2]);
    assert_eq!(request.header("x-token"), Some("t0ken"));
}
