//! The dashboard: pages, templates and assets over the API's actions. It depends on `carteiro-api`.

pub fn router(_api: carteiro_api::Api) -> axum::Router {
    axum::Router::new()
}
