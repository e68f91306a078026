//! The dashboard's cookies. The script sets the zone's, and can read no other.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use chrono::TimeDelta;

use crate::visit::Visit;

pub(crate) const SESSION: &str = "carteiro_session";
pub(crate) const LANGUAGE: &str = "carteiro_language";
pub(crate) const ZONE: &str = "carteiro_zone";
/// What a form has just done, for the page that it leads to.
pub(crate) const DONE: &str = "carteiro_done";

/// An embedded dashboard has cookies of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Jar {
    Own,
    Embedded,
}

impl Jar {
    pub fn get<'a>(self, headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
        // Another program on the same host may have left a cookie that is not ASCII.
        let cookies = headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|&byte| byte == b';'));
        cookies
            .filter_map(|cookie| str::from_utf8(cookie).ok())
            .find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix(self.suffix())?.strip_prefix('='))
    }

    pub fn set(self, v: &Visit, response: &mut Response, name: &str, value: &str, lifetime: TimeDelta) {
        let (suffix, seconds) = (self.suffix(), lifetime.num_seconds());
        let cookie =
            format!("{name}{suffix}={value}; Path={}; Max-Age={seconds}; HttpOnly; {}", v.root(), self.reach(v));
        if let Ok(cookie) = HeaderValue::try_from(cookie) {
            response.headers_mut().append(SET_COOKIE, cookie);
        }
    }

    pub fn clear(self, v: &Visit, response: &mut Response, name: &str) {
        self.set(v, response, name, "", TimeDelta::zero());
    }

    pub fn suffix(self) -> &'static str {
        if self == Self::Embedded { "_embedded" } else { "" }
    }

    pub fn reach(self, v: &Visit) -> &'static str {
        match self {
            // A browser that blocks third-party cookies keeps this kind, apart for each site that frames it.
            Self::Embedded => "SameSite=None; Secure; Partitioned",
            // Not `Strict`, so that a webhook's address pasted in a chat opens signed in.
            Self::Own if v.api.public_url().starts_with("https:") => "SameSite=Lax; Secure",
            Self::Own => "SameSite=Lax",
        }
    }
}
