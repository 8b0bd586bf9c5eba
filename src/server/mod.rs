//! `leveret serve`: recovers the data folder, listens, and drains on a signal.

mod args;
pub mod config;
mod embedded;
mod front_ends;
mod logging;
mod security;

use std::{fs, net::SocketAddr, time::Duration};

use anyhow::Context;
pub use args::{DataDir, ServeArgs};
pub use embedded::Embedded;
use front_ends::FrontEnd;
pub use logging::LogArgs;
use security::Security;
use serde_json::json;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};

use crate::{
    broker::{Broker, Threads},
    net::{Capacity, Port},
};

/// How long clients get to read their last answers. Whatever they were told is on disk already.
const DRAIN_TIME: Duration = Duration::from_secs(2);

/// Where each front end listens, by its name.
type Addresses = [(&'static str, Option<SocketAddr>)];

/// Runs the server until a signal, or a fault of the disk.
pub fn serve(args: ServeArgs) -> anyhow::Result<()> {
    args.log.start()?;
    config::warn_of_misspelt_variables();
    // The log's writer has a core's worth of work of its own.
    let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(1);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let result = runtime.block_on(run(args));
    // The process is about to end. Tearing down a stalled connection trips a debug assertion in h2.
    std::mem::forget(runtime);
    result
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
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let capacity = args.capacity()?;
    let security = args.security.clone().load()?;
    let mut ports = Vec::new();
    for front_end in front_ends::all(&args) {
        let port = Port::bind(front_end.name, &front_end.address).await?;
        ports.push((front_end, port));
    }
    let (broker, threads) = Threads::start(
        &args.folder.data_dir,
        args.limits(),
        [getrandom::u64()?, getrandom::u64()?],
    )?;

    abort_on_panic();
    let ready_file = args.ready_file.clone();
    let tls = security.tls.is_some();
    let on_ready = move |addresses: &Addresses| announce(addresses, tls, &args);
    let mut serving = tokio::spawn(serve_all(ports, capacity, security, broker.clone(), on_ready));
    let outcome = tokio::select! {
        _ = interrupt.recv() => None,
        _ = terminate.recv() => None,
        () = broker.halted() => None,
        ended = &mut serving => Some(ended),
    };
    tracing::info!("leveret stopping");
    if let Some(path) = ready_file {
        _ = fs::remove_file(path);
    }
    broker.begin_stopping();
    let stopped = tokio::task::spawn_blocking(|| threads.stop()).await?;
    let outcome = match outcome {
        Some(ended) => Some(ended),
        None => tokio::time::timeout(DRAIN_TIME, serving).await.ok(),
    };
    stopped?;
    outcome.transpose()?.unwrap_or(Ok(()))
}

/// Serves each front end that is not off, until the broker stops or one of them fails.
async fn serve_all(
    ports: Vec<(FrontEnd, Option<Port>)>,
    capacity: Capacity,
    security: Security,
    broker: Broker,
    on_ready: impl FnOnce(&Addresses) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    // Once this is answered, the start itself is on disk.
    broker.call(|_| Ok(())).await?;
    let mut bound = ports.iter().filter_map(|(it, port)| Some((it.name, port.as_ref()?)));
    let logins = security.logins(&broker, bound.find(|(_, port)| !port.is_loopback())).await?;
    let addresses = ports.iter().map(|(it, port)| (it.name, port.as_ref().map(Port::address)));
    let addresses = Vec::from_iter(addresses);
    let mut serving = JoinSet::new();
    for (front_end, port) in ports {
        if let Some(port) = port {
            let tls = security.tls.as_ref().map(|tls| tls.offering(front_end.protocols));
            let listener = port.listen(capacity.clone(), tls)?;
            serving.spawn((front_end.serve)(listener, broker.clone(), logins.clone(), &addresses));
        }
    }
    on_ready(&addresses)?;
    while let Some(ended) = serving.join_next().await {
        ended??;
    }
    broker.stopping().await;
    Ok(())
}

fn announce(addresses: &Addresses, tls: bool, args: &ServeArgs) -> anyhow::Result<()> {
    let mut facts = json!({ "pid": std::process::id(), "tls": tls });
    let mut line = String::from("leveret ready");
    for (name, address) in addresses {
        facts[name] = json!(address);
        line += &format!(" {name}={}", address.map_or("off".into(), |address| address.to_string()));
    }
    if let Some(path) = &args.ready_file {
        // By a rename, so that whoever polls for the file never reads half of it.
        let draft = path.with_added_extension("draft");
        fs::write(&draft, format!("{facts}\n"))
            .and_then(|()| fs::rename(draft, path))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    tracing::info!(tls, data_dir = args.folder.data_dir.display().to_string(), "{line}");
    sd_notify::notify(&[sd_notify::NotifyState::Ready]).context("cannot tell systemd")
}
