//! Behind a pooler in transaction mode, two processes can both "hold" one session lock.

use tokio_postgres::{Client, SimpleQueryMessage};

use crate::{Database, Error};

impl Database {
    /// A pooler that reuses its last connection gives the second client the first one's backend. One that takes them
    /// in turn gives the first client another. Nothing here is prepared, since that fails there in its own way.
    pub async fn refuse_transaction_pooling(&self) -> Result<(), Error> {
        let (first, second) = (self.connect("check").await?, self.connect("check").await?);
        let own = backend(&first.client).await?;
        second.client.batch_execute("BEGIN").await?;
        let shared = backend(&second.client).await? == own || backend(&first.client).await? != own;
        second.client.batch_execute("ROLLBACK").await?;
        if shared {
            return Err(Error::Unfit(
                "database_url leads to a pooler in transaction mode, such as PgBouncer. Behind one, advisory locks \
                 cannot keep two processes from sending the same webhook. Connect to Postgres directly, or use \
                 session mode"
                    .into(),
            ));
        }
        Ok(())
    }
}

async fn backend(client: &Client) -> Result<Option<String>, Error> {
    Ok(client.simple_query("SELECT pg_backend_pid()").await?.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    }))
}
