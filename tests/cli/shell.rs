//! Runs `leveret` commands against one server.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command, Output, Stdio},
    thread,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Server, leveret, process::wait_until};

pub struct Shell {
    pub server: Server,
}

impl Shell {
    /// A server with the queue `q`.
    pub fn new() -> Self {
        let shell = Self { server: Server::start() };
        shell.ok("queue declare q");
        shell
    }

    /// The arguments are split at each space.
    pub fn command(&self, line: &str) -> Command {
        let mut command = leveret();
        command.env("LEVERET_URL", self.server.url()).args(line.split(' '));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn start(&self, line: &str) -> Running {
        Running(self.command(line).spawn().unwrap())
    }

    pub fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Output {
        let (mut running, input) = (self.start(line), input.as_ref());
        let mut stdin = running.0.stdin.take().unwrap();
        thread::scope(|scope| {
            // A command that fails may stop reading.
            scope.spawn(move || _ = stdin.write_all(input));
            running.finish()
        })
    }

    pub fn ok(&self, line: &str) -> String {
        printed(self.feed(line, ""))
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    pub fn fails(&self, line: &str) -> String {
        complaint(self.feed(line, ""))
    }

    /// The messages that are waiting in `q`, and those that are held.
    pub fn counts(&self) -> (u64, u64) {
        let queue = self.json("queue show q");
        (queue["waiting"].as_u64().unwrap(), queue["held"].as_u64().unwrap())
    }

    pub fn wait_for_counts(&self, counts: (u64, u64)) {
        wait_until(&format!("q has {counts:?} waiting and held"), || self.counts() == counts);
    }
}

/// A command that has not ended yet. Dropping it kills it.
pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn type_in(&mut self, text: &str) {
        self.0.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn read_line(&mut self) -> String {
        let mut line = String::new();
        BufReader::with_capacity(1, self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line
    }

    /// Reads the rest of the output. Standard input stays open.
    pub fn finish(mut self) -> Output {
        let (stdout, stderr) = (drain(self.0.stdout.take()), drain(self.0.stderr.take()));
        wait_until("the command ends", || self.0.try_wait().unwrap().is_some());
        let (stdout, stderr) = (stdout.join().unwrap(), stderr.join().unwrap());
        Output { status: self.0.wait().unwrap(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> thread::JoinHandle<Vec<u8>> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut pipe) = pipe {
            pipe.read_to_end(&mut bytes).unwrap();
        }
        bytes
    })
}

/// What a command that succeeded printed.
pub fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What a command that failed said.
pub fn complaint(output: Output) -> String {
    assert!(matches!(output.status.code(), Some(1 | 2)), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

pub fn numbered_lines(numbers: std::ops::Range<u64>) -> String {
    numbers.map(|number| format!("line {number}\n")).collect()
}
