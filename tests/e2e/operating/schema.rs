//! `schema.sql`, which `make schema` writes through this test.

use carteiro_testkit::Stack;

const FILE: &str = "../schema.sql";
const HEADING: &str =
    "-- The schema as migrations/ leaves it. The comments there explain it. `make schema` writes this file.\n";

/// Each version of Postgres spells some things in its own way, so both sides are read by this one and written again.
async fn respelled(schema: &str) -> String {
    let stack = Stack::new().await;
    stack.sql().await.batch_execute(schema).await.unwrap();
    stack.pg_dump(&["--schema-only"]).await
}

#[tokio::test]
async fn schema_sql_is_what_the_migrations_make() {
    let stack = Stack::new().await;
    stack.migrate().await;
    let migrated = stack.pg_dump(&["--schema-only"]).await;
    if std::env::var_os("CARTEIRO_TEST_WRITE_SCHEMA").is_some() {
        std::fs::write(FILE, format!("{HEADING}{migrated}")).unwrap();
    }

    let committed = std::fs::read_to_string(FILE).unwrap();
    let (committed, migrated) = tokio::join!(respelled(&committed), respelled(&migrated));

    let difference = committed.lines().zip(migrated.lines()).find(|(committed, migrated)| committed != migrated);
    assert!(committed == migrated, "schema.sql is out of date: run `make schema`. It first differs at {difference:?}");
}
