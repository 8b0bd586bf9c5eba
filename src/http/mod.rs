//! The HTTP front end: the console, RabbitMQ's management API, metrics and probes. It translates
//! requests to broker commands, and has no queue rule of its own.

mod api;
mod body;
mod console;
mod guard;
mod host;
mod list;
mod metrics;
mod probes;
mod refusal;
mod sessions;
mod threads;
mod visit;
mod walk;

use std::{
    convert::Infallible, net::SocketAddr, path::PathBuf, pin::pin, sync::Arc, time::Duration,
};

use axum::Router;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use sessions::Sessions;
use tokio::{task::JoinSet, time};

use crate::{
    auth::Logins,
    broker::Broker,
    net::{Listener, Seat, Seats, Socket},
};

/// For a request's head, and so also for a connection that is kept open between requests.
const HEAD_TIME: Duration = Duration::from_secs(30);
/// A connection takes no new request after this, and is cut after as long again. So a client that
/// stops reading does not keep its seat.
const CONNECTION_TIME: Duration = Duration::from_secs(5 * 60);
const HEAD_BYTES: usize = 64 << 10;

/// What the listener knows of the server around it.
pub struct Site {
    /// Those that are on, by name.
    pub listeners: Vec<(&'static str, SocketAddr)>,
    /// The names by which it may be asked for, besides localhost and addresses.
    pub hosts: Vec<String>,
    pub data_dir: PathBuf,
}

struct Service {
    broker: Broker,
    logins: Logins,
    sessions: Sessions,
    site: Site,
    /// Those of gRPC and AMQP.
    seats: Arc<Seats>,
}

/// One connection. Each request has it as an extension.
#[derive(Clone)]
struct Arrival {
    service: Arc<Service>,
    seat: Arc<Seat>,
    peer: SocketAddr,
    local: SocketAddr,
    is_tls: bool,
}

/// Serves until the broker begins to stop, and then until the requests in progress are answered.
pub async fn serve(
    mut listener: Listener,
    broker: Broker,
    logins: Logins,
    site: Site,
) -> anyhow::Result<()> {
    let sessions = Sessions::default();
    let seats = Arc::clone(&listener.capacity().clients);
    let service = Arc::new(Service { broker, logins, sessions, site, seats });
    let mut tasks = JoinSet::new();
    let mut stopping = pin!(service.broker.stopping());
    // Built for the first visitor, so that a server which has none does not hold its code.
    let mut router = None;
    loop {
        tokio::select! {
            socket = listener.accept() => {
                let router = router.get_or_insert_with(routes).clone();
                tasks.spawn_on(answer(socket, Arc::clone(&service), router), threads::runtime());
            }
            Some(ended) = tasks.join_next() => ended?,
            () = &mut stopping => break,
        }
    }
    drop(listener);
    tasks.join_all().await;
    Ok(())
}

fn routes() -> Router {
    (console::routes().merge(probes::routes()).merge(metrics::routes()))
        .nest("/api", api::routes().merge(sessions::routes()))
}

async fn answer(socket: Socket, service: Arc<Service>, router: Router) {
    let broker = service.broker.clone();
    let peer = socket.peer();
    let local = socket.local();
    let seat = Arc::clone(socket.seat());
    let arrival =
        Arrival { service, seat: Arc::clone(&seat), peer, local, is_tls: socket.is_tls() };
    let handle = service_fn(move |request| {
        let response = guard::handle(arrival.clone(), router.clone(), request);
        async { Ok::<_, Infallible>(response.await) }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIME)
            .max_buf_size(HEAD_BYTES)
            .serve_connection(TokioIo::new(socket), handle)
    );
    let served = async {
        tokio::select! {
            _ = &mut connection => return,
            _ = time::timeout(CONNECTION_TIME, broker.stopping()) => {}
        }
        connection.as_mut().graceful_shutdown();
        _ = time::timeout(CONNECTION_TIME, connection).await;
    };
    tokio::select! {
        () = served => {}
        () = seat.hung_up() => {}
    }
}
