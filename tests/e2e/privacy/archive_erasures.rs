//! Erasures in an archive that is large, slow, partly cold, or off.

use carteiro_testkit::{Api, Fields, Gate, Process, Receiver, Stack, column, eventually, until};
use serde_json::{Value, json};

use super::analyst::{Folder, archived, ask, wait_until_left};
use super::bucket::Bucket;
use crate::dashboard::visitor::Visitor;
use crate::incidents::{run_job, wait_for_job};

/// In the path of every file that [`Archived::add_old_files`] makes.
const OLD: &str = "date=2020-";

/// Two tenants, each with one file that has the items `ana` and `maria`.
struct Archived {
    bucket: Bucket,
    stack: Stack,
    server: Process,
    api: Api,
    tenant: String,
    other: String,
}

impl Archived {
    async fn start() -> Self {
        let (bucket, stack) = tokio::join!(Bucket::start(), Stack::migrated());
        let server = bucket.archiving(stack.command(&["serve"])).set("retention", "1s").start().await;
        let api = server.api();
        let (tenant, other) = (api.tenant().await, api.tenant().await);
        for tenant in [&tenant, &other] {
            let events = ["ana", "maria"].map(|name| Api::event(tenant, json!({"item_id": name})));
            api.post("/v1/events/batch", json!({"events": events})).await.expect(202);
        }
        wait_until_left(&stack, 0).await;
        Self { bucket, stack, server, api, tenant, other }
    }

    /// Copies of the other tenant's file, named as the tenant's files of days in January 2020.
    fn add_old_files(&self, days: u32) {
        let source = self.bucket.paths_with(&self.other).remove(0);
        let mut state = self.bucket.state();
        let bytes = state.files[&source].clone();
        for day in 1..=days {
            let date = chrono::NaiveDate::from_ymd_opt(2020, 1, day).unwrap();
            let noon = date.and_hms_opt(12, 0, 0).unwrap().and_utc().timestamp_millis();
            let path = format!("tenant={}/date={date}/{noon}-{noon}-{noon}-00000000.parquet", self.tenant);
            state.files.insert(path, bytes.clone());
        }
    }

    async fn keep_new_events(&self) {
        self.api.patch(&format!("/v1/tenants/{}", self.tenant), json!({"retention": "30d"})).await.expect(200);
    }

    async fn redact(&self, item: &str) -> String {
        let redaction = json!({"tenant_key": self.tenant, "item_id": item});
        self.api.post("/v1/redactions", redaction).await.expect(202).text("job_key").to_owned()
    }

    async fn wait_for_pending(&self, count: u64) {
        let sql = self.stack.sql().await;
        let pending = async || sql.execute("SELECT FROM carteiro.archive_erasures", &[]).await.unwrap();
        until("the erasures that wait for the archive", async || pending().await == count).await;
    }
}

fn path_of(event: &Value, tenant: &str) -> String {
    format!("/v1/events/{}?tenant_key={tenant}", event.text("event_id"))
}

async fn wait_until_stuck(api: &Api, job: &str) -> Value {
    let read = async || api.get(&format!("/v1/jobs/{job}")).await.expect(200);
    let job =
        eventually("the job to wait", async || Some(read().await).filter(|job| job["waiting_for_archive"].is_object()));
    let mut job = job.await;
    assert_eq!(job["state"], "running");
    job["waiting_for_archive"].take()
}

#[tokio::test]
async fn erasing_redacting_or_expunging_a_fresh_event_reads_no_old_file() {
    let archive = Archived::start().await;
    let (api, tenant) = (&archive.api, &archive.tenant);
    archive.add_old_files(30);
    archive.keep_new_events().await;

    api.delete(&path_of(&api.publish(tenant, json!({})).await.expect(201), tenant)).await.expect(204);
    let event = api.publish(tenant, json!({})).await.expect(201);
    let job = run_job(api, "/v1/redactions", json!({"tenant_key": tenant, "event_id": event["event_id"]})).await;
    assert_eq!(job["processed"], 1);
    let messages = format!("/compat/svix/api/v1/app/{tenant}/msg");
    api.post(&messages, json!({"eventType": "a", "eventId": "own", "payload": {"name": "rui"}})).await.expect(202);
    api.delete(&format!("{messages}/own/content")).await.expect(204);
    archive.wait_for_pending(0).await;

    assert_eq!(archive.bucket.reads_of(OLD), 0);
    assert!(!api.get(&format!("{messages}/own")).await.text.contains("rui"));
}

#[tokio::test]
async fn an_erasure_also_reaches_the_archived_event_whose_id_was_used_again() {
    let archive = Archived::start().await;
    let (api, tenant) = (&archive.api, &archive.tenant);
    let chosen = api.publish(tenant, json!({"event_id": uuid::Uuid::new_v4().to_string()})).await.expect(201);
    let made = api.publish(tenant, json!({})).await.expect(201);
    wait_until_left(&archive.stack, 0).await;
    archive.keep_new_events().await;

    for event in [chosen, made] {
        let again = api.publish(tenant, json!({"event_id": event["event_id"]})).await.expect(201);
        api.delete(&path_of(&again, tenant)).await.expect(204);
        assert!(archived(api, &[("event_id", event.text("event_id"))]).await.is_empty());
    }
}

#[tokio::test]
async fn a_tenants_slow_files_hold_up_no_other_and_its_waiting_erasures_share_one_reading() {
    let (archive, gate) = (Archived::start().await, Gate::closed());
    let Archived { api, tenant, other, bucket, .. } = &archive;
    archive.add_old_files(30);
    bucket.state().slow = Some((OLD.to_owned(), gate.clone()));
    let mut jobs = vec![archive.redact("first").await];
    until("the first reading", async || bucket.reads_of(OLD) > 0).await;
    for number in 0..10 {
        jobs.push(archive.redact(&format!("nobody-{number}")).await);
    }
    archive.wait_for_pending(11).await;
    let last_file = "date=2020-01-01";

    let in_january = [("tenant_key", &**tenant), ("created_after", "2020-01-20"), ("created_before", "2020-01-21")];
    let searches = futures_util::future::join_all([(); 6].map(|()| api.query("/v1/archive", &in_january)));
    let (searches, ()) = tokio::join!(searches, async {
        until("a search to read", async || bucket.reads_of("date=2020-01-20") > 0).await;
        let ana = archived(api, &[("tenant_key", other), ("item_id", "ana")]).await.remove(0);
        api.delete(&path_of(&ana, other)).await.expect(204);
        api.publish(other, json!({})).await.expect(201);
        wait_until_left(&archive.stack, 0).await;
        assert_eq!(bucket.reads_of(last_file), 0);
        gate.open();
    });

    assert!(searches.iter().any(|search| search.status == 200));
    for job in jobs {
        wait_for_job(api, &job).await;
    }
    assert_eq!(bucket.reads_of(last_file), 2);
}

#[tokio::test]
async fn a_cold_file_is_named_and_keeps_no_other_file_from_being_redacted() {
    let archive = Archived::start().await;
    let Archived { api, tenant, bucket, .. } = &archive;
    archive.add_old_files(1);
    bucket.state().cold = Some(OLD.to_owned());
    let cold = bucket.paths_with(OLD).remove(0);

    let said = api.command(&["redact", "--tenant", tenant, "--item-id", "maria"]).run().await;

    assert!(said.code != Some(0) && said.stderr.contains(&cold), "{said:?}");
    let job = api.get("/v1/jobs").await.expect(200)["data"][0].text("job_key").to_owned();
    let wait = wait_until_stuck(api, &job).await;
    let (sql, left_alone) =
        (archive.stack.sql().await, "SELECT FROM carteiro.jobs WHERE taken_until < now() - interval '2 seconds'");
    until("workers to leave the job alone", async || sql.execute(left_alone, &[]).await.unwrap() == 1).await;
    assert_eq!(json!([wait["unreached_count"], wait["unreached_files"]]), json!([1, [cold]]));
    assert!(wait.text("cause").contains("InvalidObjectState"), "{wait}");
    let page = Visitor::by_key(api).await.http.get(&format!("/dashboard/jobs/{job}")).await;
    assert!(page.text.contains("may still hold this data") && page.text.contains(&cold), "{page:?}");
    let readable = [("tenant_key", &**tenant), ("created_after", "2021-01-01"), ("created_before", "2199-01-01")];
    let rows = api.query("/v1/archive", &readable).await.expect(200);
    assert_eq!(column(rows.list("data"), "item_id"), [json!(null), json!("ana")]);
    let doctor = archive.server.command().with_arguments(&["doctor"]).run().await.expect(1);
    assert!(doctor.stdout.contains(&cold), "{doctor:?}");

    archive.keep_new_events().await;
    api.delete(&path_of(&api.publish(tenant, json!({})).await.expect(201), tenant)).await.expect(204);
    api.delete(&path_of(&rows["data"][1], tenant)).await.expect_error(503, &cold);
    assert_eq!(api.query("/v1/archive", &readable).await.expect(200).list("data").len(), 1);
    ask(api, &[("tenant_key", tenant)]).await.expect(503);

    bucket.state().cold = None;
    assert_eq!(wait_for_job(api, &job).await["processed"], 2);
    archive.wait_for_pending(0).await;
}

#[tokio::test]
async fn a_tenant_whose_files_cannot_be_written_keeps_no_other_from_being_archived() {
    let archive = Archived::start().await;
    archive.bucket.state().read_only = Some(archive.tenant.clone());
    archive.api.publish(&archive.tenant, json!({})).await.expect(201);
    archive.server.wait_for_log("AccessDenied").await;

    archive.api.publish(&archive.other, json!({})).await.expect(201);

    wait_until_left(&archive.stack, 1).await;
    assert_eq!(archived(&archive.api, &[("tenant_key", &archive.other)]).await.len(), 3);
    archive.bucket.state().read_only = None;
    wait_until_left(&archive.stack, 0).await;
}

#[tokio::test]
async fn doctor_tries_each_operation_that_the_archive_needs() {
    let (bucket, stack) = tokio::join!(Bucket::start(), Stack::migrated());
    let doctor = async |code| bucket.archiving(stack.command(&["doctor"])).run().await.expect(code).stdout;

    assert!(doctor(0).await.contains("replaced and deleted"));
    bucket.state().refuses_if_match = true;
    assert!(doctor(1).await.contains("conditional PUT"));
    assert_eq!(bucket.paths_with("").len(), 0);
    bucket.state().refuses_if_match = false;
    bucket.state().refuses_deletion = true;
    assert!(doctor(1).await.contains("delete a file"));
    bucket.state().read_only = Some(String::new());
    assert!(doctor(1).await.contains("write a new file"));

    let folder = Folder::new();
    std::fs::create_dir(folder.root()).unwrap();
    stack.command(&["doctor"]).set("archive_url", folder.url()).run().await.expect(0);
    assert_eq!(std::fs::read_dir(folder.root()).unwrap().count(), 0);
}

#[tokio::test]
async fn while_the_archive_is_off_no_erasure_that_may_concern_it_is_called_done() {
    let folder = Folder::new();
    let scene = folder.scene(json!({}), Receiver::start(200).await).await;
    let (tenant, other) = (&scene.tenant, &scene.api.tenant().await);
    let ana = scene.publish_with(json!({"item_id": "ana"})).await;
    scene.publish_with(json!({"item_id": "maria"})).await;
    scene.publish_with(json!({"item_id": "rui"})).await;
    scene.api.publish(other, json!({"item_id": "teresa"})).await.expect(201);
    wait_until_left(&scene.stack, 0).await;
    scene.server.stop().await;
    let without = scene.server.command().unset("archive_url");
    let redact = async |api: &Api, item: &str| {
        let redaction = json!({"tenant_key": tenant, "item_id": item});
        api.post("/v1/redactions", redaction).await.expect(202).text("job_key").to_owned()
    };

    // The first waits from before the archive is turned off, in a fleet that has lost its `archive_url`.
    let server = without.clone().start().await;
    let api = server.api();
    let job = redact(&api, "maria").await;
    let sql = scene.stack.sql().await;
    let pending = async || sql.execute("TABLE carteiro.archive_erasures", &[]).await.unwrap();
    until("the job to reach the archive", async || pending().await == 1).await;
    scene.stack.command(&["archive", "off"]).run().await.expect(0);
    assert_eq!(wait_until_stuck(&api, &job).await["archive_is_off"], true);
    api.delete(&path_of(&ana, tenant)).await.expect_error(503, "archive is off");
    api.delete(&format!("/v1/tenants/{other}")).await.expect_error(503, "archive is off");
    api.delete(&format!("/v1/tenants/{}", api.tenant().await)).await.expect(204);
    let doctor = without.clone().with_arguments(&["doctor"]).run().await.expect(1);
    assert!(doctor.stdout.contains("archive that is off: 3"), "{doctor:?}");
    server.stop().await;

    let server = scene.server.command().start().await;
    assert_eq!(wait_for_job(&server.api(), &job).await["processed"], 1);
    until("the erasures", async || pending().await == 0).await;
    let mut items = column(&folder.rows(), "item_id");
    items.sort_by_key(Value::to_string);
    assert_eq!(items, [json!("rui"), json!(null)]);

    server.stop().await;
    scene.stack.command(&["archive", "forget", "--yes"]).run().await.expect(1);
    scene.stack.command(&["archive", "off"]).run().await.expect(0);
    let server = without.start().await;
    let job = redact(&server.api(), "rui").await;
    wait_until_stuck(&server.api(), &job).await;
    scene.stack.command(&["archive", "forget"]).run().await.expect(1);
    scene.stack.command(&["archive", "forget", "--yes"]).run().await.expect(0);
    wait_for_job(&server.api(), &job).await;
    server.api().delete(&format!("/v1/tenants/{tenant}")).await.expect(204);
}
