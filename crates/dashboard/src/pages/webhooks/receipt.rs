//! Proof of a delivery, to print for someone who knows nothing of webhooks.

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use carteiro_api::{ArchiveFilters, Fault, Receipt};
use carteiro_core::{Attempt, Outcome};
use chrono::{DateTime, Utc};

use crate::pages::{PageResult, SignedIn, redirect, render};
use crate::request::viewer::Viewer;

#[derive(Template)]
#[template(path = "webhooks/receipt.html")]
struct ReceiptPage<'a> {
    v: &'a Viewer,
    receipt: Receipt,
    tenant_name: String,
}

pub(crate) async fn show(Extension(v): SignedIn, Path(key): Path<String>) -> PageResult {
    page(&v, &key).await
}

/// Where the archive is too large to search without dates, this leads to the form that asks for them.
pub(super) async fn page(v: &Viewer, key: &str) -> PageResult {
    let (mut hints, given) = (ArchiveFilters::default(), |name| v.query.get(name).map(str::to_owned));
    (hints.tenant_key, hints.created_after, hints.created_before) =
        (v.tenant_key(), given("created_after"), given("created_before"));
    let receipt = match v.api.receipt(v.caller(), key, &hints).await {
        Err(error) if error.fault == Fault::ArchiveTooBroad => {
            return redirect(&v.link_with("/archive", "webhook_key", key));
        }
        receipt => receipt?,
    };
    let tenant_name = v.api.tenant_names(v.caller(), &[receipt.webhook.tenant_key]).await?.into_values().collect();
    Ok(render(ReceiptPage { v, receipt, tenant_name }))
}

impl ReceiptPage<'_> {
    /// The first attempt in which the receiver accepted the body that the receipt shows.
    fn accepted(&self) -> Option<&Attempt> {
        let mut accepted = self.receipt.attempts.iter().filter(|attempt| attempt.outcome == Outcome::Success);
        let last = accepted.clone().next_back()?;
        accepted.find(|attempt| attempt.request_body == last.request_body)
    }

    /// Paper has no hovering and no present year, so it is all written out.
    fn time(&self, time: &DateTime<Utc>) -> String {
        self.v.clock.format(time, self.v.t("%Y-%m-%d %H:%M:%S UTC%:z", "%d/%m/%Y %H:%M:%S UTC%:z"))
    }
}
