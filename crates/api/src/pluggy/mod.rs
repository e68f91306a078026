//! The Pluggy-style API, for clients written for Malvo or Pluggy. What it calls a webhook is an endpoint of the
//! application that signed in.

mod tokens;
mod webhooks;

use axum::response::Response;
use http::Method;
use serde::Serialize;

use self::tokens::{PluggyCredentials, PluggyToken};
use self::webhooks::{NewPluggyWebhook, PluggyDeleted, PluggyWebhook, PluggyWebhookChange, PluggyWebhooks};
use crate::Error;
use crate::Fault::{EndpointNotFound, TooManyEndpoints};
use crate::http_layer::operation::{Access, Operation};

pub(crate) const BASE: &str = "/compat/pluggy";
const ALL: &str = "/compat/pluggy/webhooks";
const ONE: &str = "/compat/pluggy/webhooks/{id}";

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PluggyError<'a> {
    /// The HTTP status.
    code: u16,
    message: &'a str,
    /// The stable code that the same error has under `/v1`.
    code_description: &'a str,
}

impl<'a> PluggyError<'a> {
    pub fn of(error: &'a Error) -> Self {
        Self { code: error.status().as_u16(), message: &error.description, code_description: error.fault.code() }
    }
}

pub(crate) fn refusal(error: &Error) -> Response {
    error.respond_with(PluggyError::of(error))
}

pub(crate) fn operations() -> Vec<Operation> {
    vec![
        Operation::with_access(
            Method::POST,
            "/compat/pluggy/auth",
            "pluggyAuth",
            Access::PluggyCredentials,
            tokens::sign_in,
        )
        .summary("Sign in as an application")
        .takes::<PluggyCredentials>()
        .gives::<PluggyToken>(200, "A token for `X-API-KEY`, good for 2 hours."),
        Operation::with_access(Method::POST, ALL, "pluggyCreateWebhook", Access::PluggyToken, webhooks::create)
            .summary("Create an endpoint of the application")
            .description(
                "It has the `malvo` profile. At most five for one event. Its signing secret comes from \
                 `/v1/endpoints/{id}/rotate-secret`.",
            )
            .repeatable()
            .takes::<NewPluggyWebhook>()
            .gives::<PluggyWebhook>(201, "The endpoint.")
            .fails(&[TooManyEndpoints]),
        Operation::with_access(Method::GET, ALL, "pluggyListWebhooks", Access::PluggyToken, webhooks::list)
            .summary("List the application's endpoints")
            .gives::<PluggyWebhooks>(200, "All of them, oldest first, on one page."),
        Operation::with_access(Method::GET, ONE, "pluggyGetWebhook", Access::PluggyToken, webhooks::get)
            .summary("Get an endpoint of the application")
            .gives::<PluggyWebhook>(200, "The endpoint.")
            .fails(&[EndpointNotFound]),
        Operation::with_access(Method::PATCH, ONE, "pluggyUpdateWebhook", Access::PluggyToken, webhooks::update)
            .summary("Change an endpoint of the application")
            .takes::<PluggyWebhookChange>()
            .gives::<PluggyWebhook>(200, "The endpoint as it is now.")
            .fails(&[EndpointNotFound]),
        Operation::with_access(Method::DELETE, ONE, "pluggyDeleteWebhook", Access::PluggyToken, webhooks::delete)
            .summary("Delete an endpoint of the application")
            .gives::<PluggyDeleted>(200, "Deleted.")
            .fails(&[EndpointNotFound]),
    ]
}
