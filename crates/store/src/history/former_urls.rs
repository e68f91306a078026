//! The URLs that endpoints used to have, as the audit trail knows them.

use carteiro_core::EndpointKey;
use chrono::{DateTime, Utc};

use crate::{Error, subjects};
use carteiro_postgres::{Named, Sql, row};

row! {
    pub struct FormerUrl {
        pub endpoint_key: EndpointKey,
        pub until: DateTime<Utc>,
        /// Without its query. `None` where an earlier release made the change, since that kept no values.
        pub url: Option<String>,
    }
}

static SINCE: Sql = Sql::new(
    "SELECT p.endpoint_key, a.created_at AS until, a.changes -> 'url' ->> 'from' AS url
     FROM carteiro.endpoints p JOIN carteiro.audit a ON a.tenant_id = p.tenant_id AND a.target = p.endpoint_key::text
     WHERE p.endpoint_key = ANY (@keys) AND a.action = 'endpoint.update' AND a.created_at > @since
       AND coalesce(a.changes ? 'url', a.details -> 'fields' ? 'url')
     ORDER BY a.id",
);

impl subjects::Endpoints<'_> {
    /// Oldest first.
    pub async fn former_urls(self, keys: &[EndpointKey], since: DateTime<Utc>) -> Result<Vec<FormerUrl>, Error> {
        let named: Named<'_> = &[("keys", &keys), ("since", &since)];
        self.history.run(|db| async move { SINCE.all(&*db, named).await }).await
    }
}
