//! Restores, failovers and other copies of the database.

mod archive;
mod hold;
mod manual;
mod noticing;
mod postgres;

use carteiro_testkit::{Command, Request, Stack};
use tempfile::TempDir;

/// A folder with `carteiro.dump`.
pub struct Backup(TempDir);

impl Backup {
    fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub async fn of(stack: &Stack) -> Self {
        let backup = Self::empty();
        backup.shell(stack.command(&[]), r#"pg_dump -Fc -f carteiro.dump "$CARTEIRO_DATABASE_URL""#).await;
        backup
    }

    async fn restore_into(&self, stack: &Stack) {
        self.shell(stack.command(&[]), r#"pg_restore --no-owner -d "$CARTEIRO_DATABASE_URL" carteiro.dump"#).await;
    }

    pub async fn restored(&self) -> Stack {
        let stack = Stack::new().await;
        self.restore_into(&stack).await;
        stack
    }

    /// Runs a script in the folder, with the variables of `settings` and with `carteiro` on the path.
    async fn shell(&self, settings: Command, script: &str) -> String {
        let path = format!("{}:{}", Command::binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let script = format!("cd '{}'\n{script}", self.0.path().display());
        settings.program("sh").with_arguments(&["-euc", &script]).env("PATH", path).run().await.expect(0).stdout
    }
}

async fn is_held(stack: &Stack) -> bool {
    !stack.command(&["restore", "status"]).run().await.expect(0).stdout.contains("is not held")
}

pub async fn finish(stack: &Stack) {
    stack.command(&["restore", "finish", "--yes"]).run().await.expect(0);
}

/// A numbered request's epoch and sequence.
fn position(request: &Request) -> (i64, i64) {
    let number = |name| request.header(name).expect(name).parse().unwrap();
    (number("carteiro-epoch"), number("carteiro-sequence"))
}
