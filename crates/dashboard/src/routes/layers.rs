//! What a request goes through on its way to a page: `receive` for every one, then `admit` where it must be signed in.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use carteiro_api::model::Paging;
use carteiro_api::{Api, Fault};
use chrono::TimeDelta;
use tokio::time::timeout;

use crate::request::cookies;
use crate::request::fields::Fields;
use crate::request::viewer::Viewer;
use crate::request::visit::{Dashboard, FORM_BYTES, FORM_SECONDS, LOST_FORM, Visit, header_text};
use crate::response::problem::Problem;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'";

const IN_BANNER: Paging = Paging::Cursor { after: None, size: 5 };

const PROTECTIONS: [(HeaderName, &str); 3] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

pub(crate) async fn receive(State(dashboard): State<Arc<Dashboard>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let mut visit = Visit::new(dashboard, &parts);
    let mut response = match read_form(&visit, &parts.headers, body).await {
        Ok(form) => {
            visit.form = form;
            parts.extensions.insert(Arc::new(visit.clone()));
            next.run(Request::from_parts(parts, Body::empty())).await
        }
        Err(problem) => problem.into_response(),
    };
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        response = problem.signed_out_page(&visit);
    }
    if visit.query.get("lang").is_some() {
        visit.jar.set(&mut response, cookies::LANGUAGE, visit.language.tag(), TimeDelta::days(365));
    }
    if !visit.is_post && visit.flash.get("at").is_some() {
        visit.jar.clear(&mut response, cookies::FLASH);
    }
    protect(&visit, response.headers_mut());
    response
}

fn protect(visit: &Visit, headers: &mut HeaderMap) {
    headers.extend(PROTECTIONS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    let mut ancestors = visit.dashboard.site.embed_origins.join(" ");
    if !visit.is_embedded() || ancestors.is_empty() {
        ancestors = "'none'".to_owned();
        headers.insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    }
    let policy = HeaderValue::try_from(format!("{POLICY}; frame-ancestors {ancestors}"));
    let strictest = HeaderValue::from_static("default-src 'none'; frame-ancestors 'none'");
    headers.insert(header::CONTENT_SECURITY_POLICY, policy.unwrap_or(strictest));
}

async fn read_form(visit: &Visit, headers: &HeaderMap, body: Body) -> Result<Fields, Problem> {
    if !visit.is_post {
        return Ok(Fields::default());
    }
    if is_from_another_site(headers, &visit.api) {
        return Err(Problem::Forged);
    }
    let size = body.size_hint().exact().map_or(FORM_BYTES, |size| size.min(FORM_BYTES as u64) as usize);
    visit.api.reserve_upload(size).await?;
    let read = timeout(Duration::from_secs(FORM_SECONDS), to_bytes(body, FORM_BYTES)).await;
    let body = read.ok().and_then(Result::ok).ok_or(Problem::FormPastLimits)?;
    Ok(Fields::parse(&body))
}

/// This guards the sign-in forms too, which have no session to take a token from. Over plain http, browsers send only
/// `Origin`.
fn is_from_another_site(headers: &HeaderMap, api: &Api) -> bool {
    match (header_text(headers, "sec-fetch-site"), header_text(headers, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let host = origin.split_once("://").map(|(_, host)| host);
            format!("{origin}{}", api.public_path()) != api.public_url().trim_end_matches('/')
                && host != header_text(headers, "host")
        }
        (None, None) => false,
    }
}

pub(crate) async fn admit(
    Extension(visit): Extension<Arc<Visit>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let session = match visit.api.session(&visit.session_token).await {
        Err(error) if error.fault == Fault::NoValidKey => return Ok(to_sign_in(&visit)),
        session => session?,
    };
    if visit.frame.as_ref().is_some_and(|expected| *expected != session.identity) {
        return Ok(to_sign_in(&visit));
    }
    if visit.is_post && !session.accepts(visit.form.text("csrf")) {
        return Err(Problem::Forged);
    }
    let own = session.caller.tenant_key().map(|key| key.to_string());
    let tenant = match visit.query.get("tenant_key").or(own.as_deref()) {
        Some(named) => Some(visit.api.tenant(&session.caller, named).await?),
        None => None,
    };
    let named = tenant.as_ref().map(|tenant| tenant.tenant_key.to_string());
    let pauses = visit.api.pauses(&session.caller, named.as_deref(), IN_BANNER).await?.data;
    let restored = visit.api.is_restore_held().await?;
    let viewer = Arc::new(Viewer { visit: Visit::clone(&visit), session, tenant, pauses, restored });
    request.extensions_mut().insert(viewer.clone());
    let mut response = next.run(request).await;
    Ok(response.extensions_mut().remove::<Problem>().map_or(response, |problem| problem.page(&viewer)))
}

fn to_sign_in(visit: &Visit) -> Response {
    let address = visit.address();
    let next = address.strip_prefix(visit.api.public_path());
    let next = next.filter(|address| !visit.is_embedded() && !["/dashboard", "/dashboard/sign-out"].contains(address));
    let sign_in = format!("{}/sign-in", visit.root());
    let mut response =
        Redirect::to(&Fields::default().with("next", next.unwrap_or_default()).at(&sign_in)).into_response();
    if visit.is_post && visit.path != visit.at("/sign-out") {
        visit.set_flash(&mut response, &sign_in, LOST_FORM, "on");
    }
    response
}
