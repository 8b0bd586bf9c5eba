//! What the console and Prometheus ask of a server with 10,000 queues, and what that does to confirms.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use leveret::client::Client;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    common::{
        bystander::{Bystander, QUEUE, phase},
        figures::Figure::*,
        system::Setup,
        traffic::SMALL,
    },
    support::Server,
    trial::{Goal::*, Trial},
};

const GOAL: Duration = Duration::from_millis(200);
const ROUNDS: usize = 10;
const UNDISTURBED: &str = "p99 confirm with no requests";
/// Between two requests, which is still far more often than anyone asks.
const PAUSE: Duration = Duration::from_millis(100);
const REQUESTS: [(&str, &str); 4] = [
    ("the overview", "/api/overview?lengths_age=3600&msg_rates_age=3600"),
    ("a page of the deepest queues", "/api/queues?page=1&sort=messages&sort_reverse=true"),
    ("a search", "/api/queues?page=1&name=queue-99"),
    ("the metrics", "/metrics"),
];

pub async fn run(trial: &mut Trial) -> Result<()> {
    let names: Vec<_> = (0..trial.scale.of(10_000)).map(|index| format!("queue-{index}")).collect();
    let running = trial.system.start(Setup::Plain)?;
    let server = running.leveret();
    let client = Client::connect(&server.url()).await?;
    client.declare_queue(QUEUE).await?;
    let declarations = stream::iter(&names).map(|name| client.declare_queue(name));
    declarations.buffer_unordered(100).try_collect::<()>().await?;
    SMALL
        .spread(&client, names.iter().map(String::as_str).cycle().zip(0..10 * names.len() as u64))
        .await?;

    let bystander = Bystander::start(running.endpoint.clone());
    // What the filling has set off must not count against the time with no requests.
    phase(async { Ok(()) }).await?;
    let (quiet, mut phases) = (phase(async { Ok(()) }).await?, Vec::new());
    for (name, path) in REQUESTS {
        let mut slowest = Duration::ZERO;
        let ask = async {
            for _ in 0..ROUNDS {
                slowest = slowest.max(get(server, path).await?);
                tokio::time::sleep(PAUSE).await;
            }
            Ok(())
        };
        phases.push((name, phase(ask).await?));
        trial
            .record(format!("{name}, slowest of {ROUNDS}"), Time(slowest))
            .goal(AtMost(Time(GOAL)));
    }
    let confirms = bystander.stop()?;
    trial.record("every queue with every field", Time(get(server, "/api/queues").await?));
    trial.record(UNDISTURBED, Time(confirms.quantile(&quiet, 0.99)?));
    for (name, span) in phases {
        let p99 = Time(confirms.quantile(&span, 0.99)?);
        let reading = trial.record(format!("p99 confirm beside {name}"), p99);
        reading.against(UNDISTURBED).goal(RatioAtMost(1.25));
    }
    SMALL.drain_all(&client, QUEUE, 0..confirms.count()).await.map(drop)
}

/// As guest.
async fn get(server: &Server, path: &str) -> Result<Duration> {
    let (start, mut reply) = (Instant::now(), Vec::new());
    let mut socket = TcpStream::connect(server.http_addr()).await?;
    let request = format!("GET {path} HTTP/1.0\r\nauthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n\r\n");
    socket.write_all(request.as_bytes()).await?;
    socket.read_to_end(&mut reply).await?;
    ensure!(reply.starts_with(b"HTTP/1.0 200"), "{path}: {:.200}", String::from_utf8_lossy(&reply));
    Ok(start.elapsed())
}
