//! A connection string, as a URL or as `key=value` pairs, read into libpq's parameters. No error quotes a value, since
//! any of them may be part of a password.

use std::collections::BTreeMap;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::Error;

/// Each reader takes its own, so what is left at the end is unknown.
#[derive(Default)]
pub(super) struct Parameters(BTreeMap<String, Vec<u8>>);

pub(super) fn unfit(why: impl Into<String>) -> Error {
    Error::Unfit(why.into())
}

impl Parameters {
    pub fn parse(text: &str) -> Result<Self, Error> {
        match text.strip_prefix("postgresql://").or(text.strip_prefix("postgres://")) {
            Some(url) => Self::from_url(url),
            None => Self::from_pairs(text),
        }
    }

    /// An empty value stands for the default.
    pub fn bytes(&mut self, name: &str) -> Option<Vec<u8>> {
        self.0.remove(name).filter(|value| !value.is_empty())
    }

    pub fn text(&mut self, name: &str) -> Option<String> {
        self.bytes(name).map(|value| String::from_utf8_lossy(&value).into_owned())
    }

    pub fn list(&mut self, name: &str) -> Vec<String> {
        self.text(name).map_or_else(Vec::new, |list| list.split(',').map(|item| item.trim().to_owned()).collect())
    }

    pub fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, Error> {
        let parse = |text: String| text.trim().parse().map_err(|_| unfit(format!("{name} is not a whole number")));
        self.text(name).map(parse).transpose()
    }

    pub fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Error> {
        let Some(given) = self.text(name) else { return Ok(None) };
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&given));
        let words = || choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        found.map(|(_, value)| Some(*value)).ok_or_else(|| unfit(format!("{name} must be one of: {}", words())))
    }

    /// Sets `name`, unless it is given already.
    pub fn default_to(&mut self, name: &str, value: impl Into<Vec<u8>>) {
        self.0.entry(name.to_owned()).or_insert(value.into());
    }

    pub fn finish(self) -> Result<(), Error> {
        match self.0.keys().next() {
            Some(name) => Err(unfit(format!("Carteiro does not support the parameter {name:?}"))),
            None => Ok(()),
        }
    }

    /// The last value wins, except that a repeated host adds to the list of hosts, and may bring its own port.
    fn set(&mut self, name: &str, value: Vec<u8>) {
        let count = |name| self.0.get(name).map_or(0, |list| list.split(|byte| *byte == b',').count());
        let adds = match name {
            "host" | "hostaddr" => true,
            "port" => count("port") < count("host").max(count("hostaddr")),
            _ => false,
        };
        match self.0.get_mut(name) {
            Some(list) if adds => list.extend([b','].into_iter().chain(value)),
            _ => drop(self.0.insert(name.to_owned(), value)),
        }
    }

    fn from_url(url: &str) -> Result<Self, Error> {
        let decode = |text: &str| percent_decode_str(text).collect::<Vec<u8>>();
        let (credentials, rest) = split_credentials(url);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, dbname) = rest.split_once('/').unwrap_or((rest, ""));
        let mut parameters = Self::default();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').ok_or_else(|| unfit("a parameter after the ? has no ="))? {
                ("ssl", "true") => parameters.set("sslmode", "require".into()),
                (name, value) => parameters.set(&String::from_utf8_lossy(&decode(name)), decode(value)),
            }
        }
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(split_port).collect::<Result<_, _>>()?;
        let (host, port) = (hosts.join(","), ports.join(","));
        let parts = [("user", user), ("password", password), ("host", &host), ("port", &port), ("dbname", dbname)];
        for (name, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
            parameters.default_to(name, decode(value));
        }
        Ok(parameters)
    }

    fn from_pairs(mut text: &str) -> Result<Self, Error> {
        let mut parameters = Self::default();
        while !text.trim().is_empty() {
            let is_name = |name: &str| name.trim().chars().all(|char| char.is_ascii_alphanumeric() || char == '_');
            let (name, rest) = text.split_once('=').filter(|(name, _)| is_name(name)).ok_or_else(|| {
                unfit("it is neither a URL such as postgres://USER:PASSWORD@HOST/DATABASE nor key=value pairs")
            })?;
            let (value, rest) = split_value(rest.trim_start())?;
            parameters.set(name.trim(), value.into());
            text = rest;
        }
        Ok(parameters)
    }
}

/// A password may hold a slash or a question mark that nobody escaped, and the path or the query may hold an @.
fn split_credentials(url: &str) -> (&str, &str) {
    let are_credentials = |before: &str| match before.split_once('/') {
        Some((start, more)) => {
            start.contains(':') && !more.split_once('?').is_some_and(|(_, query)| query.contains('='))
        }
        None => true,
    };
    url.split_once('@').filter(|(before, _)| are_credentials(before)).unwrap_or(("", url))
}

fn split_port(server: &str) -> Result<(&str, &str), Error> {
    let Some(bracketed) = server.strip_prefix('[') else { return Ok(server.split_once(':').unwrap_or((server, ""))) };
    let split = bracketed.split_once("]:").or(bracketed.strip_suffix(']').map(|host| (host, "")));
    split.ok_or_else(|| unfit("an IPv6 host must be written as [ADDRESS] or [ADDRESS]:PORT"))
}

/// A value ends at a space, or at its closing quote. A backslash escapes the next character.
fn split_value(text: &str) -> Result<(String, &str), Error> {
    let quoted = text.strip_prefix('\'');
    let (mut chars, mut value) = (quoted.unwrap_or(text).chars(), String::new());
    loop {
        match (chars.next(), quoted) {
            (Some('\\'), _) => value.extend(chars.next()),
            (Some('\''), Some(_)) | (None, None) => break,
            (Some(char), None) if char.is_whitespace() => break,
            (Some(char), _) => value.push(char),
            (None, Some(_)) => return Err(unfit("a quoted value has no closing quote")),
        }
    }
    Ok((value, chars.as_str()))
}
