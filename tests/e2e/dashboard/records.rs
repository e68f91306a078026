//! Jobs and the audit trail can be read afterwards.

use carteiro_testkit::{Fields, Gate, Receiver, Reply, Scene, column, until};
use serde_json::{Value, json};

use super::visitor::Visitor;

async fn replay(scene: &Scene, mut filter: Value) -> String {
    filter["tenant_key"] = json!(scene.tenant);
    format!("/jobs/{}", scene.api.post("/v1/replays", filter).await.expect(202).text("job_key"))
}

#[tokio::test]
async fn a_job_says_what_was_asked_by_whom_and_why() {
    let scene = Scene::with(&[], json!({"description": "Ledger"}), Receiver::start(500).await).await;
    scene.publish().await;
    let replayed = replay(&scene, json!({"endpoint_key": scene.endpoint.key})).await;
    let withdrawal =
        json!({"tenant_key": scene.tenant, "event_type": "order.*", "withdraw": true, "reason": "Wrong amounts"});
    let path = format!("/jobs/{}", scene.api.post("/v1/cancellations", withdrawal).await.expect(202).text("job_key"));

    let job = scene.api.get(&format!("/v1{path}")).await.expect(200);
    let asked = json!([job["withdraw"], job["filter"], job["reason"], job["created_by"]]);
    assert_eq!(asked, json!([true, {"event_type": "order.*"}, "Wrong amounts", "operator_key"]));
    let admin = Visitor::by_link(&scene.api, &scene.tenant, "admin").await;
    for page in [admin.open(&path).await, admin.open("/jobs").await] {
        ["Withdrawal", "order.*", "Wrong amounts", "The operator's key"]
            .iter()
            .for_each(|text| page.shows("main", text));
    }
    admin.open(&replayed).await.shows("request", "Ledger");

    let member = scene.api.as_role("member", &scene.tenant).await;
    let theirs = member.get("/v1/jobs").await.expect(200)["data"][0].take();
    assert_eq!(json!([theirs["filter"], theirs["reason"], theirs["created_by"]]), json!([job["filter"], null, null]));
}

#[tokio::test]
async fn a_later_replay_leaves_an_earlier_jobs_result_alone() {
    let scene = Scene::with_gaps(&[], Receiver::start(500).await).await;
    let key = scene.publish().await;
    let first = replay(&scene, json!({})).await;
    scene.api.wait_for_webhook(&key, |it| it["total_attempts"] == 2 && it["status"] == "failed").await;
    scene.receiver.answer(200);
    let second = replay(&scene, json!({})).await;
    scene.api.wait_for_status(&key, "sent").await;

    for (job, sent, failed) in [(first, 0, 1), (second, 1, 0)] {
        let outcomes = scene.api.get(&format!("/v1{job}")).await.expect(200)["outcomes"].take();
        assert_eq!(outcomes, json!({"sent": sent, "failed": failed, "unfinished": 0}));
    }
}

#[tokio::test]
async fn a_replay_is_not_shown_as_over_while_it_has_unsent_webhooks_and_stop_takes_them_back() {
    let scene = Scene::with_gaps(&[3600], Receiver::script([200, 500, 500, 500]).await).await;
    let (sent, failed, pending) = (scene.publish().await, scene.publish().await, scene.publish().await);
    scene.api.redeliver(&failed).await.expect(200);
    let states = async || {
        let webhooks = scene.api.webhooks(&[]).await;
        ["status", "failure_reason", "next_attempt_at"].map(|field| column(&webhooks, field))
    };
    let before = states().await;
    scene.api.patch(&scene.endpoint.path, json!({"disabled": true})).await.expect(200);
    let job = replay(&scene, json!({"webhook_keys": [sent, failed, pending]})).await;

    let admin = Visitor::by_link(&scene.api, &scene.tenant, "admin").await;
    let page = admin.open(&job).await;
    assert_eq!((page.text("processed").as_str(), page.has("stop")), ("0 of 3", true));
    let stopped = admin.press(&job, "").await;
    assert_eq!([stopped.text("state"), stopped.text("unfinished")], ["Stopped", "0"]);
    assert_eq!((states().await, stopped.has("stop")), (before, false));

    // One that is in an attempt is left to end.
    let gate = Gate::closed();
    scene.receiver.answer(Reply::status(200).behind(&gate));
    scene.api.patch(&scene.endpoint.path, json!({"disabled": false, "max_in_flight": 1})).await.expect(200);
    let job = replay(&scene, json!({})).await;
    scene.receiver.wait_for(5).await;
    let stop = format!("/v1{job}/stop?take_back=true");
    until("the other to be taken back", async || {
        scene.api.post(&stop, Value::Null).await.expect(200)["processed"] == 1
    })
    .await;
    gate.open();
    let ended = json!({"sent": 1, "failed": 0, "unfinished": 0});
    until("its attempt", async || scene.api.get(&format!("/v1{job}")).await.json["outcomes"] == ended).await;
    assert_eq!(scene.receiver.count(), 5);
}

#[tokio::test]
async fn stopping_a_replay_leaves_what_a_later_one_has_queued() {
    let scene = Scene::with(&[], json!({"profile": {}}), Receiver::script([500, 200]).await).await;
    let key = scene.publish().await;
    scene.api.patch(&scene.endpoint.path, json!({"disabled": true})).await.expect(200);
    let earlier = replay(&scene, json!({"webhook_keys": [key]})).await;
    replay(&scene, json!({"webhook_keys": [key]})).await;

    scene.api.post(&format!("/v1{earlier}/stop?take_back=true"), Value::Null).await.expect(200);

    scene.api.patch(&scene.endpoint.path, json!({"disabled": false})).await.expect(200);
    scene.api.wait_for_status(&key, "sent").await;
}

#[tokio::test]
async fn a_replay_at_an_ordered_endpoint_counts_those_that_wait_behind() {
    let scene = Scene::with(&[], json!({"ordered": true}), Receiver::start(500).await).await;
    for _ in 0..10 {
        scene.publish().await;
    }
    let admin = Visitor::by_link(&scene.api, &scene.tenant, "admin").await;
    let counted = admin.open(&format!("/endpoints/{}/replay", scene.endpoint.key)).await;
    assert_eq!(counted.text("matched"), "1");
    counted.shows("in-order", "behind an earlier one: 9.");
}

#[tokio::test]
async fn a_lifted_pause_says_what_it_held_and_tells_only_operators_why() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let pause = json!({"tenant_key": scene.tenant, "event_type": "order.*", "reason": "Suspected fraud"});
    let pause = scene.api.post("/v1/pauses", pause).await.expect(201);
    scene.api.delete(&format!("/v1/pauses/{}", pause.text("pause_key"))).await.expect(204);

    let page = Visitor::by_key(&scene.api).await.open("/audit?action=pause.lift").await;
    page.shows("main", "Event type: order.* · Reason: Suspected fraud · Since:");
    let admin = scene.api.as_role("admin", &scene.tenant).await;
    for (api, reasons) in [(&scene.api, 2), (&admin, 0)] {
        let trail = api.get("/v1/audit").await.text;
        assert_eq!((trail.matches("order.*").count(), trail.matches("Suspected fraud").count()), (2, reasons));
    }
}

#[tokio::test]
async fn each_audit_filter_takes_what_the_page_shows() {
    let scene = Scene::start(Receiver::start(500).await).await;
    let (old, new) = (scene.receiver.url(), format!("{}/moved", scene.receiver.url()));
    scene.api.with_header("carteiro-actor", "Bia").patch(&scene.endpoint.path, json!({"url": new})).await.expect(200);
    scene.api.patch(&scene.endpoint.path, json!({"disabled": true})).await.expect(200);
    let key =
        scene.api.post("/v1/keys", json!({"role": "operator", "support": true, "name": "Desk"})).await.expect(201);
    let replay = json!({"tenant_key": scene.tenant, "endpoint_key": scene.endpoint.key});
    scene.api.with_key(key.text("key")).post("/v1/replays", replay).await.expect(202);
    scene.api.delete(&format!("/v1/keys/{}", key.text("key_id"))).await.expect(204);

    let admin = Visitor::by_link(&scene.api, &scene.tenant, "admin").await;
    let (of_endpoint, by_operator) = ("Replayed Disabled Changed Added", "Made Disabled Changed Added Added");
    for (filter, expected) in [
        ("action=endpoint.disable".to_owned(), "Disabled"),
        ("action=endpoint.update".to_owned(), "Changed"),
        (format!("target={old}"), of_endpoint),
        (format!("target={new}"), of_endpoint),
        (format!("target={}", scene.endpoint.key), of_endpoint),
        ("target=Acme".to_owned(), "Added"),
        ("actor=The operator's key".to_owned(), by_operator),
        ("actor=chave do operador".to_owned(), by_operator),
        ("actor=bia".to_owned(), "Changed"),
        (format!("actor={}", key.text("key_id")), "Replayed"),
    ] {
        let page = admin.open(&format!("/audit?{filter}")).await;
        let rows = page.html.split_once("<tbody>").map_or("", |(_, rows)| rows);
        let verbs: Vec<_> = rows.split("<strong>").skip(1).filter_map(|action| action.split(' ').next()).collect();
        assert_eq!(verbs.join(" "), expected, "{filter}");
    }
    admin.open("/audit?actor=Desk").await.shows("main", "DeskSupport");
    assert_eq!(scene.api.get("/v1/audit?actor=Desk").await.json["data"][0]["support"], true);
}
