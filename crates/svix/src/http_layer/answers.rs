//! What a handler gives.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::Serialize;

use super::Refusal;

pub(crate) type Answer = Result<Response, Refusal>;

pub(crate) fn answer(status: StatusCode, body: impl Serialize) -> Answer {
    Ok((status, Json(body)).into_response())
}

pub(crate) fn ok(body: impl Serialize) -> Answer {
    answer(StatusCode::OK, body)
}

pub(crate) fn no_content() -> Answer {
    Ok(StatusCode::NO_CONTENT.into_response())
}
