//! An embedded dashboard's addresses name the user that it was opened for: `/dashboard/frames/IDENTITY/endpoints`. All
//! tabs of a browser share one cookie, so only the address can say whose session a frame expects.

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::map_request;

/// What follows `/dashboard`, before the identity.
pub(crate) const FRAMES: &str = "/frames";

/// Tells `embedded.js` that a link has just led to this page. The page's own fragment follows it.
const OPENED: &str = "#opened:";

/// The [`carteiro_api::Session::identity`] in a request's address.
#[derive(Clone)]
pub(crate) struct Frame(pub String);

/// Serves `pages` at their own addresses, and within each frame's.
pub(crate) fn also_in_frames(pages: Router) -> Router {
    let in_frames = Router::new().fallback_service(pages.clone()).layer(map_request(take_identity));
    pages.nest_service(&format!("/dashboard{FRAMES}"), in_frames)
}

/// Turns `/IDENTITY/endpoints` into `/dashboard/endpoints`.
async fn take_identity(mut request: Request) -> Result<Request, StatusCode> {
    let address = request.uri().path_and_query().map_or("", |address| address.as_str()).trim_start_matches('/');
    let (identity, rest) = address.split_at(address.find(['/', '?']).unwrap_or(address.len()));
    let frame = Frame(identity.to_owned());
    *request.uri_mut() = format!("/dashboard{rest}").parse().map_err(|_| StatusCode::NOT_FOUND)?;
    request.extensions_mut().insert(frame);
    Ok(request)
}

/// Where a link leads its frame. `page` is what follows `/dashboard`.
pub(crate) fn first_page(identity: &str, page: &str) -> String {
    let (page, fragment) = page.split_once('#').unwrap_or((page, ""));
    format!("{FRAMES}/{identity}{page}{OPENED}{fragment}")
}
