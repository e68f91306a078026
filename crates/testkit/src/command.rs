//! A run of the real binary, before it starts.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{Arc, LazyLock};

use crate::Api;
use crate::lease::Lease;

/// The `operator_key` of every process that a [`Stack`](crate::Stack) starts.
pub const OPERATOR_KEY: &str = "operator-key-for-tests-0123456789abcdef";
/// One root, whose key was thrown away. Reading the machine's own would be a quarter of the work of each start.
const SYSTEM_ROOTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/system-roots.pem");

/// `carteiro` with arguments and settings. It inherits no variable but `PATH`.
#[derive(Clone)]
pub struct Command {
    pub(crate) arguments: Vec<String>,
    pub(crate) variables: BTreeMap<String, String>,
    program: Option<PathBuf>,
    input: Vec<u8>,
    /// Keeps its database and vhost for as long as it may run.
    lease: Option<Arc<Lease>>,
}

impl Command {
    /// With no settings at all; [`Stack::command`](crate::Stack::command) gives working ones.
    pub fn new(arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        Self { arguments, variables: BTreeMap::new(), program: None, input: Vec::new(), lease: None }
    }

    /// `$CARTEIRO_BIN`, or the `carteiro` that Cargo built beside this executable or its `deps` folder.
    pub fn binary() -> PathBuf {
        if let Some(path) = std::env::var_os("CARTEIRO_BIN") {
            return path.into();
        }
        let this = std::env::current_exe().expect("this executable's path");
        let found = this.ancestors().skip(1).take(2).map(|folder| folder.join("carteiro")).find(|path| path.is_file());
        found.expect("no carteiro binary: run `cargo build --bin carteiro`, or set CARTEIRO_BIN")
    }

    /// Runs another build of `carteiro`, in place of [`Command::binary`].
    pub fn program(mut self, path: impl Into<PathBuf>) -> Self {
        self.program = Some(path.into());
        self
    }

    /// Runs the released `carteiro`: `$CARTEIRO_RELEASED_BIN`, or a build that is made once and kept.
    pub fn released(self) -> Self {
        static PATH: LazyLock<String> = LazyLock::new(|| {
            let mut script =
                std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/upgrade/release"));
            let output = script.stderr(Stdio::inherit()).output().expect("tests/upgrade/release runs");
            assert!(output.status.success(), "could not build the released binary");
            String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
        });
        self.program(&*PATH)
    }

    /// Another command, with the same settings.
    pub fn with_arguments(self, arguments: &[&str]) -> Self {
        Self { arguments: Self::new(arguments).arguments, ..self }
    }

    pub(crate) fn keeping(mut self, lease: Arc<Lease>) -> Self {
        self.lease = Some(lease);
        self
    }

    /// A setting by its name in the file, as in `set("sweep_interval", "0s")`.
    pub fn set(self, setting: &str, value: impl ToString) -> Self {
        self.env(&variable_of(setting), value)
    }

    pub fn unset(mut self, setting: &str) -> Self {
        self.variables.remove(&variable_of(setting));
        self
    }

    /// Any variable, by its full name.
    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.insert(name.to_owned(), value.to_string());
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// With its output piped.
    pub(crate) fn child(&self) -> Child {
        let mut input = tempfile::tempfile().expect("a temporary file");
        input.write_all(&self.input).and_then(|()| input.rewind()).expect("room for the input");
        let program = self.program.clone().unwrap_or_else(Self::binary);
        let mut command = std::process::Command::new(&program);
        command.args(&self.arguments).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("SSL_CERT_FILE", SYSTEM_ROOTS);
        command.envs(&self.variables).stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap_or_else(|error| panic!("cannot run {}: {error}", program.display()))
    }
}

impl Api {
    /// A client command, with `CARTEIRO_URL` and `CARTEIRO_KEY` set.
    pub fn command(&self, arguments: &[&str]) -> Command {
        Command::new(arguments).set("url", &self.url).set("key", self.bearer())
    }
}

fn variable_of(setting: &str) -> String {
    format!("CARTEIRO_{}", setting.to_uppercase())
}
