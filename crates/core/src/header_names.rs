//! Which headers an endpoint, a template or a profile may name.

use http::HeaderName;

use crate::Invalid;

/// Headers that Carteiro sets, or that belong to the connection.
const RESERVED: &str = "connection content-encoding content-length content-type expect host keep-alive \
    proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding upgrade user-agent \
    webhook-id webhook-signature webhook-timestamp";

pub(crate) fn check(field: &str, name: &str) -> Result<(), Invalid> {
    let parsed = HeaderName::try_from(name)
        .map_err(|_| Invalid::new(field, "is not a valid header name", "não é um nome de header válido"))?;
    if RESERVED.split(' ').any(|word| word == parsed) { Err(reserved(field)) } else { Ok(()) }
}

pub(crate) fn reserved(field: &str) -> Invalid {
    Invalid::new(
        field,
        "is a header that Carteiro or the connection sets",
        "é um header definido pelo Carteiro ou pela conexão",
    )
}
