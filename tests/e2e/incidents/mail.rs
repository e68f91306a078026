//! Against aiosmtpd, with Python's own parser reading what it stored.

use std::net::SocketAddr;
use std::process::Stdio;

use carteiro_testkit::{Authority, ClosedPort, Fields, Receiver, Reply, Scene, eventually, until};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

const READ: &str = "
import email, email.policy, glob, json, os, sys
files = sorted(glob.glob(sys.argv[1] + '/new/*'), key=os.path.getmtime)
messages = [email.message_from_binary_file(open(name, 'rb'), policy=email.policy.default) for name in files]
print(json.dumps([{**{name: str(value) for name, value in it.items()}, 'text': it.get_content()} for it in messages]))";

pub struct MailServer {
    folder: tempfile::TempDir,
    _process: Child,
}

impl MailServer {
    /// `tls` is `--tls` to demand STARTTLS, or `--smtps`.
    pub async fn start(port: ClosedPort, tls: Option<(&str, &Authority)>) -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), port.address());
        let mut command = Command::new("aiosmtpd");
        command
            .args(["-n", "-l", &address.to_string(), "-c", "aiosmtpd.handlers.Mailbox"])
            .arg(folder.path().join("mail"));
        if let Some((option, authority)) = tls {
            let identity = authority.loopback();
            for (part, pem) in [("cert", identity.certificate_pem), ("key", identity.private_key_pem)] {
                std::fs::write(folder.path().join(part), pem).unwrap();
                command.arg(format!("{option}{part}")).arg(folder.path().join(part));
            }
        }
        drop(port);
        let process = command.stderr(Stdio::null()).kill_on_drop(true).spawn().expect("aiosmtpd is installed");
        until("the mail server", async || folder.path().join("mail").exists()).await;
        Self { folder, _process: process }
    }

    /// `relay.py`, and the settings with which it takes mail.
    async fn strict(authority: &Authority) -> (Self, [(&'static str, String); 4]) {
        let (folder, identity) = (tempfile::tempdir().unwrap(), authority.loopback());
        std::fs::write(folder.path().join("cert"), identity.certificate_pem).unwrap();
        std::fs::write(folder.path().join("key"), identity.private_key_pem).unwrap();
        std::fs::create_dir(folder.path().join("busy")).unwrap();
        // The Python that has aiosmtpd is the one that its command names.
        let run = r#"exec $(sed -n '1s/^#!//p' "$(command -v aiosmtpd)") e2e/incidents/relay.py "$0""#;
        let mut command = Command::new("sh");
        let process =
            command.args(["-c", run]).arg(folder.path()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let port = async || std::fs::read_to_string(folder.path().join("port")).ok()?.parse::<u16>().ok();
        let port = eventually("the relay", port).await;
        let settings = [
            ("smtp_url", format!("smtp://mail%40platform.example:p%40ss%2Fword@localhost:{port}")),
            ("mail_from", "Webhooks <webhooks@platform.example>".to_owned()),
            ("outage_notice_after", "1s".to_owned()),
            ("ca_file", authority.file().to_owned()),
        ];
        (Self { folder, _process: process }, settings)
    }

    pub async fn wait_for(&self, enough: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let (mail, mut files) = (self.folder.path().join("mail"), 0);
        let read = async || {
            let now = std::fs::read_dir(mail.join("new")).ok()?.count();
            (std::mem::replace(&mut files, now) != now).then_some(())?;
            let output = Command::new("python3").args(["-c", READ]).arg(&mail).output().await.unwrap();
            Some(serde_json::from_slice::<Vec<Value>>(&output.stdout).unwrap()).filter(|messages| enough(messages))
        };
        eventually("e-mail", read).await
    }
}

async fn scene(scheme: &str, server: SocketAddr, authority: &Authority, endpoint: Value, tenant: Value) -> Scene {
    let url = format!("{scheme}://localhost:{}", server.port());
    let settings = [
        ("smtp_url", &*url),
        ("mail_from", "Webhooks <webhooks@platform.example>"),
        ("outage_notice_after", "1s"),
        ("ca_file", authority.file()),
    ];
    let scene = Scene::with(&settings, endpoint, Receiver::start(500).await).await;
    scene.api.patch(&format!("/v1/tenants/{}", scene.tenant), tenant).await.expect(200);
    scene
}

#[tokio::test]
async fn an_outage_and_its_end_are_mailed_once_the_server_is_back_and_users_text_stays_text() {
    let (port, authority) = (ClosedPort::reserve(), Authority::generate());
    let endpoint = json!({"description": "Pix\r\n.\r\nBcc: other@example.com"});
    let tenant = json!({"name": "São João <a@b.example>", "notice_emails": [" ops@example.com", "dev@example.com"]});
    let scene = scene("smtp", port.address(), &authority, endpoint, tenant).await;
    scene
        .api
        .patch(&scene.endpoint.path, json!({"url": format!("{}?token=hidden", scene.receiver.url())}))
        .await
        .expect(200);
    scene.publish().await;
    until("a failure", async || {
        scene.server.metrics().await.sum("carteiro_mails_total", &[("outcome", "failed")]) > 0.0
    })
    .await;
    let server = MailServer::start(port, None).await;

    let failing = server.wait_for(|messages| messages.len() == 1).await.remove(0);
    let origin = format!("http://{}", scene.receiver.address());
    assert_eq!(failing.text("Subject"), format!("Webhook endpoint failing: {origin} (São João <a@b.example>)"));
    assert_eq!(failing["X-RcptTo"], "ops@example.com, dev@example.com");
    for words in ["Description: Pix . Bcc: other@example.com", "Failing since: 20", "answered 500", "Check that"] {
        assert!(failing.text("text").contains(words), "{failing}");
    }
    assert!(!failing.to_string().contains("hidden"));

    scene.receiver.answer(200);
    scene.publish().await;
    assert!(server.wait_for(|messages| messages.len() == 2).await[1].text("Subject").contains("recovered"));
}

#[tokio::test]
async fn a_hundred_disabled_endpoints_make_a_few_messages_in_the_tenants_language_over_either_kind_of_tls() {
    for (scheme, option, endpoints) in [("smtp", "--tls", 100), ("smtps", "--smtps", 1)] {
        let (port, authority) = (ClosedPort::reserve(), Authority::generate());
        let (endpoint, tenant) =
            (json!({"profile": "standard"}), json!({"notice_emails": ["a@example.com"], "language": "pt-br"}));
        let scene = scene(scheme, port.address(), &authority, endpoint.clone(), tenant).await;
        let server = MailServer::start(port, Some((option, &authority))).await;
        for _ in 1..endpoints {
            scene.api.endpoint(&scene.tenant, &scene.receiver.url(), endpoint.clone()).await;
        }
        scene.receiver.answer(410);
        scene.api.publish(&scene.tenant, json!({})).await.expect(201);

        let told = |message: &Value| message.text("text").matches("Endpoint de webhook desativado").count();
        let messages = server.wait_for(|messages| messages.iter().map(told).sum::<usize>() == endpoints).await;
        assert!(messages.len() <= 3, "{}", messages.len());
    }
}

#[tokio::test]
async fn an_address_that_the_server_cannot_take_does_not_keep_the_mail_from_the_others() {
    let (port, authority) = (ClosedPort::reserve(), Authority::generate());
    let tenant = json!({"notice_emails": ["joão@example.com", "ops@example.com"]});
    let scene = scene("smtp", port.address(), &authority, json!({}), tenant).await;
    let server = MailServer::start(port, None).await;

    scene.publish().await;

    let failing = server.wait_for(|messages| messages.len() == 1).await.remove(0);
    assert_eq!([failing.text("X-RcptTo"), failing.text("To")], ["ops@example.com"; 2]);
}

#[tokio::test]
async fn an_address_is_one_address_and_notices_name_the_endpoint_and_the_event() {
    let (scene, watcher) = (
        Scene::with_gaps(&[], Receiver::start(Reply::status(500).body("private")).await).await,
        Receiver::start(200).await,
    );
    for address in ["nobody", "a@example.com, b@example.com", "a@example.com\r\nBcc: b@example.com"] {
        let change =
            scene.api.patch(&format!("/v1/tenants/{}", scene.tenant), json!({"notice_emails": [address]})).await;
        change.expect_error(400, "notice_emails[0]");
    }
    scene.api.endpoint(&scene.tenant, &watcher.url(), json!({"event_types": ["carteiro.webhook.failed"]})).await;
    let webhook = scene.publish_with(json!({})).await;
    let data = watcher.wait_for(1).await[0].json()["event_data"].take();
    assert_eq!(json!([data["event_id"], data["event_type"]]), json!([webhook["event_id"], "order.paid"]));
    assert_eq!(data.text("origin"), format!("http://{}", scene.receiver.address()));
    assert!(data.text("last_error").contains("500") && !data.to_string().contains("private"), "{data}");
    assert!(data["failing_since"].is_string());
}

/// A tenant with these addresses, whose endpoint has begun to fail.
async fn failing(settings: &[(&str, String)], more: &[(&str, &str)], addresses: &[&str]) -> Scene {
    let settings: Vec<_> =
        settings.iter().map(|(name, value)| (*name, value.as_str())).chain(more.iter().copied()).collect();
    let scene = Scene::with(&settings, json!({}), Receiver::start(500).await).await;
    scene.api.patch(&format!("/v1/tenants/{}", scene.tenant), json!({"notice_emails": addresses})).await.expect(200);
    scene.publish().await;
    scene
}

#[tokio::test]
async fn a_relay_that_demands_a_name_starttls_and_a_password_gets_them_and_doctor_finds_each_that_is_wrong() {
    let authority = Authority::generate();
    let (relay, settings) = MailServer::strict(&authority).await;
    let link = ("mail_link", "https://app.platform.example/{tenant_key}/hooks/{endpoint_key}");
    let scene = failing(&settings, &[link], &["ops@example.com"]).await;

    let message = relay.wait_for(|messages| messages.len() == 1).await.remove(0);
    assert_eq!(message["X-Greeting"], "platform.example");
    let details = format!("Details: https://app.platform.example/{}/hooks/{}", scene.tenant, scene.endpoint.key);
    assert!(message.text("text").contains(&details), "{message}");

    let (doctor, url) = (scene.server.command().with_arguments(&["doctor"]), &settings[0].1);
    let sound = doctor.clone().set("smtp_url", format!("{url}/out.platform.example")).run().await.expect(0).stdout;
    assert!(sound.contains("over TLS, and is greeted as out.platform.example"), "{sound}");
    let no_password = format!("smtp://{}", url.split_once('@').unwrap().1);
    let closed = ClosedPort::reserve();
    let faults = [
        (doctor.clone().set("smtp_url", url.replace("word", "wrong")), "535"),
        (doctor.clone().set("smtp_url", no_password), "530"),
        (doctor.clone().set("smtp_url", format!("{url}?tls=none")), "authentication"),
        (doctor.clone().set("smtp_url", format!("smtp://{}", closed.address())), "refused"),
        (doctor.unset("ca_file"), "certificate"),
    ];
    for (doctor, cause) in faults {
        let report = doctor.run().await.expect(1).stdout;
        let finding = report.lines().find(|line| line.starts_with("FAULT mail"));
        assert!(finding.is_some_and(|line| line.contains(cause)) && !report.contains("ss/w"), "{cause}: {report}");
    }
}

#[tokio::test]
async fn a_busy_address_keeps_the_mail_from_nobody_gets_its_own_later_and_is_given_up_in_the_end() {
    let authority = Authority::generate();
    let (relay, settings) = MailServer::strict(&authority).await;
    let busy = |address: &str| relay.folder.path().join("busy").join(address);
    for address in ["late@example.com", "never@example.com"] {
        std::fs::write(busy(address), "").unwrap();
    }
    let site = [("embed_origins", "https://app.platform.example"), ("public_url", "https://hooks.platform.example")];
    let scene = failing(&settings, &site, &["late@example.com", "ops@example.com", "never@example.com"]).await;

    let first = relay.wait_for(|messages| messages.len() == 1).await.remove(0);
    assert_eq!(first["X-RcptTo"], "ops@example.com");
    assert!(first.text("text").contains("Details: https://app.platform.example\n"), "{first}");
    let sql = scene.stack.sql().await;
    let count =
        async |rest: &str| sql.execute(&format!("SELECT FROM carteiro.owed_notices {rest}"), &[]).await.unwrap();
    until("the notice to be owed", async || count("").await == 2).await;
    std::fs::remove_file(busy("late@example.com")).unwrap();
    let age = async |age: &str| {
        let older = format!("UPDATE carteiro.owed_notices SET next_at = now(), created_at = now() - interval '{age}'");
        sql.batch_execute(&older).await.unwrap();
    };

    age("1 hour").await;
    assert_eq!(relay.wait_for(|messages| messages.len() == 2).await[1]["X-RcptTo"], "late@example.com");
    until("a long wait", async || count("WHERE next_at > now() + interval '10 minutes'").await == 1).await;
    age("4 days").await;
    let abandoned = async || scene.server.metrics().await.sum("carteiro_mails_total", &[("outcome", "abandoned")]);
    until("the last try", async || abandoned().await == 1.0 && count("").await == 0).await;
    assert_eq!(relay.wait_for(|_| true).await.len(), 2);
}

#[tokio::test]
async fn an_address_whose_connection_is_turned_away_gets_its_mail_later() {
    let authority = Authority::generate();
    let (relay, settings) = MailServer::strict(&authority).await;
    let busy = relay.folder.path().join("busy").join("c@example.com");
    for file in [&busy, &relay.folder.path().join("crowded")] {
        std::fs::write(file, "").unwrap();
    }
    let addresses = ["a@example.com", "b@example.com", "c@example.com"];
    let _scene = failing(&settings, &[], &addresses).await;

    relay.wait_for(|messages| !messages.is_empty()).await;
    std::fs::remove_file(busy).unwrap();

    let messages = relay.wait_for(|messages| messages.len() == addresses.len()).await;
    assert!(addresses.iter().all(|address| messages.iter().any(|it| it["X-RcptTo"] == *address)), "{messages:?}");
}

#[tokio::test]
async fn a_notice_that_nobody_takes_waits_longer_each_time_and_is_given_up_in_the_end() {
    let (port, authority) = (ClosedPort::reserve(), Authority::generate());
    let scene = scene("smtp", port.address(), &authority, json!({}), json!({"notice_emails": ["a@example.com"]})).await;
    let sql = scene.stack.sql().await;
    let has_row = async |query: &str| sql.execute(query, &[]).await.unwrap() > 0;
    scene.publish().await;
    scene.server.wait_for_log("an e-mail could not be sent").await;
    let age = async |age: &str| {
        let older = format!("UPDATE carteiro.notices SET created_at = now() - interval '{age}'");
        sql.batch_execute(&format!("{older}; UPDATE carteiro.mailboxes SET next_at = now()")).await.unwrap();
    };

    age("1 hour").await;
    until("a long wait", async || {
        has_row("SELECT FROM carteiro.mailboxes WHERE next_at > now() + interval '10 minutes'").await
    })
    .await;
    age("4 days").await;

    scene.server.wait_for_log("was given up").await;
    assert!(!has_row("TABLE carteiro.notices").await);
}
