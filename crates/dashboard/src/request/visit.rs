//! A request for a page, by someone who is signed in or not.

use std::sync::Arc;

use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::Response;
use carteiro_api::{Api, link_address};
use chrono::{TimeDelta, Utc};
use chrono_tz::Tz;

use crate::locale::clock::Clock;
use crate::locale::language::Language;
use crate::request::cookies::{self, Jar};
use crate::request::fields::Fields;
use crate::request::frame::{FRAMES, Frame};
use crate::site::Site;

pub(crate) const FORM_BYTES: usize = 256 << 10;
pub(crate) const FORM_SECONDS: u64 = 30;
pub(crate) const LOST_FORM: &str = "lost_form";

/// What is the same for every visit.
pub(crate) struct Dashboard {
    pub api: Api,
    pub site: Site,
    pub assets_version: String,
}

#[derive(Clone)]
pub(crate) struct Visit {
    pub dashboard: Arc<Dashboard>,
    pub api: Api,
    pub language: Language,
    pub clock: Clock,
    /// As the browser has it, with the path of `public_url`.
    pub path: String,
    pub query: Fields,
    pub form: Fields,
    /// What the form that led here did.
    pub flash: Fields,
    pub is_post: bool,
    pub jar: Jar,
    /// The identity that the address names, for a page of an embedded session.
    pub frame: Option<String>,
    /// Empty if there is none.
    pub session_token: String,
}

impl Visit {
    pub fn new(dashboard: Arc<Dashboard>, request: &Parts) -> Self {
        let (headers, api) = (&request.headers, dashboard.api.clone());
        let query = Fields::parse(request.uri.query().unwrap_or_default().as_bytes());
        let (jar, frame) = jar_and_frame(&api, request, &query);
        let chosen = query.get("lang").or(jar.get(headers, cookies::LANGUAGE)).and_then(Language::from_tag);
        let language =
            chosen.or(header_text(headers, "accept-language").and_then(Language::preferred)).unwrap_or_default();
        let zone = jar.get(headers, cookies::ZONE).and_then(|name| name.parse().ok()).unwrap_or(Tz::UTC);
        let page = request.uri.path().strip_prefix("/dashboard").unwrap_or_default();
        let path = page_address(&api, frame.as_deref(), page);
        let flash = Fields::parse(jar.get(headers, cookies::FLASH).unwrap_or_default().as_bytes());
        Self {
            dashboard,
            api,
            language,
            clock: Clock { zone, now: Utc::now(), language },
            flash: if flash.text("at") == path { flash } else { Fields::default() },
            path,
            query,
            form: Fields::default(),
            is_post: !request.method.is_safe(),
            session_token: jar.get(headers, cookies::SESSION).unwrap_or_default().to_owned(),
            jar,
            frame,
        }
    }

    /// A text, in the viewer's language.
    pub fn t<'a>(&self, english: &'a str, portuguese: &'a str) -> &'a str {
        self.language.pick(english, portuguese)
    }

    /// Tells the page at `address` what was done. It goes in a cookie, so that no link can announce what did not happen.
    pub fn set_flash(&self, response: &mut Response, address: &str, name: &str, value: impl ToString) {
        let flash =
            Fields::default().with("at", address.split(['?', '#']).next().unwrap_or_default()).with(name, value);
        self.jar.set(response, cookies::FLASH, &flash.encoded(), TimeDelta::minutes(1));
    }

    /// A form was sent after its session had ended. The page for signing in says so, and passes it on to the next.
    pub fn has_lost_a_form(&self) -> bool {
        self.flash.get(LOST_FORM).or(self.form.get(LOST_FORM)).is_some()
    }

    pub fn is_embedded(&self) -> bool {
        self.jar.is_embedded
    }

    pub fn brand(&self) -> &str {
        self.dashboard.site.name.as_deref().unwrap_or("Carteiro")
    }

    /// The dashboard's address, outside any frame.
    pub fn root(&self) -> String {
        page_address(&self.api, None, "")
    }

    /// The address of what follows `/dashboard`, within this visit's frame if it has one.
    pub fn at(&self, path: &str) -> String {
        page_address(&self.api, self.frame.as_deref(), path)
    }

    pub fn asset(&self, name: &str) -> String {
        format!("{}/assets/{name}?{}", self.root(), self.dashboard.assets_version)
    }

    /// Without `lang`, which has its effect once.
    pub fn address(&self) -> String {
        self.address_with("lang", "")
    }

    pub fn address_with(&self, name: &str, value: impl ToString) -> String {
        self.query.clone().without(&["lang"]).with(name, value).at(&self.path)
    }

    pub fn in_other_language(&self) -> String {
        self.address_with("lang", self.t("pt-BR", "en"))
    }
}

fn page_address(api: &Api, frame: Option<&str>, page: &str) -> String {
    let frame = frame.map(|identity| format!("{FRAMES}/{identity}")).unwrap_or_default();
    format!("{}/dashboard{frame}{page}", api.public_path())
}

/// On the platform's own site a browser sends both jars' cookies everywhere, so they cannot say which one is meant.
fn jar_and_frame(api: &Api, request: &Parts, query: &Fields) -> (Jar, Option<String>) {
    let destination = header_text(&request.headers, "sec-fetch-dest");
    let own =
        Jar { is_embedded: false, is_https: api.public_url().starts_with("https:"), path: page_address(api, None, "") };
    let embedded = Jar { is_embedded: true, ..own.clone() };
    let has_session = |jar: &Jar| jar.get(&request.headers, cookies::SESSION).is_some();
    let is_embedded = match (request.uri.path(), request.extensions.get()) {
        ("/dashboard/link", _) => query.text("token").starts_with(link_address::EMBEDDED),
        ("/dashboard/sign-in", _) => destination == Some("iframe") && request.method.is_safe(),
        (_, Some(Frame(identity))) => return (embedded, Some(identity.clone())),
        // A program that has followed an embedded link is no browser, and has no tabs to tell apart.
        (_, None) => destination.is_none() && has_session(&embedded) && !has_session(&own),
    };
    (if is_embedded { embedded } else { own }, None)
}

pub(crate) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
