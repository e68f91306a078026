//! The style sheet, script and icon, from inside the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::Router;
use axum::extract::RawQuery;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::routing::{MethodRouter, get};

const STYLE: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/controls.css"),
    include_str!("../assets/content.css"),
    include_str!("../assets/tables.css"),
    include_str!("../assets/figures.css"),
);
const SCRIPT: &str = include_str!("../assets/dashboard.js");
const ICON: &str = include_str!("../assets/icon.svg");

/// The query of each asset's address, which changes when any asset does.
pub(crate) fn version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let mut hasher = DefaultHasher::new();
        (STYLE, SCRIPT, ICON).hash(&mut hasher);
        format!("{:x}", hasher.finish())
    });
    &VERSION
}

pub(crate) fn router() -> Router {
    Router::new()
        .route("/dashboard/assets/dashboard.css", serve("text/css; charset=utf-8", STYLE))
        .route("/dashboard/assets/dashboard.js", serve("text/javascript; charset=utf-8", SCRIPT))
        .route("/dashboard/assets/icon.svg", serve("image/svg+xml", ICON))
}

fn serve(content_type: &'static str, content: &'static str) -> MethodRouter {
    get(move |RawQuery(query): RawQuery| async move {
        // During an upgrade, an old replica can be asked for a new page's asset. That answer must not be kept.
        let is_ours = query.as_deref() == Some(version());
        let cache = if is_ours { "public, max-age=31536000, immutable" } else { "no-store" };
        ([(CONTENT_TYPE, content_type), (CACHE_CONTROL, cache), (X_CONTENT_TYPE_OPTIONS, "nosniff")], content)
    })
}
