//! `Retry-After`, which holds seconds or a date.

use std::time::Duration;

use chrono::{DateTime, Utc};
use http::HeaderMap;
use http::header::RETRY_AFTER;

pub(super) fn read(headers: &HeaderMap, now: DateTime<Utc>) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Duration::from_secs(value.parse().unwrap_or(u64::MAX)));
    }
    // HTTP's three forms, and then e-mail's, which may have another zone than GMT.
    let date = httpdate::parse_http_date(value).map(DateTime::<Utc>::from);
    (date.or_else(|_| DateTime::parse_from_rfc2822(value).map(|date| date.to_utc())).ok()? - now).to_std().ok()
}
