//! The Svix-style API, under `/compat/svix`: Svix's paths, shapes and errors over the actions of `carteiro-api`. It may
//! depend on that crate and on `carteiro-core`.

mod apps;
mod endpoints;
mod event_types;
mod fields;
mod http_layer;
mod import;
mod messages;
mod routes;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{RawPathParams, Request, State};
use axum::response::IntoResponse;
use axum::routing::{any, on};
use carteiro_api::adapter::Incoming;
use carteiro_api::{Api, Fault};
use http::StatusCode;
use tower_http::cors::{AllowHeaders, AllowMethods, Any, CorsLayer};

use crate::http_layer::Refusal;

const EVERY_PATH: &str = "/compat/svix/{*rest}";
/// Given a server URL that ends with a slash, the Node clients keep it and add their own.
const ROOTS: [&str; 2] = ["/compat/svix", "/compat/svix/"];
const PREFLIGHT_LIFETIME: Duration = Duration::from_secs(600);

/// Answers every path under `/compat/svix`.
pub fn router(api: Api) -> Router {
    let mut router = Router::new();
    for route in routes::served() {
        let (method, paths, route) = (route.method, paths(route.path), Arc::new(route));
        let serve = move |State(api): State<Api>, path: Result<RawPathParams, _>, request: Request| async move {
            let answer = route.serve(api.clone(), path, request).await;
            api.count_answer(answer.into_response())
        };
        router = paths.iter().fold(router, |router, path| router.route(path, on(method, serve.clone())));
    }
    let health = on(routes::GET, async || StatusCode::NO_CONTENT);
    router = paths("/api/v1/health").iter().fold(router, |router, path| router.route(path, health.clone()));
    let refuse = |refusal: fn() -> Refusal| {
        move |State(api): State<Api>, request: Request| async move {
            // Dropping this reads the rest of the body, so that the client gets to see the answer.
            drop(Incoming::new(api.clone(), request).await);
            api.count_answer(refusal().into_response())
        }
    };
    router = router.method_not_allowed_fallback(refuse(|| Fault::WrongMethod.into()));
    for path in routes::hosted_only().iter().flat_map(|path| ROOTS.map(|root| format!("{root}{path}"))) {
        router = router.route(&path, any(refuse(Refusal::hosted_only)));
    }
    router.route(EVERY_PATH, any(refuse(Refusal::no_such_route))).layer(cors()).with_state(api)
}

/// For a process that has not reached Postgres yet: every request gets 503.
pub fn unavailable() -> Router {
    Router::new().route(EVERY_PATH, any(async || Refusal::from(Fault::Unavailable))).layer(cors())
}

/// Svix's older clients end each path with a slash.
fn paths(path: &str) -> Vec<String> {
    ROOTS.iter().flat_map(|root| ["", "/"].map(|end| format!("{root}{path}{end}"))).collect()
}

/// A page on any origin may call, since no cookie opens anything here.
fn cors() -> CorsLayer {
    let cors = CorsLayer::new().allow_origin(Any).max_age(PREFLIGHT_LIFETIME);
    cors.allow_methods(AllowMethods::mirror_request()).allow_headers(AllowHeaders::mirror_request())
}
