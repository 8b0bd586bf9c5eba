//! Runs the real `leveret` binary on a folder and a port of its own, for tests and benchmarks.

// Each test binary uses a part of this module.
#![allow(dead_code, unused_imports)]

pub mod amqp;
pub mod bodies;
pub mod certificates;
pub mod client;
pub mod files;
pub mod http;
pub mod ledger;
pub mod process;

use std::{
    fs,
    net::SocketAddr,
    path::PathBuf,
    process::{Command, ExitStatus},
};

use process::{Port, Process, scratch_folder, wait_until};
use rustix::process::Signal;
use tempfile::TempDir;

/// The binary, free of the `LEVERET_*` settings of whoever runs the tests.
pub fn leveret() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_leveret"));
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("LEVERET_") {
            command.env_remove(name);
        }
    }
    command
}

/// A test's random choices. It prints its seed, and `SEED=n` repeats them.
pub fn seeded_rng() -> fastrand::Rng {
    let seed = std::env::var("SEED").map_or_else(|_| fastrand::u64(..), |it| it.parse().unwrap());
    println!("SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

/// A server that keeps its folder and its port through restarts. Dropping it cleans up.
pub struct Server {
    // First, so that it ends before its folder is removed.
    process: Option<Process>,
    flags: Vec<String>,
    /// More variables for the next start.
    pub environment: Vec<(&'static str, String)>,
    /// Changes the command of the next start.
    pub wrap: fn(Command) -> Command,
    port: Port,
    data_dir: PathBuf,
    folder: TempDir,
}

impl Server {
    /// Returns once the server is ready.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts with more flags for `leveret serve`.
    pub fn start_with(flags: &[&str]) -> Self {
        let mut server = Self::stopped();
        server.flags = flags.iter().map(|&flag| flag.to_owned()).collect();
        server.start_again();
        server
    }

    /// A server that has never run, so that a test can prepare its folder.
    pub fn stopped() -> Self {
        let folder = scratch_folder();
        let data_dir = folder.path().join("data");
        Self {
            process: None,
            flags: Vec::new(),
            environment: Vec::new(),
            wrap: |command| command,
            port: Port::reserve(),
            data_dir,
            folder,
        }
    }

    /// The same, with a data folder that the caller cleans up.
    pub fn stopped_at(data_dir: PathBuf) -> Self {
        Self { data_dir, ..Self::stopped() }
    }

    pub fn addr(&self) -> SocketAddr {
        self.port.addr()
    }

    /// It changes with each start.
    pub fn amqp_addr(&self) -> SocketAddr {
        self.announced("amqp")
    }

    /// So does this.
    pub fn http_addr(&self) -> SocketAddr {
        self.announced("http")
    }

    fn announced(&self, listener: &str) -> SocketAddr {
        let ready: serde_json::Value =
            serde_json::from_slice(&fs::read(self.ready_file()).unwrap()).unwrap();
        ready[listener].as_str().unwrap().parse().unwrap()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.addr())
    }

    pub fn data_dir(&self) -> PathBuf {
        self.data_dir.clone()
    }

    /// `leveret serve` on this server's folder, with gRPC's address left to the caller.
    pub fn serve_command(&self) -> Command {
        let mut command = leveret();
        command.arg("serve").arg("--data-dir").arg(self.data_dir()).args(&self.flags);
        command.envs(self.environment.clone());
        for listener in ["--amqp-addr", "--http-addr"] {
            if !self.flags.iter().any(|flag| flag == listener) {
                command.args([listener, "127.0.0.1:0"]);
            }
        }
        command
    }

    /// Starts a process on this server's folder, and does not wait for it.
    pub fn spawn(&self, grpc_addr: &str) -> Process {
        let mut command = self.serve_command();
        command.args(["--grpc-addr", grpc_addr]).arg("--ready-file").arg(self.ready_file());
        Process::spawn((self.wrap)(command), &self.folder.path().join("log"))
    }

    pub fn ready_file(&self) -> PathBuf {
        self.folder.path().join("ready.json")
    }

    /// Starts a stopped server, and returns once it is ready.
    pub fn start_again(&mut self) {
        let ready_file = self.ready_file();
        self.launch().wait_until_ready(|| ready_file.exists());
    }

    /// Starts a stopped server, and does not wait for it.
    pub fn launch(&mut self) -> &mut Process {
        assert!(self.process.is_none(), "the server is already running");
        let _ = fs::remove_file(self.ready_file());
        self.process.insert(self.spawn(&self.addr().to_string()))
    }

    /// Starts a stopped server that may refuse, though not with a panic. The error is what it said.
    pub fn try_start(&mut self) -> Result<(), String> {
        let (ready_file, earlier) = (self.ready_file(), self.log().len());
        let process = self.launch();
        wait_until("the server is ready or ends", || process.has_ended() || ready_file.exists());
        if ready_file.exists() {
            return Ok(());
        }
        self.wait_for_failure();
        Err(self.log().split_off(earlier))
    }

    /// Returns once the server has ended by itself, with an error and not a panic.
    pub fn wait_for_failure(&mut self) {
        let mut process = self.process.take().expect("the server is not running");
        let status = process.wait();
        assert_eq!(status.code(), Some(1), "the server ended with {status}");
    }

    /// Starts a process that must fail without a panic, and returns what it said.
    pub fn refusal_to_start(&self, grpc_addr: &str) -> String {
        let _ = fs::remove_file(self.ready_file());
        let earlier = self.log().len();
        let mut process = self.spawn(grpc_addr);
        wait_until("the process ends", || {
            assert!(!self.ready_file().exists(), "the server started");
            process.has_ended()
        });
        assert_eq!(process.wait().code(), Some(1));
        self.log().split_off(earlier)
    }

    /// Sends SIGKILL, and returns once the process is gone.
    pub fn kill(&mut self) {
        let status = self.stop_with(Signal::KILL);
        assert_eq!(status.code(), None, "the server had already exited:\n{}", self.log());
    }

    /// Sends SIGTERM, and returns once the process is gone.
    pub fn terminate(&mut self) -> ExitStatus {
        self.stop_with(Signal::TERM)
    }

    pub fn stop_with(&mut self, signal: Signal) -> ExitStatus {
        let mut process = self.process.take().expect("the server is not running");
        process.signal(signal);
        process.wait()
    }

    /// SIGKILL, then a start.
    pub fn crash_and_restart(&mut self) {
        self.kill();
        self.start_again();
    }

    /// SIGTERM, then a start.
    pub fn restart(&mut self) {
        let status = self.terminate();
        assert!(status.success(), "the server ended with {status}:\n{}", self.log());
        self.start_again();
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("the server is not running")
    }

    /// What the server has logged, over all its starts.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }
}
