//! A blue-green upgrade and change capture publish every table.

use carteiro_testkit::{Receiver, Scene, until};

#[tokio::test]
async fn every_table_can_be_changed_while_it_is_published() {
    let scene = Scene::start(Receiver::start(200).await).await;
    let install = ["outbox", "install", "--source", &scene.stack.database_url()];
    scene.stack.command(&install).run().await.expect(0);
    let sql = scene.stack.sql().await;
    sql.batch_execute("CREATE PUBLICATION everything FOR ALL TABLES").await.unwrap();

    let tables = sql.query("SELECT format('%I.%I', schemaname, tablename) FROM pg_publication_tables", &[]).await;
    let tables: Vec<String> = tables.unwrap().iter().map(|row| row.get(0)).collect();
    for known in [".tallies", ".carteiro_outbox"] {
        assert!(tables.iter().any(|table| table.ends_with(known)), "{known} is not among {tables:?}");
    }
    for table in tables {
        // Postgres asks for the same identity for an UPDATE, and does so before it looks at any row.
        let deleted = sql.batch_execute(&format!("DELETE FROM {table} WHERE false")).await;
        assert!(deleted.is_ok(), "{table} needs a primary key: {deleted:?}");
    }

    scene.publish().await;
    until("a tally", async || sql.execute("TABLE carteiro.tallies", &[]).await.unwrap() > 0).await;
    scene.api.delete(&format!("/v1/tenants/{}", scene.tenant)).await.expect(204);
}
