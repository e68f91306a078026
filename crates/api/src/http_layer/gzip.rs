//! A publisher's body that is compressed. Its limit counts the inflated bytes, and inflating stops there.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

use crate::Error;

const MAGIC: &[u8] = b"\x1f\x8b";

/// The most that gzip makes of this many bytes: it adds a little to what it cannot compress.
pub(crate) fn largest_of(bytes: usize) -> usize {
    bytes + bytes / 256
}

pub(crate) fn is_declared(headers: &HeaderMap) -> bool {
    codings(headers).any(|coding| ["gzip", "x-gzip"].iter().any(|gzip| coding.eq_ignore_ascii_case(gzip)))
}

/// Whether the body must be inflated. One that is plain JSON is taken as that, whatever its `Content-Encoding` says.
pub(crate) fn is_needed(headers: &HeaderMap, body: &[u8]) -> Result<bool, Error> {
    let is_plain = matches!(body.trim_ascii_start(), [] | [b'{', ..] | [0xEF, 0xBB, 0xBF, ..]);
    if is_plain || codings(headers).next().is_none() && !body.starts_with(MAGIC) {
        Ok(false)
    } else if is_declared(headers) {
        Ok(true)
    } else {
        Err(Error::invalid(
            "Content-Encoding",
            "must be gzip for a gzipped body, and no other compression is taken",
            "deve ser gzip para um corpo em gzip, e nenhuma outra compressão é aceita",
        ))
    }
}

/// `None` if it is past the limit.
pub(crate) fn inflate(body: &[u8], limit: usize) -> Result<Option<Vec<u8>>, Error> {
    let mut inflated = Vec::new();
    MultiGzDecoder::new(body).take(limit as u64 + 1).read_to_end(&mut inflated).map_err(|error| {
        Error::invalid("body", format!("is not valid gzip ({error})"), "não é um gzip válido, ou chegou incompleto")
    })?;
    Ok((inflated.len() <= limit).then_some(inflated))
}

fn codings(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers.get_all(CONTENT_ENCODING).iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim).filter(|coding| !coding.eq_ignore_ascii_case("identity"))
}
