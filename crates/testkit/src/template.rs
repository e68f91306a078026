//! A migrated database that tests copy, since migrating would be a third of what Postgres does for each.

use std::time::{SystemTime, UNIX_EPOCH};

use tokio::sync::OnceCell;

use crate::servers::{connect, with_path};
use crate::{Command, Servers};

/// Carteiro would notice the copy, and hold its deliveries. A release that has no `origin` notices nothing.
pub(crate) const PASS_FOR_THE_ORIGINAL: &str = "
    DO $$ BEGIN
        IF to_regclass('carteiro.origin') IS NOT NULL THEN
            UPDATE carteiro.origin
            SET id = DEFAULT, epoch = DEFAULT, (system_id, database_oid, table_oid, timeline) = (TABLE carteiro.whereabouts);
        END IF;
    END $$";

/// Nothing runs when the last test ends, so a template stays until a later run finds it this old.
const KEPT_SECONDS: u64 = 3600;

/// The name of this run's template, on the shared Postgres.
pub(crate) async fn migrated() -> &'static str {
    static NAME: OnceCell<String> = OnceCell::const_new();
    NAME.get_or_init(create).await
}

async fn create() -> String {
    let server = Servers::shared().database_url;
    let sql = connect(&server).await.expect("Postgres answers");
    let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("a clock past 1970").as_secs();

    let stale = "SELECT datname::text FROM pg_database WHERE substring(datname FROM '^carteiro_template_([0-9]+)_')::bigint < $1";
    for row in sql.query(stale, &[&((now - KEPT_SECONDS) as i64)]).await.expect("the list of databases") {
        let drop = format!("DROP DATABASE IF EXISTS {}", row.get::<_, &str>(0));
        sql.batch_execute(&drop).await.expect("an old template to go");
    }

    let name = format!("carteiro_template_{now}_{:08x}", rand::random::<u32>());
    sql.batch_execute(&format!("CREATE DATABASE {name}")).await.expect("a new database");
    Command::new(&["migrate"]).set("database_url", with_path(&server, &name)).run().await.expect(0);
    name
}
