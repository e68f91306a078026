//! An endpoint's filter or template. It is parsed when it is first used, so that reading an endpoint costs no more for
//! having a long one.

use std::error::Error;
use std::sync::{Arc, OnceLock};

use postgres_types::{FromSql, Type};

use crate::{DataFilter, Document, Invalid, Template};

pub struct Saved<T> {
    pub json: Arc<str>,
    parsed: Arc<OnceLock<Result<T, Invalid>>>,
}

impl<T> Saved<T> {
    /// Bytes that must be parsed before it can be used.
    pub fn unparsed_bytes(&self) -> usize {
        if self.parsed.get().is_some() { 0 } else { self.json.len() }
    }
}

impl Saved<DataFilter> {
    /// One that cannot be read lets every event pass, since a webhook too many is better than one lost.
    pub fn matches(&self, data: &Document<'_>) -> bool {
        let parse = || DataFilter::parse_stored(serde_json::from_str(&self.json).map_err(|_| unreadable("filter"))?);
        self.parsed.get_or_init(parse).as_ref().ok().is_none_or(|filter| filter.matches(data))
    }
}

impl Saved<Template> {
    pub fn get(&self) -> Result<&Template, Invalid> {
        let parse = || Template::parse(serde_json::from_str(&self.json).map_err(|_| unreadable("template"))?);
        self.parsed.get_or_init(parse).as_ref().map_err(Invalid::clone)
    }
}

impl<T> From<&str> for Saved<T> {
    fn from(json: &str) -> Self {
        Self { json: json.into(), parsed: Arc::default() }
    }
}

impl<T> PartialEq for Saved<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.json, &other.json) || self.json == other.json
    }
}

impl<T> Clone for Saved<T> {
    fn clone(&self) -> Self {
        Self { json: self.json.clone(), parsed: self.parsed.clone() }
    }
}

impl<T> FromSql<'_> for Saved<T> {
    fn from_sql(ty: &Type, raw: &[u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        <&str>::from_sql(ty, raw).map(Self::from)
    }

    fn accepts(ty: &Type) -> bool {
        <&str>::accepts(ty)
    }
}

fn unreadable(field: &str) -> Invalid {
    Invalid::new(
        field,
        "cannot be read as it is stored; save it again",
        "não pode ser lido como está gravado; salve-o de novo",
    )
}
