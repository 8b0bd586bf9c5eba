//! Child processes, ports and folders that are given back however a test ends.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::net::TcpSocket;

/// How long to wait for something that must happen. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);
/// How often to look whether it has happened.
pub const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !has_happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(POLL_INTERVAL);
    }
}

/// Under `target/`, because the system's temporary folder may be in memory, where a sync is free.
pub fn scratch_folder() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// A free port that stays out of other tests' reach, also while its server is down.
///
/// The socket is bound and never listens. The system then gives the port to nobody who asks for
/// any port, while a server that names it and sets `SO_REUSEADDR` can listen on it.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        Self(socket)
    }

    pub fn addr(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    pub fn accepts(&self) -> bool {
        TcpStream::connect(self.addr()).is_ok()
    }
}

fn append_to(log: &Path) -> File {
    File::options().create(true).append(true).open(log).unwrap()
}

/// A running program. Dropping it kills it, and shows its log if the test is failing.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Appends both of the program's outputs to the file `log`.
    pub fn spawn(mut command: Command, log: &Path) -> Self {
        command.stdin(Stdio::null()).stdout(append_to(log));
        Self::spawn_redirected(command, log)
    }

    /// Appends only its errors, and leaves its input and output as `command` has them.
    pub fn spawn_redirected(mut command: Command, log: &Path) -> Self {
        let child = command
            .stderr(append_to(log))
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        Self { child, log: log.to_owned() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn wait_until_ready(&mut self, mut is_ready: impl FnMut() -> bool) {
        wait_until("the process is ready", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "the process ended while starting");
            is_ready()
        });
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the process ends", || self.has_ended());
        self.child.wait().unwrap()
    }

    /// Linux only.
    pub fn resident_bytes(&self) -> u64 {
        self.memory_bytes("VmRSS:")
    }

    /// Linux only.
    pub fn peak_resident_bytes(&self) -> u64 {
        self.memory_bytes("VmHWM:")
    }

    /// How many files and sockets it has open. Linux only.
    pub fn descriptors(&self) -> u64 {
        fs::read_dir(format!("/proc/{}/fd", self.id())).unwrap().count() as u64
    }

    fn memory_bytes(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        value.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("The log of process {}:\n{}", self.id(), self.log());
        }
    }
}

/// The user and system time of a process, with that of its children that have ended. Linux only.
pub fn cpu_time(process_id: u32) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{process_id}/stat")).unwrap();
    let (_, after_name) = stat.rsplit_once(')').unwrap();
    let times = after_name.split_whitespace().skip(11).take(4);
    TICK * times.map(|ticks| ticks.parse::<u32>().unwrap()).sum::<u32>()
}
