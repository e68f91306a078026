//! The blocks of a text in PEM, into which people paste certificates and keys together, or the one for the other.

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";

pub(crate) fn certificates(text: &str) -> String {
    blocks(text, "CERTIFICATE")
}

pub(crate) fn private_keys(text: &str) -> String {
    blocks(text, "PRIVATE KEY")
}

/// The whole blocks whose label ends with `kind`, with nothing that stands between them.
fn blocks(text: &str, kind: &str) -> String {
    let whole_block = |rest: &str| {
        let (label, _) = rest.split_once(DASHES).filter(|(label, _)| label.ends_with(kind))?;
        let last_line = format!("{END}{label}{DASHES}");
        let (inside, _) = rest.split_once(&last_line)?;
        Some(format!("{BEGIN}{inside}{last_line}"))
    };
    text.split(BEGIN).skip(1).filter_map(whole_block).collect::<Vec<_>>().join("\n")
}
