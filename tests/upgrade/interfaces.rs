//! What programs were written against: routes, commands, settings, metrics and the chart's values.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use carteiro_testkit::{
    Authority, ClosedPort, Command, ENCRYPTION_KEY, Fields, OPERATOR_KEY, Process, Receiver, Stack, WAIT_TIMEOUT,
};
use serde_json::{Value, json};

use crate::released_file;
use crate::schemas::{Comparison, Flow};

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn parameters(operation: &Value) -> impl Iterator<Item = &Value> {
    operation["parameters"].as_array().into_iter().flatten()
}

fn compare_operation<'a>(comparison: &mut Comparison<'a>, place: &str, was: &'a Value, is: &'a Value) {
    for kept in ["operationId", "security"] {
        comparison.require(was[kept] == is[kept], place, kept);
    }
    let like = |operation: &'a Value, other: &Value| {
        parameters(operation).find(|it| it["name"] == other["name"] && it["in"] == other["in"]).unwrap_or(&Value::Null)
    };
    for parameter in parameters(was) {
        let place = format!("{place} {}", parameter["name"]);
        comparison.require(!like(is, parameter).is_null(), &place, "gone");
        comparison.compare(&place, &parameter["schema"], &like(is, parameter)["schema"], Flow::In);
    }
    for parameter in parameters(is).filter(|parameter| parameter["required"] == true) {
        comparison.require(like(was, parameter)["required"] == true, place, "a new required parameter");
    }
    let schema = |body: &'a Value| &body["content"]["application/json"]["schema"];
    let (took, takes) = (&was["requestBody"], &is["requestBody"]);
    comparison.require(takes["required"] != true || took["required"] == true, place, "a new required body");
    if !took.is_null() {
        comparison.compare(&format!("{place} body"), schema(took), schema(takes), Flow::In);
    }
    for (status, gave) in members(&was["responses"]) {
        let (place, gives) = (format!("{place} {status}"), &is["responses"][status]);
        comparison.require(!gives.is_null(), &place, "gone");
        comparison.compare(&place, schema(gave), schema(gives), Flow::Out);
    }
}

#[tokio::test]
async fn every_route_field_and_error_code_is_kept() {
    let stack = Stack::new().await;
    let released = stack.command(&["serve"]).released().start().await.api().get("/openapi.json").await.expect(200);
    let today = stack.serve().await.api().get("/openapi.json").await.expect(200);

    let mut comparison = Comparison::of(&released, &today);
    assert!(members(&released["paths"]).count() > 20);
    for (path, methods) in members(&released["paths"]) {
        for (method, operation) in members(methods) {
            compare_operation(&mut comparison, &format!("{method} {path}"), operation, &today["paths"][path][method]);
        }
    }
    for (code, error) in members(&released["components"]["examples"]) {
        let status = &today["components"]["examples"][code]["value"]["title"];
        comparison.require(*status == error["value"]["title"], code, "status");
    }
    // Only a caller who asks for Ed25519, or for a new kind of OAuth, gets no secret or a new word.
    let only_when_asked_for = [
        "get /v1/endpoints 200.data.*.oauth2.auth: enum",
        "get /v1/endpoints/{endpoint_key} 200.oauth2.auth: enum",
        "patch /v1/endpoints/{endpoint_key} 200.oauth2.auth: enum",
        "post /v1/endpoints 201.oauth2.auth: enum",
        "post /v1/endpoints 201.secret: type",
        "post /v1/endpoints/{endpoint_key}/rotate-secret 200.secret: type",
    ];
    assert_eq!(comparison.broken, BTreeSet::from(only_when_asked_for.map(str::to_owned)));
}

#[test]
fn every_value_of_the_chart_is_still_accepted() {
    let released: Value = released_file("helm/carteiro/values.schema.json").parse().unwrap();
    let today: Value = include_str!("../../helm/carteiro/values.schema.json").parse().unwrap();
    let mut comparison = Comparison::of(&released, &today);
    comparison.compare("values", &released, &today, Flow::In);
    assert_eq!(comparison.broken, BTreeSet::new());
}

/// Each flag, with whether it takes a value, its variable and its default.
fn flags(help: &str) -> BTreeSet<String> {
    let (mut facts, mut flag) = (BTreeSet::new(), "");
    for line in help.lines().map(str::trim) {
        if line.starts_with('-') {
            let spellings = line.split("  ").next().unwrap();
            for spelling in spellings.split([',', ' ']).filter(|word| word.starts_with('-')) {
                facts.insert(format!("{spelling}, with a value: {}", spellings.contains('<')));
                flag = spelling;
            }
        }
        let notes = line.split('[').filter_map(|rest| Some(rest.split_once(']')?.0));
        let notes = notes.filter(|note| note.starts_with("env: ") || note.starts_with("default: "));
        facts.extend(notes.map(|note| format!("{flag} {note}")));
    }
    facts
}

fn required_arguments(help: &str) -> usize {
    help.lines().find(|line| line.starts_with("Usage:")).unwrap().matches(" <").count()
}

#[tokio::test]
async fn every_command_and_flag_is_kept() {
    let (mut commands, mut checked) = (vec![Vec::<String>::new()], 0);
    while let Some(words) = commands.pop() {
        let help = Command::new(&words.iter().map(String::as_str).chain(["-h"]).collect::<Vec<_>>());
        let (was, is) = (help.clone().released().run().await.expect(0).stdout, help.run().await.expect(0).stdout);
        assert_eq!(&flags(&was) - &flags(&is), BTreeSet::new(), "{words:?}");
        assert!(required_arguments(&is) <= required_arguments(&was), "{words:?}");
        checked += flags(&was).len();

        let listed = was.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        commands.extend(names.map(|name| [&words[..], &[name.to_owned()]].concat()));
    }
    assert!(checked > 100, "{checked}");
}

#[tokio::test]
async fn every_setting_is_still_read_from_the_file_and_from_its_variable() {
    let (stack, roots) = (Stack::new().await, Authority::generate());
    let (archive, mail) = (tempfile::tempdir().unwrap(), ClosedPort::reserve());
    let logo = tempfile::NamedTempFile::with_suffix(".svg").unwrap();
    std::fs::write(&logo, r#"<svg xmlns="http://www.w3.org/2000/svg"/>"#).unwrap();
    let settings = json!({
        "database_url": stack.database_url(), "amqp_url": stack.amqp_url(), "encryption_keys": [ENCRYPTION_KEY],
        "operator_key": OPERATOR_KEY, "listen": "127.0.0.1:0", "ops_listen": "127.0.0.1:0",
        "public_url": "https://webhooks.example.com", "allow_networks": ["127.0.0.0/8"], "allow_http": true,
        "ca_file": roots.file(), "egress_proxy": "http://127.0.0.1:3128", "egress_addresses": ["203.0.113.10"],
        "retention": "30d", "sweep_interval": "0s", "operator_tenant": "platform", "tenant_rate_limit": 0,
        "slots": 100_000, "shutdown_delay": "5s", "keep_alive": "700s", "embed_origins": ["https://app.example.com"],
        "brand_name": "Acme", "brand_logo": logo.path(), "brand_color": "#0a7d55",
        "archive_url": format!("file://{}", archive.path().display()), "archive_interval": "2h", "archive_retention": "5y",
        "outage_notice_after": "10m", "catch_up": "30s",
        "smtp_url": format!("smtp://{}", mail.address()), "mail_from": "Acme <hooks@example.com>",
    });
    let manual = released_file("docs/settings.md");
    let table = manual.lines().skip_while(|line| !line.starts_with("| Name | Default")).skip(2);
    let names = table.map_while(|row| row.split('|').nth(1));
    let documented: BTreeSet<_> = names.flat_map(|names| names.split('`').skip(1).step_by(2)).collect();
    assert_eq!(documented, members(&settings).map(|(name, _)| name.as_str()).collect());

    // An unknown key in the file is an error, and so is a bad value of any setting, even one that `migrate` does not use.
    let file = tempfile::NamedTempFile::new().unwrap();
    let lines: Vec<_> = members(&settings).map(|(name, value)| format!("{name} = {value}")).collect();
    std::fs::write(&file, lines.join("\n")).unwrap();
    let migrate = Command::new(&["migrate", "--config", file.path().to_str().unwrap()]);
    migrate.clone().run().await.expect(0);
    for name in documented {
        let refusal = migrate.clone().set(name, "?\u{7}".repeat(200)).run().await.expect(1).stderr;
        assert!(refusal.contains(name), "{name}: {refusal}");
    }
}

/// A little of each kind of work, since some series appear only once they have counted something.
async fn exercise(server: &Process) {
    let (api, receiver) = (server.api(), Receiver::script([500, 200]).await);
    server.wait_for_broker().await;
    let (tenant, profile) = (api.tenant().await, api.profile(json!({"name": "twice", "gaps_seconds": [1]})).await);
    api.endpoint(&tenant, &receiver.url(), json!({"profile": profile})).await;
    let event = api.publish(&tenant, json!({})).await.expect(201);
    let key = event["webhooks"][0].text("webhook_key");
    api.wait_for_status(key, "sent").await;
    api.redeliver(key).await.expect(200);
    api.get("/v1/nothing").await.expect(404);
}

async fn series(server: &Process) -> BTreeSet<String> {
    let text = server.metrics().await.text;
    let lines = text.lines().filter(|line| !line.starts_with("# HELP"));
    lines.map(|line| if line.starts_with('#') { line } else { line.rsplit_once(' ').unwrap().0 }.to_owned()).collect()
}

#[tokio::test]
async fn every_metric_keeps_its_type_labels_and_buckets() {
    let (theirs, ours) = tokio::join!(Stack::new(), Stack::new());
    let (released, today) = tokio::join!(theirs.command(&["serve"]).released().start(), ours.serve());
    tokio::join!(exercise(&released), exercise(&today));

    // Some gauges appear only with the worker's first reading.
    let (start, alerts) = (Instant::now(), released_file("deploy/prometheus/alerts.yml"));
    let words = alerts.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let alerted_on: BTreeSet<_> = words.filter(|word| word.starts_with("carteiro_")).collect();
    loop {
        let (was, is) = (series(&released).await, series(&today).await);
        let unseen: Vec<_> = alerted_on.iter().filter(|name| !was.iter().any(|it| it.starts_with(**name))).collect();
        if unseen.is_empty() && was.is_subset(&is) {
            return;
        }
        assert!(start.elapsed() < WAIT_TIMEOUT, "gone: {:#?}\nnever exported by the release: {unseen:?}", &was - &is);
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
