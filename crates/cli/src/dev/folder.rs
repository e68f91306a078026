//! The folder in which `carteiro dev` keeps its data. Its files have names of their own, since it may hold others.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

const POSTGRES: &str = "dev-postgres";

pub struct Folder {
    pub path: PathBuf,
    pub secrets: Secrets,
    /// The system frees it however this process ends.
    _lock: File,
}

#[derive(Serialize, Deserialize)]
pub struct Secrets {
    pub operator_key: String,
    pub encryption_key: String,
    pub postgres_password: String,
    pub webhook_secret: String,
}

impl Folder {
    pub fn open(chosen: Option<PathBuf>) -> anyhow::Result<Self> {
        let path = chosen.or_else(default_path).context("you have no home folder; name another with --data")?;
        let cannot = || format!("cannot keep data in {}; name another folder with --data", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(&path).with_context(cannot)?;
        let path = path.canonicalize().with_context(cannot)?;
        let lock = open_private(&path.join("dev.lock")).with_context(cannot)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { secrets: secrets_in(&path)?, path, _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!(
                "{} is in use by another `carteiro dev`; stop that one, or name another folder with --data",
                path.display()
            ),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }

    pub fn log(&self) -> PathBuf {
        self.path.join("dev.log")
    }

    pub fn postgres(&self) -> PathBuf {
        self.path.join(POSTGRES)
    }
}

fn default_path() -> Option<PathBuf> {
    let data_home = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(data_home.or_else(|| Some(std::env::home_dir()?.join(".local/share")))?.join("carteiro/dev"))
}

fn secrets_in(folder: &Path) -> anyhow::Result<Secrets> {
    let file = folder.join("dev-secrets.json");
    let cannot = || format!("cannot read {}; to start afresh, delete it and {POSTGRES} beside it", file.display());
    match fs::read(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound && !folder.join(POSTGRES).exists() => {
            let random = rand::random::<[u8; 32]>;
            let secrets = Secrets {
                operator_key: hex::encode(random()),
                encryption_key: BASE64_STANDARD.encode(random()),
                postgres_password: hex::encode(random()),
                webhook_secret: format!("whsec_{}", BASE64_STANDARD.encode(random())),
            };
            write_whole(&file, &serde_json::to_string_pretty(&secrets)?)?;
            Ok(secrets)
        }
        read => serde_json::from_slice(&read.with_context(cannot)?).with_context(cannot),
    }
}

/// For appending. Only its owner can read a file that this creates.
pub fn open_private(path: &Path) -> std::io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}

/// A crash leaves the old text or the new, and never a part.
pub fn write_whole(path: &Path, text: &str) -> anyhow::Result<()> {
    let aside = path.with_extension("new");
    let write = || {
        let mut file = open_private(&aside)?;
        file.set_len(0)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&aside, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
