//! The fields of a query string or of a form.

use std::collections::BTreeMap;

use carteiro_core::Invalid;
use serde_json::value::RawValue;

#[derive(Debug, Clone, Default)]
pub(crate) struct Fields(Vec<(String, String)>);

impl Fields {
    /// Drops the spaces that come along with a pasted value.
    pub fn parse(encoded: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(encoded);
        Self(pairs.map(|(name, value)| (name.into_owned(), value.trim().to_owned())).collect())
    }

    /// Empty if it is missing.
    pub fn text(&self, name: &str) -> &str {
        self.0.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    /// `None` if it is empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|value| !value.is_empty())
    }

    /// A text area's, whose line breaks a browser sends as CRLF.
    pub fn lines(&self, name: &str) -> String {
        self.text(name).trim().replace("\r\n", "\n")
    }

    /// Every value of a name that is repeated.
    pub fn all(&self, name: &str) -> Vec<&str> {
        self.filled().filter(|(known, _)| *known == name).map(|(_, value)| value).collect()
    }

    /// One a line, as `Name: value`.
    pub fn headers(&self, name: &str) -> Result<BTreeMap<String, String>, Invalid> {
        self.pairs(name, ':')
    }

    /// A name and a value on each line. A refusal gives the line's number, since its text may be a secret.
    pub fn pairs(&self, name: &str, separator: char) -> Result<BTreeMap<String, String>, Invalid> {
        let mut pairs = BTreeMap::new();
        for (number, line) in (1..).zip(self.text(name).lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let pair =
                line.split_once(separator).map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()));
            if pair.is_none_or(|(name, value)| name.contains(' ') || pairs.insert(name, value).is_some()) {
                return Err(Invalid::new(
                    name,
                    format!("must have a different name, “{separator}” and a value on each line (line {number})"),
                    format!("deve ter um nome diferente, “{separator}” e um valor em cada linha (linha {number})"),
                ));
            }
        }
        Ok(pairs)
    }

    pub fn json(&self, name: &str) -> Result<Box<RawValue>, Invalid> {
        serde_json::from_str(&self.lines(name)).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            Invalid::new(
                name,
                format!("is not valid JSON (line {line}, column {column})"),
                format!("não é um JSON válido (linha {line}, coluna {column})"),
            )
        })
    }

    pub fn number(&self, name: &str) -> Result<Option<i64>, Invalid> {
        let number = self.get(name).map(str::parse).transpose();
        number.map_err(|_| Invalid::new(name, "must be a whole number", "deve ser um número inteiro"))
    }

    pub fn with(self, name: &str, value: impl ToString) -> Self {
        let mut fields = self.without(&[name]);
        fields.0.push((name.to_owned(), value.to_string()));
        fields
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.0.retain(|(name, _)| !names.contains(&name.as_str()));
        self
    }

    pub fn only(&self, names: &[&str]) -> Self {
        Self(self.0.iter().filter(|(name, _)| names.contains(&name.as_str())).cloned().collect())
    }

    /// Those that are not empty.
    pub fn filled(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str())).filter(|(_, value)| !value.is_empty())
    }

    pub fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(self.filled()).finish()
    }

    /// `path`, with these as its query.
    pub fn at(&self, path: &str) -> String {
        let query = self.encoded();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }

    /// Also those that are empty.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }
}
