//! libpq's service file and password file.

use std::path::PathBuf;

use super::parameters::{Parameters, unfit};
use crate::Error;

/// Adds the parameters of the `service` that is named, where the connection string has none of its own.
pub(super) fn add_service(parameters: &mut Parameters) -> Result<(), Error> {
    let Some(service) = parameters.text("service") else { return Ok(()) };
    let in_home = || std::env::home_dir().unwrap_or_default().join(".pg_service.conf");
    let path = std::env::var_os("PGSERVICEFILE").map_or_else(in_home, PathBuf::from);
    let text = std::fs::read_to_string(&path)
        .map_err(|error| unfit(format!("cannot read the service file {}: {error}", path.display())))?;
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let heading = format!("[{service}]");
    lines.find(|line| *line == heading).ok_or_else(|| unfit(format!("{} has no {heading}", path.display())))?;
    for (name, value) in lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('=')) {
        parameters.default_to(name.trim(), value.trim());
    }
    Ok(())
}

/// The password on the first line of a `passfile` that matches a host, a port, a database and a user.
pub(super) fn password(passfile: &str, wanted: [&str; 4]) -> Option<String> {
    passfile.trim_start_matches('\u{feff}').lines().find_map(|line| {
        let (mut fields, mut chars) = (vec![String::new()], line.chars());
        while let Some(char) = chars.next() {
            match char {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.extend(chars.next()),
                char => fields.last_mut()?.push(char),
            }
        }
        let matches = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(wanted.len()).filter(|_| matches)
    })
}
