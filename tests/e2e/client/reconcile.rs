mod retention;

use carteiro_testkit::{Api, Fields, Output, Receiver, Scene, column};
use serde_json::{Value, json};

async fn reconcile(api: &Api, file: impl AsRef<[u8]>, more: &[&str]) -> Output {
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, file).unwrap();
    api.command(&[&["reconcile", "--processed", saved.path().to_str().unwrap()], more].concat()).run().await
}

fn missing<'a>(report: &'a Value, field: &str) -> Vec<&'a str> {
    report.list("missing").iter().map(|webhook| webhook.text(field)).collect()
}

#[tokio::test]
async fn reconcile_lists_what_the_file_lacks_on_any_page_and_replays_it() {
    let scene = Scene::start(Receiver::script([500, 200]).await).await;
    let cancelled = scene.publish().await;
    scene.api.cancel(&cancelled).await.expect(200);
    let (lost, by_key) = (scene.publish_with(json!({})).await, scene.publish().await);
    let events = vec![Api::event(&scene.tenant, json!({})); 120];
    let batch = scene.api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
    scene.receiver.wait_for(123).await;
    let ids: Vec<_> = batch.list("data").iter().map(|event| event.text("event_id")).chain([by_key.as_str()]).collect();
    let rows: String = ids.iter().map(|id| format!("Emissão;{};1,50\r\n;;\r\n", id.to_uppercase())).collect();
    let excel = format!("\u{feff}Relatório de eventos;;\r\n;;\r\nOperação;Event ID;Valor\r\n{rows}");
    let excel: Vec<u8> = excel.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let member = scene.api.as_role("member", &scene.tenant).await;

    let report = reconcile(&member, &excel, &["--json"]).await.expect(1).json();
    assert_eq!(report["missing"], json!([scene.api.webhook(lost.text("webhook_key")).await]));
    assert_eq!((&report["checked"], &report["processed"]), (&json!(122), &json!(121)));
    assert!(reconcile(&member, &excel, &[]).await.expect(1).stdout.contains(lost.text("webhook_key")));
    reconcile(&member, &excel, &["--event-type", "another"]).await.expect(0);
    let whole = format!("{}\n{}", ids.join("\n"), lost.text("event_id"));
    assert_eq!(reconcile(&member, whole, &["--json"]).await.expect(0).json()["missing"], json!([]));

    let no_ids = reconcile(&scene.api, "id;name\n1;Ana\n", &["--replay", "--json"]).await.expect(2);
    assert!(no_ids.stderr.contains("no ids") && no_ids.stdout.is_empty(), "{no_ids:?}");
    assert!(reconcile(&member, &excel, &["--replay"]).await.expect(2).stderr.contains("role"));

    assert_eq!(reconcile(&scene.api, &excel, &["--replay", "--json"]).await.expect(1).json()["replayed"], 1);
    assert_eq!(scene.receiver.wait_for(124).await[123].event_id(), lost.text("event_id"));
}

#[tokio::test]
async fn a_receiver_without_ids_is_matched_by_columns_under_every_envelope() {
    let scene = Scene::start(Receiver::start(200).await).await;
    for envelope in ["flat", "standard", "raw"] {
        let profile = scene.api.profile(json!({"envelope": envelope})).await;
        scene.api.endpoint(&scene.tenant, &scene.receiver.url(), json!({"profile": profile})).await;
    }
    let mut ids = Vec::new();
    for (second, operation) in [(1, "A-1"), (1, "A-2"), (2, "A-1")] {
        let time = format!("2026-05-06T13:22:0{second}Z");
        let event = json!({"event_datetime": time, "event_data": {"operation_key": operation}});
        ids.push(scene.api.publish(&scene.tenant, event).await.expect(201).text("event_id").to_owned());
    }
    let columns = ["--json", "--match", "event_type,event_datetime,event_data.operation_key"];
    let file = |first: &str, second: &str| {
        format!("event_type;event_datetime;event_data.operation_key\norder.paid;{first};A-1\norder.paid;{second};A-2\n")
    };

    let export = file("2026-05-06 10:22:01-03", "2026-05-06T13:22:01Z");
    assert_eq!(missing(&reconcile(&scene.api, export, &columns).await.expect(1).json(), "event_id"), [&ids[2]; 4]);

    let excel = file("06/05/2026 13:22:02", "06/05/2026 13:22:01");
    assert!(reconcile(&scene.api, &excel, &columns).await.expect(2).stderr.contains("ambiguous"));
    let told = [&columns[..], &["--time-format", "%d/%m/%Y %H:%M:%S"]].concat();
    assert_eq!(missing(&reconcile(&scene.api, &excel, &told).await.expect(1).json(), "event_id"), [&ids[0]; 4]);
    let local = file("06/05/2026 10:22:02", "06/05/2026 10:22:01");
    let told = [&told[..], &["--time-zone", "America/Sao_Paulo"]].concat();
    assert_eq!(missing(&reconcile(&scene.api, &local, &told).await.expect(1).json(), "event_id"), [&ids[0]; 4]);

    let misspelled = reconcile(&scene.api, "operacao\nA-1\n", &["--match", "event_data.operacao"]).await.expect(2);
    assert!(misspelled.stderr.contains("no webhook") && misspelled.stdout.is_empty(), "{misspelled:?}");
}

#[tokio::test]
async fn an_empty_file_lacks_all_but_the_withdrawn_and_events_with_no_endpoint_are_reported() {
    let scene = Scene::with(&[], json!({"event_types": ["order.*"]}), Receiver::start(200).await).await;
    let (api, owed) = (&scene.api, scene.publish().await);
    api.endpoint(&scene.tenant, &scene.receiver.url(), json!({"event_types": ["elsewhere"]})).await;
    let publish = async |name: &str| api.publish(&scene.tenant, json!({"event_type": name})).await.expect(201);
    let unwanted = publish("refund").await;
    publish("elsewhere").await;
    for name in ["order.wrong", "wrong"] {
        publish(name).await;
        api.command(&["cancel", "--withdraw", "--all-tenants", "--type", name]).run().await.expect(0);
    }

    assert!(reconcile(api, "", &[]).await.expect(2).stderr.contains("--allow-empty"));
    for (scope, webhooks) in [(["--tenant", &scene.tenant], 2), (["--endpoint", &scene.endpoint.key], 1)] {
        let report = reconcile(api, "", &[&["--allow-empty", "--json"][..], &scope].concat()).await.expect(1).json();
        let missing = missing(&report, "webhook_key");
        assert!(missing.len() == webhooks && missing.contains(&owed.as_str()), "{report}");
        assert_eq!(column(report.list("without_endpoint"), "event_id"), [unwanted["event_id"].clone()]);
    }
    let said =
        reconcile(api, "", &["--allow-empty", "--type", "refund", "--since", "2020-01-01"]).await.expect(0).stderr;
    assert!(said.contains(unwanted.text("event_id")) && said.contains("2020-01-01 names no zone"), "{said}");
}

#[tokio::test]
async fn the_time_zone_also_serves_a_since_and_an_until_that_name_none() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let created: chrono::NaiveDateTime = scene.publish_with(json!({})).await.text("created_at").parse().unwrap();
    // At any hour, one of these two zones has another date than UTC.
    for (zone, hours) in [("Pacific/Kiritimati", 14), ("Pacific/Pago_Pago", -11)] {
        for format in ["%Y-%m-%d", "%Y-%m-%d %H:%M"] {
            let local = (created + chrono::TimeDelta::hours(hours)).format(format).to_string();
            let period = ["--allow-empty", "--time-zone", zone, "--since", &local, "--until", &local];
            reconcile(&scene.api, "", &period).await.expect(1);
        }
    }
}

#[tokio::test]
async fn one_row_does_not_stand_for_two_events_that_agree_in_its_columns() {
    let scene = Scene::start(Receiver::start(200).await).await;
    scene.api.endpoint(&scene.tenant, &scene.receiver.url(), json!({})).await;
    for _ in 0..2 {
        scene.api.publish(&scene.tenant, json!({"event_data": {"payer": "Ana"}})).await.expect(201);
    }
    let columns = ["--match", "event_data.payer"];

    let said = reconcile(&scene.api, "payer\nAna\n", &columns).await.expect(2).stderr;
    assert!(said.contains("2 events") && said.contains("only 1 row"), "{said}");
    reconcile(&scene.api, "payer\nAna\nAna\n", &columns).await.expect(0);
}
