//! A form loses nothing without saying so, and claims nothing that it dropped.

use carteiro_testkit::{Authority, Receiver, Scene};
use serde_json::json;

use super::visitor::{Visitor, post_form};

#[tokio::test]
async fn a_refused_form_asks_for_each_secret_by_name_and_shows_none() {
    let scene = Scene::with(&[], json!({"headers": {"X-Old": "1"}}), Receiver::start(200).await).await;
    let (admin, own) = (Visitor::by_link(&scene.api, &scene.tenant, "admin").await, Authority::generate().loopback());
    let path = format!("/endpoints/{}/connection", scene.endpoint.key);
    let both = format!("{}{}", own.certificate_pem, own.private_key_pem);
    let secrets = [("client_secret", "hush-1"), ("headers", "X-Token: hush-2"), ("secret", "hush-3456789012345")];
    let others =
        [("token_url", "nonsense"), ("client_id", "acme"), ("certificate_pem", &both), ("remove_headers", "on")];

    let refused = admin.submit(&path, &admin.open(&path).await, &[&secrets[..], &others].concat()).await;
    refused.shows("notice", "“Token URL”");
    let key_line = own.private_key_pem.lines().nth(1).unwrap();
    assert!(!refused.html.contains("hush-") && !refused.html.contains(key_line));
    assert!(refused.form().contains(&("remove_headers".to_owned(), "on".to_owned())));

    let asked = admin.submit(&path, &refused, &[("token_url", &scene.receiver.url())]).await;
    for label in ["“Client secret”", "“Private key”", "“Headers”", "“Signing secret”"] {
        asked.shows("notice", label);
    }
    assert_eq!(scene.api.get(&scene.endpoint.path).await.json["header_names"], json!(["X-Old"]));

    let retyped = [secrets[0], secrets[1], ("private_key_pem", &own.private_key_pem), ("retype_secret", "")];
    admin.submit(&path, &asked, &retyped).await.shows("notice", "was saved");
    let changed = scene.api.get("/v1/audit").await.json["data"][0]["details"]["fields"].take();
    assert_eq!(changed, json!(["headers", "client_certificate", "oauth2"]));

    for name in ["ca_pem", "certificate_pem", "scope"] {
        let cut_short = own.private_key_pem.split("-----END").next().unwrap();
        let refused = admin.submit(&path, &admin.open(&path).await, &[(name, cut_short)]).await;
        assert!(refused.status == 400 && refused.has("retype") && !refused.html.contains(key_line), "{name}");
    }
}

#[tokio::test]
async fn addresses_are_read_as_mail_programs_write_them_and_none_is_dropped() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let owner = Visitor::by_link(&scene.api, &scene.tenant, "owner").await;
    let save = async |typed: &str| {
        owner.submit("/settings", &owner.open("/settings").await, &[("notice_emails", typed)]).await
    };
    for typed in [
        "ops@acme.example Bob <bob@acme.example>",
        r#""Silva, Ana" <ops@acme.example>; “Bob; B”<bob@acme.example>,"#,
        "<ops@acme.example> bob@acme.example (Bob, billing)",
        "mailto:ops@acme.example\r\n\r\nbob@acme.example",
        r#"["ops@acme.example", "bob@acme.example"]"#,
    ] {
        save(typed).await.shows("notice", "were saved");
        let tenant = scene.api.get(&format!("/v1/tenants/{}", scene.tenant)).await.json;
        assert_eq!(tenant["notice_emails"], json!(["ops@acme.example", "bob@acme.example"]), "{typed}");
    }
    for typed in
        ["ops.acme.example bob@acme.example", "ops.acme.example, Bob <bob@acme.example>", "bob@acme.example ops"]
    {
        assert_eq!(save(typed).await.status, 400, "{typed}");
    }
}

#[tokio::test]
async fn a_form_sent_after_its_session_ended_says_so_before_and_after_signing_in() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let operator = Visitor::by_key(&scene.api).await;
    scene.stack.sql().await.batch_execute("DELETE FROM carteiro.dashboard_sessions").await.unwrap();
    assert!(!operator.open("/pauses").await.has("lost-form"));

    let sign_in = operator.press("/pauses", "pause").await;
    sign_in.shows("lost-form", "was not done: your session had ended");
    assert!(sign_in.form().contains(&("lost_form".to_owned(), "on".to_owned())));
    let stranger = Visitor { http: carteiro_testkit::Api::new(&scene.api.url), csrf: String::new() };
    let fields = [("key", scene.api.bearer()), ("lost_form", "on")];
    let signed_in = post_form(&stranger.http, "/dashboard/sign-in?next=/dashboard/pauses", &fields).await;
    let pauses = stranger.follow(signed_in).await;
    assert!(pauses.has("lost-form") && pauses.has("pause"));
}
