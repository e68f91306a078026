//! A module for each page, and what they share.

pub(crate) mod audit;
pub(crate) mod catalogue;
pub(crate) mod egress;
pub(crate) mod endpoints;
pub(crate) mod jobs;
pub(crate) mod overview;
mod paging;
pub(crate) mod pauses;
pub(crate) mod settings;
pub(crate) mod sign_in;
pub(crate) mod tenants;
pub(crate) mod webhooks;

use std::sync::Arc;

use axum::Extension;
use axum::response::{IntoResponse, Redirect, Response};
use carteiro_api::Permission;
use chrono::TimeDelta;

use crate::request::cookies;
use crate::request::fields::Fields;
use crate::request::viewer::Viewer;
use crate::request::visit::Visit;
use crate::response::problem::Problem;
use crate::response::render::render;

type SignedIn = Extension<Arc<Viewer>>;
type PageResult = Result<Response, Problem>;

/// For a page whose own reads would not refuse the role that its form will.
fn require(v: &Viewer, permission: Permission) -> Result<(), Problem> {
    Ok(v.caller().require(permission)?)
}

fn redirect(address: &str) -> PageResult {
    Ok(Redirect::to(address).into_response())
}

/// Tells the next page what was done. It goes in a cookie, so that no address can announce what did not happen.
fn redirect_with_flash(v: &Visit, address: &str, name: &str, value: impl ToString) -> PageResult {
    let flash = Fields::default().with("at", address.split('?').next().unwrap_or_default()).with(name, value);
    let mut response = redirect(address)?;
    v.jar.set(&mut response, cookies::FLASH, &flash.encoded(), TimeDelta::minutes(1));
    Ok(response)
}

/// A page drawn again with why its form was refused, so that nothing typed is lost.
fn refused(problem: &Problem, page: PageResult) -> PageResult {
    Ok((problem.status(), page?).into_response())
}
