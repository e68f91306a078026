//! A chromedriver on loopback, and the Chromium that it starts.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use carteiro_testkit::eventually;
use fantoccini::{Client, ClientBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::json;
use tempfile::TempDir;

/// Three hours behind UTC all year.
pub const ZONE: &str = "America/Sao_Paulo";

pub struct Chromedriver {
    pub url: String,
    process: Child,
    home: TempDir,
}

impl Chromedriver {
    pub async fn start() -> Self {
        crate::compatibility::needs_clients();
        let home = tempfile::tempdir().unwrap();
        let log = home.path().join("log");
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TZ", ZONE).env("HOME", home.path()).env("TMPDIR", home.path()).process_group(0);
        command.stdout(std::fs::File::create(&log).unwrap()).stderr(Stdio::null());
        let process = command.spawn().expect("chromedriver, which `make test-clients` installs");
        let mut driver = Self { url: String::new(), process, home };
        driver.url = eventually("chromedriver's port", async || {
            let log = std::fs::read_to_string(&log).ok()?;
            let (port, _) = log.split_once("started successfully on port ")?.1.split_once('.')?;
            Some(format!("http://127.0.0.1:{port}"))
        })
        .await;
        driver
    }

    pub async fn chromium(&self, language: &str) -> Client {
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server \
                     --window-size=1400,900 --test-third-party-cookie-phaseout";
        let mut flags: Vec<_> = flags.split_whitespace().map(str::to_owned).collect();
        flags.push(format!("--accept-lang={language}"));
        flags.push("--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".to_owned());
        // Chromium refuses to start as root with its sandbox.
        if self.home.path().metadata().unwrap().uid() == 0 {
            flags.push("--no-sandbox".to_owned());
        }
        // The whole browser takes several times as much of the processor.
        let shell = std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .map(|folder| folder.join("chromium-headless-shell"))
            .find(|path| path.exists())
            .expect("chromium-headless-shell, which `make test` installs");
        let capabilities = json!({
            "browserName": "chrome-headless-shell",
            "acceptInsecureCerts": true,
            "goog:chromeOptions": {"args": flags, "binary": shell},
            "goog:loggingPrefs": {"browser": "ALL"},
        });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(serde_json::from_value(capabilities).unwrap()).connect(&self.url).await.unwrap()
    }
}

impl Drop for Chromedriver {
    /// Ends its whole process group, which holds Chromium.
    fn drop(&mut self) {
        let _ = Command::new("sh").arg("-c").arg(format!("kill -KILL -{}", self.process.id())).status();
        let _ = self.process.wait();
    }
}
