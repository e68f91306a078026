//! An audit entry, as a person reads it.

use carteiro_api::model::AuditEntry;
use carteiro_core::{ActorType, Role};
use serde_json::{Value, json};

use crate::request::visit::Visit;

/// An action that is not here shows as the API names it.
pub(super) const ACTIONS: &[(&str, &str, &str)] = &[
    ("webhook.redeliver", "Redelivered a webhook", "Reentregou um webhook"),
    ("webhook.resend", "Resent a webhook", "Reenviou um webhook"),
    ("webhook.cancel", "Cancelled webhooks", "Cancelou webhooks"),
    ("webhook.replay", "Replayed webhooks", "Reenviou webhooks em lote"),
    ("endpoint.create", "Added an endpoint", "Cadastrou um endpoint"),
    ("endpoint.update", "Changed an endpoint", "Alterou um endpoint"),
    ("endpoint.delete", "Deleted an endpoint", "Excluiu um endpoint"),
    ("endpoint.test", "Sent a test", "Enviou um teste"),
    ("endpoint.rotate_secret", "Rotated a secret", "Trocou um segredo"),
    ("webhook.expunge_response", "Erased a receiver's answer", "Apagou a resposta de um receptor"),
    ("dashboard.sign_in", "Signed in", "Entrou no painel"),
    ("dashboard_link.create", "Made a dashboard link", "Criou um link do painel"),
    ("dashboard_session.end", "Ended dashboard sessions", "Encerrou sessões do painel"),
    ("key.create", "Made a key", "Criou uma chave"),
    ("key.revoke", "Revoked a key", "Revogou uma chave"),
    ("application.create", "Added an application", "Cadastrou uma aplicação"),
    ("application.update", "Changed an application", "Alterou uma aplicação"),
    ("application.rotate_secret", "Rotated an application's secret", "Trocou o segredo de uma aplicação"),
    ("application.delete", "Deleted an application", "Excluiu uma aplicação"),
    ("tenant.create", "Added a tenant", "Cadastrou um tenant"),
    ("tenant.update", "Changed a tenant", "Alterou um tenant"),
    ("tenant.close", "Closed a tenant", "Encerrou um tenant"),
    ("tenant.erase", "Erased a tenant", "Apagou um tenant"),
    ("event.erase", "Erased an event", "Apagou um evento"),
    ("profile.create", "Made a profile", "Criou um perfil"),
    ("event_type.create", "Added to the catalogue", "Incluiu no catálogo"),
    ("event_type.update", "Changed the catalogue", "Alterou o catálogo"),
    ("event_type.delete", "Removed from the catalogue", "Removeu do catálogo"),
    ("profile.update", "Changed a profile", "Alterou um perfil"),
    ("certificate.create", "Added a certificate", "Cadastrou um certificado"),
    ("certificate.renew", "Renewed a certificate", "Renovou um certificado"),
    ("certificate.delete", "Deleted a certificate", "Excluiu um certificado"),
    ("endpoint.backfill", "Sent past events", "Enviou eventos anteriores"),
    ("event.withdraw", "Withdrew events", "Retirou eventos"),
    ("event.redact", "Redacted events", "Removeu dados de eventos"),
    ("job.stop", "Stopped a job", "Interrompeu uma tarefa"),
    ("pause.create", "Paused deliveries", "Pausou entregas"),
    ("pause.lift", "Lifted a pause", "Retirou uma pausa"),
    ("endpoint.read_secret", "Read a secret", "Leu um segredo"),
    ("endpoint.read_headers", "Read custom headers", "Leu cabeçalhos personalizados"),
    ("portal_token.create", "Made a portal token", "Criou um token do portal"),
    ("portal_token.revoke", "Revoked portal tokens", "Revogou tokens do portal"),
];

/// Likewise for the names and values of an entry's details, where they are no field of a form.
const WORDS: &[(&str, &str, &str)] = &[
    ("all_tenants", "All tenants", "Todos os tenants"),
    ("attempt", "Attempt", "Tentativa"),
    ("expires_at", "Expires", "Expira em"),
    ("fields", "Fields", "Campos"),
    ("http_status", "HTTP", "HTTP"),
    ("matched", "Webhooks", "Webhooks"),
    ("outcome", "Outcome", "Resultado"),
    ("private", "Private", "Privado"),
    ("role", "Role", "Papel"),
    ("support", "Support", "Suporte"),
    ("tenant_keys", "Tenants", "Tenants"),
    ("webhook_keys", "Webhooks", "Webhooks"),
    ("with", "With", "Com"),
    ("key", "a key", "uma chave"),
    ("link", "a link", "um link"),
];

/// Those that the row already shows, or links to.
const OMITTED: [&str; 4] = ["endpoint_key", "job_key", "kind", "disabled"];

pub(super) fn action<'a>(v: &Visit, entry: &'a AuditEntry) -> &'a str {
    match only_disabled(entry) {
        Some(true) => v.t("Disabled an endpoint", "Desativou um endpoint"),
        Some(false) => v.t("Enabled an endpoint", "Ativou um endpoint"),
        None => translated(v, ACTIONS, &entry.action),
    }
}

/// A line for each field that changed, or else one for all the details.
pub(super) fn details(v: &Visit, entry: &AuditEntry) -> Vec<String> {
    let members =
        |object: &'_ Value| object.as_object().filter(|_| only_disabled(entry).is_none()).cloned().unwrap_or_default();
    let change = |(name, change): (String, Value)| match ["from", "to"].map(|end| plainly(v, &name, &change[end])) {
        [from, to] if from == to => format!("{}: {}", label(v, &name), v.t("changed", "alterado")),
        [from, to] => format!("{}: {from} → {to}", label(v, &name)),
    };
    let mut lines: Vec<_> = members(&entry.changes).into_iter().map(change).collect();
    let is_said = |(name, value): &(String, Value)| {
        !OMITTED.contains(&name.as_str()) && !value.is_null() && (name != "fields" || lines.is_empty())
    };
    let said = members(&entry.details).into_iter().filter(is_said);
    let said: Vec<_> =
        said.map(|(name, value)| format!("{}: {}", label(v, &name), plainly(v, &name, &value))).collect();
    lines.extend((!said.is_empty()).then(|| said.join(" · ")));
    lines
}

/// What the actor came by, which its name cannot prove.
pub(super) fn credential(v: &Visit, entry: &AuditEntry) -> Option<String> {
    let way = match entry.actor.actor_type {
        Some(ActorType::User) => Some(v.t("dashboard link", "link do painel").to_owned()),
        Some(ActorType::Portal) => Some(v.t("portal token", "token do portal").to_owned()),
        _ => None,
    };
    let key = entry.actor.key_id.map(|id| format!("{} {id}", v.t("key", "chave")));
    way.into_iter().chain(key).reduce(|way, key| format!("{way}, {key}"))
}

fn translated<'a>(v: &Visit, words: &[(&str, &'static str, &'static str)], name: &'a str) -> &'a str {
    let known = words.iter().find(|(known, ..)| *known == name);
    known.map_or(name, |(_, english, portuguese)| v.t(english, portuguese))
}

fn label<'a>(v: &Visit, name: &'a str) -> &'a str {
    translated(v, WORDS, v.label(name))
}

/// What `disabled` became, where a change gave nothing else.
fn only_disabled(entry: &AuditEntry) -> Option<bool> {
    entry.details["disabled"].as_bool().filter(|_| entry.details["fields"] == json!(["disabled"]))
}

fn plainly(v: &Visit, name: &str, value: &Value) -> String {
    match value {
        Value::Null => "–".to_owned(),
        Value::Bool(true) => v.t("yes", "sim").to_owned(),
        Value::Bool(false) => v.t("no", "não").to_owned(),
        Value::Array(values) if values.len() > 10 => format!("{}, …", plainly(v, name, &values[..10].into())),
        Value::Array(values) => values.iter().map(|value| plainly(v, name, value)).collect::<Vec<_>>().join(", "),
        Value::String(text) => match name {
            "fields" | "with" => label(v, text).to_owned(),
            "status" => v.statuses(text),
            "role" => text.parse::<Role>().map_or(text.as_str(), |role| v.role(&role)).to_owned(),
            "outcome" if text == "success" => v.t("delivered", "entregue").to_owned(),
            "outcome" => v.t("failed", "falhou").to_owned(),
            "created_after" | "created_before" | "expires_at" => {
                text.parse().map_or(text.clone(), |time| v.clock.moment(&time))
            }
            _ if text.chars().nth(300).is_some() => format!("{text:.300}…"),
            _ => text.clone(),
        },
        other => other.to_string(),
    }
}
