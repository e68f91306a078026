//! What the API allows in an endpoint, but is more often a slip than meant.

use std::collections::HashSet;

use carteiro_api::EndpointFilters;
use carteiro_api::model::{Endpoint, Paging};
use carteiro_core::event_type;
use url::Url;

use crate::request::viewer::Viewer;
use crate::response::problem::Problem;

/// Of those that are being added. A platform that keeps no catalogue gives nothing to compare with.
pub(super) fn unknown_types(
    v: &Viewer,
    edited: Option<&Endpoint>,
    patterns: &[String],
    catalogue: &[String],
) -> Vec<String> {
    let types = catalogue.iter().map(String::as_str).chain(event_type::OWN.iter().copied()).chain([event_type::TEST]);
    let mut known: HashSet<_> = types.flat_map(event_type::patterns_matching).collect();
    known.extend(edited.iter().flat_map(|endpoint| endpoint.event_types.clone()));
    let unknown = patterns.iter().filter(|pattern| !catalogue.is_empty() && !known.contains(*pattern));
    let says = v.t(
        "matches no event type in the catalogue. Check its spelling and letter case.",
        "não corresponde a nenhum tipo de evento do catálogo. Confira a grafia, maiúsculas e minúsculas.",
    );
    unknown.map(|pattern| format!("“{pattern}” {says}")).collect()
}

pub(super) async fn same_url(v: &Viewer, edited: Option<&Endpoint>, url: &str) -> Result<Option<String>, Problem> {
    let Some(tenant) = edited.map(|it| it.tenant_key).or(v.tenant.as_ref().map(|it| it.tenant_key)) else {
        return Ok(None);
    };
    let filters = EndpointFilters { tenant_key: Some(tenant.to_string()), ..EndpointFilters::default() };
    let mut others = v.api.endpoints(v.caller(), &filters, Paging::FIRST).await?.data.into_iter();
    let plain = |url: &str| Url::parse(url).ok().map(|url| url.as_str().trim_end_matches('/').to_owned());
    let twin = others.find(|other| Some(other.id) != edited.map(|it| it.id) && plain(&other.url) == plain(url));
    let says = v.t(
        "Another endpoint already has this URL, so an event that both want would arrive there twice:",
        "Outro endpoint já tem esta URL, então um evento que os dois assinam chegaria lá duas vezes:",
    );
    Ok(twin.map(|twin| format!("{says} {:.100}", twin.description.unwrap_or(twin.url))))
}
