use carteiro_core::Rules;
use chrono::{DateTime, Utc};
use serde::Serialize;
use tokio_postgres::Row;
use tokio_postgres::types::Json;

use super::NewAuditEntry;
use crate::history::sql::{Binds, all};
use crate::history::{Listing, Page, Paging};
use crate::{Error, Store};

/// Delivery rules with a name. A profile never changes once made.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[schema(as = Profile)]
#[non_exhaustive]
pub struct SavedProfile {
    pub name: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub rules: Rules,
    pub created_at: DateTime<Utc>,
}

fn read(row: &Row) -> Result<SavedProfile, Error> {
    let Json(rules) = row.try_get("rules")?;
    Ok(SavedProfile { name: row.try_get("name")?, rules, created_at: row.try_get("created_at")? })
}

impl Store {
    pub async fn saved_profile(&self, name: &str) -> Result<Option<SavedProfile>, Error> {
        let sql = "SELECT * FROM carteiro.profiles WHERE name = $1";
        self.management.query_opt(sql, &[&name]).await?.as_ref().map(read).transpose()
    }

    pub async fn saved_profiles(&self, paging: Paging) -> Result<Page<SavedProfile>, Error> {
        // None is ever deleted, so a profile keeps its place.
        let from = "(SELECT *, row_number() OVER (ORDER BY created_at, name) AS place FROM carteiro.profiles) profiles";
        let listing = Listing { columns: "*", from, condition: all([]), id: "place" };
        paging.list(&self.history, listing, &Binds::default(), read).await
    }

    /// `None` if the name is taken.
    pub async fn create_profile(
        &self,
        name: &str,
        rules: &Rules,
        audit: &NewAuditEntry,
    ) -> Result<Option<SavedProfile>, Error> {
        let sql = "INSERT INTO carteiro.profiles (name, rules) VALUES ($1, $2) ON CONFLICT DO NOTHING
                   RETURNING *, NULL::int AS tenant_id";
        self.change(audit, sql, &[&name, &Json(rules)]).await?.as_ref().map(read).transpose()
    }
}
