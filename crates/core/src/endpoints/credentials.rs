//! What an endpoint keeps secret. Each is stored as encrypted JSON, and none can be printed.

use std::collections::BTreeMap;

use http::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};

use crate::limits::{CUSTOM_HEADER_BYTES, CUSTOM_HEADERS, too_many};
use crate::svix::Origin;
use crate::{Invalid, Rules, header_names};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CustomHeaders(Vec<CustomHeader>);

#[derive(Debug, Serialize, Deserialize)]
struct CustomHeader {
    name: String,
    #[serde(serialize_with = "exposed")]
    value: SecretString,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origin: Option<Origin>,
}

impl CustomHeaders {
    pub fn parse(headers: BTreeMap<String, String>) -> Result<Self, Invalid> {
        let header =
            |(name, value): (&str, &str)| CustomHeader { name: name.to_owned(), value: value.into(), origin: None };
        let checked = check_headers(&headers)?;
        if let Some((name, _)) = checked.iter().find(|(_, value)| HeaderValue::from_str(value).is_err()) {
            return Err(Invalid::new(
                format!("headers.{name}"),
                "must be printable ASCII, with no accents or line breaks",
                "deve ser ASCII imprimível, sem acentos nem quebras de linha",
            ));
        }
        Ok(Self(checked.into_iter().map(header).collect()))
    }

    /// Refuses names that a signature uses. `Signature` and `Malvo-Signature` are Carteiro's under every profile.
    pub fn check_names(names: &[String], rules: &Rules) -> Result<(), Invalid> {
        let taken = |name: &str| {
            let of_profile = rules.hmac.iter().flat_map(|hmac| hmac.names());
            of_profile.chain(["signature", "malvo-signature"]).any(|taken| taken.eq_ignore_ascii_case(name))
        };
        match names.iter().find(|name| taken(name)) {
            Some(name) => Err(header_names::reserved(&format!("headers.{name}"))),
            None => Ok(()),
        }
    }

    /// Whether it is one of the two headers that Carteiro sets only if the endpoint does not.
    pub fn replaces_ours(name: &str) -> bool {
        ["content-type", "user-agent"].iter().any(|ours| ours.eq_ignore_ascii_case(name))
    }

    pub fn content_type(&self) -> Option<&str> {
        self.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type")).map(|(_, value)| value)
    }

    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|header| header.name.clone()).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|header| (header.name.as_str(), header.value.expose_secret()))
    }

    pub fn with_origins(&self) -> impl Iterator<Item = (&str, &str, Option<Origin>)> {
        self.iter().zip(&self.0).map(|((name, value), header)| (name, value, header.origin))
    }

    /// `origins` are by name, in lower case.
    pub fn set_in(mut self, origins: &BTreeMap<String, Origin>) -> Self {
        self.0.iter_mut().for_each(|header| header.origin = origins.get(&header.name.to_ascii_lowercase()).copied());
        self
    }
}

/// For mutual TLS.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientCertificate {
    /// The certificate, then any intermediates.
    pub certificate_pem: String,
    #[serde(serialize_with = "exposed")]
    #[schema(value_type = String)]
    pub private_key_pem: SecretString,
}

/// The limits and names that custom headers and a template's share. Gives each name and value trimmed.
pub(crate) fn check_headers(headers: &BTreeMap<String, String>) -> Result<Vec<(&str, &str)>, Invalid> {
    if headers.len() > CUSTOM_HEADERS {
        return Err(too_many("headers", CUSTOM_HEADERS));
    }
    if headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > CUSTOM_HEADER_BYTES {
        return Err(Invalid::new("headers", "must be at most 8 KiB in all", "deve ter no máximo 8 KiB no total"));
    }
    let mut parsed: Vec<(&str, &str)> = Vec::new();
    for (name, value) in headers {
        let (name, value) = (name.trim(), value.trim_matches([' ', '\t']));
        let field = format!("headers.{}", name.escape_debug());
        if !CustomHeaders::replaces_ours(name) {
            header_names::check(&field, name)?;
        }
        if parsed.iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
            return Err(Invalid::new(field, "is given twice", "foi informado duas vezes"));
        }
        parsed.push((name, value));
    }
    Ok(parsed)
}

pub(crate) fn exposed<S: Serializer>(secret: &SecretString, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(secret.expose_secret())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_that_could_change_the_request_are_refused() {
        for (name, value) in
            [("Host", "a"), ("Transfer-Encoding", "a"), ("Webhook-Id", "a"), ("a b", "a"), ("a", "b\r\nc: d")]
        {
            assert!(CustomHeaders::parse([(name.into(), value.into())].into()).is_err(), "{name}");
        }
    }
}
