//! What an endpoint has in Svix that cannot be copied. Sending without it would be refused by the receiver, or would tell
//! it more than it should know, so the endpoint holds its messages until someone fills each gap.

use std::collections::BTreeMap;

use carteiro_api::model::{Endpoint, lack};
use carteiro_api::{Api, EndpointPatch};
use serde_json::{Value, json};

use super::headers;
use crate::endpoints::input;
use crate::http_layer::Refusal;

/// Stands in for a URL that Carteiro refuses. No such host can exist.
pub(super) const REFUSED_URL: &str = "https://refused-url.invalid/";

/// What only a person can set up again: the member that says that Svix's endpoint has it, its lack, and the advice.
const FEATURES: [(&str, &str, &str); 3] = [
    (
        "hasTransformation",
        lack::TEMPLATE,
        "Its transformation cannot be copied. Give it a template that does the same.",
    ),
    ("hasOauth", lack::OAUTH2, "Svix does not reveal its OAuth credentials. Give it oauth2."),
    ("hasMtls", lack::CLIENT_CERTIFICATE, "Svix does not reveal its key for mutual TLS. Give it a client_certificate."),
];

pub(super) struct Gap {
    /// As [`lack`] names it.
    pub lack: String,
    pub advice: String,
}

impl Gap {
    fn new(lack: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { lack: lack.into(), advice: advice.into() }
    }

    /// Whether the endpoint has been given this in Carteiro. Its URL and its secret it has in any case, so the caller says
    /// whether each of those is its own.
    pub fn is_filled_in(&self, ours: &Endpoint, has_own_url: bool, has_own_secret: bool) -> bool {
        match self.lack.as_str() {
            lack::URL => has_own_url,
            lack::SECRET => has_own_secret,
            lack::TEMPLATE => ours.template.is_some(),
            lack::OAUTH2 => ours.oauth2.is_some(),
            lack::CLIENT_CERTIFICATE => ours.has_client_certificate,
            lack::CA_PEM => ours.ca_pem.is_some(),
            header => lack::is_one_of_the_headers(header, &ours.header_names),
        }
    }
}

/// Finds the gaps, and takes out of `theirs` the values that Carteiro would refuse, so that the rest can be saved.
pub(super) fn take_from(api: &Api, theirs: &mut Value) -> Vec<Gap> {
    let features = FEATURES.iter().filter(|(member, ..)| theirs[*member] == true);
    let mut gaps: Vec<_> = features.map(|(_, lack, advice)| Gap::new(*lack, *advice)).collect();
    let url = theirs["url"].as_str().map(str::to_owned);
    if let Some(cause) = why_refused(api, EndpointPatch { url, ..EndpointPatch::default() }) {
        theirs["url"] = REFUSED_URL.into();
        gaps.push(Gap::new(lack::URL, format!("{cause} Allow it and import again, or give it another.")));
    }
    let ca_pem = Some(theirs["caPem"].as_str().map(str::to_owned));
    if let Some(cause) = why_refused(api, EndpointPatch { ca_pem, ..EndpointPatch::default() }) {
        theirs["caPem"] = Value::Null;
        gaps.push(Gap::new(lack::CA_PEM, format!("Its private CA cannot be copied: {cause}")));
    }
    gaps.extend(take_headers(api, theirs));
    gaps.extend(take_secret(theirs));
    gaps
}

/// Adds the gaps of the `last_import` about which Svix has now refused to say. Such a refusal must not end a hold.
pub(super) fn keep_unanswered(gaps: &mut Vec<Gap>, theirs: &Value, last_import: &Value) {
    let features = FEATURES.iter().map(|(member, lack, _)| (*member, *lack));
    for (member, lack) in features.chain([("caPem", lack::CA_PEM), ("isRotating", lack::SECRET)]) {
        if theirs.get(member).is_none() && was_found(lack, last_import) && gaps.iter().all(|gap| gap.lack != lack) {
            gaps.push(Gap::new(lack, format!("Svix refused to show whether it still needs its {lack}.")));
        }
    }
}

pub(super) fn was_found(lack: &str, last_import: &Value) -> bool {
    last_import["gaps"].as_array().is_some_and(|found| found.contains(&json!(lack)))
}

fn take_headers(api: &Api, theirs: &mut Value) -> Vec<Gap> {
    let why = |headers| why_refused(api, EndpointPatch { headers: Some(Some(headers)), ..EndpointPatch::default() });
    let (mut usable, mut missing) = (BTreeMap::new(), BTreeMap::new());
    for name in headers::hidden(theirs) {
        missing.insert(name.clone(), format!("Svix does not reveal its header {name}. Set it."));
    }
    for (name, value) in headers::revealed(theirs) {
        match why(BTreeMap::from([(name.clone(), value.clone())])) {
            Some(cause) => missing.insert(name, cause),
            None => usable.insert(name, value),
        };
    }
    if let Some(cause) = why(usable.clone()) {
        missing.extend(std::mem::take(&mut usable).into_keys().map(|name| (name, cause.clone())));
    }
    theirs["headers"] = json!(usable);
    theirs["sensitive"] = json!(Vec::from_iter(missing.keys()));
    missing.into_iter().map(|(name, advice)| Gap::new(lack::header(&name), advice)).collect()
}

/// Leaves the secret as it is stored, or null.
fn take_secret(theirs: &mut Value) -> Option<Gap> {
    let given = theirs["secret"].as_str().unwrap_or_default();
    let (is_public_key, secret) = (given.starts_with("whpk"), input::secret("Its secret", given));
    theirs["secret"] = json!(secret.as_ref().ok());
    theirs["isEd25519"] = is_public_key.into();
    let advice = match secret {
        Err(_) if is_public_key => "Svix reveals only the public half of its Ed25519 key, so it has a new key here. \
                                    Set its secret to the whsk_ key, or give its receiver the new public_key."
            .to_owned(),
        Err(refusal) => format!("{} Give it another.", refusal.detail),
        Ok(_) if theirs["isRotating"] == true => "Svix also signs with an earlier secret, which it does not reveal. \
                                                  Make sure that its receiver has the new one."
            .to_owned(),
        Ok(_) => return None,
    };
    Some(Gap::new(lack::SECRET, advice))
}

fn why_refused(api: &Api, change: EndpointPatch) -> Option<String> {
    api.check_endpoint(change).err().map(|error| Refusal::from(error).detail)
}
