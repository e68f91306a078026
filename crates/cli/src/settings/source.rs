//! Where settings come from: a TOML file, overridden by variables. No message repeats a value that may be a secret.

use std::collections::HashMap;
use std::env::VarError;
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use clap::CommandFactory;
use config::{Config, File, FileFormat, Map, Value, ValueKind};

pub struct Source {
    /// What the file has that no setting has asked for yet.
    unread: Map<String, Value>,
    /// The variables of the settings that were asked for.
    variables: Vec<String>,
    /// What was read already, or was set by the program itself.
    known: HashMap<String, Option<String>>,
    /// Only what is `known` counts.
    is_closed: bool,
    faults: Vec<String>,
}

impl Source {
    pub fn open(file: Option<&Path>) -> anyhow::Result<Self> {
        let unread = file.map(read_file).transpose()?.unwrap_or_default();
        Ok(Self { unread, variables: Vec::new(), known: HashMap::new(), is_closed: false, faults: Vec::new() })
    }

    /// `None` if it is not set, is empty, or is bad. [`Self::finish`] tells of the last.
    pub fn one<T>(&mut self, key: &str, parse: impl FnOnce(&str) -> anyhow::Result<T>) -> Option<T> {
        let text = self.text(key)?;
        parse(&text).map_err(|error| self.fault(key, &format!("{error:#}"))).ok()
    }

    pub fn list<T>(&mut self, key: &str, parse: impl Fn(&str) -> anyhow::Result<T>) -> Vec<T> {
        self.one(key, |text| entries(text).map(parse).collect()).unwrap_or_default()
    }

    /// Fails with every fault at once.
    pub fn finish(mut self) -> anyhow::Result<()> {
        let mut unknown: Vec<_> =
            self.unread.keys().map(|key| format!("the file has an unknown key, {key:?}")).collect();
        unknown.sort();
        self.faults.extend(unknown);
        self.variables.extend(variables_of(&crate::Cli::command()));
        self.faults.extend(misspelt_variables(&self.variables));
        if self.faults.is_empty() { Ok(()) } else { bail!("{}", self.faults.join("\n")) }
    }

    /// Overrides both the file and the variables.
    pub fn set(&mut self, key: &str, text: String) {
        self.unread.remove(key);
        self.known.insert(key.to_owned(), Some(text));
    }

    /// Forgets all else that the file and the variables have.
    pub fn keep_only(&mut self, keys: &[&str]) {
        self.known = keys.iter().map(|&key| (key.to_owned(), self.text(key))).collect();
        self.unread.clear();
        self.is_closed = true;
    }

    pub fn text(&mut self, key: &str) -> Option<String> {
        self.variables.push(variable(key));
        if !self.is_closed && !self.known.contains_key(key) {
            let text = self.read(key);
            self.known.insert(key.to_owned(), text);
        }
        self.known.get(key)?.clone()
    }

    fn read(&mut self, key: &str) -> Option<String> {
        let in_file = self.unread.remove(key);
        let text = match std::env::var(variable(key)) {
            Ok(text) => Ok(text),
            Err(VarError::NotUnicode(_)) => Err("it is not UTF-8"),
            Err(VarError::NotPresent) => as_text(in_file?).ok_or("it must be a single value or a list"),
        };
        let text = text.map_err(|why| self.fault(key, why)).ok()?;
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn fault(&mut self, key: &str, why: &str) {
        self.faults.push(format!("{key} ({}) is not valid: {why}", variable(key)));
    }
}

pub fn variable(key: &str) -> String {
    format!("CARTEIRO_{}", key.to_uppercase())
}

/// Those that stand for the flags of a command, or of any command under it.
fn variables_of(command: &clap::Command) -> Vec<String> {
    let own = command.get_arguments().filter_map(|flag| Some(flag.get_env()?.to_string_lossy().into_owned()));
    own.chain(command.get_subcommands().flat_map(variables_of)).collect()
}

/// A variable that is further than two edits from a known one is somebody else's, as those that Kubernetes sets for a Service.
fn misspelt_variables(known: &[String]) -> Vec<String> {
    let given = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    let unknown = given.filter(|name| name.starts_with("CARTEIRO_") && !known.contains(name));
    let fault = |name: String| {
        let distances = known.iter().map(|meant| (strsim::damerau_levenshtein(&name.to_uppercase(), meant), meant));
        let (_, meant) = distances.min().filter(|(edits, _)| *edits <= 2)?;
        Some(format!("{} is not a setting; did you mean {meant}?", name.escape_debug()))
    };
    unknown.filter_map(fault).collect()
}

pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

fn as_text(value: Value) -> Option<String> {
    match value.kind {
        ValueKind::Array(entries) => Some(entries.into_iter().map(as_text).collect::<Option<Vec<_>>>()?.join(",")),
        _ => value.into_string().ok(),
    }
}

fn read_file(path: &Path) -> anyhow::Result<Map<String, Value>> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let parsed =
        Config::builder().add_source(File::from_str(&text, FileFormat::Toml)).build().and_then(Config::try_deserialize);
    parsed.map_err(|error| {
        // The parser quotes the line at fault. Only its key is safe to show.
        let error = error.to_string();
        let (quoted, said): (Vec<_>, Vec<_>) = error.lines().partition(|line| line.contains('|'));
        let key = quoted.iter().find_map(|line| line.split_once('|')?.1.split_once('=')).map(|(key, _)| key.trim());
        let near =
            key.filter(|key| key.chars().all(|c| c.is_ascii_lowercase() || c == '_')).map(|key| format!(" (at {key})"));
        anyhow!("{} is not valid TOML{}: {}", path.display(), near.unwrap_or_default(), said.join(": "))
    })
}
