//! A form that edits something which a colleague may change meanwhile. It carries a digest of each value that it was
//! opened with, and so can tell what its own user changed. It also carries the newest audit entry of that time. The later
//! entries tell of the changes that values cannot: to a secret, or back to what was there before.

use std::hash::{DefaultHasher, Hash, Hasher};

use carteiro_api::model::{ChangedFields, Endpoint, Tenant};
use carteiro_core::TenantId;

use crate::request::fields::Fields;
use crate::request::viewer::Viewer;
use crate::response::problem::Problem;

const SEEN: &str = "seen";
const SEEN_ENTRY: &str = "seen_entry";

/// What a form edits.
pub(crate) struct Edited {
    tenant: TenantId,
    key: String,
    /// The form's boxes, as they are saved now. A secret's is empty.
    pub saved: Fields,
    /// The field of the audit trail that a box changes.
    audited_as: fn(&str) -> &str,
}

/// A form as it was sent.
pub(crate) struct Edit {
    /// What is saved now, with the user's own changes over it.
    pub values: Fields,
    /// What is saved now in the boxes that both changed, each in another way.
    conflicts: Fields,
}

impl Edited {
    pub fn endpoint(endpoint: &Endpoint, saved: Fields) -> Self {
        Self { tenant: endpoint.tenant_id, key: endpoint.endpoint_key.to_string(), saved, audited_as: |name| name }
    }

    pub fn tenant(tenant: &Tenant, saved: Fields) -> Self {
        Self { tenant: tenant.id, key: tenant.tenant_key.to_string(), saved, audited_as: |name| name }
    }

    /// For a form whose boxes are not all named as the API's fields are.
    pub fn audited_as(self, audited_as: fn(&str) -> &str) -> Self {
        Self { audited_as, ..self }
    }

    /// The values of a form that is just being opened.
    pub async fn open(&self, v: &Viewer) -> Result<Fields, Problem> {
        let changed = v.api.changed_fields(v.caller(), self.tenant, &self.key, None).await?;
        Ok(self.as_if_opened_now(self.saved.clone(), &changed))
    }

    /// Drawn again, the form counts as opened now, so saving once more overrides the colleague.
    pub async fn submitted(&self, v: &Viewer) -> Result<Edit, Problem> {
        let (form, saved) = (&v.form, &self.saved);
        let changed =
            v.api.changed_fields(v.caller(), self.tenant, &self.key, form.text(SEEN_ENTRY).parse().ok()).await?;
        let seen = Fields::parse(form.text(SEEN).as_bytes());
        let (mut values, mut conflicts) = (self.as_if_opened_now(form.clone(), &changed), Fields::default());
        for (name, before) in saved.names().filter_map(|name| Some((name, seen.get(name)?))) {
            let [typed, now] = [form, saved].map(|fields| digest(&fields.lines(name)));
            let was_changed = now != before || changed.fields.iter().any(|field| field == (self.audited_as)(name));
            if typed == before {
                values = values.with(name, saved.text(name));
            } else if was_changed && now != typed {
                conflicts = conflicts.with(name, saved.text(name));
            }
        }
        Ok(Edit { values, conflicts })
    }

    fn as_if_opened_now(&self, values: Fields, changed: &ChangedFields) -> Fields {
        let add_digest = |seen: Fields, name| seen.with(name, digest(&self.saved.lines(name)));
        let seen = self.saved.names().fold(Fields::default(), add_digest);
        values.with(SEEN, seen.encoded()).with(SEEN_ENTRY, changed.newest_entry)
    }
}

impl Edit {
    pub fn unless_in_conflict(&self) -> Result<&Fields, Problem> {
        if self.conflicts.names().next().is_some() {
            Err(Problem::Conflict(self.conflicts.clone()))
        } else {
            Ok(&self.values)
        }
    }
}

pub(crate) fn digest(text: &str) -> String {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}
