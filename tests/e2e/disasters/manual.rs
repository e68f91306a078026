//! The steps of the page on disasters, as printed there.

use carteiro_testkit::{Command, Fields, Receiver, Stack, until};
use serde_json::{Value, json};

use super::postgres::OwnPostgres;
use super::{Backup, position};
use crate::client::samples::samples;
use crate::privacy::analyst::{Folder, archived};

const PAGE: &str = include_str!("../../../docs/disasters.md");
const RESTORE: &str = "Restore a backup";

fn step(heading: &str, index: usize) -> &'static str {
    let section = PAGE.split_once(&format!("# {heading}\n")).unwrap().1;
    samples(section.split("\n##").next().unwrap(), "sh")[index]
}

/// A fleet with an archive, whose ordered endpoint has had event A, and has yet to get a wrong event and a personal one.
struct Production {
    receiver: Receiver,
    archive: Folder,
    tenant: String,
    wrong: Value,
    stack: Stack,
}

impl Production {
    async fn start(stack: Stack) -> Self {
        let (receiver, archive) = (Receiver::start(200).await, Folder::new());
        stack.migrate().await;
        let server = stack.command(&["api"]).set("archive_url", archive.url()).start().await;
        let (api, tenant) = (server.api(), server.api().tenant().await);
        api.endpoint(&tenant, &receiver.url(), json!({"ordered": true})).await;
        api.publish(&tenant, json!({"event_type": "A"})).await.expect(201);
        let wrong = api.asynchronous().publish(&tenant, json!({"ordering_key": "other"})).await.expect(202);
        api.asynchronous().publish(&tenant, json!({"item_id": "maria"})).await.expect(202);
        let sql = stack.sql().await;
        until("the archive", async || sql.execute("TABLE carteiro.archive", &[]).await.unwrap() == 1).await;
        server.stop().await;
        Self { receiver, archive, tenant, wrong, stack }
    }

    fn settings(&self, stack: &Stack, role: &str) -> Command {
        stack.command(&[role]).set("archive_url", self.archive.url())
    }

    async fn deliver_what_the_backup_lacks(&self) {
        let server = self.settings(&self.stack, "api").start().await;
        server.api().publish(&self.tenant, json!({"event_type": "B"})).await.expect(201);
        server.stop().await;
    }

    /// From step 3 of a restore. The worker starts last, to show that the jobs need none.
    async fn recover(&self, backup: &Backup, stack: &Stack) {
        let server = self.settings(stack, "api").start().await;
        let client = server.api().command(&[]).env("TENANT", &self.tenant).env("ITEM", "maria");
        backup.shell(client.env("WRONG_EVENT", self.wrong.text("event_id")), step(RESTORE, 1)).await;
        server.api().publish(&self.tenant, json!({"event_type": "C"})).await.expect(201);
        let _worker = self.settings(stack, "worker").start().await;
        backup.shell(server.command(), step(RESTORE, 2)).await;

        let is_settled = "SELECT FROM carteiro.queue UNION ALL SELECT FROM carteiro.jobs WHERE state <> 'done'";
        let sql = stack.sql().await;
        until("every webhook and job to end", async || sql.execute(is_settled, &[]).await.unwrap() == 0).await;
        let requests = self.receiver.requests();
        let types: Vec<_> = requests.iter().map(|request| request.json()["event_type"].clone()).collect();
        assert_eq!(types, ["A", "B", "C"]);
        let [(first, 1), (second, 2), (third, 2)] = requests.iter().map(position).collect::<Vec<_>>()[..] else {
            panic!("wrong numbers in {requests:?}")
        };
        assert!(first == second && third > second, "epochs {first}, {second}, {third}");
        assert!(!stack.dump().await.contains("maria"));
        server.command().with_arguments(&["doctor"]).run().await.expect(0);
    }
}

#[tokio::test]
async fn a_backup_is_restored() {
    let (production, backup, new) = (Production::start(Stack::new().await).await, Backup::empty(), Stack::new().await);
    backup.shell(production.stack.command(&[]), step("Disasters", 0)).await;
    production.deliver_what_the_backup_lacks().await;

    backup.shell(production.settings(&new, "api"), step(RESTORE, 0)).await;

    production.recover(&backup, &new).await;
}

#[tokio::test]
async fn the_steps_for_a_copy_change_nothing_when_pasted_on_the_live_database() {
    let production = Production::start(Stack::new().await).await;
    let (backup, before) = (Backup::of(&production.stack).await, production.stack.dump().await);

    for steps in [step(RESTORE, 0), step("Make a copy for staging", 0)] {
        let said = backup.shell(production.stack.command(&[]), &format!("{} || echo stopped", steps.trim_end())).await;
        assert_eq!(said, "stopped\n");
    }

    assert_eq!(production.stack.dump().await, before);
}

#[tokio::test]
async fn a_region_is_lost_while_its_replica_lags() {
    let (postgres, folder) = (OwnPostgres::start().await, Backup::empty());
    let production = Production::start(postgres.stack.clone()).await;
    postgres.make_lagging_replica().await;
    production.deliver_what_the_backup_lacks().await;
    postgres.lose_primary().await;

    folder.shell(production.settings(&postgres.stack, "api"), step("Lose a region", 0)).await;

    production.recover(&folder, &postgres.stack).await;
}

#[tokio::test]
async fn a_copy_for_staging_reaches_only_its_own_endpoints_and_its_own_archive() {
    let (production, staging, own) = (Production::start(Stack::new().await).await, Stack::new().await, Folder::new());
    let settings = staging.command(&["serve"]).set("encryption_keys", "c3RhZ2luZy1rZXktZm9yLXRlc3RzLTAxMjM0NTY3ODk=");

    Backup::of(&production.stack).await.shell(settings.clone(), step("Make a copy for staging", 0)).await;

    let (server, receiver) = tokio::join!(settings.set("archive_url", own.url()).start(), Receiver::start(200));
    let api = server.api();
    api.endpoint(&production.tenant, &receiver.url(), json!({})).await;
    api.publish(&production.tenant, json!({})).await.expect(201);
    receiver.wait_for(1).await;
    let held = async || server.metrics().await.sum("carteiro_held_webhooks", &[("reason", "undecryptable")]);
    until("the copied endpoint's webhooks to be held", async || held().await == 3.0).await;
    assert_eq!(production.receiver.count(), 1);
    assert!(archived(&api, &[]).await.is_empty() && own.root().join("_carteiro_archive_owner").exists());
}
