//! Templates, and their preview.

use carteiro_testkit::{Api, Fields, Gate, Receiver, Reply, Scene, column, until};
use serde_json::{Value, json};
use standardwebhooks::Webhook;

#[tokio::test]
async fn a_template_shapes_a_signed_request_and_each_attempt_keeps_what_it_sent() {
    let template = json!({"body": "[{{ event_data.id }}]", "path": "p/{{ event_data.id }}", "headers": {"X-Id": "{{ event_data.id }}"}});
    let scene = Scene::with(&[], json!({"template": template}), Receiver::start(200).await).await;
    let (api, path) = (&scene.api, &scene.endpoint.path);
    assert_eq!(api.get(path).await.json["template"], template);
    let webhook = scene.publish_with(json!({"event_data": {"id": "../é?\""}})).await;
    let (key, request) = (webhook.text("webhook_key"), scene.receiver.requests().remove(0));
    assert_eq!([request.target.as_str(), request.text()], ["/hook/p/..%2F%C3%A9%3F%22", r#"["../é?\""]"#]);
    assert_eq!(request.header("x-id"), Some("../é?\""));
    let signed = request.headers.iter().filter(|(name, _)| name.starts_with("webhook-"));
    let signed: reqwest::header::HeaderMap =
        signed.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    Webhook::new(&scene.endpoint.secret).unwrap().verify(&request.body, &signed).unwrap();

    let text = json!({"body": "a\u{0}{{ event_type | safe }}", "headers": {"Content-Type": "text/plain"}});
    api.patch(path, json!({"template": text})).await.expect(200);
    assert_eq!(api.redeliver(key).await.expect(200)["request_body"], "a\u{0}order.paid");
    api.patch(path, json!({"template": null})).await.expect(200);
    api.redeliver(key).await.expect(200);

    let attempts = api.attempts(key).await;
    assert_eq!(json!(column(&attempts, "request_body")), json!([request.text(), "a\u{0}order.paid", null]));
    assert_eq!(column(&attempts, "stage"), ["request"; 3]);
    assert!(attempts[0].text("url").ends_with(&request.target));
    assert_eq!(attempts[0]["request_headers"]["x-id"], "../é?\"");
    assert_eq!(api.webhook(key).await["webhook_data"], scene.receiver.requests()[2].json());
    let plain = "SELECT FROM carteiro.attempts WHERE stage IS NULL AND request_body IS NULL";
    assert_eq!(scene.stack.sql().await.execute(plain, &[]).await.unwrap(), 1);
}

#[tokio::test]
async fn a_path_is_encoded_once_even_if_its_template_says_urlencode() {
    let template = json!({
        "path": "/{{ event_data.id | urlencode }}/{{ 'x' ~ event_data.id | urlencode | safe }}",
        "headers": {"X-Id": "{{ event_data.id | urlencode }}"},
    });
    let scene = Scene::with(&[], json!({"template": template}), Receiver::start(200).await).await;
    scene.publish_with(json!({"event_data": {"id": "a b/c"}})).await;
    let request = scene.receiver.requests().remove(0);
    assert_eq!(request.target.as_str(), "/hook/a%20b%2Fc/xa%20b%2Fc");
    assert_eq!(request.header("x-id"), Some("a%20b%2Fc"));
}

#[tokio::test]
async fn a_template_that_cannot_render_counts_against_the_webhook_and_not_the_endpoint() {
    let fields = json!({"template": {"body": "{{ event_data.payer.name }}"}, "profile": {"gaps_seconds": [600], "disable_after_seconds": 1}});
    let scene = Scene::with(&[], fields, Receiver::start(200).await).await;
    let (api, path, key) = (&scene.api, &scene.endpoint.path, scene.publish().await);
    let attempt = api.attempts(&key).await.remove(0);
    assert_eq!(
        json!([attempt["outcome"], attempt["stage"], attempt["request_body"]]),
        json!(["blocked", "template", null])
    );
    assert!(attempt.text("error").contains("event_data.payer.name, which is missing"), "{attempt}");
    assert_eq!(api.webhook(&key).await["number_of_attempts"], 1);
    assert_eq!((&api.get(path).await.json["failing_since"], scene.receiver.connections()), (&Value::Null, 0));

    api.patch(path, json!({"template": {"body": "{{ event_data.payer.name | default(none) }}"}})).await.expect(200);
    api.resend(&key).await.expect(202);
    assert_eq!(scene.receiver.requests()[0].text(), "null");
}

#[tokio::test]
async fn a_template_that_could_harm_a_request_is_refused_when_saved() {
    let scene = Scene::with(&[], json!({"headers": {"X-Token": "a"}}), Receiver::start(200).await).await;
    let change = async |fields| scene.api.patch(&scene.endpoint.path, fields).await;
    for (template, cause) in [
        (json!({"body": "{{ 'a' * 9 }}"}), "template.body is not valid at line 1, column 8"),
        (json!({"query": "a"}), "template.query is an unknown field"),
        (json!({"headers": {"Host": "a"}}), "template.headers.Host"),
        (json!({"headers": {"Signature": "a"}}), "template.headers.Signature"),
        (json!({"headers": {"x-token": "a"}}), "template.headers.x-token"),
    ] {
        change(json!({"template": template})).await.expect_error(400, cause);
    }
    change(json!({"template": {"headers": {"Authorization": "a"}}})).await.expect(200);
    change(json!({"headers": {"authorization": "b"}})).await.expect_error(400, "template.headers.Authorization");
    let oauth2 = json!({"token_url": scene.receiver.url(), "client_id": "a", "client_secret": "b"});
    change(json!({"oauth2": oauth2})).await.expect_error(400, "template.headers.Authorization");
}

#[tokio::test]
async fn a_template_can_quote_a_value_shift_an_amount_and_end_its_path_in_a_slash() {
    let body = r#"{"text": "Aviso: {{ event_data.nota }}", "valor": {{ event_data.cents | shift(-2) }}}"#;
    let scene =
        Scene::with(&[], json!({"template": {"body": body, "path": "/pix/"}}), Receiver::start(200).await).await;
    scene.publish_with(json!({"event_data": {"nota": "a\", \"b\": \"\n", "cents": 1050}})).await;
    let request = scene.receiver.requests().remove(0);
    assert_eq!(request.target, "/hook/pix/");
    assert_eq!(request.text(), r#"{"text": "Aviso: a\", \"b\": \"\n", "valor": 10.50}"#);
}

#[tokio::test]
async fn a_change_after_which_no_event_could_be_rendered_is_refused() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let change = async |fields| scene.api.patch(&scene.endpoint.path, fields).await;
    let text = json!({"body": "Aviso: {{ event_data.nota }}"});
    let new = json!({"tenant_key": scene.tenant, "url": scene.receiver.url(), "template": text});
    scene.api.post("/v1/endpoints", new).await.expect_error(400, "template.body can never be rendered");
    change(json!({"template": text})).await.expect_error(400, "Content-Type");
    change(json!({"template": {"path": "/pix?a=1"}})).await.expect_error(400, "template.path can never be rendered");

    change(json!({"headers": {"Content-Type": "text/plain"}})).await.expect(200);
    change(json!({"template": text})).await.expect(200);
    change(json!({"headers": null})).await.expect_error(400, "template.body can never be rendered");
    change(json!({"headers": null, "template": null})).await.expect(200);
}

#[tokio::test]
async fn a_tenants_large_bodies_wait_for_its_own_memory_and_hold_up_no_other_tenant() {
    let gate = Gate::closed();
    let receiver = Receiver::start(Reply::status(200).behind(&gate)).await;
    let body = format!("{{% for x in event_data %}}{}{{% endfor %}}", "x".repeat(60_000));
    let fields = json!({"template": {"body": body}, "headers": {"content-type": "text/plain"}, "profile": {}});
    let scene = Scene::with(&[], fields, receiver).await;
    let event = json!({"event_data": vec![0; 30]});
    let events = vec![Api::event(&scene.tenant, event.clone()); 14];
    let batch = scene.api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
    scene.receiver.wait_for(8).await;

    let (other, neighbour) = (scene.api.tenant().await, Receiver::start(200).await);
    let fields = json!({"template": {"body": body}, "headers": {"content-type": "text/plain"}});
    scene.api.endpoint(&other, &neighbour.url(), fields).await;
    assert_eq!(scene.api.publish(&other, event).await.expect(201)["webhooks"][0]["status"], "sent");
    assert!(scene.receiver.count() <= 9, "{} bodies of 1.8 MB are in memory", scene.receiver.count());

    gate.open();
    until("every webhook", async || scene.api.webhooks(&[("status", "sent")]).await.len() == 15).await;
    let attempts = scene.api.attempts(batch["data"][0]["webhooks"][0].text("webhook_key")).await;
    assert_eq!(attempts[0].text("request_body").len(), 1_800_000);
}

#[tokio::test]
async fn a_preview_shows_the_request_and_sends_signs_and_saves_nothing() {
    let receiver = Receiver::start(200).await;
    let fields = json!({
        "event_types": ["pix.*"], "channels": ["sp"], "filter": {"n": 1}, "headers": {"x-token": "private"},
        "template": {"path": "/{{ event_data.n }}", "body": "[{{ event_data.n }}]"},
        "oauth2": {"token_url": receiver.url(), "client_id": "a", "client_secret": "b"},
    });
    let scene = Scene::with(&[], fields, receiver).await;
    let (path, saved) = (format!("{}/preview", scene.endpoint.path), scene.api.get(&scene.endpoint.path).await.json);
    let preview = async |api: &Api, more: Value| {
        let mut event = json!({"event_type": "pix.paid", "event_data": {"n": 1}, "channels": ["sp"]});
        event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        api.post(&path, event).await
    };
    let admin = scene.api.as_role("admin", &scene.tenant).await;
    let shown = preview(&admin, json!({})).await.expect(200);
    assert_eq!(
        json!([shown["matches"], shown["url"], shown["body"]]),
        json!([true, scene.receiver.url() + "/1", "[1]"])
    );
    let headers = ["x-token", "authorization", "signature", "webhook-signature"].map(|name| &shown["headers"][name]);
    assert_eq!(json!(headers), json!(["***", "***", null, null]));

    for other in [
        json!({"event_type": "ted"}),
        json!({"channels": []}),
        json!({"event_data": {"n": 2}}),
        json!({"filter": {"n": 2}}),
    ] {
        assert_eq!(preview(&admin, other.clone()).await.expect(200)["matches"], false, "{other}");
    }
    assert!(
        preview(&admin, json!({"template": null})).await.expect(200).text("body").ends_with(r#""event_data":{"n":1}}"#)
    );
    preview(&admin, json!({"template": {"path": "{{ '..' }}"}}))
        .await
        .expect_error(400, "template.path would have a segment");
    preview(&admin, json!({"event_data": {}, "filter": null}))
        .await
        .expect_error(400, "event_data.n, which is missing");
    assert_eq!(preview(&admin, json!({"event_data": {}})).await.expect(200)["left_out_by"], "filter");
    preview(&scene.api.as_role("member", &scene.tenant).await, json!({})).await.expect(403);
    preview(&scene.api.as_role("admin", &scene.api.tenant().await).await, json!({})).await.expect(404);
    assert_eq!((scene.api.get(&scene.endpoint.path).await.json, scene.receiver.connections()), (saved, 0));
}

#[tokio::test]
async fn an_attempt_that_gets_no_token_ends_at_that_stage_and_keeps_no_body() {
    let tokens = Receiver::start(500).await;
    let oauth2 = json!({"token_url": tokens.url(), "client_id": "a", "client_secret": "b"});
    let scene =
        Scene::with(&[], json!({"oauth2": oauth2, "template": {"body": "1"}}), Receiver::start(200).await).await;
    let attempt = scene.api.attempts(&scene.publish().await).await.remove(0);
    assert_eq!(json!([attempt["stage"], attempt["request_body"]]), json!(["token", null]));
}

#[tokio::test]
async fn a_loop_that_lacks_its_comma_never_joins_two_amounts() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let save = async |round: &str| {
        let body = ["[{% for x in event_data %}", round, "{% endfor %}]"].concat();
        scene.api.patch(&scene.endpoint.path, json!({"template": {"body": body}})).await
    };
    for round in ["{{ x }}", r#"{"valor": {{ x }}}"#, r#" "{{ x }}" "#] {
        save(round).await.expect_error(400, "no comma between its elements");
    }

    save("{% if x %}{{ x }}{% endif %}").await.expect(200);
    let webhook = scene.publish_with(json!({"event_data": [10, 0, 20]})).await;
    let attempt = scene.api.attempts(webhook.text("webhook_key")).await.remove(0);
    assert!(attempt.text("error").contains("no comma between its elements"), "{attempt}");
    assert_eq!(scene.receiver.count(), 0);

    save("{{ x }}0{% if not loop.last %},{% endif %}").await.expect(200);
    scene.publish_with(json!({"event_data": [1, 2]})).await;
    assert_eq!(scene.receiver.requests().pop().unwrap().text(), "[10,20]");
}

#[tokio::test]
async fn a_value_between_quotes_brings_none_of_its_own_in_any_format() {
    let body = r#"<a nota="Aviso: {{ event_data.a | escape }}" n="{{ event_data.n }}">{{ event_data.n }}</a>"#;
    let template = json!({"body": body, "headers": {"Content-Type": "text/xml"}});
    let scene = Scene::with(&[], json!({"template": template}), Receiver::start(200).await).await;
    scene.publish_with(json!({"event_data": {"a": "\"é\"", "n": 1}})).await;
    assert_eq!(scene.receiver.requests()[0].text(), r#"<a nota="Aviso: &quot;é&quot;" n="1">1</a>"#);
}
