//! What a certificate says of itself.

use chrono::{DateTime, Utc};
use openssl::asn1::Asn1Time;
use openssl::hash::MessageDigest;
use openssl::x509::{X509, X509NameEntryRef};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// Of the first certificate in some PEM.
#[derive(Debug, Clone)]
pub struct Facts {
    pub subject: String,
    pub not_after: DateTime<Utc>,
    /// Of its DER, in lower-case hex.
    pub sha256: String,
}

impl Facts {
    pub fn of(pem: &str) -> Option<Self> {
        let leaf = read_certificates(pem)?.into_iter().next()?;
        let since_1970 = Asn1Time::from_unix(0).ok()?.diff(leaf.not_after()).ok()?;
        let part = |entry: &X509NameEntryRef| {
            let value = entry.data().to_string().unwrap_or_default().replace(char::is_control, "\u{FFFD}");
            let name = entry.object().nid().short_name().ok().filter(|name| *name != "UNDEF");
            format!("{}={value}", name.map_or_else(|| entry.object().to_string(), str::to_owned))
        };
        Some(Self {
            subject: leaf.subject_name().entries().map(part).collect::<Vec<_>>().join(", "),
            not_after: DateTime::from_timestamp(i64::from(since_1970.days) * 86_400 + i64::from(since_1970.secs), 0)?,
            sha256: leaf.digest(MessageDigest::sha256()).ok()?.iter().map(|byte| format!("{byte:02x}")).collect(),
        })
    }
}

/// `None` unless there is at least one, and all can be read.
pub fn read_certificates(pem: &str) -> Option<Vec<X509>> {
    let pem = tidy_pem(pem);
    let each = CertificateDer::pem_slice_iter(pem.as_bytes()).map(|der| X509::from_der(&der.ok()?).ok());
    each.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

/// Undoes what editors and pasting do: a byte-order mark, indentation, and files joined with no line between them.
pub fn tidy_pem(pem: &str) -> String {
    let pem = pem.replace('\u{FEFF}', "").replace("----------BEGIN", "-----\n-----BEGIN");
    pem.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}
