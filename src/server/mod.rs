//! `leveret serve`: recovers the data folder, listens, and drains on a signal.

mod args;
mod listen;

use std::{io::IsTerminal, net::SocketAddr, path::Path, time::Duration};

use anyhow::Context;
pub use args::{DataDir, ServeArgs};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    broker::{Broker, Threads},
    grpc,
};

/// How long clients get to read their last answers. Whatever they were told is on disk already.
const DRAIN_TIME: Duration = Duration::from_secs(2);

/// Runs the server until a signal, or a fault of the disk.
pub fn serve(args: ServeArgs) -> anyhow::Result<()> {
    start_logging()?;
    listen::raise_descriptor_limit();
    // The log's writer has a core's worth of work of its own.
    let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(1);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let result = runtime.block_on(run(args));
    // The process is about to end. Tearing down a stalled connection trips a debug assertion in h2.
    std::mem::forget(runtime);
    result
}

/// Logs go to standard error. `RUST_LOG` sets the level.
fn start_logging() -> anyhow::Result<()> {
    let levels = std::env::var("RUST_LOG").ok().filter(|levels| !levels.is_empty());
    let levels: Targets =
        levels.as_deref().unwrap_or("info").parse().context("RUST_LOG is not valid")?;
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(std::io::stderr)
        // Otherwise a closed or full standard error would be a panic.
        .log_internal_errors(false);
    Ok(tracing_subscriber::registry().with(levels).with(lines).try_init()?)
}

/// After a panic the state may be half changed, and nothing more may be confirmed.
fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

async fn run(args: ServeArgs) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let listener = listen::bind(&args.grpc_addr).await?;
    let (broker, threads) = Threads::start(
        &args.folder.data_dir,
        args.limits(),
        [getrandom::u64()?, getrandom::u64()?],
    )?;

    abort_on_panic();
    let ready_file = args.ready_file.clone();
    let mut serving = tokio::spawn(serve_grpc(listener, broker.clone(), args));
    let outcome = tokio::select! {
        _ = interrupt.recv() => None,
        _ = terminate.recv() => None,
        () = broker.halted() => None,
        ended = &mut serving => Some(ended),
    };
    tracing::info!("leveret stopping");
    _ = ready_file.map(std::fs::remove_file);
    broker.begin_stopping();
    let stopped = tokio::task::spawn_blocking(|| threads.stop()).await?;
    let outcome = match outcome {
        Some(ended) => Some(ended),
        None => tokio::time::timeout(DRAIN_TIME, serving).await.ok(),
    };
    stopped?;
    outcome.transpose()?.unwrap_or(Ok(()))
}

async fn serve_grpc(
    listener: Option<TcpListener>,
    broker: Broker,
    args: ServeArgs,
) -> anyhow::Result<()> {
    // Once this is answered, the start itself is on disk.
    broker.call(|_| Ok(())).await?;
    let address = listener.as_ref().map(TcpListener::local_addr).transpose()?;
    if let Some(path) = &args.ready_file {
        write_ready_file(path, address)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let shown = address.map_or("off".into(), |address| address.to_string());
    tracing::info!(grpc = %shown, data_dir = ?args.folder.data_dir, "leveret ready");
    match listener {
        Some(listener) => grpc::serve(listener, listen::connection_descriptors(), broker).await,
        None => {
            broker.stopping().await;
            Ok(())
        }
    }
}

/// By a rename, so that whoever polls for the file never reads half of it.
fn write_ready_file(path: &Path, grpc: Option<SocketAddr>) -> std::io::Result<()> {
    let draft = path.with_added_extension("draft");
    std::fs::write(
        &draft,
        format!("{}\n", serde_json::json!({ "grpc": grpc, "pid": std::process::id() })),
    )?;
    std::fs::rename(draft, path)
}
