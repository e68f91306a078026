//! Profiles never change, so each is read once and kept.

use std::collections::HashMap;
use std::sync::Arc;

use carteiro_core::Profile;
use deadpool_postgres::GenericClient;
use parking_lot::RwLock;
use tokio_postgres::types::Json;

use crate::{Error, Store};

#[derive(Default)]
pub(crate) struct Profiles(RwLock<HashMap<String, Arc<Profile>>>);

impl Profiles {
    /// The profile that a stored row names, read on the connection that the caller already holds.
    pub async fn of_row(&self, db: &impl GenericClient, name: &str) -> Result<Arc<Profile>, Error> {
        self.find(db, name).await?.ok_or(Error::Unexpected("a webhook whose profile is gone"))
    }

    async fn find(&self, db: &impl GenericClient, name: &str) -> Result<Option<Arc<Profile>>, Error> {
        if let Some(known) = self.0.read().get(name) {
            return Ok(Some(known.clone()));
        }
        let Some(row) = db.query_opt("SELECT rules FROM carteiro.profiles WHERE name = $1", &[&name]).await? else {
            return Ok(None);
        };
        let Json(rules) = row.try_get("rules")?;
        let profile = Arc::new(Profile { name: name.to_owned(), rules });
        self.0.write().insert(name.to_owned(), profile.clone());
        Ok(Some(profile))
    }
}

impl Store {
    pub async fn profile(&self, name: &str) -> Result<Option<Arc<Profile>>, Error> {
        self.management.run(|db| async move { self.profiles.find(&*db, name).await }).await
    }
}
