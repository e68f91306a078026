//! A template as a response.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

pub(crate) fn render(page: impl Template) -> Response {
    match page.render() {
        // A browser reads a bare CR as LF, and what is copied would then not be what was signed.
        Ok(html) => Html(html.replace('\r', "&#13;")).into_response(),
        Err(error) => {
            tracing::error!(%error, "a dashboard page could not be drawn");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}
