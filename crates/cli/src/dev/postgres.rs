//! A private Postgres on loopback, which ends with this process.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, lchown};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::{Instant, sleep, timeout};

use super::folder::{Folder, open_private, write_whole};
use super::programs::{self, User};

/// Postgres refuses to run as root.
const NOBODY: User = User { uid: 65_534, gid: 65_534 };
const LOCALE: &str = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };
const POLL: Duration = Duration::from_millis(50);
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
/// Another program may take a free port before Postgres does.
const PORTS_TRIED: usize = 5;

/// Runs a program, and interrupts it when standard input closes, as it does even after `kill -9` of this process.
/// What comes as standard output is Postgres's folder, which stays open as descriptor 4.
const SUPERVISE: &str = r#"
    exec 3<&0 4<&1 </dev/null >&2
    (read -r _ <&3; kill -s INT 0) >/dev/null 2>&1 &
    exec "$@" 3<&-"#;
/// That folder, by a path that passes through none of the folders above it.
const OPEN_FOLDER: &str = "/proc/self/fd/4";

pub struct Postgres {
    pub url: String,
    server: Running,
    log: PathBuf,
}

struct Running {
    child: Child,
    /// Dropping it stops the program.
    lifeline: Option<ChildStdin>,
}

/// Postgres's programs and files, and whose they are.
struct Installation {
    programs: PathBuf,
    folder: PathBuf,
    user: Option<User>,
    log: PathBuf,
}

impl Postgres {
    pub async fn start(folder: &Folder) -> anyhow::Result<Self> {
        let installation = Installation::open(folder)?;
        let password = &folder.secrets.postgres_password;
        let log = installation.lock_log().await?;
        if !installation.folder.join("data").exists() {
            installation.create(password, &log).await?;
        }
        for _ in 0..PORTS_TRIED {
            let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
            if let Some(server) = installation.serve(port, &log).await? {
                let url = format!("postgres://carteiro:{password}@127.0.0.1:{port}/postgres?sslmode=disable");
                return Ok(Self { url, server, log: installation.log });
            }
            if !end_of(&installation.log).contains("could not bind") {
                break;
            }
        }
        bail!("Postgres did not start. {}", end_of(&installation.log))
    }

    /// Waits for it to end by itself, which is a fault.
    pub async fn ended(&mut self) -> anyhow::Error {
        let _ = self.server.child.wait().await;
        anyhow!("Postgres ended. {}", end_of(&self.log))
    }

    pub async fn stop(self) -> anyhow::Result<()> {
        let Running { mut child, lifeline } = self.server;
        drop(lifeline);
        timeout(STOP_TIMEOUT, child.wait())
            .await
            .with_context(|| format!("Postgres is still stopping. {}", end_of(&self.log)))??;
        Ok(())
    }
}

impl Installation {
    fn open(data: &Folder) -> anyhow::Result<Self> {
        let folder = data.postgres();
        let cannot = || format!("cannot use {}", folder.display());
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).with_context(cannot)?;
        let owner = fs::metadata(&folder).with_context(cannot)?;
        let user = match (is_root()?, owner.uid()) {
            (false, _) => None,
            (true, 0) => {
                give(&folder, NOBODY).with_context(cannot)?;
                Some(NOBODY)
            }
            (true, uid) => Some(User { uid, gid: owner.gid() }),
        };
        let version = fs::read_to_string(folder.join("data/PG_VERSION")).ok().and_then(|text| text.trim().parse().ok());
        Ok(Self { programs: programs::find(version, user)?, log: data.path.join("dev-postgres.log"), folder, user })
    }

    /// Every process of Postgres inherits the log with its lock. So whoever gets the lock knows that none is left of
    /// an earlier run, whatever a process id in `postmaster.pid` has come to mean.
    async fn lock_log(&self) -> anyhow::Result<File> {
        let log = open_private(&self.log).with_context(|| format!("cannot write {}", self.log.display()))?;
        let (deadline, mut asked_to_stop) = (Instant::now() + STOP_TIMEOUT, false);
        loop {
            match log.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) => {
                    ensure!(Instant::now() < deadline, "the last run's Postgres does not stop. {}", end_of(&self.log));
                    if !asked_to_stop {
                        let stop = ["stop", "--no-wait", "--mode=fast"];
                        self.run("pg_ctl", "data", &stop, &log)?.child.wait().await?;
                        asked_to_stop = true;
                    }
                    sleep(POLL).await;
                }
            }
        }
        log.set_len(0)?;
        let _ = fs::remove_file(self.folder.join("data/postmaster.pid"));
        Ok(log)
    }

    /// Built aside and moved into place, so that an interrupted first start leaves nothing half made.
    async fn create(&self, password: &str, log: &File) -> anyhow::Result<()> {
        let (aside, password_file) = (self.folder.join("data.new"), self.folder.join("password"));
        let _ = fs::remove_dir_all(&aside);
        write_whole(&password_file, password)?;
        if let Some(user) = self.user {
            give(&password_file, user)?;
        }
        let password_path = self.path_for_postgres("password");
        let options =
            ["--username=carteiro", "--auth=scram-sha-256", "--encoding=UTF8", "--locale", LOCALE, "--pwfile"];
        let arguments = [&options.map(OsStr::new)[..], &[password_path.as_os_str()]].concat();
        let status = self.run("initdb", "data.new", &arguments, log)?.child.wait().await?;
        fs::remove_file(password_file)?;
        ensure!(status.success(), "cannot create the database. {}", end_of(&self.log));
        Ok(fs::rename(aside, self.folder.join("data"))?)
    }

    /// `None` if it ends before it is ready. Its own file tells when it is, and by then it holds the port.
    async fn serve(&self, port: u16, log: &File) -> anyhow::Result<Option<Running>> {
        let arguments = ["-h", "127.0.0.1", "-p", &port.to_string(), "-c", "unix_socket_directories="];
        let mut server = self.run("postgres", "data", &arguments, log)?;
        while server.child.try_wait()?.is_none() {
            let state = fs::read_to_string(self.folder.join("data/postmaster.pid")).unwrap_or_default();
            if state.lines().any(|line| line.trim() == "ready") {
                return Ok(Some(server));
            }
            sleep(POLL).await;
        }
        Ok(None)
    }

    /// In a process group of its own, so that Ctrl-C reaches only Carteiro, which records its last attempts first.
    fn run(&self, program: &str, data: &str, arguments: &[impl AsRef<OsStr>], log: &File) -> anyhow::Result<Running> {
        let mut command = Command::from(programs::command(Path::new("/bin/sh"), self.user));
        command.args(["-c", SUPERVISE, program]).arg(self.programs.join(program));
        command.arg("-D").arg(self.path_for_postgres(data)).args(arguments);
        command.stdin(Stdio::piped()).stdout(File::open(&self.folder)?).stderr(log.try_clone()?).process_group(0);
        let mut child = command.spawn().with_context(|| format!("cannot run {program}"))?;
        Ok(Running { lifeline: child.stdin.take(), child })
    }

    /// Another user may be unable to reach the folder by its own path, as under `/root`.
    fn path_for_postgres(&self, name: &str) -> PathBuf {
        if self.user.is_some() && cfg!(target_os = "linux") {
            Path::new(OPEN_FOLDER).join(name)
        } else {
            self.folder.join(name)
        }
    }
}

fn is_root() -> anyhow::Result<bool> {
    let id = std::process::Command::new("/bin/sh").args(["-c", "command -p id -u"]).output();
    Ok(id.context("cannot run /bin/sh")?.stdout == b"0\n")
}

/// The path, and all that is under it. It follows no link.
fn give(path: &Path, user: User) -> std::io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        for entry in fs::read_dir(path)? {
            give(&entry?.path(), user)?;
        }
    }
    lchown(path, Some(user.uid), Some(user.gid))
}

fn end_of(log: &Path) -> String {
    let text = String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned();
    let lines: Vec<_> = text.lines().collect();
    format!("The end of {}:\n{}", log.display(), lines[lines.len().saturating_sub(10)..].join("\n"))
}
