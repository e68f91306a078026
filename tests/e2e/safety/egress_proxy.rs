use std::process::Stdio;

use carteiro_testkit::{Api, Authority, ClosedPort, Fields, Receiver, Scene, column, eventually};
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::dashboard::visitor::Visitor;

/// A real CONNECT proxy on loopback.
pub struct Tinyproxy {
    pub url: String,
    folder: tempfile::TempDir,
    _process: tokio::process::Child,
}

impl Tinyproxy {
    pub async fn start() -> Self {
        // It cannot choose its own port, and another test may take the one that is freed for it.
        for _ in 0..5 {
            let (folder, port) = (tempfile::tempdir().unwrap(), ClosedPort::reserve().address().port());
            let settings = format!("Port {port}\nListen 127.0.0.1\nAllow 127.0.0.1\nBasicAuth carteiro pa55word\n");
            std::fs::write(folder.path().join("settings"), settings + "Timeout 60\nLogFile \"log\"\n").unwrap();
            let mut command = tokio::process::Command::new("tinyproxy");
            command.args(["-d", "-c", "settings"]).current_dir(&folder).stdout(Stdio::null()).kill_on_drop(true);
            let mut process = command.spawn().expect("tinyproxy is installed");
            let listens = eventually("tinyproxy", async || match process.try_wait().unwrap() {
                Some(_) => Some(false),
                None => log_in(&folder).contains("Accepting connections").then_some(true),
            });
            if listens.await {
                return Self { url: format!("http://carteiro:pa55word@127.0.0.1:{port}"), folder, _process: process };
            }
        }
        panic!("tinyproxy does not start");
    }

    pub fn carried_to(&self, receiver: &Receiver) -> bool {
        log_in(&self.folder).contains(&format!(":{}", receiver.address().port()))
    }
}

fn log_in(folder: &tempfile::TempDir) -> String {
    std::fs::read_to_string(folder.path().join("log")).unwrap_or_default()
}

async fn outcome(api: &Api, endpoint_path: &str) -> String {
    api.post(&format!("{endpoint_path}/test"), Value::Null).await.expect(200).text("outcome").to_owned()
}

#[tokio::test]
async fn every_attempt_goes_through_the_proxy() {
    let (proxy, authority) = (Tinyproxy::start().await, Authority::generate());
    let settings = [("egress_proxy", proxy.url.as_str()), ("ca_file", authority.file())];
    let scene = Scene::with(&settings, json!({}), Receiver::start(200).await).await;
    let secure = Receiver::tls(&authority.loopback(), None).await;
    let by_name = scene.api.endpoint(&scene.tenant, &secure.url().replace("127.0.0.1", "localhost"), json!({})).await;

    for (path, receiver) in [(&scene.endpoint.path, &scene.receiver), (&by_name.path, &secure)] {
        assert_eq!(outcome(&scene.api, path).await, "success");
        assert!(proxy.carried_to(receiver), "{}", log_in(&proxy.folder));
        assert_eq!(receiver.requests()[0].header("proxy-authorization"), None);
    }
    assert!(!scene.server.logs().contains("pa55word"));
}

#[tokio::test]
async fn a_proxy_that_is_dead_or_refuses_our_password_costs_a_webhook_no_attempt_and_is_not_hammered() {
    let (proxy, dead) = (Tinyproxy::start().await, ClosedPort::reserve());
    for broken in [format!("http://{}", dead.address()), proxy.url.replace("pa55word", "wrong")] {
        let no_retries = json!({"profile": {"gaps_seconds": []}});
        let scene = Scene::with(&[("egress_proxy", &broken)], no_retries, Receiver::start(200).await).await;
        let key = scene.publish_async().await;

        let attempts = eventually("a second attempt", async || {
            Some(scene.api.attempts(&key).await).filter(|attempts| attempts.len() > 1)
        });
        let attempts = attempts.await;

        assert_eq!(column(&attempts[..2], "outcome"), ["interrupted"; 2], "{attempts:?}");
        let start = |place: usize| attempts[place].text("started_at").parse::<DateTime<Utc>>().unwrap();
        assert!(start(1) - start(0) > TimeDelta::seconds(1), "{attempts:?}");
        assert_eq!(scene.receiver.connections(), 0);
        let _mended = scene.stack.command(&["worker"]).set("egress_proxy", &proxy.url).start().await;
        assert_eq!(scene.api.webhook(&key).await["number_of_attempts"], 0);
        scene.server.stop().await.expect(0);
        scene.receiver.wait_for(1).await;
    }
}

#[tokio::test]
async fn the_address_guard_refuses_through_a_proxy_what_it_refuses_without_one() {
    let (proxy, authority) = (Tinyproxy::start().await, Authority::generate());
    let scene = Scene::start(Receiver::start(200).await).await;
    let secure = Receiver::tls(&authority.loopback(), None).await;
    let guarded = scene.stack.command(&["api"]).unset("allow_networks").set("ca_file", authority.file());
    let guarded = guarded.set("egress_proxy", &proxy.url).start().await;

    for receiver in [&scene.receiver, &secure] {
        for host in ["127.0.0.1", "localhost"] {
            let saved = scene.api.endpoint(&scene.tenant, &receiver.url().replace("127.0.0.1", host), json!({})).await;
            assert_eq!(outcome(&guarded.api(), &saved.path).await, "blocked", "{host}");
        }
        assert_eq!((receiver.connections(), proxy.carried_to(receiver)), (0, false));
    }
}

#[tokio::test]
async fn a_proxy_whose_rules_forbid_the_port_is_named_and_the_receiver_is_not_blamed() {
    // Squid answers so to a CONNECT to any port but 443.
    let squid = Receiver::start(403).await;
    let proxy_url = format!("http://{}", squid.address());
    let scene = Scene::with(&[("egress_proxy", &proxy_url)], json!({}), Receiver::start(200).await).await;

    let key = scene.publish().await;

    let attempt = scene.api.attempts(&key).await.remove(0);
    let refusal =
        format!("egress proxy refused to connect to port {} (it answered 403)", scene.receiver.address().port());
    assert!(attempt.text("error").contains(&refusal) && !attempt.text("error").contains("server"), "{attempt}");
    assert_eq!((squid.requests()[0].method.as_str(), scene.receiver.connections()), ("CONNECT", 0));
    let operator = Visitor::by_key(&scene.api).await.http.with_header("accept-language", "pt-BR");
    let page = operator.get(&format!("/dashboard/webhooks/{key}")).await.text;
    assert!(
        page.contains("O proxy de saída da plataforma recusou") && !page.contains("se o receptor está no ar"),
        "{page}"
    );
}
