//! A throwaway server inside the calling process, for tests. `docs/testing.md` has an example.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::mpsc,
    thread::{self, JoinHandle},
};

use anyhow::{Context, Result, ensure};
use clap::{Args, Command, FromArgMatches};
use tempfile::TempDir;
use tokio::sync::oneshot;

use super::{Addresses, Security, ServeArgs, front_ends, serve_all};
use crate::{broker::Threads, net::Port};

/// A server on free loopback ports and a temporary folder, which it keeps through restarts.
/// It has threads of its own, and reads no `LEVERET_*` variable. Dropping it cleans up.
pub struct Embedded {
    running: Option<Running>,
    /// Bound but not listening, so that nobody else gets a port while the server is down.
    reserved: Vec<(&'static str, Port)>,
    folder: TempDir,
}

struct Running {
    /// Dropping this ends the server.
    alive: oneshot::Sender<()>,
    thread: JoinHandle<Result<()>>,
}

impl Embedded {
    /// Returns once the server is ready.
    pub fn start() -> Result<Self> {
        let reserve = |front_end: front_ends::FrontEnd| {
            let port = Port::bind_to(front_end.name, ([127, 0, 0, 1], 0).into())?;
            Ok((front_end.name, port))
        };
        let reserved = front_ends::all(&defaults()?).into_iter().map(reserve);
        let reserved = reserved.collect::<Result<_>>()?;
        let mut server =
            Self { running: None, reserved, folder: TempDir::with_prefix("leveret-")? };
        server.start_again()?;
        Ok(server)
    }

    /// For a gRPC client.
    pub fn url(&self) -> String {
        format!("http://{}", self.address("grpc"))
    }

    pub fn amqp_url(&self) -> String {
        format!("amqp://guest:guest@{}/%2F", self.address("amqp"))
    }

    pub fn data_dir(&self) -> &Path {
        self.folder.path()
    }

    /// Stops as a crash would: connections break with no last word, and what is not yet written
    /// is lost. The error is a fault that had ended the server before.
    pub fn kill(&mut self) -> Result<()> {
        let Some(Running { alive, thread }) = self.running.take() else { return Ok(()) };
        drop(alive);
        thread.join().ok().context("the server panicked")?
    }

    /// Starts a killed server on the same data and ports, and returns once it is ready.
    pub fn start_again(&mut self) -> Result<()> {
        ensure!(self.running.is_none(), "the server is running already");
        let addresses = self.reserved.iter().map(|(_, port)| port.address()).collect();
        let (alive, killed) = oneshot::channel();
        let (on_ready, ready) = mpsc::channel();
        let data_dir = self.data_dir().into();
        let thread = thread::Builder::new().name("leveret-server".into());
        let thread = thread.spawn(move || run(data_dir, addresses, on_ready, killed))?;
        self.running = Some(Running { alive, thread });
        ready.recv().or_else(|_| self.kill())
    }

    /// A kill, and a start.
    pub fn restart(&mut self) -> Result<()> {
        self.kill()?;
        self.start_again()
    }

    fn address(&self, front_end: &str) -> SocketAddr {
        let port = self.reserved.iter().find(|(name, _)| *name == front_end);
        port.expect("each front end has a port").1.address()
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        _ = self.kill();
    }
}

fn defaults() -> Result<ServeArgs> {
    let command = ServeArgs::augment_args(Command::new("serve")).mut_args(|arg| arg.env(None));
    Ok(ServeArgs::from_arg_matches(&command.try_get_matches_from(["serve"])?)?)
}

fn run(
    data_dir: PathBuf,
    addresses: Vec<SocketAddr>,
    on_ready: mpsc::Sender<()>,
    killed: oneshot::Receiver<()>,
) -> Result<()> {
    let (args, mut ports) = (defaults()?, Vec::new());
    for (front_end, address) in front_ends::all(&args).into_iter().zip(addresses) {
        let port = Port::bind_to(front_end.name, address)?;
        ports.push((front_end, Some(port)));
    }
    // With one thread, no connection says anything more once `block_on` has returned.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let seed = [getrandom::u64()?, getrandom::u64()?];
    let _within = runtime.enter();
    let (broker, threads) = Threads::start(&data_dir, args.limits(), seed)?;
    let on_ready = move |_: &Addresses| Ok(on_ready.send(())?);
    let serving = serve_all(ports, args.capacity()?, Security::default(), broker.clone(), on_ready);
    let mut serving = runtime.spawn(serving);
    let served = runtime.block_on(async {
        tokio::select! {
            _ = killed => Ok(()),
            () = broker.halted() => Ok(()),
            ended = &mut serving => ended?,
        }
    });
    threads.abandon()?;
    served
}
