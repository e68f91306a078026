//! The dashboard's cookies. The script sets the zone's, and can read no other.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use carteiro_api::Api;
use chrono::TimeDelta;

pub(crate) const SESSION: &str = "carteiro_session";
pub(crate) const LANGUAGE: &str = "carteiro_language";
pub(crate) const ZONE: &str = "carteiro_zone";

pub(crate) fn get<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    // Another program on the same host may have left a cookie that is not ASCII.
    let cookies = headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|&byte| byte == b';'));
    cookies
        .filter_map(|cookie| str::from_utf8(cookie).ok())
        .find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
}

/// `Lax` and not `Strict`, so that a webhook's address pasted in a chat opens signed in.
pub(crate) fn set(api: &Api, response: &mut Response, name: &str, value: &str, lifetime: TimeDelta) {
    let secure = if api.public_url().starts_with("https:") { "; Secure" } else { "" };
    let seconds = lifetime.num_seconds();
    let cookie = format!("{name}={value}; Path=/dashboard; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    if let Ok(cookie) = HeaderValue::try_from(cookie) {
        response.headers_mut().append(SET_COOKIE, cookie);
    }
}
