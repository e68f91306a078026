//! Leads each request to its route, and gives a refusal the shape that its caller expects.

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};

use crate::http_layer::body::RequestBody;
use crate::http_layer::operation::Access;
use crate::{Api, Error, Fault, openapi, pluggy, route_table};

/// Answers every path: those that it does not know, with an error of the API's shape.
pub fn router(api: Api) -> Router {
    let mut router =
        Router::new().route("/openapi.json", get(openapi::document)).route("/docs", get(openapi::reference));
    for operation in route_table::operations().into_iter().flat_map(|(_, operations)| operations) {
        let Ok(method) = MethodFilter::try_from(operation.method.clone()) else { continue };
        let (path, operation) = (operation.path, std::sync::Arc::new(operation));
        let serve = move |State(api): State<Api>, request: Request| async move {
            let response = operation.serve(api.clone(), request).await.unwrap_or_else(|error| match operation.access {
                Access::Key(_) => error.into_response(),
                Access::PluggyCredentials | Access::PluggyToken => pluggy::refusal(&error),
            });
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
    drop(RequestBody::new(&parts.headers, body));
    let error = Error::from(fault);
    let is_pluggy = parts.uri.path().starts_with(pluggy::BASE);
    if is_pluggy { pluggy::refusal(&error) } else { error.into_response() }
}
