//! Finds Postgres's programs, which most packages keep off `PATH`.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::bail;

const OLDEST_VERSION: u32 = 15;

/// Where packages put a folder for each version, and how its name starts: Debian's, Red Hat's and Arch's, Alpine's,
/// Homebrew's and Postgres.app's.
const PACKAGES: [(&str, &str); 6] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/usr/libexec", "postgresql"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];

const HOW_TO_INSTALL: &str = "Install it, and try again:
  Debian, Ubuntu   sudo apt install postgresql
  Fedora           sudo dnf install postgresql-server
  macOS            brew install postgresql@18
If it is installed elsewhere, put the folder of `initdb` on PATH.";

/// Whom Postgres runs as, if not as this process's user.
#[derive(Clone, Copy)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
}

/// A command that inherits none of the `PG*` variables, which would move Postgres's files or port.
pub fn command(program: &Path, user: Option<User>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().current_dir("/");
    for name in ["PATH", "LD_LIBRARY_PATH"] {
        command.envs(std::env::var_os(name).map(|value| (name, value)));
    }
    // Its log is read in English. On macOS it does not start without a locale.
    command.env("LC_ALL", "C");
    if let Some(User { uid, gid }) = user {
        command.uid(uid).gid(gid);
    }
    command
}

/// The folder of the programs that made the data, if there is any, and otherwise of the newest that `user` can run.
pub fn find(version_of_data: Option<u32>, user: Option<User>) -> anyhow::Result<PathBuf> {
    let installed = folders().into_iter().filter_map(|folder| Some((version_in(&folder, user)?, folder)));
    let fits = |version: u32| version_of_data.map_or(version >= OLDEST_VERSION, |wanted| version == wanted);
    let who = user.map(|user| format!(" that user {} can run", user.uid)).unwrap_or_default();
    match (installed.filter(|(version, _)| fits(*version)).max(), version_of_data) {
        (Some((_, folder)), _) => Ok(folder),
        (None, None) => bail!("found no Postgres {OLDEST_VERSION} or later{who}. {HOW_TO_INSTALL}"),
        (None, Some(version)) => bail!(
            "found no Postgres {version}{who}, which made this data. Install that version, or start afresh in another \
             folder with --data"
        ),
    }
}

fn folders() -> Vec<PathBuf> {
    let mut folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    for (parent, prefix) in PACKAGES {
        for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(prefix) {
                folders.extend([entry.path().join("bin"), entry.path()]);
            }
        }
    }
    folders.retain(|folder| folder.is_absolute() && folder.join("initdb").is_file());
    folders
}

/// The major version, from a line such as `postgres (PostgreSQL) 15.4 (Debian 15.4-1)`.
fn version_in(folder: &Path, user: Option<User>) -> Option<u32> {
    let output = command(&folder.join("postgres"), user).arg("--version").output().ok()?;
    let line = String::from_utf8(output.stdout).ok()?;
    line.split_whitespace().nth(2)?.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}
