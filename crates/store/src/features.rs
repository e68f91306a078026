//! Features that an earlier release would ignore or misread. The rules are in `V4__mixed_fleets.sql`, since only the
//! database can apply them to a release that has never heard of them. Each feature is a row of `carteiro.features`.

use deadpool_postgres::GenericClient;

use crate::{Database, Error, TIMEOUT};

/// Call it in the transaction that puts the feature to use. It fails while a release that does not know it is
/// connected: see [`awaiting_upgrade`].
pub(crate) async fn turn_on(tx: &impl GenericClient, feature: &str) -> Result<(), Error> {
    tx.execute("SELECT carteiro.turn_on($1)", &[&feature]).await?;
    Ok(())
}

/// The names of the features that stand in the way of going back to the last release, whose newest migration is 12.
pub async fn features_in_use(database: &Database) -> Result<Vec<String>, Error> {
    let session = database.connect("check").await?;
    let in_use = session.client.query_one("SELECT ARRAY(SELECT carteiro.features_in_use(12))", &[]);
    Ok(tokio::time::timeout(TIMEOUT, in_use).await??.try_get(0)?)
}

/// The feature that could not be turned on, if the fault is that an earlier release is still connected.
pub fn awaiting_upgrade(error: &Error) -> Option<&str> {
    const UPGRADE_UNFINISHED: &str = "CR001";
    error.db().filter(|error| error.code().code() == UPGRADE_UNFINISHED)?.detail()
}
