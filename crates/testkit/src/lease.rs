//! Removing a test's database and vhost once nothing uses them.

use std::error::Error;

use reqwest::Method;
use serde_json::Value;

use crate::servers::{Servers, connect, manage};

/// A stack shares it with its commands and their processes.
pub(crate) struct Lease {
    pub servers: Servers,
    pub name: String,
}

impl Lease {
    async fn release(&self) -> Result<(), Box<dyn Error + Send + Sync>> {
        let Self { servers, name } = self;
        let database = async {
            let drop = format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)");
            connect(&servers.database_url).await?.batch_execute(&drop).await
        };
        let vhost = format!("vhosts/{name}");
        let (database, vhost) = tokio::join!(database, manage(servers, Method::DELETE, &vhost, Value::Null));
        database?;
        vhost?;
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // The test's own runtime cannot be blocked on from inside, and may be about to end.
        let release = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.release());
        if let Ok(Err(error)) = std::thread::scope(|scope| scope.spawn(release).join()) {
            eprintln!("could not remove {}: {error}", self.name);
        }
    }
}
