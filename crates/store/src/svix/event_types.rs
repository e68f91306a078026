use chrono::{DateTime, Utc};
use serde_json::Value;

use super::Stretch;
use crate::{Error, subjects};
use carteiro_postgres::{Binds, all};
use carteiro_postgres::{FromRow, row};

row! {
    pub struct NotedEventType {
        pub name: String, pub description: String, pub example: Option<String>, pub created_at: DateTime<Utc>,
        pub notes: Value,
    }
}

#[derive(Default)]
pub struct TypeFilter {
    /// Any, if there are none.
    pub names: Option<Vec<String>>,
    pub without_archived: bool,
    /// If given, a type that has feature flags must have one of these.
    pub feature_flags: Option<Vec<String>>,
    pub with_schemas: bool,
}

/// A condition that an event type is seen with the feature flags in this parameter. With null there, all are.
pub(crate) fn seen_with(flags: &str) -> String {
    format!(
        "({flags}::text[] IS NULL OR jsonb_typeof(svix -> 'featureFlags') IS DISTINCT FROM 'array'
          OR svix -> 'featureFlags' ?| {flags})"
    )
}

impl subjects::Svix<'_> {
    /// In order of name.
    pub async fn noted_event_types(
        self,
        filter: &TypeFilter,
        stretch: &Stretch<String>,
    ) -> Result<Vec<NotedEventType>, Error> {
        let mut binds = Binds::default();
        let condition = all([
            binds.given(&filter.names).map(|names| format!("name = ANY ({names})")),
            filter.without_archived.then(|| "(svix -> 'archived') IS DISTINCT FROM 'true'".to_owned()),
            binds.given(&filter.feature_flags).map(|flags| seen_with(&flags)),
            stretch.condition(&["name"], |past| binds.add(past.clone())),
        ]);
        let notes = if filter.with_schemas { "svix" } else { "svix - 'schemas'" };
        let sql = format!(
            "SELECT name, description, example, created_at, coalesce({notes}, '{{}}') AS notes FROM carteiro.event_types
             WHERE {condition} {}",
            stretch.order(&["name"])
        );
        binds.query(&self.management, &sql).await?.iter().map(NotedEventType::from_row).collect()
    }

    /// Notes that are left out stay as they are.
    pub async fn note_event_type(self, name: &str, notes: &Value) -> Result<Option<NotedEventType>, Error> {
        let sql = "UPDATE carteiro.event_types SET svix = coalesce(svix, '{}') || $2 WHERE name = $1
                   RETURNING name, description, example, created_at, svix AS notes";
        self.management.query_opt(sql, &[&name, notes]).await?.as_ref().map(NotedEventType::from_row).transpose()
    }
}
