use carteiro_testkit::{Api, Fields, Output, Receiver, Reply, Scene, Stack};
use serde_json::json;

async fn run(api: &Api, line: &str) -> Output {
    api.command(&line.split(' ').collect::<Vec<_>>()).run().await
}

#[tokio::test]
async fn cancel_counts_first_and_a_withdrawal_also_takes_what_was_sent() {
    let scene = Scene::start(Receiver::script([200, 500]).await).await;
    let (sent, pending) = (scene.publish().await, scene.publish().await);
    scene.publish_with(json!({"event_type": "kept"})).await;
    let admin = scene.api.as_role("admin", &scene.tenant).await;

    let dry = run(&admin, "cancel --type order.paid --dry-run").await.expect(0);
    assert_eq!(dry.stdout, "1 webhook would be cancelled. Nothing was changed.\n");
    assert_eq!(scene.api.webhook(&pending).await["status"], "pending_shipment");
    let done = run(&admin, "cancel --type order.paid --reason mistake").await.expect(0);
    assert!(done.stderr.starts_with("Cancelling 1 webhook.") && done.stdout == "1 webhook cancelled.\n", "{done:?}");
    assert_eq!(scene.api.webhook(&pending).await["failure_reason"], "cancelled");
    assert!(admin.get("/v1/audit").await.text.contains("mistake"));

    assert!(run(&admin, "cancel --withdraw --type order.paid").await.expect(2).stderr.contains("role"));
    assert!(run(&scene.api, "cancel --all-tenants").await.expect(2).stderr.contains("filter"));
    let withdrawn = run(&scene.api, "cancel --withdraw --all-tenants --type order.paid --json").await.expect(0).json();
    assert_eq!(withdrawn["matched"], 2);
    assert!(run(&admin, &format!("webhooks show {sent}")).await.stdout.contains("withdrawn           true"));
    assert_eq!(run(&admin, "webhooks list").await.stdout.matches("withdrawn").count(), 2);
    assert_eq!(run(&scene.api, "jobs --json").await.json()["data"][0]["job_key"], withdrawn["job_key"]);
}

#[tokio::test]
async fn a_job_outlives_its_command_and_can_be_watched_or_stopped() {
    let (stack, receiver) = (Stack::new().await, Receiver::script([500, 200]).await);
    stack.migrate().await;
    // With no worker yet, a job stays where it is.
    let server = stack.api().await;
    let tenant = server.api().tenant().await;
    server.api().endpoint(&tenant, &receiver.url(), json!({})).await;
    server.api().publish(&tenant, json!({})).await.expect(201);
    let admin = server.api().as_role("admin", &tenant).await;

    let unwanted = run(&admin, "cancel --async --json").await.expect(0).json();
    let unwanted = unwanted.text("job_key");
    assert!(run(&admin, &format!("jobs stop {unwanted}")).await.expect(0).stdout.contains("stopped"));
    assert!(run(&admin, &format!("jobs watch {unwanted}")).await.expect(2).stderr.contains("was stopped"));

    let replay = admin.command(&["replay"]).spawn();
    replay.wait_for_log("Waiting for job").await;
    replay.signal("INT");
    let said = replay.wait().await.expect(130).stderr;
    let key = &said.split_once("carteiro jobs watch ").unwrap().1[..36];
    let listed = run(&admin, "jobs list").await.expect(0).stdout;
    assert!(listed.lines().any(|line| line.starts_with(key) && line.contains("running")), "{listed}");

    let watching = admin.command(&["jobs", "watch", key, "--json"]).spawn();
    let _worker = stack.worker().await;
    let job = watching.wait().await.expect(0).json();
    assert_eq!((job.text("kind"), job.text("state"), &job["processed"]), ("replay", "done", &json!(1)));
    receiver.wait_for(2).await;
}

#[tokio::test]
async fn watching_a_job_outwaits_a_restart_of_the_server() {
    let key = uuid::Uuid::new_v4().to_string();
    let done =
        json!({"job_key": key, "kind": "replay", "state": "done", "matched": 7, "processed": 7, "created_at": ""});
    let server =
        Receiver::script([Reply::raw(""), Reply::status(502), Reply::status(200).body(done.to_string())]).await;
    let api = Api::new(&format!("http://{}", server.address())).with_key("key");

    assert!(run(&api, &format!("jobs watch {key}")).await.expect(0).stdout.contains("7 of 7"));
    server.answer(502);
    assert!(run(&api, &format!("jobs watch {key} --max-wait 0s")).await.expect(2).stderr.contains("502"));
}

#[tokio::test]
async fn a_pause_is_made_listed_and_lifted_and_what_it_holds_says_so() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let api = &scene.api;
    assert!(run(api, "pause").await.expect(2).stderr.contains("--reason"));
    assert!(api.command(&["pause", "--reason", "x", "--tenant", ""]).run().await.expect(2).stderr.contains("empty"));

    let first = run(api, "pause --type order.* --reason bug\u{202e} --json").await.expect(0).json();
    let held = scene.publish_async().await;
    let second = run(api, &format!("pause --tenant {} --reason audit", scene.tenant)).await.expect(0);
    assert_eq!(second.stderr, "It holds 1 webhook so far.\n");
    assert!(run(api, "pause list").await.expect(0).stdout.contains(r"bug\u202e"));
    assert!(run(api, "webhooks list").await.stdout.contains("on_queue (held: paused)"));
    assert!(run(api, &format!("webhooks show {held}")).await.stdout.contains("held_by             paused"));

    run(api, second.stdout.trim().split_once("carteiro ").unwrap().1).await.expect(0);
    let left = carteiro_testkit::column(run(api, "pause list --json").await.json().list("data"), "pause_key");
    assert_eq!((left, scene.receiver.count()), (vec![first["pause_key"].clone()], 0));
    run(api, &format!("pause lift {}", first.text("pause_key"))).await.expect(0);
    api.wait_for_status(&held, "sent").await;
}
