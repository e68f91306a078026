//! The catalogue of event types. It only informs: publishing needs no entry.

use carteiro_postgres::Binds;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio_postgres::Row;

use crate::audit::entries::NewAuditEntry;
use crate::history::{Listing, Page, Paging};
use crate::svix::seen_with;
use crate::{Error, subjects};

/// An entry of the catalogue.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct EventType {
    pub name: String,
    pub description: String,
    /// An `event_data` of this type.
    #[schema(value_type = Option<Object>)]
    pub example: Option<Box<RawValue>>,
    /// What a receiver should do about it.
    pub recommended_action: Option<String>,
    pub created_at: DateTime<Utc>,
}

/// What is left out stays as it is.
#[derive(Debug, Clone, Default)]
pub struct EventTypeFields {
    pub description: Option<String>,
    pub example: Option<Option<Box<RawValue>>>,
    pub recommended_action: Option<Option<String>>,
}

impl EventTypeFields {
    fn texts(&self) -> [Option<&str>; 3] {
        let example = self.example.as_ref().and_then(Option::as_deref).map(RawValue::get);
        [self.description.as_deref(), example, self.recommended_action.as_ref().and_then(Option::as_deref)]
    }
}

fn read(row: &Row) -> Result<EventType, Error> {
    let example = row.try_get::<_, Option<String>>("example")?.map(RawValue::from_string).transpose();
    Ok(EventType {
        name: row.try_get("name")?,
        description: row.try_get("description")?,
        example: example.map_err(|_| Error::Unexpected("an example that is not JSON"))?,
        recommended_action: row.try_get("recommended_action")?,
        created_at: row.try_get("created_at")?,
    })
}

/// A reader's feature flags, without one of which a type that has some is left out. `None` sees every type.
type Flags<'a> = Option<&'a [String]>;

impl subjects::EventTypes<'_> {
    pub async fn find(self, name: &str, flags: Flags<'_>) -> Result<Option<EventType>, Error> {
        let sql = format!("SELECT * FROM carteiro.event_types WHERE name = $1 AND {}", seen_with("$2"));
        self.management.query_opt(&sql, &[&name, &flags]).await?.as_ref().map(read).transpose()
    }

    pub async fn list(self, flags: Flags<'_>, paging: Paging) -> Result<Page<EventType>, Error> {
        let mut binds = Binds::default();
        let condition = seen_with(&binds.add(flags.map(<[String]>::to_vec)));
        let listing = Listing { columns: "*", from: "carteiro.event_types", condition, id: "id" };
        paging.list(&self.history, listing, &binds, read).await
    }

    /// Every name, in alphabetical order.
    pub async fn names(self, flags: Flags<'_>) -> Result<Vec<String>, Error> {
        let sql = format!("SELECT name FROM carteiro.event_types WHERE {} ORDER BY lower(name), name", seen_with("$1"));
        self.management.query(&sql, &[&flags]).await?.iter().map(|row| Ok(row.try_get("name")?)).collect()
    }

    /// In alphabetical order.
    pub async fn named(self, names: &[String], flags: Flags<'_>) -> Result<Vec<EventType>, Error> {
        let sql = format!(
            "SELECT * FROM carteiro.event_types WHERE name = ANY ($1) AND {} ORDER BY lower(name), name",
            seen_with("$2")
        );
        self.management.query(&sql, &[&names, &flags]).await?.iter().map(read).collect()
    }

    /// `None` if the name is taken.
    pub async fn create(
        self,
        name: &str,
        fields: &EventTypeFields,
        audit: &NewAuditEntry,
    ) -> Result<Option<EventType>, Error> {
        let sql = "INSERT INTO carteiro.event_types (name, description, example, recommended_action)
                   VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING *, NULL::int AS tenant_id";
        let [description, example, action] = fields.texts();
        self.change(audit, sql, &[&name, &description, &example, &action]).await?.as_ref().map(read).transpose()
    }

    pub async fn update(
        self,
        name: &str,
        fields: &EventTypeFields,
        audit: &NewAuditEntry,
    ) -> Result<Option<EventType>, Error> {
        let sql = "UPDATE carteiro.event_types
                   SET description = coalesce($2, description), example = CASE WHEN $3 THEN $4 ELSE example END,
                       recommended_action = CASE WHEN $5 THEN $6 ELSE recommended_action END
                   WHERE name = $1 RETURNING *, NULL::int AS tenant_id";
        let [description, example, action] = fields.texts();
        let (new_example, new_action) = (fields.example.is_some(), fields.recommended_action.is_some());
        let current = "SELECT * FROM carteiro.event_types WHERE name = $1";
        self.revise(audit, [current, sql], &[&name, &description, &new_example, &example, &new_action, &action], read)
            .await
    }

    /// False if there is none of that name.
    pub async fn delete(self, name: &str, audit: &NewAuditEntry) -> Result<bool, Error> {
        let sql = "DELETE FROM carteiro.event_types WHERE name = $1 RETURNING NULL::int AS tenant_id";
        Ok(self.change(audit, sql, &[&name]).await?.is_some())
    }
}
