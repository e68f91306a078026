//! Starting `carteiro`, watching it run, and how it ended.

use std::io::{BufRead, BufReader, Read};
use std::process::Child;
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde_json::Value;

use crate::{Api, Command, Metrics, OPERATOR_KEY, eventually, until};

const LINES_SHOWN_ON_FAILURE: usize = 40;

/// Killed on drop. If the test is failing then, the end of its log is printed.
pub struct Process {
    child: Mutex<Child>,
    stdout: Capture,
    stderr: Capture,
    command: Command,
}

struct Capture {
    text: Arc<Mutex<String>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(pipe: Option<impl Read + Send + 'static>) -> Self {
        let (text, mut pipe) = (Arc::<Mutex<String>>::default(), BufReader::new(pipe.expect("a pipe")));
        let sink = text.clone();
        let reader = std::thread::spawn(move || {
            let mut line = Vec::new();
            while pipe.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                sink.lock().push_str(&String::from_utf8_lossy(&line));
                line.clear();
            }
        });
        Self { text, reader }
    }
}

impl Command {
    /// Starts it and waits for nothing.
    pub fn spawn(self) -> Process {
        let mut child = self.child();
        let (stdout, stderr) = (Capture::of(child.stdout.take()), Capture::of(child.stderr.take()));
        Process { child: Mutex::new(child), stdout, stderr, command: self }
    }

    /// Starts a long-running command, and waits until it listens and `/readyz` says 200. It may not have reached
    /// RabbitMQ yet: see [`Process::wait_for_broker`].
    pub async fn start(self) -> Process {
        let process = self.spawn();
        process.wait_until_ready().await;
        process
    }

    /// Runs it to its end.
    pub async fn run(self) -> Output {
        self.spawn().wait().await
    }
}

impl Process {
    /// What started it, to start another like it.
    pub fn command(&self) -> Command {
        self.command.clone()
    }

    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn is_running(&self) -> bool {
        self.child.lock().try_wait().expect("a child's status").is_none()
    }

    /// Sends `TERM`, `KILL`, `STOP`, `CONT`, `INT` and so on.
    pub fn signal(&self, name: &str) {
        assert!(self.is_running(), "the process ended before SIG{name}");
        let kill = std::process::Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.id())]).status();
        assert!(kill.is_ok_and(|status| status.success()), "could not send SIG{name}");
    }

    /// SIGSTOP, which on a busy machine takes a while to reach every thread.
    pub async fn freeze(&self) {
        self.signal("STOP");
        let mut state = std::process::Command::new("ps");
        state.args(["-o", "state=", "-p", &self.id().to_string()]);
        until("the process to stop", async || state.output().is_ok_and(|state| state.stdout.starts_with(b"T"))).await;
    }

    /// Waits for it to end by itself.
    pub async fn wait(&self) -> Output {
        let status = eventually("the process to end", async || self.child.lock().try_wait().ok()?).await;
        until("its last output", async || self.stdout.reader.is_finished() && self.stderr.reader.is_finished()).await;
        Output { code: status.code(), stdout: self.stdout(), stderr: self.logs() }
    }

    /// SIGTERM, then [`Process::wait`].
    pub async fn stop(&self) -> Output {
        self.signal("TERM");
        self.wait().await
    }

    /// SIGKILL, then [`Process::wait`].
    pub async fn kill(&self) -> Output {
        self.signal("KILL");
        self.wait().await
    }

    /// Standard output so far.
    pub fn stdout(&self) -> String {
        self.stdout.text.lock().clone()
    }

    /// Standard error so far.
    pub fn logs(&self) -> String {
        self.stderr.text.lock().clone()
    }

    pub async fn wait_for_log(&self, text: &str) {
        until(&format!("the log to say {text:?}"), async || self.stderr.text.lock().contains(text)).await;
    }

    fn address(&self, service: &str) -> Option<String> {
        let logs = self.stderr.text.lock();
        let mut lines = logs.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let line = lines.find(|line| line["message"] == "listening" && line["service"] == service)?;
        Some(format!("http://{}", line["address"].as_str()?))
    }

    /// Waits until `service` (`api` or `ops`) is bound, and gives its `http://HOST:PORT`.
    pub async fn wait_for_listener(&self, service: &str) -> String {
        eventually(&format!("the {service} listener"), async || {
            assert!(self.is_running(), "the process ended before it listened");
            self.address(service)
        })
        .await
    }

    pub async fn wait_until_ready(&self) {
        if self.command.arguments.iter().any(|argument| argument == "api" || argument == "serve") {
            self.wait_for_listener("api").await;
        }
        self.wait_for_listener("ops").await;
        let ops = self.ops();
        until("/readyz", async || ops.get("/readyz").await.status == 200).await;
    }

    /// Call it on a process that is ready. One with no `amqp_url` has no such gauge, and nothing to wait for.
    pub async fn wait_for_broker(&self) {
        let is_cut_off = async || self.metrics().await.text.contains("\ncarteiro_broker_connected 0");
        until("RabbitMQ", async || !is_cut_off().await).await;
    }

    /// A client of its API, as the operator.
    pub fn api(&self) -> Api {
        let key = self.command.variables.get("CARTEIRO_OPERATOR_KEY").map_or(OPERATOR_KEY, String::as_str);
        Api::new(&self.address("api").expect("this process serves no API")).with_key(key)
    }

    /// A client of `/healthz`, `/readyz` and `/metrics`.
    pub fn ops(&self) -> Api {
        Api::new(&self.address("ops").expect("this process has no ops listener"))
    }

    pub async fn metrics(&self) -> Metrics {
        Metrics { text: self.ops().get("/metrics").await.text }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = self.child.get_mut();
        let _ = child.kill();
        let _ = child.wait();
        if std::thread::panicking() {
            let logs = self.logs();
            let lines: Vec<_> = logs.lines().collect();
            let last = lines[lines.len().saturating_sub(LINES_SHOWN_ON_FAILURE)..].join("\n");
            eprintln!("--- carteiro {} ({})\n{last}", self.command.arguments.join(" "), self.id());
        }
    }
}

/// How a process ended.
#[derive(Clone, Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "exit code\nstdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// Standard output, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(json) => json,
            Err(error) => panic!("{error}: {self:?}"),
        }
    }
}
