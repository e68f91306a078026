//! How an endpoint is reached, and its credentials. A secret is never put back into the form, and one that is left
//! empty stays as it is.

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use carteiro_api::model::Endpoint;
use carteiro_api::{EndpointPatch, Permission};
use carteiro_core::{ClientAuth, ClientCertificate, Invalid, OAuth2};

use super::page::after_saving;
use crate::forms::edit::Edited;
use crate::forms::{pem, secrets};
use crate::pages::{PageResult, SignedIn, refused, render, require};
use crate::request::fields::Fields;
use crate::request::viewer::Viewer;
use crate::response::notice::Notice;
use crate::response::problem::Problem;

const OAUTH2: [&str; 7] = ["token_url", "client_id", "client_secret", "scope", "audience", "auth", "parameters"];
/// Those that are empty whenever the form is opened, besides the client's secret.
const WRITE_ONLY: [&str; 7] = [
    "secret",
    "headers",
    "certificate_pem",
    "private_key_pem",
    "remove_headers",
    "remove_certificate",
    "remove_oauth2",
];
const AUTHS: [(&str, ClientAuth); 4] = [
    ("basic", ClientAuth::Basic),
    ("basic_raw", ClientAuth::BasicRaw),
    ("body", ClientAuth::Body),
    ("certificate", ClientAuth::Certificate),
];

#[derive(Template)]
#[template(path = "endpoints/connection.html")]
struct ConnectionPage<'a> {
    v: &'a Viewer,
    endpoint: &'a Endpoint,
    values: Fields,
    notice: Option<Notice>,
}

impl ConnectionPage<'_> {
    fn to_retype(&self) -> Vec<&str> {
        secrets::to_retype(&self.values)
    }

    /// The value and the text of each choice.
    fn auths(&self) -> [(&'static str, &'static str); 4] {
        AUTHS.map(|(name, auth)| (name, self.v.client_auth(&auth)))
    }

    /// For a box that a refusal has emptied.
    fn placeholder(&self, name: &str) -> &'static str {
        if self.to_retype().contains(&name) { self.v.t("Type it again", "Digite de novo") } else { "" }
    }
}

pub(crate) async fn show(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    require(&v, Permission::Administer)?;
    let endpoint = &v.api.endpoint(v.caller(), &key).await?;
    let values = edited(endpoint).open(&v).await?;
    Ok(render(ConnectionPage { v: &v, endpoint, values, notice: None }))
}

pub(crate) async fn save(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    require(&v, Permission::Administer)?;
    let endpoint = &v.api.endpoint(v.caller(), &key).await?;
    let edited = edited(endpoint);
    let mut edit = edited.submitted(&v).await?;
    edit.values = with_key_in_its_box(edit.values);
    let save = async {
        let form = edit.unless_in_conflict()?;
        secrets::check_retyped(form, &edited.saved)?;
        let change = changes(&edited.saved, form)?;
        Ok::<_, Problem>(v.api.change_endpoint(v.caller(), &key, change, None).await?)
    };
    match save.await {
        Ok(changed) => after_saving(&v, &changed.endpoint, changed.secret).await,
        Err(problem) => {
            let (values, notice) = (secrets::withheld(&edit.values, &edited.saved), Some(problem.notice(&v)));
            refused(&problem, Ok(render(ConnectionPage { v: &v, endpoint, values, notice })))
        }
    }
}

fn edited(endpoint: &Endpoint) -> Edited {
    Edited::endpoint(endpoint, as_fields(endpoint)).audited_as(|name| match name {
        "remove_headers" => "headers",
        "certificate_pem" | "remove_certificate" => "client_certificate",
        "remove_oauth2" => "oauth2",
        "signing" => "secret",
        _ if OAUTH2.contains(&name) => "oauth2",
        _ => name,
    })
}

fn as_fields(endpoint: &Endpoint) -> Fields {
    let ticked = |is_on| if is_on { "on" } else { "" };
    let empty = OAUTH2.into_iter().chain(WRITE_ONLY).fold(Fields::default(), |fields, name| fields.with(name, ""));
    let auth = endpoint.oauth2.as_ref().map(|oauth2| oauth2.auth).unwrap_or_default();
    let fields = empty
        .with("legacy_tls", ticked(endpoint.legacy_tls))
        .with("http2", ticked(endpoint.http2))
        .with("title_case_headers", ticked(endpoint.title_case_headers))
        .with("ca_pem", endpoint.ca_pem.as_deref().unwrap_or_default())
        .with("signing", endpoint.signing)
        .with("auth", AUTHS.iter().find(|(_, known)| *known == auth).map_or("", |(name, _)| *name));
    let Some(oauth2) = &endpoint.oauth2 else { return fields };
    let parameters = oauth2.parameters.iter().flatten().map(|(name, value)| format!("{name}={value}\n"));
    fields
        .with("token_url", &oauth2.token_url)
        .with("client_id", &oauth2.client_id)
        .with("scope", oauth2.scope.as_deref().unwrap_or_default())
        .with("audience", oauth2.audience.as_deref().unwrap_or_default())
        .with("parameters", parameters.collect::<String>())
}

/// One file often holds both the certificate and its key, and the two boxes are easily swapped.
fn with_key_in_its_box(form: Fields) -> Fields {
    let [in_certificate_box, in_key_box] = ["certificate_pem", "private_key_pem"].map(|name| form.lines(name));
    let misplaced_key = pem::private_keys(&in_certificate_box);
    if misplaced_key.is_empty() {
        return form;
    }
    let first_of = |one: String, other: String| if one.is_empty() { other } else { one };
    form.with("certificate_pem", first_of(pem::certificates(&in_certificate_box), pem::certificates(&in_key_box)))
        .with("private_key_pem", first_of(pem::private_keys(&in_key_box), misplaced_key))
}

/// Only what differs, so that the audit trail names what was changed.
fn changes(saved: &Fields, form: &Fields) -> Result<EndpointPatch, Invalid> {
    let mut change = EndpointPatch::default();
    let (differs, has) = (|name| form.lines(name) != saved.lines(name), |name| form.get(name).is_some());
    let switch = |name| differs(name).then(|| Some(has(name)));
    change.legacy_tls = switch("legacy_tls");
    change.http2 = switch("http2");
    change.title_case_headers = switch("title_case_headers");
    change.ca_pem = differs("ca_pem").then(|| has("ca_pem").then(|| form.lines("ca_pem")));
    change.signing = form.text("signing").parse().ok().filter(|_| differs("signing")).map(Some);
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
    // The list of ways always has a value, and so does not count as something typed.
    let is_typed = |name: &'static str| name != "auth" && differs(name) && has(name);
    if has("remove_oauth2") && OAUTH2.into_iter().any(is_typed) {
        return Err(Invalid::new(
            "remove_oauth2",
            "is ticked, but OAuth was also given new values. Untick it, or take them out",
            "está marcado, mas o OAuth também recebeu novos valores. Desmarque-o ou retire-os",
        ));
    } else if has("remove_oauth2") {
        change.oauth2 = Some(None);
    } else if OAUTH2.into_iter().any(differs) {
        change.oauth2 = Some(Some(oauth2(form)?));
    }
    Ok(change)
}

fn oauth2(form: &Fields) -> Result<OAuth2, Invalid> {
    Ok(OAuth2 {
        token_url: form.text("token_url").to_owned(),
        client_id: form.text("client_id").to_owned(),
        client_secret: form.get("client_secret").map(Into::into),
        scope: form.get("scope").map(str::to_owned),
        audience: form.get("audience").map(str::to_owned),
        auth: AUTHS.iter().find(|(name, _)| *name == form.text("auth")).map(|(_, auth)| *auth),
        parameters: Some(form.pairs("parameters", '=')?),
    })
}
