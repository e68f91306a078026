//! `schema.sql`, which `make schema` writes through this test.

use carteiro_testkit::Stack;

const FILE: &str = "../schema.sql";
const HEADING: &str =
    "-- The schema as migrations/ leaves it. The comments there explain it. `make schema` writes this file.\n";

async fn schema_of(stack: &Stack) -> String {
    stack.pg_dump(&["--schema-only"]).await.lines().map(|line| without_name_of_not_null(line) + "\n").collect()
}

/// From Postgres 18 on, a `NOT NULL` has a name, which is written out if its table or column was renamed.
fn without_name_of_not_null(line: &str) -> String {
    match (line.split_once(" CONSTRAINT "), line.split_once("_not_null NOT NULL")) {
        (Some((column, _)), Some((_, rest))) => format!("{column} NOT NULL{rest}"),
        _ => line.to_owned(),
    }
}

/// Each version of Postgres spells some things in its own way, so both sides are read by this one and written again.
async fn respelled(schema: &str) -> String {
    let stack = Stack::new().await;
    stack.sql().await.batch_execute(schema).await.unwrap();
    schema_of(&stack).await
}

#[tokio::test]
async fn schema_sql_is_what_the_migrations_make() {
    let stack = Stack::new().await;
    stack.migrate().await;
    let migrated = schema_of(&stack).await;
    if std::env::var_os("CARTEIRO_TEST_WRITE_SCHEMA").is_some() {
        std::fs::write(FILE, format!("{HEADING}{migrated}")).unwrap();
    }

    let committed = std::fs::read_to_string(FILE).unwrap();
    let (committed, migrated) = tokio::join!(respelled(&committed), respelled(&migrated));

    let difference = committed.lines().zip(migrated.lines()).find(|(committed, migrated)| committed != migrated);
    assert!(committed == migrated, "schema.sql is out of date: run `make schema`. It first differs at {difference:?}");
}
