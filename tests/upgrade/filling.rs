//! A database and an archive in which the release has used all its features.

use carteiro_testkit::{Api, Authority, Command, Fields, Process, Receiver, Reply, Stack, until};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Of each endpoint at which the tenant `padaria` has had a webhook accepted.
pub const SECRET: &str = "whsec_c2VjcmV0LW9mLXRoZS1zdG9yZWQtZHVtcHM=";
pub const DATA: &str = r#"{"z":1.50,"nome":"Conceição","nul":"\u0000","big":12345678901234567890123}"#;

/// Nothing in it changes with time.
pub struct Filled {
    /// The release's `serve`.
    pub server: Process,
    pub stack: Stack,
    pub archive: TempDir,
    _receivers: [Receiver; 2],
}

impl Filled {
    pub async fn by_the_release() -> Self {
        let (stack, working, failing) = tokio::join!(Stack::new(), Receiver::start(200), Receiver::start(500));
        let archive = tempfile::tempdir().unwrap();
        let serve = with_archive(stack.command(&["serve"]), &archive).set("embed_origins", "https://app.example.com");
        let server = serve.released().start().await;
        let api = server.api();
        let tenant = deliveries(&api, &working, &failing).await;
        credentials(&api, &tenant).await;
        reaching(&api, &tenant, &working).await;
        shaping_and_order(&api, &working).await;
        incidents(&api, &failing).await;
        svix(&api, &working).await;
        archived(&api).await;
        let sql = stack.sql().await;
        sql.batch_execute("UPDATE carteiro.queue SET due_at = '2199-01-01Z' WHERE due_at > now()").await.unwrap();
        // The gate counts `embed` as never in use, since a link does not last.
        let unused = "SELECT ARRAY(SELECT name FROM carteiro.features EXCEPT SELECT carteiro.features_in_use(0))";
        assert_eq!(sql.query_one(unused, &[]).await.unwrap().get::<_, Vec<String>>(0), ["embed"]);
        Self { server, stack, archive, _receivers: [working, failing] }
    }

    /// Today's binary, on the same database and archive.
    pub fn todays(&self, arguments: &[&str]) -> Command {
        with_archive(self.stack.command(arguments), &self.archive)
    }
}

pub fn with_archive(command: Command, folder: &TempDir) -> Command {
    command.set("archive_url", format!("file://{}", folder.path().display())).set("archive_interval", "1s")
}

/// Webhooks in every state. Gives the tenant.
async fn deliveries(api: &Api, working: &Receiver, failing: &Receiver) -> String {
    let tenant = api.post("/v1/tenants", json!({"name": "Padaria São João", "alias": "padaria"})).await.expect(201);
    let tenant = tenant.text("tenant_key");
    let entry = json!({"name": "order.paid", "description": "Pago.", "example": {"order": 1}});
    api.post("/v1/event-types", entry).await.expect(201);
    for profile in ["qitech", "malvo", "standard"] {
        api.endpoint(
            tenant,
            &working.url(),
            json!({"profile": profile, "max_in_flight": 5, "rate_limit": 50, "secret": SECRET}),
        )
        .await;
    }
    let (once, twice) = (api.profile(json!({})).await, api.profile(json!({"gaps_seconds": [3600]})).await);
    let mut endpoints = Vec::new();
    for profile in [&once, &twice, &twice, &twice] {
        endpoints.push(api.endpoint(tenant, &failing.url(), json!({"profile": profile, "description": "ç"})).await);
    }
    let event = format!(r#"{{"tenant_key":"{tenant}","event_type":"order.paid","item_id":"1","event_data":{DATA}}}"#);
    let event = api.post_raw("/v1/events", event).await.expect(201);
    for webhook in event.list("webhooks") {
        let key = webhook.text("webhook_key");
        api.wait_for_webhook(key, |webhook| webhook["total_attempts"] == 1).await;
        if webhook["endpoint_key"] == endpoints[1].key {
            api.cancel(key).await.expect(200);
        }
    }
    assert!(api.delete(&endpoints[2].path).await.status < 300);
    api.patch(&endpoints[3].path, json!({"disabled": true})).await.expect(200);
    tenant.to_owned()
}

async fn credentials(api: &Api, tenant: &str) {
    api.post("/v1/applications", json!({"tenant_key": tenant, "name": "app"})).await.expect(201);
    for key in [
        json!({"role": "member", "tenant_key": tenant}),
        json!({"role": "publisher", "tenant_keys": [tenant], "event_types": ["order.paid"]}),
        json!({"role": "operator", "support": true, "expires_at": "2199-01-01"}),
    ] {
        api.post("/v1/keys", key).await.expect(201);
    }
    let link = json!({"tenant_key": tenant, "role": "member", "user": "ana", "embed": true});
    api.post("/v1/dashboard-links", link).await.expect(201);
}

/// An endpoint that no event goes to.
async fn reaching(api: &Api, tenant: &str, receiver: &Receiver) {
    let authority = Authority::generate();
    let lent = authority.issue(&["platform"]);
    let lent = json!({"name": "pix", "certificate_pem": lent.certificate_pem, "private_key_pem": lent.private_key_pem});
    api.post("/v1/certificates", lent).await.expect(201);
    let settings = json!({
        "certificate": "pix", "certificate_urls": ["https://bank.example"],
        "notice_emails": ["ops@example.com"], "language": "pt-BR", "retention": "99y",
    });
    api.patch(&format!("/v1/tenants/{tenant}"), settings).await.expect(200);

    // Only OpenSSL can present a key on this curve.
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-521 -nodes -subj /CN=client -days 36500 -keyout -";
    let made = tokio::process::Command::new("openssl").args(make.split(' ')).output().await.unwrap();
    let made = String::from_utf8(made.stdout).unwrap();
    let (key, certificate) = made.split_at(made.find("-----BEGIN CERTIFICATE").unwrap());
    let fields = json!({
        "event_types": ["never.published"], "legacy_tls": true, "http2": true, "title_case_headers": true,
        "ca_pem": std::fs::read_to_string(authority.file()).unwrap(),
        "client_certificate": {"certificate_pem": certificate, "private_key_pem": key},
        "oauth2": {"token_url": receiver.url(), "client_id": "a", "client_secret": "b"},
        "catch_up_seconds": 3600,
    });
    api.endpoint(tenant, &receiver.url(), fields).await;
}

async fn shaping_and_order(api: &Api, receiver: &Receiver) {
    let (tenant, profile) = (api.tenant().await, api.profile(json!({"private": true})).await);
    let fields = json!({
        "profile": profile, "ordered": true, "channels": ["sp"], "filter": {"amount": {"$gte": 10.5}},
        "template": {"path": "/pix", "body": "{{ event_data }}"}, "headers": {"User-Agent": "acme"},
    });
    api.endpoint(&tenant, &receiver.url(), fields).await;
    let event = json!({"event_data": [{"amount": 11}], "channels": ["sp"], "ordering_key": "conta-1"});
    publish_until(api, &tenant, event, "sent").await;
}

/// A job of each kind, a withdrawn and a redacted event, and a webhook that a pause holds.
async fn incidents(api: &Api, failing: &Receiver) {
    let (tenant, profile) = (api.tenant().await, api.profile(json!({})).await);
    let endpoint = api.endpoint(&tenant, &failing.url(), json!({"profile": profile})).await;
    let key = publish_until(api, &tenant, json!({"item_id": "redacted"}), "failed").await;
    run_job(api, "/v1/replays", json!({"tenant_key": tenant})).await;
    api.wait_for_webhook(&key, |webhook| webhook["total_attempts"] == 2 && webhook["status"] == "failed").await;
    run_job(api, &format!("{}/backfill", endpoint.path), json!({"created_after": "2020-01-01"})).await;
    run_job(api, "/v1/redactions", json!({"tenant_key": tenant, "item_id": "redacted"})).await;

    api.post("/v1/pauses", json!({"tenant_key": tenant, "reason": "Migração"})).await.expect(201);
    for item in ["withdrawn", "held"] {
        api.asynchronous().publish(&tenant, json!({"item_id": item})).await.expect(202);
    }
    run_job(api, "/v1/cancellations", json!({"tenant_key": tenant, "item_id": "withdrawn", "withdraw": true})).await;
}

async fn svix(api: &Api, receiver: &Receiver) {
    let app = "/compat/svix/api/v1/app";
    let loja = api.post(app, json!({"name": "Loja", "uid": "loja", "metadata": {"plan": "pro"}})).await.expect(201);
    let endpoint = json!({"url": receiver.url(), "uid": "main"});
    api.post(&format!("{app}/{}/endpoint", loja.text("id")), endpoint).await.expect(201);
    let message = format!(r#"{{"eventType":"order.paid","eventId":"pedido-1","payload":{DATA}}}"#);
    api.post_raw(&format!("{app}/loja/msg"), message).await.expect(202);
    until("the message to be sent", async || {
        api.webhooks(&[("tenant_key", "loja"), ("status", "sent")]).await.len() == 1
    })
    .await;
}

/// One event that was sent and one that was not, of a tenant whose retention was a second for a while.
async fn archived(api: &Api) {
    let receiver = Receiver::script([Reply::status(200).body("ok"), Reply::status(500).body("não")]).await;
    let (tenant, profile) = (api.tenant().await, api.profile(json!({"envelope": "standard"})).await);
    api.endpoint(&tenant, &receiver.url(), json!({"profile": profile, "ordered": true})).await;
    for status in ["sent", "failed"] {
        publish_until(api, &tenant, json!({"item_id": status, "channels": ["sp"], "ordering_key": "a"}), status).await;
    }
    let path = format!("/v1/tenants/{tenant}");
    api.patch(&path, json!({"retention": "1s"})).await.expect(200);
    until("both to leave Postgres", async || api.webhooks(&[("tenant_key", &tenant)]).await.is_empty()).await;
    api.patch(&path, json!({"retention": null})).await.expect(200);
}

/// Gives the key of the event's one webhook, once that has this status.
async fn publish_until(api: &Api, tenant: &str, fields: Value, status: &str) -> String {
    let event = api.publish(tenant, fields).await.expect(201);
    api.wait_for_status(event["webhooks"][0].text("webhook_key"), status).await.text("webhook_key").to_owned()
}

async fn run_job(api: &Api, path: &str, body: Value) {
    let job = format!("/v1/jobs/{}", api.post(path, body).await.expect(202).text("job_key"));
    until("the job to be done", async || api.get(&job).await.expect(200)["state"] == "done").await;
}
