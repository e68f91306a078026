//! How an endpoint is reached, and its credentials. A secret is never put back into the form, and one that is left
//! empty stays as it is.

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use carteiro_api::model::Endpoint;
use carteiro_api::{EndpointPatch, Permission};
use carteiro_core::{ClientAuth, ClientCertificate, Invalid};
use serde_json::json;

use crate::forms::edit::Edit;
use crate::pages::endpoints::page::redirect_after_saving;
use crate::pages::{PageResult, SignedIn, refused, render, require};
use crate::request::fields::Fields;
use crate::request::viewer::Viewer;
use crate::response::notice::Notice;
use crate::response::problem::Problem;

const OAUTH2: [&str; 5] = ["token_url", "client_id", "scope", "audience", "auth"];

#[derive(Template)]
#[template(path = "endpoints/connection.html")]
struct ConnectionPage<'a> {
    v: &'a Viewer,
    endpoint: &'a Endpoint,
    values: &'a Fields,
    notice: Option<Notice>,
}

pub(crate) async fn show(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    require(&v, Permission::Administer)?;
    let endpoint = &v.api.endpoint(v.caller(), &key).await?;
    Ok(render(ConnectionPage { v: &v, endpoint, values: &Edit::open(as_fields(endpoint)), notice: None }))
}

pub(crate) async fn save(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    require(&v, Permission::Administer)?;
    let endpoint = &v.api.endpoint(v.caller(), &key).await?;
    let edit = Edit::of(&as_fields(endpoint), &v.form);
    let save = async {
        let change = changes(endpoint, edit.unless_in_conflict()?)?;
        Ok::<_, Problem>(v.api.patch_endpoint(v.caller(), &key, change).await?)
    };
    match save.await {
        Ok(saved) => redirect_after_saving(&v, &saved),
        Err(problem) => {
            let page = ConnectionPage { v: &v, endpoint, values: &edit.values, notice: Some(problem.notice(&v)) };
            refused(&problem, Ok(render(page)))
        }
    }
}

fn as_fields(endpoint: &Endpoint) -> Fields {
    let ticked = |is_on| if is_on { "on" } else { "" };
    let fields = Fields::default()
        .with("legacy_tls", ticked(endpoint.legacy_tls))
        .with("http2", ticked(endpoint.http2))
        .with("title_case_headers", ticked(endpoint.title_case_headers))
        .with("ca_pem", endpoint.ca_pem.as_deref().unwrap_or_default())
        .with("auth", "basic");
    let Some(oauth2) = &endpoint.oauth2 else {
        return fields.with("token_url", "").with("client_id", "").with("scope", "").with("audience", "");
    };
    fields
        .with("token_url", &oauth2.token_url)
        .with("client_id", &oauth2.client_id)
        .with("scope", oauth2.scope.as_deref().unwrap_or_default())
        .with("audience", oauth2.audience.as_deref().unwrap_or_default())
        .with("auth", if oauth2.auth == ClientAuth::Body { "body" } else { "basic" })
}

/// Only what differs, so that the audit trail names what was changed.
fn changes(endpoint: &Endpoint, form: &Fields) -> Result<EndpointPatch, Invalid> {
    let (saved, mut change) = (as_fields(endpoint), EndpointPatch::default());
    let (differs, has) = (|name| form.lines(name) != saved.lines(name), |name| form.get(name).is_some());
    let switch = |name| differs(name).then(|| Some(has(name)));
    change.legacy_tls = switch("legacy_tls");
    change.http2 = switch("http2");
    change.title_case_headers = switch("title_case_headers");
    change.ca_pem = differs("ca_pem").then(|| has("ca_pem").then(|| form.lines("ca_pem")));
    change.secret = form.get("secret").map(str::to_owned);
    change.allow_short_secret = Some(has("allow_short_secret"));
    if has("headers") || has("remove_headers") {
        change.headers = Some(Some(form.headers("headers")?));
    }
    if has("certificate_pem") || has("private_key_pem") {
        let (certificate_pem, private_key_pem) = (form.lines("certificate_pem"), form.lines("private_key_pem").into());
        change.client_certificate = Some(Some(ClientCertificate { certificate_pem, private_key_pem }));
    } else if has("remove_certificate") {
        change.client_certificate = Some(None);
    }
    if has("remove_oauth2") {
        change.oauth2 = Some(None);
    } else if has("client_secret") || OAUTH2.into_iter().any(differs) {
        let mut oauth2 = json!({"client_secret": form.text("client_secret")});
        OAUTH2.into_iter().for_each(|name| oauth2[name] = form.text(name).into());
        let unknown = |_| Invalid::new("oauth2.auth", "must be basic or body", "deve ser basic ou body");
        change.oauth2 = Some(serde_json::from_value(oauth2).map_err(unknown)?);
    }
    Ok(change)
}
