use carteiro_testkit::{Api, Command, Fields, Process, Receiver, Scene, eventually};
use serde_json::{Value, json};

use crate::delivery::signing::{PRIVATE_KEY, PUBLIC_KEY, manuals_profiles};

pub async fn listen(more: &[&str]) -> (Process, String) {
    let process = Command::new(&[&["listen", "--port", "0"], more].concat()).spawn();
    let url = async || process.logs().split_whitespace().find(|word| word.starts_with("http://")).map(str::to_owned);
    let url = eventually("the receiver's address", url).await;
    (process, url)
}

pub async fn printed(process: &Process, index: usize) -> Value {
    eventually("a printed webhook", async || serde_json::from_str(process.stdout().lines().nth(index)?).ok()).await
}

#[tokio::test]
async fn listen_checks_every_signature_that_a_webhook_carries() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let secret = "a-secret-that-both-sides-hold";
    let (process, url) = listen(&["--secret", secret, "--json"]).await;
    let cases = [
        ("qitech", secret, 200, json!({"webhook-signature": "valid", "signature": "valid"})),
        ("malvo", secret, 200, json!({"webhook-signature": "valid", "malvo-signature": "valid"})),
        ("standard", secret, 200, json!({"webhook-signature": "valid"})),
        ("qitech", "some-other-long-secret", 401, json!({"webhook-signature": "invalid", "signature": "invalid"})),
        ("malvo", "some-other-long-secret", 401, json!({"webhook-signature": "invalid", "malvo-signature": "invalid"})),
    ];
    for (index, (profile, secret, status, signatures)) in cases.into_iter().enumerate() {
        let endpoint = scene.api.endpoint(&scene.tenant, &url, json!({"profile": profile, "secret": secret})).await;
        let attempt = scene.api.post(&format!("{}/test", endpoint.path), Value::Null).await.expect(200);

        let webhook = printed(&process, index).await;
        assert_eq!((&webhook["signatures"], &attempt["http_status"]), (&signatures, &json!(status)), "{profile}");
        assert_eq!(webhook["headers"]["webhook-id"], attempt["request_headers"]["webhook-id"]);
        assert!(webhook.text("body").contains("carteiro.test"));
    }

    let genuine = printed(&process, 0).await;
    let signed = ["webhook-id", "webhook-timestamp", "webhook-signature", "signature"];
    let forger = signed.iter().fold(Api::new(&url), |api, name| api.with_header(name, genuine["headers"].text(name)));
    forger.post_raw("/", "{}").await.expect(401);
    assert_eq!(
        printed(&process, 5).await["signatures"],
        json!({"webhook-signature": "invalid", "signature": "invalid"})
    );
    Api::new(&url).post_raw("/", "{}").await.expect(401);
}

#[tokio::test]
async fn listen_knows_the_manuals_profiles_any_other_that_it_is_told_and_public_keys() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let (secret, api) = ("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2La-a_w", &scene.api);
    let own = json!({
        "header": "X-Own", "algorithm": "sha1", "signed": "{url}{timestamp_ms}{body}", "value": "{timestamp_ms}/{signatures}",
    });
    let (process, url) = listen(&["--secret", secret, "--public-key", PUBLIC_KEY, "--json"]).await;
    let (told, told_url) = listen(&["--secret", secret, "--hmac", &own.to_string(), "--json"]).await;
    let send = async |url: &str, fields: Value| {
        api.patch(&scene.endpoint.path, json!({"url": format!("{url}/a?b=c")})).await.expect(200);
        api.patch(&scene.endpoint.path, fields).await.expect(200);
        scene.publish().await;
    };
    let mut index = 0;
    for profile in manuals_profiles() {
        api.post("/v1/profiles", profile.clone()).await.expect(201);
        let header = profile["hmac"].text("header").to_lowercase();
        for (secret, verdict) in [(secret, "valid"), ("some-other-long-secret", "invalid")] {
            send(&url, json!({"profile": profile["name"], "secret": secret})).await;
            let expected = json!({"webhook-signature": verdict, header.as_str(): verdict});
            assert_eq!(printed(&process, index).await["signatures"], expected);
            index += 1;
        }
    }
    let profile = api.profile(json!({"signature": "hmac", "hmac": own})).await;
    send(&told_url, json!({"profile": profile, "secret": secret})).await;
    assert_eq!(printed(&told, 0).await["signatures"], json!({"webhook-signature": "valid", "x-own": "valid"}));

    send(&url, json!({"profile": "standard", "signing": "ed25519"})).await;
    send(&url, json!({"secret": PRIVATE_KEY})).await;
    assert_eq!(printed(&process, index).await["signatures"], json!({"webhook-signature": "invalid"}));
    assert_eq!(printed(&process, index + 1).await["signatures"], json!({"webhook-signature": "valid"}));
}

#[tokio::test]
async fn listen_answers_as_told_and_prints_only_inert_text() {
    let (process, url) = listen(&["--status", "503"]).await;

    Api::new(&url).post_raw("/any/path?x=1", "one\x1b[2J\rtwo").await.expect(503);

    let output = process.stop().await.expect(0).stdout;
    assert!(output.contains(r"one\u001b[2J\rtwo") && output.contains("/any/path?x=1"), "{output}");
}
