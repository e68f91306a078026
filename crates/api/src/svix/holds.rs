//! What a change does to an imported endpoint that lacks something it had in Svix.

use carteiro_store::endpoints::{Endpoint, EndpointFields};
use carteiro_store::svix::{ImportHold, lack};

use crate::{Caller, Error, Fault, Permission};

/// The endpoint's hold after the change, or `None` if it had none and gets none. Enabling it ends the hold. While it lacks
/// anything, only an operator may do that, and not through the Svix-style API, whose clients enable an endpoint by default.
/// Nobody may while it lacks its URL, since its webhooks would use up their attempts on one that only stands in for it.
pub(crate) fn hold_after(
    caller: &Caller,
    saved: &Endpoint,
    change: &EndpointFields,
) -> Result<Option<ImportHold>, Error> {
    if change.hold.is_some() || (saved.lacks.is_empty() && !saved.held_by_import) {
        return Ok(change.hold.clone());
    }
    let lacks: Vec<_> = saved.lacks.iter().filter(|lacking| !supplies(change, saved, lacking)).cloned().collect();
    if change.disabled != Some(false) {
        return Ok(Some(ImportHold { lacks, is_held: saved.held_by_import }));
    }
    let may_do_without =
        caller.may(Permission::Operate) && change.svix.is_none() && !lacks.iter().any(|it| it == lack::URL);
    if lacks.is_empty() || may_do_without { Ok(Some(ImportHold::default())) } else { Err(Fault::Incomplete.into()) }
}

fn supplies(change: &EndpointFields, saved: &Endpoint, lacking: &str) -> bool {
    match lacking {
        lack::URL => change.url.as_ref().is_some_and(|url| *url != saved.url),
        lack::SECRET => change.secrets.is_some(),
        lack::TEMPLATE => matches!(change.template, Some(Some(_))),
        lack::OAUTH2 => matches!(change.oauth2, Some(Some(_))),
        lack::CLIENT_CERTIFICATE => matches!(change.client_certificate, Some(Some(_))),
        lack::CA_PEM => matches!(change.settings.ca_pem, Some(Some(_))),
        header => change.headers.as_ref().is_some_and(|given| lack::is_one_of_the_headers(header, &given.names())),
    }
}
