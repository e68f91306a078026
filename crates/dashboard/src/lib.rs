//! The dashboard: server-rendered pages, with their templates and assets, over the API's actions. It may depend on
//! `carteiro-api`, and on `carteiro-store` and `carteiro-core` for the types that the actions give.

mod advice;
mod assets;
mod clock;
mod color;
mod cookies;
mod edit;
mod fields;
mod frame;
mod json;
mod labels;
mod language;
mod layers;
mod names;
mod notice;
mod page_filters;
mod pages;
mod problem;
mod render;
mod site;
mod viewer;
mod visit;
mod words;

use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{any, get, post};
use carteiro_api::Api;

pub use crate::color::Color;
use crate::pages::{
    archive, audit, bulk, catalogue, connection, egress, endpoint, endpoint_form, endpoints, events, jobs, overview,
    pauses, receipt, settings, shape, sign_in, tenants, webhook,
};
pub use crate::site::{Logo, Site};
use crate::visit::Dashboard;

/// Everything under `/dashboard`. A form posts to the address of the page that it is on.
pub fn router(api: Api, site: Site) -> Router {
    let (assets, assets_version) = assets::router(&site);
    let signed_in = Router::new()
        .route("/dashboard", get(events::show))
        .route("/dashboard/", get(events::show))
        .route("/dashboard/webhooks/{key}", get(webhook::show).post(webhook::act))
        .route("/dashboard/webhooks/{key}/body", get(webhook::raw_body))
        .route("/dashboard/webhooks/{key}/receipt", get(receipt::show))
        .route("/dashboard/overview", get(overview::show))
        .route("/dashboard/endpoints", get(endpoints::show))
        .route("/dashboard/endpoints/new", get(endpoint_form::blank).post(endpoint_form::create))
        .route("/dashboard/endpoints/{key}", get(endpoint::show).post(endpoint::act))
        .route("/dashboard/endpoints/{key}/edit", get(endpoint_form::filled).post(endpoint_form::update))
        .route("/dashboard/endpoints/{key}/shape", get(shape::show).post(shape::act))
        .route("/dashboard/endpoints/{key}/connection", get(connection::show).post(connection::save))
        .route("/dashboard/endpoints/{key}/replay", get(bulk::count).post(bulk::start))
        .route("/dashboard/endpoints/{key}/backfill", get(bulk::count).post(bulk::start))
        .route("/dashboard/replay", get(bulk::count).post(bulk::start))
        .route("/dashboard/cancel", get(bulk::count).post(bulk::start))
        .route("/dashboard/withdraw", get(bulk::count).post(bulk::start))
        .route("/dashboard/jobs", get(jobs::list))
        .route("/dashboard/jobs/{key}", get(jobs::show).post(jobs::stop))
        .route("/dashboard/pauses", get(pauses::show).post(pauses::act))
        .route("/dashboard/settings", get(settings::show).post(settings::save))
        .route("/dashboard/catalogue", get(catalogue::show))
        .route("/dashboard/egress", get(egress::show))
        .route("/dashboard/archive", get(archive::show))
        .route("/dashboard/audit", get(audit::show))
        .route("/dashboard/tenants", get(tenants::show))
        .route("/dashboard/sign-out", post(sign_in::sign_out))
        .route("/dashboard/{*rest}", any(async || problem::Problem::NoSuchPage))
        .method_not_allowed_fallback(async || problem::Problem::NoSuchPage)
        .route_layer(from_fn(layers::admit));
    let pages = Router::new()
        .route("/dashboard/sign-in", get(sign_in::key_form).post(sign_in::by_key))
        .route("/dashboard/link", get(sign_in::link_form).post(sign_in::by_link))
        .merge(signed_in)
        .route_layer(from_fn_with_state(Arc::new(Dashboard { api, site, assets_version }), layers::receive));
    frame::also_in_frames(pages).merge(assets)
}
