//! What the console and Prometheus ask of a server with 10,000 queues, and what that does to confirms.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    Scale,
    figures::{Figure::*, Figures},
    latency::{Steady, phase, quantile},
    support::Server,
    traffic::{SMALL, start},
};

const GOAL: Duration = Duration::from_millis(200);
const ROUNDS: usize = 10;
/// Between two requests, which is still far more often than anyone asks.
const PAUSE: Duration = Duration::from_millis(100);
const REQUESTS: [(&str, &str); 4] = [
    ("the overview", "/api/overview?lengths_age=3600&msg_rates_age=3600"),
    ("a page of the deepest queues", "/api/queues?page=1&sort=messages&sort_reverse=true"),
    ("a search", "/api/queues?page=1&name=queue-99"),
    ("the metrics", "/metrics"),
];

pub async fn run(scale: Scale, figures: &mut Figures) -> Result<()> {
    let names: Vec<_> = (0..scale.of(10_000)).map(|index| format!("queue-{index}")).collect();
    figures.heading(format!("HTTP with {} queues of ten messages", Count(names.len() as u64)));
    let (server, client) = start(&["steady"]).await?;
    let declarations = stream::iter(&names).map(|name| client.declare_queue(name));
    declarations.buffer_unordered(100).try_collect::<()>().await?;
    SMALL
        .spread(&client, names.iter().map(String::as_str).cycle().zip(0..10 * names.len() as u64))
        .await?;

    let steady = Steady::start(server.url());
    let mut phases = vec![("nothing else", phase(async { Ok(()) }).await?)];
    for (name, path) in REQUESTS {
        let mut times = Vec::new();
        let ask = async {
            for _ in 0..ROUNDS {
                times.push(get(&server, path).await?);
                tokio::time::sleep(PAUSE).await;
            }
            Ok(())
        };
        phases.push((name, phase(ask).await?));
        times.sort();
        figures.at_most(
            &format!("{name}, slowest of {ROUNDS}"),
            Time(times[ROUNDS - 1]),
            Time(GOAL),
        );
    }
    let confirms = steady.stop()?;
    for (name, span) in phases {
        figures
            .note(&format!("p99 confirm beside {name}"), Time(quantile(&confirms, &span, 0.99)?));
    }
    figures.note("every queue with every field", Time(get(&server, "/api/queues").await?));
    Ok(())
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
