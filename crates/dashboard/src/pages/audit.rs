use std::collections::HashMap;

use askama::Template;
use axum::Extension;
use carteiro_api::AuditFilters;
use carteiro_core::{EndpointKey, TenantKey};
use carteiro_store::history::EndpointLabel;
use carteiro_store::management::AuditEntry;
use serde_json::{Value, json};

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

/// Likewise for the names of an entry's details.
const DETAILS: &[(&str, &str, &str)] = &[
    ("attempt", "attempt", "tentativa"),
    ("created_after", "from", "de"),
    ("created_before", "to", "até"),
    ("event_type", "event type", "tipo de evento"),
    ("fields", "fields", "campos"),
    ("http_status", "HTTP", "HTTP"),
    ("matched", "webhooks", "webhooks"),
    ("name", "name", "nome"),
    ("outcome", "outcome", "resultado"),
    ("overlap_seconds", "seconds of overlap", "segundos de sobreposição"),
    ("role", "role", "papel"),
    ("with", "with", "com"),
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
    let endpoint_keys: Vec<_> = page.data.iter().filter_map(|entry| object(entry)?.parse().ok()).collect();
    let tenant_keys: Vec<_> = page.data.iter().filter_map(|entry| entry.tenant_key).collect();
    let endpoints = v.api.endpoint_labels(v.caller(), &endpoint_keys).await?;
    let tenants = v.api.tenant_names(v.caller(), &tenant_keys).await?;
    let pages = Pages::around(&v, &page.pagination);
    Ok(render(AuditPage { v: &v, entries: page.data, endpoints, tenants, pages }))
}

impl AuditPage<'_> {
    fn action<'a>(&self, entry: &'a AuditEntry) -> &'a str {
        match only_disabled(entry) {
            Some(true) => self.v.t("Disabled an endpoint", "Desativou um endpoint"),
            Some(false) => self.v.t("Enabled an endpoint", "Ativou um endpoint"),
            None => self.translated(ACTIONS, &entry.action),
        }
    }

    fn translated<'a>(&self, words: &[(&str, &'static str, &'static str)], name: &'a str) -> &'a str {
        let known = words.iter().find(|(known, ..)| *known == name);
        known.map_or(name, |(_, english, portuguese)| self.v.t(english, portuguese))
    }

    /// Its name, and its page if it has one.
    fn target<'a>(&'a self, entry: &'a AuditEntry) -> Option<(&'a str, Option<String>)> {
        let target = object(entry)?;
        if let Some((key, label)) = target.parse().ok().and_then(|key: EndpointKey| self.endpoints.get_key_value(&key))
        {
            return Some((label.name(), (!label.deleted).then(|| self.v.endpoint_link(key, ""))));
        }
        if let Some(name) = target.parse().ok().and_then(|key: TenantKey| self.tenants.get(&key)) {
            return Some((name, None));
        }
        let webhook = target.parse().ok().filter(|_| entry.action.starts_with("webhook."));
        Some((target, webhook.map(|key| self.v.webhook_link(&key))))
    }

    fn tenant(&self, entry: &AuditEntry) -> Option<&String> {
        self.tenants.get(&entry.tenant_key?).filter(|_| self.v.tenant.is_none())
    }

    fn details(&self, entry: &AuditEntry) -> String {
        let details = entry.details.as_object().filter(|_| only_disabled(entry).is_none()).into_iter().flatten();
        let said = details.filter(|(name, value)| *name != "endpoint_key" && !value.is_null()).map(|(name, value)| {
            let time = value.as_str().filter(|_| name.starts_with("created_")).and_then(|time| time.parse().ok());
            let value = time.map_or_else(|| plainly(value), |time| self.v.clock.moment(&time));
            format!("{}: {value}", self.translated(DETAILS, name))
        });
        said.collect::<Vec<_>>().join(" · ")
    }
}

/// A replay has no target, but may have named an endpoint.
fn object(entry: &AuditEntry) -> Option<&str> {
    entry.target.as_deref().or(entry.details["endpoint_key"].as_str())
}

/// What `disabled` became, where a change gave nothing else.
fn only_disabled(entry: &AuditEntry) -> Option<bool> {
    entry.details["disabled"].as_bool().filter(|_| entry.details["fields"] == json!(["disabled"]))
}

fn plainly(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(values) if values.len() > 10 => format!("{}, …", plainly(&values[..10].into())),
        Value::Array(values) => values.iter().map(plainly).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
