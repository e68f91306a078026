//! Token servers that are slow, broken or odd, as a real one cannot be made to be.

use base64::prelude::*;
use carteiro_testkit::{Authority, ClosedPort, Fields, Gate, Receiver, Reply, Scene, until};
use serde_json::{Value, json};

use super::{assert_fails, assert_sent, attempt};
use crate::safety::egress_proxy::Tinyproxy;

fn oauth2(token_url: &str) -> Value {
    json!({"token_url": token_url, "client_id": "carteiro", "client_secret": "the-client-secret"})
}

fn token(answer: Value) -> Reply {
    Reply::status(200).body(answer.to_string())
}

/// Its tokens are `token-0`, `token-1` and so on.
async fn issuing(expires_in: Value) -> Receiver {
    let answer = move |index| json!({"access_token": format!("token-{index}"), "expires_in": expires_in});
    Receiver::with(move |request| token(answer(request.index))).await
}

async fn scene_with(tokens: &Receiver, profile: Value) -> Scene {
    Scene::with(&[], json!({"oauth2": oauth2(&tokens.url()), "profile": profile}), Receiver::start(200).await).await
}

#[tokio::test]
async fn a_401_costs_one_new_token_and_one_more_request_at_most() {
    let tokens = issuing(Value::Null).await;
    let scene = scene_with(&tokens, json!({})).await;
    scene
        .receiver
        .answer_with(|request| Reply::status(401).body(request.header("authorization").unwrap()[7..].to_owned()));

    for expected in [(1, 1), (2, 3)] {
        let refused = attempt(&scene.api, &scene.endpoint.path).await;
        assert!(refused["response_excerpt"] == "***", "{refused}");
        assert_eq!((tokens.count(), scene.receiver.count()), expected);
    }
    let requests = scene.receiver.requests();
    let bearers: Vec<_> = requests.iter().filter_map(|request| request.header("authorization")).collect();
    assert_eq!(bearers, ["Bearer token-0", "Bearer token-0", "Bearer token-1"]);
    assert_eq!(requests[1].body, requests[2].body);

    for _ in 0..3 {
        assert_fails(&attempt(&scene.api, &scene.endpoint.path).await, "http_status", "401");
    }
    assert_eq!((tokens.count(), scene.receiver.count()), (2, 6), "no further token within a minute");
}

#[tokio::test]
async fn a_token_that_was_once_accepted_is_replaced_at_its_first_refusal() {
    let tokens = issuing(Value::Null).await;
    let scene = scene_with(&tokens, json!({})).await;
    for (index, refusal) in [401, 401, 403, 403].into_iter().enumerate() {
        let wanted = format!("Bearer token-{index}");
        let status = move |is_wanted| Reply::status(if is_wanted { 200 } else { refusal });
        scene.receiver.answer_with(move |request| status(request.header("authorization") == Some(wanted.as_str())));
        assert_sent(&attempt(&scene.api, &scene.endpoint.path).await);
    }
    assert_eq!(tokens.count(), 4);
}

#[tokio::test]
async fn a_token_is_found_in_answers_that_depart_from_the_standard() {
    let tokens = Receiver::start(500).await;
    let scene = scene_with(&tokens, json!({})).await;
    for answer in [
        &b"\xEF\xBB\xBF{\"access_token\":\"t+1\"}"[..],
        b"{\"access_token\":\"t+1\",\"name\":\"S\xE3o Paulo\"}",
        b"access_token=t%2B1&token_type=bearer&expires_in=600\n",
        br#"{"accessToken":"t+1","expiresIn":"600"}"#,
        br#"{"data":{"access_token":"t+1"}}"#,
        br#"{"token":"t+1"}"#,
        br#"{"access_token":"Bearer t+1","token_type":""}"#,
        br#"{"access_token":"t+1","token_type":"JWT","expires_in":null}"#,
    ] {
        tokens.answer(Reply::status(200).body(answer));
        scene.api.patch(&scene.endpoint.path, json!({"oauth2": oauth2(&tokens.url())})).await.expect(200);
        assert_sent(&attempt(&scene.api, &scene.endpoint.path).await);
        assert_eq!(scene.receiver.requests().pop().unwrap().header("authorization"), Some("Bearer t+1"));
    }
    assert_eq!(tokens.count(), 8);
}

#[tokio::test]
async fn a_token_request_can_have_more_parameters_and_basic_credentials_as_they_are() {
    let tokens = issuing(Value::Null).await;
    let grant = json!({
        "token_url": tokens.url(), "client_id": "a@b", "client_secret": "c+d/e:%", "auth": "basic_raw",
        "parameters": {"resource": "https://api.example/?a&b"},
    });
    let scene = Scene::with(&[], json!({"oauth2": grant}), Receiver::start(200).await).await;
    let (api, path) = (&scene.api, &scene.endpoint.path);
    assert_sent(&attempt(api, path).await);

    let asked = &tokens.requests()[0];
    assert_eq!(asked.header("authorization").unwrap(), format!("Basic {}", BASE64_STANDARD.encode("a@b:c+d/e:%")));
    assert_eq!(asked.text(), "grant_type=client_credentials&resource=https%3A%2F%2Fapi.example%2F%3Fa%26b");
    assert_eq!(api.get(path).await.json["oauth2"]["parameters"], grant["parameters"]);
    let member = api.as_role("member", &scene.tenant).await;
    assert_eq!(member.get(path).await.json["oauth2"]["parameters"], json!({"resource": "***"}));
}

#[tokio::test]
async fn a_client_can_be_known_by_its_certificate_alone() {
    let authority = Authority::generate();
    let (tokens, identity) = (Receiver::tls(&authority.loopback(), Some(&authority)).await, authority.issue(&["us"]));
    tokens.answer(token(json!({"access_token": "bound"})));
    let fields = json!({
        "oauth2": {"token_url": tokens.url(), "client_id": "us", "auth": "certificate"},
        "client_certificate": {"certificate_pem": identity.certificate_pem, "private_key_pem": identity.private_key_pem},
    });
    let scene = Scene::with(&[("ca_file", authority.file())], fields, Receiver::start(200).await).await;
    assert_sent(&attempt(&scene.api, &scene.endpoint.path).await);
    let asked = &tokens.requests()[0];
    assert_eq!((asked.text(), asked.header("authorization")), ("grant_type=client_credentials&client_id=us", None));
}

#[tokio::test]
async fn a_token_is_replaced_when_its_time_is_up() {
    for expires_in in [json!(1), json!("1"), json!(0), json!(-5)] {
        let tokens = issuing(expires_in).await;
        let scene = scene_with(&tokens, json!({})).await;
        until("a second token", async || {
            assert_sent(&attempt(&scene.api, &scene.endpoint.path).await);
            tokens.count() > 1
        })
        .await;
    }
}

#[tokio::test]
async fn a_failed_token_request_is_a_counted_failure_that_keeps_only_its_code_and_never_disables() {
    let tokens = Receiver::start(410).await;
    let scene = scene_with(&tokens, json!({"gaps_seconds": [3600], "disable_on_gone": true})).await;
    let talkative = json!({"error": "invalid_scope", "error_description": "private words"}).to_string();
    let unusable = |answer| (token(answer), "blocked", "access_token");
    for (reply, outcome, words) in [
        (Reply::status(410), "http_status", "410"),
        (Reply::status(400).body(talkative), "http_status", "400 (invalid_scope)"),
        (Reply::status(400).body(r#"{"error":"private words"}"#), "http_status", "400."),
        (Reply::status(400).body(r#"{"error":"the-client-secret"}"#), "http_status", "400."),
        (Reply::status(302).header("location", &scene.receiver.url()), "http_status", "Redirects"),
        (Reply::raw(""), "network", "token_url"),
        (Reply::status(200).body("<html>private words"), "blocked", "access_token"),
        unusable(json!({"access_token": ""})),
        unusable(json!({"access_token": "private\r\nwords: 1"})),
        unusable(json!({"access_token": "x".repeat(1 << 20)})),
        (token(json!({"access_token": "private", "token_type": "DPoP"})), "blocked", "token_type"),
    ] {
        tokens.answer(reply);
        let webhook = scene.publish_with(json!({})).await;
        assert!(webhook["status"] == "pending_shipment" && webhook["number_of_attempts"] == 1, "{webhook}");
        let attempt = scene.api.attempts(webhook.text("webhook_key")).await.remove(0);
        assert_fails(&attempt, outcome, words);
        assert!(!attempt.to_string().contains("private"), "{attempt}");
    }
    let endpoint = scene.api.get(&scene.endpoint.path).await.expect(200);
    assert!(endpoint["disabled"] == false && !endpoint["failing_since"].is_null(), "{endpoint}");
    assert_eq!(scene.receiver.count(), 0);

    tokens.answer(token(json!({"access_token": "at-last", "token_type": "bearer", "expires_in": 1e300})));
    assert_eq!(scene.publish_with(json!({})).await["status"], "sent");
}

#[tokio::test]
async fn a_slow_token_server_delays_only_its_own_endpoints_and_within_their_timeout() {
    let (gate, quick) = (Gate::closed(), issuing(json!(600)).await);
    let slow = Receiver::start(token(json!({"access_token": "slow"})).behind(&gate)).await;
    let scene = scene_with(&slow, json!({})).await;
    let (api, url) = (&scene.api, scene.receiver.url());
    let waiting = [scene.publish_async().await, scene.publish_async().await];
    slow.wait_for(1).await;

    let neighbour = api.endpoint(&scene.tenant, &url, json!({"oauth2": oauth2(&quick.url())})).await;
    assert_sent(&attempt(api, &neighbour.path).await);
    let hasty = json!({"oauth2": oauth2(&slow.url()), "profile": api.profile(json!({"timeout_seconds": 1})).await});
    let late = attempt(api, &api.endpoint(&scene.tenant, &url, hasty).await.path).await;
    assert!(late["outcome"] == "timeout" && late.text("error").contains("token"), "{late}");

    gate.open();
    for key in &waiting {
        assert_eq!(api.wait_for_status(key, "sent").await["total_attempts"], 1);
    }
    assert!(slow.count() <= 2, "one for each endpoint");
}

#[tokio::test]
async fn the_token_request_passes_the_proxy_and_the_guard_and_carries_no_custom_header() {
    let (proxy, tokens) = (Tinyproxy::start().await, issuing(json!(600)).await);
    let mut grant = oauth2(&tokens.url());
    grant["audience"] = "https://api.example/?a&b".into();
    let fields = json!({"oauth2": grant, "headers": {"X-Token": "for-the-receiver"}});
    let scene = Scene::with(&[("egress_proxy", &proxy.url)], fields, Receiver::start(200).await).await;
    let (api, path) = (&scene.api, &scene.endpoint.path);
    assert_sent(&attempt(api, path).await);
    let asked = &tokens.requests()[0];
    assert_eq!(asked.text(), "grant_type=client_credentials&audience=https%3A%2F%2Fapi.example%2F%3Fa%26b");
    assert!(proxy.carried_to(&tokens) && asked.header("x-token").is_none());

    // This process may reach the endpoint's address, and not the token server's.
    let guarded = scene.stack.command(&["api"]).set("allow_networks", "127.0.0.2/32").start().await;
    let elsewhere = tokio::net::TcpListener::bind("127.0.0.2:0").await.unwrap();
    api.patch(path, json!({"url": format!("http://{}/", elsewhere.local_addr().unwrap())})).await.expect(200);
    for host in ["127.0.0.1", "localhost"] {
        api.patch(path, json!({"oauth2": oauth2(&tokens.url().replace("127.0.0.1", host))})).await.expect(200);
        assert_fails(&attempt(&guarded.api(), path).await, "blocked", "token_url");
    }
    guarded.api().patch(path, json!({"oauth2": oauth2(&tokens.url())})).await.expect_error(400, "oauth2.token_url");
    assert_eq!(tokens.connections(), 1);
}

#[tokio::test]
async fn the_platforms_certificate_goes_to_a_token_server_only_under_the_tenants_urls() {
    let authority = Authority::generate();
    let (tokens, identity) = (Receiver::tls(&authority.loopback(), Some(&authority)).await, authority.issue(&["us"]));
    tokens.answer(token(json!({"access_token": "bound"})));
    let receiver = Receiver::tls(&authority.loopback(), Some(&authority)).await;
    let scene = Scene::with(&[("ca_file", authority.file())], json!({"oauth2": oauth2(&tokens.url())}), receiver).await;
    let certificate =
        json!({"name": "us", "certificate_pem": identity.certificate_pem, "private_key_pem": identity.private_key_pem});
    scene.api.post("/v1/certificates", certificate).await.expect(201);

    for (urls, outcome) in [(vec![scene.receiver.url()], "tls"), (vec![scene.receiver.url(), tokens.url()], "success")]
    {
        let loan = json!({"certificate": "us", "certificate_urls": urls});
        scene.api.patch(&format!("/v1/tenants/{}", scene.tenant), loan).await.expect(200);
        assert_eq!(attempt(&scene.api, &scene.endpoint.path).await["outcome"], outcome);
    }
}

#[tokio::test]
async fn oauth2_is_given_whole_and_never_beside_an_authorization_header() {
    let (scene, closed) = (Scene::start(Receiver::start(200).await).await, ClosedPort::reserve());
    let (api, path, grant) = (&scene.api, &scene.endpoint.path, oauth2(&closed.url()));
    for (field, value) in [
        ("client_secret", json!(null)),
        ("client_secret", json!(" ")),
        ("client_id", json!("a\nb")),
        ("scope", json!("a".repeat(2049))),
        ("auth", json!("jwt")),
        ("auth", json!("certificate")),
        ("parameters", json!({"client_secret": "a"})),
        ("parameters", json!({"": "a"})),
        ("parameters", Value::from_iter((0..21).map(|number| (number.to_string(), "a")))),
        ("token_url", json!("bank.example/token")),
        ("grant_type", json!("password")),
    ] {
        let mut bad = grant.clone();
        bad[field] = value;
        api.patch(path, json!({"oauth2": bad})).await.expect_error(400, field);
    }
    let header = json!({"AUTHORIZATION": "Basic abc"});
    let both = json!({"tenant_key": scene.tenant, "url": closed.url(), "oauth2": grant, "headers": header});
    api.post("/v1/endpoints", both).await.expect_error(400, "oauth2");
    api.patch(path, json!({"headers": header})).await.expect(200);
    api.patch(path, json!({"oauth2": grant})).await.expect_error(400, "Authorization");
    api.patch(path, json!({"oauth2": grant, "headers": null})).await.expect(200);
    api.patch(path, json!({"headers": header})).await.expect_error(400, "oauth2");
    api.patch(path, json!({"headers": header, "oauth2": null})).await.expect(200);
}
