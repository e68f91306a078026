//! A database that the release filled opens whole, and the release can have it back.

use carteiro_testkit::{Answer, Api, Authority, Command, Fields, Receiver, Request, Stack};
use reqwest::Method;
use serde_json::json;

use crate::answers::{assert_reads_the_same, read_all};
use crate::filling::{DATA, Filled};

#[tokio::test]
async fn all_that_was_stored_reads_the_same_after_an_upgrade_and_after_going_back() {
    let filled = Filled::by_the_release().await;
    let stored = read_all(&filled.server.api()).await;
    filled.server.stop().await.expect(0);

    for command in [filled.todays(&["serve"]), filled.server.command()] {
        let server = command.start().await;
        assert_reads_the_same(&server.api(), &stored).await;
        server.stop().await.expect(0);
    }
    for command in ["migrate", "doctor", "rekey"] {
        filled.server.command().with_arguments(&[command]).run().await.expect(0);
    }
}

#[tokio::test]
async fn a_waiting_webhook_goes_out_as_the_release_sent_it() {
    let (stack, authority) = (Stack::new().await, Authority::generate());
    let receiver = Receiver::tls(&authority.loopback(), Some(&authority)).await;
    receiver.answer(500);
    let serve = stack.command(&["serve"]).set("ca_file", authority.file());
    let released = serve.clone().released().start().await;
    let (api, identity) = (released.api(), authority.issue(&["client"]));
    let certificate = json!({"certificate_pem": identity.certificate_pem, "private_key_pem": identity.private_key_pem});
    let fields = json!({"profile": "malvo", "headers": {"X-Token": "t0ken"}, "client_certificate": certificate});
    let tenant = api.tenant().await;
    let endpoint = api.endpoint(&tenant, &receiver.url(), fields).await;
    let rotated = api.post(&format!("{}/rotate-secret", endpoint.path), json!({})).await.expect(200);
    let id = uuid::Uuid::new_v4();
    let event = format!(r#"{{"tenant_key":"{tenant}","event_type":"a.b","event_id":"{id}","event_data":{DATA}}}"#);
    let published = api.post_raw("/v1/events", event.clone()).await.expect(201);
    let key = published["webhooks"][0].text("webhook_key");
    api.wait_for_webhook(key, |webhook| webhook["number_of_attempts"] == 3).await;
    released.stop().await.expect(0);

    receiver.answer(200);
    stack.sql().await.batch_execute("UPDATE carteiro.queue SET due_at = now()").await.unwrap();
    let today = serve.start().await;
    today.api().wait_for_status(key, "sent").await;
    let [first, _, _, last] = &receiver.requests()[..] else { panic!("{:?}", receiver.requests()) };
    let names = |request: &Request| request.headers.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
    assert!(names(first).iter().all(|name| names(last).contains(name)), "{first:?} {last:?}");
    assert_eq!((last.text(), last.header("x-token")), (first.text(), Some("t0ken")));
    let headers = last.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    for secret in [&endpoint.secret, rotated.text("secret")] {
        standardwebhooks::Webhook::new(secret).unwrap().verify(&last.body, &headers).unwrap();
    }
    assert_eq!(today.api().post_raw("/v1/events", event).await.expect(200)["webhooks"][0]["webhook_key"], key);
}

#[tokio::test]
async fn keys_tokens_and_sessions_of_the_release_still_let_their_holders_in() {
    let stack = Stack::new().await;
    let released = stack.command(&["serve"]).released().start().await;
    let (api, stranger) = (released.api(), Api::new(&released.api().url));
    let tenant = api.tenant().await;
    let member = api.as_role("member", &tenant).await;
    let application = api.post("/v1/applications", json!({"tenant_key": tenant, "name": "app"})).await.expect(201);
    let credentials = json!({"clientId": application["client_id"], "clientSecret": application["client_secret"]});
    let token = stranger.post("/compat/pluggy/auth", credentials.clone()).await.expect(200);
    let form = stranger.request(Method::POST, "/dashboard/sign-in").body(format!("key={}", member.bearer()));
    let signed_in = Answer::read(form.send().await.unwrap()).await.unwrap();
    let (cookie, _) = signed_in.header("set-cookie").unwrap().split_once(';').unwrap();
    released.stop().await.expect(0);

    let today = stack.serve().await;
    let stranger = stranger.at(&today.api());
    member.at(&stranger).get("/v1/webhooks").await.expect(200);
    stranger.post("/compat/pluggy/auth", credentials).await.expect(200);
    stranger.with_header("x-api-key", token.text("apiKey")).get("/compat/pluggy/webhooks").await.expect(200);
    assert_eq!(stranger.with_header("cookie", cookie).get("/dashboard").await.status, 200);
}

#[tokio::test]
async fn an_outbox_that_the_release_installed_is_relayed() {
    let (stack, platform, receiver) = tokio::join!(Stack::new(), Stack::new(), Receiver::start(200));
    let (server, source) = (stack.serve().await, platform.database_url());
    let tenant = server.api().tenant().await;
    server.api().endpoint(&tenant, &receiver.url(), json!({})).await;
    Command::new(&["outbox", "install", "--source", &source]).released().run().await.expect(0);
    let row = format!(
        "INSERT INTO carteiro_outbox (tenant_key, event_type, event_data) VALUES ('{tenant}', 'a.b', '{DATA}')"
    );
    platform.sql().await.batch_execute(&row).await.unwrap();

    let _relay = stack.command(&["outbox", "relay", "--source", &source]).start().await;
    assert!(receiver.wait_for(1).await[0].text().contains(DATA));
}
