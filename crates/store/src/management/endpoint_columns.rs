//! What a caller may write to an endpoint, and the columns that keep it.

use carteiro_core::{ClientCertificate, ClientId, CustomHeaders, DataFilter, EndpointKey, OAuth2, Secrets, Template};

use crate::history::sql::Binds;
use crate::keyring::Sealed;
use crate::svix::EndpointNotes;
use crate::{Error, Keyring};

/// Checked values. What is left out stays as it is; a new endpoint needs `url`, `event_types`, `profile` and `secrets`.
#[derive(Debug, Default)]
pub struct EndpointFields {
    pub url: Option<String>,
    pub event_types: Option<Vec<String>>,
    pub client_id: Option<Option<ClientId>>,
    pub profile: Option<String>,
    pub description: Option<Option<String>>,
    pub headers: Option<CustomHeaders>,
    pub secrets: Option<Secrets>,
    pub max_in_flight: Option<Option<i32>>,
    pub rate_limit: Option<Option<i32>>,
    pub client_certificate: Option<Option<ClientCertificate>>,
    pub disabled: Option<bool>,
    /// Refuses the change if the application would have more endpoints than this with the same event types.
    pub most_alike: Option<i64>,
    pub channels: Option<Vec<String>>,
    pub filter: Option<Option<DataFilter>>,
    pub template: Option<Option<Template>>,
    pub legacy_tls: Option<bool>,
    pub http2: Option<bool>,
    pub title_case_headers: Option<bool>,
    pub ca_pem: Option<Option<String>>,
    pub oauth2: Option<Option<OAuth2>>,
    pub catch_up_seconds: Option<Option<i32>>,
    pub ordered: Option<bool>,
    pub svix: Option<EndpointNotes>,
}

/// Each given column, with its placeholder.
pub(super) fn columns(
    keyring: &Keyring,
    key: EndpointKey,
    fields: &EndpointFields,
    binds: &mut Binds,
) -> Result<Vec<(&'static str, String)>, Error> {
    let headers = fields.headers.as_ref().map(|headers| headers.iter().next().map(|_| headers));
    let columns = [
        ("url", binds.given(&fields.url)),
        ("event_types", binds.given(&fields.event_types)),
        ("client_id", binds.given(&fields.client_id)),
        ("profile", binds.given(&fields.profile)),
        ("description", binds.given(&fields.description)),
        ("secrets", binds.given(&sealed(keyring, key, fields.secrets.as_ref().map(Some))?)),
        ("headers", binds.given(&sealed(keyring, key, headers)?)),
        ("header_names", binds.given(&fields.headers.as_ref().map(CustomHeaders::names))),
        (
            "client_certificate",
            binds.given(&sealed(keyring, key, fields.client_certificate.as_ref().map(Option::as_ref))?),
        ),
        ("max_in_flight", binds.given(&fields.max_in_flight)),
        ("channels", binds.given(&fields.channels)),
        (
            "filter",
            fields.filter.as_ref().map(|filter| binds.add(filter.as_ref().map(|it| it.json().get().to_owned()))),
        ),
        (
            "template",
            fields.template.as_ref().map(|template| binds.add(template.as_ref().map(|it| it.source().to_json()))),
        ),
        ("rate_limit", binds.given(&fields.rate_limit)),
        ("legacy_tls", binds.given(&fields.legacy_tls)),
        ("http2", binds.given(&fields.http2)),
        ("title_case_headers", binds.given(&fields.title_case_headers)),
        ("catch_up_seconds", binds.given(&fields.catch_up_seconds)),
        ("ordered", binds.given(&fields.ordered)),
        ("ca_pem", binds.given(&fields.ca_pem)),
        ("oauth2", binds.given(&sealed(keyring, key, fields.oauth2.as_ref().map(Option::as_ref))?)),
    ];
    Ok(columns.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

/// Encrypts a value that is given, and is not null.
fn sealed<T: Sealed>(
    keyring: &Keyring,
    key: EndpointKey,
    given: Option<Option<&T>>,
) -> Result<Option<Option<Vec<u8>>>, Error> {
    given.map(|value| value.map(|value| keyring.seal(key, value)).transpose()).transpose()
}
