//! One run of a command, in a process group of its own.

use std::{
    io,
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use futures_util::{FutureExt, future};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
    signal::unix::{SignalKind, signal},
    time,
};

use crate::model::limits::{KIB, NOTE_BYTES, RESULT_BYTES};

/// What the server keeps of a reason, less room for the exit status.
const TAIL_BYTES: usize = NOTE_BYTES - 128;
/// How long output is still read after the command has ended, if what it started keeps a pipe open.
const LINGER: Duration = Duration::from_secs(1);

pub struct Ending {
    pub status: ExitStatus,
    /// The start of standard output: one byte more than a result may have, at most.
    pub output: Vec<u8>,
    /// The end of standard error.
    pub errors: String,
}

/// It is reaped only after the last signal, so that its id cannot have gone to another group.
pub struct Process {
    child: Child,
    is_reaped: bool,
}

impl Process {
    pub fn spawn(mut command: Command, keeps_output: bool) -> io::Result<Self> {
        let output = if keeps_output { Stdio::piped() } else { Stdio::inherit() };
        command.stdin(Stdio::piped()).stdout(output).stderr(Stdio::piped()).process_group(0);
        Ok(Self { child: command.spawn()?, is_reaped: false })
    }

    /// Runs it to its end. If `stop` returns first, the group gets SIGTERM, and then SIGKILL.
    pub async fn run(
        mut self,
        input: &[u8],
        stop: impl Future<Output = ()>,
        kill_after: Duration,
    ) -> io::Result<Ending> {
        let stdin = self.child.stdin.take().map(OwnedFd::from).map(pipe::Sender::from_owned_fd);
        let stdin = stdin.transpose()?;
        let stdout = receiver(self.child.stdout.take())?;
        let stderr = receiver(self.child.stderr.take())?;
        let (mut output, mut errors) = (Vec::new(), Vec::new());
        {
            let reading = future::join(keep_start(stdout, &mut output), relay(stderr, &mut errors));
            let reading = reading.map(drop).shared();
            let pumping =
                future::join3(feed(stdin, input), reading.clone(), future::pending::<()>());
            tokio::select! {
                ended = self.supervise(reading, stop, kill_after) => ended?,
                _ = pumping => {}
            }
        }
        self.is_reaped = true;
        let errors = String::from_utf8_lossy(&errors);
        let tail = errors.ceil_char_boundary(errors.len().saturating_sub(TAIL_BYTES));
        Ok(Ending { status: self.child.wait()?, output, errors: errors[tail..].into() })
    }

    /// `reading` returns once the command's output is closed.
    async fn supervise(
        &self,
        reading: impl Future<Output = ()>,
        stop: impl Future<Output = ()>,
        kill_after: Duration,
    ) -> io::Result<()> {
        tokio::select! {
            ended = self.ended() => {
                _ = time::timeout(LINGER, reading).await;
                ended
            }
            () = stop => {
                self.signal(Signal::TERM);
                // A shell ends at once, while the program that it started is still cleaning up.
                _ = time::timeout(kill_after, future::join(self.ended(), reading)).await;
                self.signal(Signal::KILL);
                self.ended().await
            }
        }
    }

    async fn ended(&self) -> io::Result<()> {
        let mut endings = signal(SignalKind::child())?;
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        while waitid(WaitId::Pid(Pid::from_child(&self.child)), options)?.is_none() {
            endings.recv().await;
        }
        Ok(())
    }

    fn signal(&self, signal: Signal) {
        _ = kill_process_group(Pid::from_child(&self.child), signal);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.is_reaped {
            self.signal(Signal::KILL);
        }
    }
}

fn receiver(pipe: Option<impl Into<OwnedFd>>) -> io::Result<Option<pipe::Receiver>> {
    pipe.map(|pipe| pipe::Receiver::from_owned_fd(pipe.into())).transpose()
}

/// A command need not read its input.
async fn feed(pipe: Option<pipe::Sender>, input: &[u8]) {
    if let Some(mut pipe) = pipe {
        _ = pipe.write_all(input).await;
    }
}

async fn keep_start(pipe: Option<pipe::Receiver>, start: &mut Vec<u8>) {
    if let Some(mut pipe) = pipe {
        _ = (&mut pipe).take(RESULT_BYTES as u64 + 1).read_to_end(start).await;
        _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
    }
}

/// Copies to the worker's own standard error, and keeps the end.
async fn relay(pipe: Option<pipe::Receiver>, tail: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    let mut chunk = Vec::with_capacity(64 * KIB);
    let mut stderr = tokio::io::stderr();
    while pipe.read_buf(&mut chunk).await.is_ok_and(|count| count > 0) {
        tail.extend(&chunk);
        tail.drain(..tail.len().saturating_sub(NOTE_BYTES));
        _ = stderr.write_all(&chunk).await;
        chunk.clear();
    }
    _ = stderr.flush().await;
}
