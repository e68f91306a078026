//! The routes. Each is one [`Operation`], from which both the router and the OpenAPI document are made.

mod access;
mod answers;
pub(crate) mod body;
mod call;
mod catalogues;
mod dashboard_links;
mod endpoints;
mod events;
pub(crate) mod json;
mod operation;
mod publishing;
mod publishing_input;
pub(crate) mod query;
mod streaming;
mod tenants;
mod webhooks;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};

pub(crate) use answers::Answers;
pub(crate) use call::{Answer, Call, created, ok};
pub(crate) use operation::{Access, Content, Operation, Schema, schema};
pub(crate) use streaming::BodyBudget;

use crate::{Api, Error, Fault, openapi, pluggy};

/// By the heading that they have in the reference.
pub(crate) fn operations() -> Vec<(&'static str, Vec<Operation>)> {
    vec![
        ("Publishing", publishing::operations()),
        ("Webhooks", webhooks::operations()),
        ("Events", events::operations()),
        ("Endpoints", endpoints::operations()),
        ("Tenants and applications", tenants::operations()),
        ("Keys and audit", access::operations()),
        ("Dashboard", dashboard_links::operations()),
        ("Profiles and event types", catalogues::operations()),
        ("Pluggy-style API", pluggy::operations()),
    ]
}

/// Answers every path: those that it does not know, with an error of the API's shape.
pub fn router(api: Api) -> Router {
    let mut router =
        Router::new().route("/openapi.json", get(openapi::document)).route("/docs", get(openapi::reference));
    for operation in operations().into_iter().flat_map(|(_, operations)| operations) {
        let Ok(method) = MethodFilter::try_from(operation.method.clone()) else { continue };
        let (path, operation) = (operation.path, std::sync::Arc::new(operation));
        let serve = move |State(api): State<Api>, request: Request| async move {
            let response = operation.serve(api.clone(), request).await;
            api.0.answers.count(response)
        };
        router = router.route(path, on(method, serve));
    }
    router
        .method_not_allowed_fallback(|State(api): State<Api>, request: Request| async move {
            api.0.answers.count(refuse(request, Fault::WrongMethod))
        })
        .fallback(|State(api): State<Api>, request: Request| async move {
            api.0.answers.count(refuse(request, Fault::NoSuchRoute))
        })
        .with_state(api)
}

/// For a process that has not reached Postgres yet: every request gets 503.
pub fn unavailable() -> Router {
    Router::new().fallback(async |request: Request| refuse(request, Fault::Unavailable))
}

fn refuse(request: Request, fault: Fault) -> Response {
    let (parts, body) = request.into_parts();
    drop(body::RequestBody::new(&parts.headers, body));
    let error = Error::from(fault);
    let is_pluggy = parts.uri.path().starts_with(pluggy::BASE);
    if is_pluggy { pluggy::refusal(&error) } else { error.into_response() }
}
