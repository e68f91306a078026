//! A change of health follows its results in a transaction of its own, so that no result waits for an endpoint's row.
//! If that fails it is tried again, because no later attempt may come to show the same change, and probes depend on it.

use std::sync::Arc;
use std::time::Duration;

use carteiro_core::WakeUp;
use carteiro_postgres::{Connection, Sql};
use deadpool_postgres::Transaction;
use tokio::sync::mpsc;

use super::health;
use super::report::Report;
use crate::{Error, Store, column};

/// Groups of results. With more than this, attempts are flowing and will show the change again.
const MOST_OWED: usize = 16;
const PAUSE: Duration = Duration::from_millis(200);

pub(crate) type Wake = Arc<dyn Fn(WakeUp) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct HealthWriter {
    store: Store,
    pub wake: Wake,
    owed: mpsc::Sender<Vec<Report>>,
}

impl HealthWriter {
    pub fn start(store: Store, wake: Wake) -> Self {
        let (owed, mut inbox) = mpsc::channel::<Vec<Report>>(MOST_OWED);
        let writer = Self { store: store.clone(), wake: wake.clone(), owed };
        tokio::spawn(async move {
            while let Some(reports) = inbox.recv().await {
                while commit(&store, &Vec::from_iter(&reports), &wake).await.is_err_and(|error| error.is_unavailable())
                {
                    tokio::time::sleep(PAUSE).await;
                }
            }
        });
        writer
    }

    pub async fn write(&self, reports: &[&Report]) {
        if !reports.is_empty()
            && let Err(error) = commit(&self.store, reports, &self.wake).await
        {
            tracing::warn!(%error, "could not record an endpoint's health; trying again");
            let _ = self.owed.try_send(column(reports, |&report| report.clone()));
        }
    }
}

async fn commit(store: &Store, reports: &[&Report], wake: &Wake) -> Result<(), Error> {
    let work = |mut db: Connection| async move {
        let tx = db.transaction().await?;
        let ((), events) = tokio::try_join!(biased; lock_tenants(&tx, reports), health::update(&tx, reports))?;
        let wake_ups = store.events().publish_own(&tx, &events).await?;
        tx.commit().await?;
        Ok(wake_ups)
    };
    store.delivery.run(work).await?.into_iter().for_each(&**wake);
    Ok(())
}

/// Recording one of Carteiro's own events locks its tenant, and an erasure locks the tenant before its endpoints.
pub(crate) async fn lock_tenants(tx: &Transaction<'_>, reports: &[&Report]) -> Result<(), Error> {
    static LOCK: Sql = Sql::new("SELECT FROM carteiro.tenants WHERE id = ANY (@ids) ORDER BY id FOR KEY SHARE");
    LOCK.rows(tx, &[("ids", &column(reports, |report| report.delivery.target.tenant))]).await.map(drop)
}
