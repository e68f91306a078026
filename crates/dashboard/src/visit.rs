//! What every request for a page goes through, signed in or not.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use carteiro_api::Api;
use chrono::{TimeDelta, Utc};
use chrono_tz::Tz;
use tokio::time::timeout;

use crate::clock::Clock;
use crate::cookies;
use crate::fields::Fields;
use crate::language::Language;
use crate::problem::Problem;

pub(crate) const FORM_BYTES: usize = 256 << 10;
pub(crate) const FORM_SECONDS: u64 = 30;

/// Parameters that have their effect once, and then leave the address.
const PASSING: &[&str] = &["lang", "done", "attempt", "replayed"];

const PROTECTIONS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
];

#[derive(Clone)]
pub(crate) struct Visit {
    pub api: Api,
    pub language: Language,
    pub clock: Clock,
    pub path: String,
    pub query: Fields,
    pub form: Fields,
    pub is_post: bool,
    /// Empty if there is none.
    pub session_token: String,
}

impl Visit {
    fn new(api: Api, request: &Parts) -> Self {
        let headers = &request.headers;
        let query = Fields::parse(request.uri.query().unwrap_or_default().as_bytes());
        let chosen = query.get("lang").or(cookies::get(headers, cookies::LANGUAGE)).and_then(Language::from_tag);
        let language = chosen.or(text(headers, "accept-language").and_then(Language::preferred)).unwrap_or_default();
        let zone = cookies::get(headers, cookies::ZONE).and_then(|name| name.parse().ok()).unwrap_or(Tz::UTC);
        Self {
            api,
            language,
            clock: Clock { zone, now: Utc::now(), language },
            path: request.uri.path().to_owned(),
            query,
            form: Fields::default(),
            is_post: !request.method.is_safe(),
            session_token: cookies::get(headers, cookies::SESSION).unwrap_or_default().to_owned(),
        }
    }

    /// A text, in the viewer's language.
    pub fn t<'a>(&self, english: &'a str, portuguese: &'a str) -> &'a str {
        self.language.pick(english, portuguese)
    }

    pub fn address(&self) -> String {
        self.query.clone().without(PASSING).at(&self.path)
    }

    pub fn address_with(&self, name: &str, value: impl ToString) -> String {
        self.query.clone().without(PASSING).with(name, value).at(&self.path)
    }

    pub fn in_other_language(&self) -> String {
        self.address_with("lang", self.t("pt-BR", "en"))
    }
}

pub(crate) async fn receive(State(api): State<Api>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let mut visit = Visit::new(api, &parts);
    let mut response = match read_form(&visit, &parts.headers, body).await {
        Ok(form) => {
            visit.form = form;
            parts.extensions.insert(Arc::new(visit.clone()));
            next.run(Request::from_parts(parts, Body::empty())).await
        }
        Err(problem) => problem.into_response(),
    };
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        response = problem.page_for_stranger(&visit);
    }
    if visit.query.get("lang").is_some() {
        cookies::set(&visit.api, &mut response, cookies::LANGUAGE, visit.language.tag(), TimeDelta::days(365));
    }
    response.headers_mut().extend(PROTECTIONS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn read_form(visit: &Visit, headers: &HeaderMap, body: Body) -> Result<Fields, Problem> {
    if !visit.is_post {
        return Ok(Fields::default());
    }
    if is_from_another_site(headers, visit.api.public_url()) {
        return Err(Problem::Forged);
    }
    let read = timeout(Duration::from_secs(FORM_SECONDS), to_bytes(body, FORM_BYTES)).await;
    let body = read.ok().and_then(Result::ok).ok_or(Problem::FormPastLimits)?;
    Ok(Fields::parse(&body))
}

/// This guards the sign-in forms too, which have no session to take a token from. Over plain http, browsers send only
/// `Origin`.
fn is_from_another_site(headers: &HeaderMap, public_url: &str) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let host = origin.split_once("://").map(|(_, host)| host);
            origin != public_url.trim_end_matches('/') && host != text(headers, "host")
        }
        (None, None) => false,
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
