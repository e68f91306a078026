//! A Postgres of a test's own, whose data is replaced under the same address.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use carteiro_testkit::{LocalServices, Stack};

pub struct OwnPostgres {
    pub stack: Stack,
    data: PathBuf,
    programs: String,
    locale: String,
    services: LocalServices,
}

impl OwnPostgres {
    pub async fn start() -> Self {
        let (services, servers) = LocalServices::postgres().await;
        let stack = Stack::on(servers).await;
        let facts = "SELECT current_setting('data_directory'), setting, datcollate
                     FROM pg_config, pg_database WHERE name = 'BINDIR' AND datname = 'template0'";
        let facts = stack.sql().await.query_one(facts, &[]).await.unwrap();
        Self { stack, data: facts.get::<_, &str>(0).into(), programs: facts.get(1), locale: facts.get(2), services }
    }

    pub async fn restart(&self) {
        self.services.run("kill", &["postgres"]).await;
        self.services.run("start", &["postgres"]).await;
    }

    /// It gets nothing that is committed after this.
    pub async fn make_lagging_replica(&self) {
        self.shell(r#"pg_basebackup -d "$URL" -D replica -c fast --no-sync; touch replica/standby.signal"#).await;
    }

    /// The replica takes the primary's place, and waits to be promoted.
    pub async fn lose_primary(&self) {
        self.services.run("kill", &["postgres"]).await;
        self.shell(r#"rm -r "$DATA"; mv replica "$DATA""#).await;
        self.services.run("start", &["postgres"]).await;
    }

    /// To a new cluster of the same version.
    pub async fn pg_upgrade(&self) {
        self.services.run("stop", &["postgres"]).await;
        self.shell(
            r#"initdb -D upgraded -U carteiro -E UTF8 --locale="$LOCALE" --no-sync
               PGPASSWORD=$(cat password) pg_upgrade -U carteiro -b "$PROGRAMS" -d "$DATA" -D upgraded --no-sync
               cp "$DATA"/*.conf upgraded; rm -r "$DATA"; mv upgraded "$DATA""#,
        )
        .await;
        self.services.run("start", &["postgres"]).await;
    }

    /// As the data's owner, in the instance's folder.
    async fn shell(&self, script: &str) {
        let owner = self.data.metadata().unwrap();
        let mut shell = tokio::process::Command::new("sh");
        shell.args(["-euc", script]).current_dir(self.data.parent().unwrap()).uid(owner.uid()).gid(owner.gid());
        shell.env_clear().env("PATH", format!("{}:/usr/bin:/bin", self.programs)).env("PROGRAMS", &self.programs);
        shell.env("DATA", &self.data).env("URL", self.stack.database_url()).env("LOCALE", &self.locale);
        let output = shell.output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }
}
