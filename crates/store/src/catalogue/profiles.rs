use carteiro_core::{HmacHeader, Rules, TenantId};
use carteiro_postgres::{Binds, Connection};
use chrono::{DateTime, Utc};
use serde::Serialize;
use tokio_postgres::Row;
use tokio_postgres::types::Json;

use crate::audit::entries::NewAuditEntry;
use crate::features::turn_on;
use crate::history::{Listing, Page, Paging};
use crate::{Error, subjects};

/// Delivery rules with a name. They never change once it is made.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[schema(as = Profile)]
pub struct SavedProfile {
    pub name: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub rules: Rules,
    /// Only the tenants that an operator has put on it can see or choose it.
    pub private: bool,
    /// True for the one built-in profile that also sends Svix's headers, makes no webhook for a disabled endpoint, and
    /// lets `Retry-After` at most double a gap.
    pub svix: bool,
    pub created_at: DateTime<Utc>,
}

fn read(row: &Row) -> Result<SavedProfile, Error> {
    let Json(rules): Json<Rules> = row.try_get("rules")?;
    let svix = row.try_get::<_, serde_json::Value>("rules")?["svix"] == true;
    Ok(SavedProfile {
        name: row.try_get("name")?,
        rules: if svix { rules.with_svix_behaviour() } else { rules },
        private: row.try_get("private")?,
        svix,
        created_at: row.try_get("created_at")?,
    })
}

/// Whether `tenant`, a placeholder, may see a row of `profiles`. Null is an operator.
fn is_visible(tenant: &str) -> String {
    format!(
        "(NOT private OR {tenant}::int IS NULL OR profiles.name IN (
             SELECT profile FROM carteiro.tenants WHERE id = {tenant}
             UNION SELECT profile FROM carteiro.endpoints WHERE tenant_id = {tenant} AND deleted_at IS NULL))"
    )
}

impl subjects::Profiles<'_> {
    pub async fn find_for(self, tenant: Option<TenantId>, name: &str) -> Result<Option<SavedProfile>, Error> {
        let sql = format!("SELECT * FROM carteiro.profiles WHERE name = $1 AND {}", is_visible("$2"));
        self.management.query_opt(&sql, &[&name, &tenant]).await?.as_ref().map(read).transpose()
    }

    pub async fn list_for(self, tenant: Option<TenantId>, paging: Paging) -> Result<Page<SavedProfile>, Error> {
        let mut binds = Binds::default();
        // None is ever deleted, so a profile keeps its place.
        let from = "(SELECT *, row_number() OVER (ORDER BY created_at, name) AS place FROM carteiro.profiles) profiles";
        let listing = Listing { columns: "*", from, condition: is_visible(&binds.add(tenant)), id: "place" };
        paging.list(&self.history, listing, &binds, read).await
    }

    /// `None` if the name is taken.
    pub async fn create(
        self,
        name: &str,
        rules: &Rules,
        private: bool,
        audit: &NewAuditEntry,
    ) -> Result<Option<SavedProfile>, Error> {
        let sql = "INSERT INTO carteiro.profiles (name, rules, private) VALUES ($1, $2, $3)
                   ON CONFLICT DO NOTHING RETURNING *";
        let create = |mut db: Connection| async move {
            let tx = db.transaction().await?;
            let Some(row) = tx.query_opt(sql, &[&name, &Json(rules), &private]).await? else { return Ok(None) };
            if rules.hmac.as_ref().is_some_and(HmacHeader::is_extended) {
                turn_on(&tx, "an hmac with more than header and prefix and encoding").await?;
            }
            audit.insert(&tx, None).await?;
            tx.commit().await?;
            Ok(Some(read(&row)?))
        };
        self.management.run(create).await
    }

    pub async fn set_private(
        self,
        name: &str,
        private: bool,
        audit: &NewAuditEntry,
    ) -> Result<Option<SavedProfile>, Error> {
        let statements = [
            "SELECT * FROM carteiro.profiles WHERE name = $1",
            "UPDATE carteiro.profiles SET private = $2 WHERE name = $1 RETURNING *, NULL::int AS tenant_id",
        ];
        self.revise(audit, statements, &[&name, &private], read).await
    }
}
