use std::collections::HashMap;

use askama::Template;
use axum::Extension;
use carteiro_api::AuditFilters;
use carteiro_core::{EndpointKey, TenantKey};
use carteiro_store::history::EndpointLabel;
use carteiro_store::management::AuditEntry;
use serde_json::Value;

use super::paging::Pages;
use super::{Outcome, SignedIn, render};
use crate::viewer::Viewer;

/// An action that is not here shows as the API names it.
const ACTIONS: &[(&str, &str, &str)] = &[
    ("webhook.redeliver", "Redelivered a webhook", "Reentregou um webhook"),
    ("webhook.resend", "Resent a webhook", "Reenviou um webhook"),
    ("webhook.cancel", "Cancelled a webhook", "Cancelou um webhook"),
    ("webhook.replay", "Replayed webhooks", "Reenviou webhooks em lote"),
    ("endpoint.create", "Added an endpoint", "Cadastrou um endpoint"),
    ("endpoint.update", "Changed an endpoint", "Alterou um endpoint"),
    ("endpoint.delete", "Deleted an endpoint", "Excluiu um endpoint"),
    ("endpoint.test", "Sent a test", "Enviou um teste"),
    ("endpoint.rotate_secret", "Rotated a secret", "Trocou um segredo"),
    ("dashboard.sign_in", "Signed in", "Entrou no painel"),
    ("dashboard_link.create", "Made a dashboard link", "Criou um link do painel"),
    ("key.create", "Made a key", "Criou uma chave"),
    ("key.revoke", "Revoked a key", "Revogou uma chave"),
    ("application.create", "Added an application", "Cadastrou uma aplicação"),
    ("application.update", "Changed an application", "Alterou uma aplicação"),
    ("application.delete", "Deleted an application", "Excluiu uma aplicação"),
    ("tenant.create", "Added a tenant", "Cadastrou um tenant"),
    ("tenant.update", "Changed a tenant", "Alterou um tenant"),
    ("tenant.erase", "Erased a tenant", "Apagou um tenant"),
    ("event.erase", "Erased an event", "Apagou um evento"),
    ("profile.create", "Made a profile", "Criou um perfil"),
    ("event_type.create", "Added to the catalogue", "Incluiu no catálogo"),
    ("event_type.update", "Changed the catalogue", "Alterou o catálogo"),
    ("event_type.delete", "Removed from the catalogue", "Removeu do catálogo"),
];

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage<'a> {
    v: &'a Viewer,
    entries: Vec<AuditEntry>,
    endpoints: HashMap<EndpointKey, EndpointLabel>,
    tenants: HashMap<TenantKey, String>,
    pages: Pages,
}

pub(crate) async fn show(Extension(v): SignedIn) -> Outcome {
    let filters = AuditFilters { tenant_key: v.tenant_key(), ..AuditFilters::default() };
    let page = v.api.audit(v.caller(), &filters, Pages::wanted(&v)?).await?;
    let endpoint_keys: Vec<_> = page.data.iter().filter_map(|entry| entry.target.as_ref()?.parse().ok()).collect();
    let tenant_keys: Vec<_> = page.data.iter().filter_map(|entry| entry.tenant_key).collect();
    let endpoints = v.api.endpoint_labels(v.caller(), &endpoint_keys).await?;
    let tenants = v.api.tenant_names(v.caller(), &tenant_keys).await?;
    let pages = Pages::around(&v, &page.pagination);
    Ok(render(AuditPage { v: &v, entries: page.data, endpoints, tenants, pages }))
}

impl AuditPage<'_> {
    fn action<'a>(&self, entry: &'a AuditEntry) -> &'a str {
        let known = ACTIONS.iter().find(|(action, ..)| *action == entry.action);
        known.map_or(&entry.action, |(_, english, portuguese)| self.v.t(english, portuguese))
    }

    /// Its name, and its page if it has one.
    fn target<'a>(&'a self, entry: &'a AuditEntry) -> Option<(&'a str, Option<String>)> {
        let target = entry.target.as_deref()?;
        if let Some((key, label)) = target.parse().ok().and_then(|key: EndpointKey| self.endpoints.get_key_value(&key))
        {
            return Some((label.name(), (!label.deleted).then(|| self.v.endpoint_link(key, ""))));
        }
        let webhook = target.parse().ok().filter(|_| entry.action.starts_with("webhook."));
        Some((target, webhook.map(|key| self.v.webhook_link(&key))))
    }

    fn tenant(&self, entry: &AuditEntry) -> Option<&String> {
        self.tenants.get(&entry.tenant_key?).filter(|_| self.v.tenant.is_none())
    }

    fn details(&self, entry: &AuditEntry) -> String {
        let given = entry.details.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        given.map(|(name, value)| format!("{name}: {}", plainly(value))).collect::<Vec<_>>().join(" · ")
    }
}

fn plainly(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(values) if values.len() > 10 => format!("{}, …", plainly(&values[..10].into())),
        Value::Array(values) => values.iter().map(plainly).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
