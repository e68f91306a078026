use carteiro_testkit::{Fields, Gate, Receiver, Reply, Request, Scene, until};
use serde_json::{Value, json};

const OWN_EVENTS: [&str; 4] = [
    "carteiro.webhook.failed",
    "carteiro.endpoint.disabled",
    "carteiro.endpoint.failing",
    "carteiro.endpoint.recovered",
];

async fn watch(scene: &Scene, tenant: &str, status: u16) -> Receiver {
    let (watcher, one_attempt) = (Receiver::start(status).await, scene.api.profile(json!({})).await);
    scene.api.endpoint(tenant, &watcher.url(), json!({"event_types": OWN_EVENTS, "profile": one_attempt})).await;
    watcher
}

async fn heard(watcher: &Receiver, event_type: &str) -> Value {
    let is_it = |request: &Request| request.json()["event_type"] == event_type;
    watcher.wait_for_request(is_it).await.json()["event_data"].take()
}

async fn recorded(scene: &Scene, event_type: &str) -> usize {
    scene.api.webhooks(&[("event_type", event_type)]).await.len()
}

async fn lengthen_outage(scene: &Scene, by: &str) {
    let update = format!("UPDATE carteiro.endpoints SET failing_since = failing_since - interval '{by}'");
    scene.stack.sql().await.batch_execute(&update).await.unwrap();
}

async fn failing_since(scene: &Scene) -> Value {
    scene.api.get(&scene.endpoint.path).await.expect(200)["failing_since"].take()
}

#[tokio::test]
async fn only_an_outage_of_over_five_minutes_is_announced_and_only_once() {
    let scene = Scene::with_gaps(&[3600], Receiver::script([500, 500, 200, 500]).await).await;
    let watcher = watch(&scene, &scene.tenant, 200).await;
    let failing = async || scene.api.get("/v1/endpoints?failing=true").await.expect(200).list("data").len();

    scene.publish().await;
    let start = failing_since(&scene).await;
    scene.publish().await;
    assert!(start.is_string());
    assert_eq!((failing_since(&scene).await, failing().await), (start, 1));
    scene.publish().await;
    assert_eq!((failing_since(&scene).await, failing().await), (Value::Null, 0));
    assert_eq!(scene.api.webhooks(&[]).await.len(), 3, "a short outage is not announced");

    scene.publish().await;
    lengthen_outage(&scene, "6 minutes").await;
    scene.publish().await;
    let about = heard(&watcher, "carteiro.endpoint.failing").await;
    assert_eq!((about.text("tenant_key"), about.text("endpoint_key")), (&*scene.tenant, &*scene.endpoint.key));
    scene.publish().await;
    scene.receiver.answer(200);
    scene.publish().await;
    assert_eq!(heard(&watcher, "carteiro.endpoint.recovered").await["endpoint_key"], scene.endpoint.key);
    scene.publish().await;

    // One webhook each also shows that the endpoint which takes `all` got neither.
    assert_eq!(recorded(&scene, "carteiro.endpoint.failing").await, 1);
    assert_eq!(recorded(&scene, "carteiro.endpoint.recovered").await, 1);
}

#[tokio::test]
async fn an_exhausted_webhook_is_announced_to_its_tenant_and_the_operator_but_a_failed_announcement_is_not() {
    let scene = Scene::with(&[("operator_tenant", "ops")], json!({"profile": {}}), Receiver::start(500).await).await;
    scene.api.post("/v1/tenants", json!({"name": "Operations", "alias": "ops"})).await.expect(201);
    let (tenants, operators) = (watch(&scene, &scene.tenant, 500).await, watch(&scene, "ops", 500).await);
    let _strangers = watch(&scene, &scene.api.tenant().await, 200).await;

    let key = scene.publish().await;

    let about = heard(&tenants, "carteiro.webhook.failed").await;
    let keys = ["tenant_key", "endpoint_key", "webhook_key"].map(|field| about.text(field));
    assert_eq!(keys, [&scene.tenant, &scene.endpoint.key, &key]);
    assert_eq!(heard(&operators, "carteiro.webhook.failed").await, about);
    until("all three to fail", async || scene.api.webhooks(&[("status", "failed")]).await.len() >= 3).await;
    assert_eq!(scene.api.webhooks(&[]).await.len(), 3);
}

#[tokio::test]
async fn a_410_disables_the_endpoint_and_its_webhooks_wait_until_it_is_enabled() {
    let profile = json!({"profile": {"gaps_seconds": [0], "disable_on_gone": true}});
    let scene = Scene::with(&[], profile, Receiver::script([410, 200]).await).await;
    let watcher = watch(&scene, &scene.tenant, 200).await;

    let gone = scene.publish().await;
    assert_eq!(heard(&watcher, "carteiro.endpoint.disabled").await["endpoint_key"], scene.endpoint.key);
    let held = scene.publish_with(json!({})).await;
    assert_eq!((held.text("status"), scene.receiver.count()), ("on_queue", 1));

    scene.api.patch(&scene.endpoint.path, json!({"disabled": false})).await.expect(200);
    assert_eq!(scene.api.wait_for_status(&gone, "sent").await["number_of_attempts"], 1);
    scene.api.wait_for_status(held.text("webhook_key"), "sent").await;
    assert_eq!(recorded(&scene, "carteiro.endpoint.disabled").await, 1);
}

#[tokio::test]
async fn an_endpoint_that_only_fails_for_the_profiles_time_is_disabled() {
    let profile = json!({"profile": {"gaps_seconds": [3600], "disable_after_seconds": 7200}});
    let scene = Scene::with(&[], profile, Receiver::start(410).await).await;
    let watcher = watch(&scene, &scene.tenant, 200).await;
    let disabled = async || scene.api.get(&scene.endpoint.path).await.expect(200)["disabled"].take();

    scene.publish().await;
    lengthen_outage(&scene, "1 hour").await;
    scene.publish().await;
    assert_eq!(disabled().await, false);
    lengthen_outage(&scene, "61 minutes").await;
    scene.publish().await;

    heard(&watcher, "carteiro.endpoint.disabled").await;
    assert_eq!(disabled().await, true);
}

#[tokio::test]
async fn an_answer_to_older_settings_neither_disables_the_endpoint_nor_marks_its_health() {
    let profile = json!({"profile": {"gaps_seconds": [3600], "disable_on_gone": true}});
    let (scene, moved) = (Scene::with(&[], profile, Receiver::start(200).await).await, Receiver::start(500).await);
    let answer_after = async |receiver: &Receiver, status, change: Value| {
        let (gate, earlier) = (Gate::closed(), receiver.count());
        receiver.answer(Reply::status(status).behind(&gate));
        tokio::join!(scene.publish(), async {
            receiver.wait_for(earlier + 1).await;
            scene.api.patch(&scene.endpoint.path, change).await.expect(200);
            gate.open();
        });
        let endpoint = scene.api.get(&scene.endpoint.path).await.expect(200);
        (endpoint["disabled"] == true, endpoint["failing_since"].is_string())
    };

    assert_eq!(answer_after(&scene.receiver, 410, json!({"url": moved.url()})).await, (false, false));
    assert_eq!(answer_after(&moved, 410, json!({"headers": {"x-token": "new"}})).await, (false, false));
    moved.answer(500);
    scene.publish().await;
    assert_eq!(answer_after(&moved, 200, json!({"url": scene.receiver.url()})).await, (false, true));
    assert_eq!(recorded(&scene, "carteiro.endpoint.disabled").await, 0);
}

#[tokio::test]
async fn neither_a_former_urls_failures_nor_a_former_profile_disable_the_endpoint() {
    let profile = json!({"profile": {"gaps_seconds": [3600], "disable_after_seconds": 7200, "disable_on_gone": true}});
    let (scene, moved) = (Scene::with(&[], profile, Receiver::start(500).await).await, Receiver::start(500).await);
    let disabled = async || scene.api.get(&scene.endpoint.path).await.expect(200)["disabled"].take();
    let older = scene.publish().await;
    lengthen_outage(&scene, "3 hours").await;

    scene.api.patch(&scene.endpoint.path, json!({"url": moved.url()})).await.expect(200);
    scene.publish().await;
    assert_eq!(disabled().await, false);

    scene.api.patch(&scene.endpoint.path, json!({"profile": scene.api.profile(json!({})).await})).await.expect(200);
    moved.answer(410);
    assert_eq!(scene.api.redeliver(&older).await.expect(200)["http_status"], 410);
    assert_eq!(disabled().await, false);
}

#[tokio::test]
async fn the_test_event_goes_once_to_one_endpoint_even_if_it_is_disabled() {
    let endpoint = json!({"profile": {"gaps_seconds": [0, 0]}, "event_types": ["order.paid"]});
    let scene = Scene::with(&[], endpoint, Receiver::script([500, 200]).await).await;
    scene.api.endpoint(&scene.tenant, &scene.receiver.url(), json!({})).await;
    let test = async || scene.api.post(&format!("{}/test", scene.endpoint.path), Value::Null).await.expect(200);

    assert_eq!(test().await["http_status"], 500);
    scene.api.patch(&scene.endpoint.path, json!({"disabled": true})).await.expect(200);
    assert_eq!(test().await["outcome"], "success");

    assert_eq!(scene.api.webhooks(&[("status", "on_queue,pending_shipment")]).await, [] as [Value; 0]);
    let types: Vec<_> = scene.receiver.requests().iter().map(|request| request.json()["event_type"].take()).collect();
    assert_eq!(types, ["carteiro.test"; 2]);
}
