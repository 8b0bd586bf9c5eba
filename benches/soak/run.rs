//! One run: the server, its load, and what is done to it every second.

use std::{
    fmt::Display,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use tokio::runtime::Builder;

use crate::{
    command,
    common::figures::Figure::Count,
    flows::{EVENTS, EXPIRING, FANOUT, FLOWS, Flow, MEMORY_SECONDS},
    level::{Sample, Sampler},
    load::Load,
    support::{
        Server,
        client::{Client, ListQueuesRequest, Queue},
        http,
        process::{PATIENCE, Port},
    },
};

/// What Prometheus and an open console ask for, one each second.
const PAGES: [&str; 5] = [
    "/metrics",
    "/",
    "/api/overview?lengths_age=600&msg_rates_age=600",
    "/api/queues?page=1",
    "/api/connections?page=1",
];
const GUEST: &str = "Authorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n";

pub struct Run {
    pub load: Arc<Load>,
    pub server: Server,
    clients: Option<JoinHandle<Result<()>>>,
    sampler: Sampler,
    start: Instant,
    /// How many minutes have had their line, and how many samples those had.
    printed: (u64, usize),
    restarts: u64,
    _amqp_port: Port,
}

fn print_row(cells: impl IntoIterator<Item = impl Display>) {
    println!("{}", String::from_iter(cells.into_iter().map(|cell| format!("{cell:>13}"))));
}

impl Run {
    pub async fn start(rate: f64) -> Result<Self> {
        let amqp_port = Port::reserve();
        let (amqp, window) = (amqp_port.addr().to_string(), format!("{MEMORY_SECONDS}s"));
        let server = Server::start_with(&["--amqp-addr", &amqp, "--idempotency-window", &window]);
        let client = Client::to(&server).await;
        for queue in FLOWS.iter().flat_map(Flow::queues) {
            client.try_declare(queue).await?;
        }
        for (queue, _) in EVENTS.ends {
            client.bind(FANOUT, "", queue).await;
        }
        let load = Arc::new(Load::new(rate, server.url(), amqp_port.addr()));
        let (shared, runtime) = (load.clone(), Builder::new_current_thread().enable_all().build()?);
        let clients = Some(thread::spawn(move || runtime.block_on(shared.run())));
        print_row([&["minute"][..], &Sample::COLUMNS, &["unfinished", "restarts"]].concat());
        let (sampler, start) = (Sampler::new(), Instant::now());
        let (printed, restarts) = Default::default();
        Ok(Self { load, server, clients, sampler, start, printed, restarts, _amqp_port: amqp_port })
    }

    /// Leaves the server alone for this long, and returns the samples of that time.
    pub async fn live(&mut self, time: Duration) -> &[Sample] {
        let (end, first) = (Instant::now() + time, self.sampler.samples.len());
        while Instant::now() < end {
            tokio::time::sleep_until(end.min(Instant::now() + Duration::from_secs(1)).into()).await;
            self.look();
        }
        &self.sampler.samples[first..]
    }

    /// Restarts it again and again, by SIGKILL and SIGTERM in turn.
    pub async fn restart_for(&mut self, time: Duration) {
        let end = Instant::now() + time;
        self.crash_and_check();
        while Instant::now() < end {
            self.live(Duration::from_millis(fastrand::u64(200..8_000)).min(time / 3)).await;
            self.restarts += 1;
            let is_gentle = self.restarts.is_multiple_of(2);
            let restart = if is_gentle { Server::restart } else { Server::crash_and_restart };
            self.load.excuse(|| restart(&mut self.server));
        }
    }

    /// Stops publishing, and gives the consumers time to finish. Returns what is left in the server.
    pub async fn drain(&mut self) -> Result<Vec<Queue>> {
        self.load.drain();
        let end = Instant::now() + PATIENCE;
        // Twice, since a dead letter or a publish may be on its way.
        let mut quiet_looks = 0;
        while quiet_looks < 2 && Instant::now() < end {
            self.live(Duration::from_secs(1)).await;
            quiet_looks = if self.leftovers().await?.is_empty() { quiet_looks + 1 } else { 0 };
        }
        // Nothing may come back.
        self.crash_and_check();
        self.leftovers().await
    }

    /// Stops the server for good, and checks its folder and its log.
    pub fn finish(mut self) -> Result<()> {
        let mut status = None;
        self.load.excuse(|| status = Some(self.server.terminate()));
        ensure!(status.is_some_and(|it| it.success()), "the server ended with {status:?}");
        command::succeeds(command::check(&self.server));
        let log = self.server.log();
        let alarm = log.lines().find(|line| line.contains("alarm") || line.contains("ERROR"));
        ensure!(alarm.is_none(), "the server logged {alarm:?}");
        Ok(())
    }

    /// Loses messages in a way that the ledger knows nothing of.
    pub async fn sabotage(&self) -> Result<()> {
        let purged = Client::to(&self.server).await.purge(EXPIRING.name).await?;
        println!("{purged} messages were purged");
        Ok(())
    }

    fn crash_and_check(&mut self) {
        self.restarts += 1;
        self.load.excuse(|| {
            self.server.kill();
            command::succeeds(command::check(&self.server));
            self.server.start_again();
        });
    }

    /// The visitors' queues, and those of the flows that have anything in them.
    async fn leftovers(&self) -> Result<Vec<Queue>> {
        let request = ListQueuesRequest { page_size: 1_000, ..Default::default() };
        let listed = Client::to(&self.server).await.topology().list_queues(request).await?;
        let lasting = Vec::from_iter(FLOWS.iter().flat_map(Flow::queues).map(|queue| queue.name));
        let is_left = |it: &Queue| {
            it.waiting + it.delayed + it.held + it.dead + it.damaged > 0
                || !lasting.contains(&it.name)
        };
        Ok(listed.into_inner().queues.into_iter().filter(is_left).collect())
    }

    fn look(&mut self) {
        if let Some(clients) = self.clients.take_if(|clients| clients.is_finished()) {
            // A panic shows the server's log.
            panic!("the load has ended: {:?}", clients.join());
        }
        let confirmed = self.load.ledger().confirmed;
        self.sampler.take(&self.server, confirmed);
        let samples = &self.sampler.samples;
        let page = PAGES[samples.len() % PAGES.len()];
        let response = http::request(&self.server, &format!("GET {page}"), GUEST, "");
        assert!(response.starts_with("HTTP/1.1 200"), "{page}: {response:.200}");

        let minute = self.start.elapsed().as_secs() / 60;
        if minute > self.printed.0 {
            let levels = Sample::over(&samples[self.printed.1..]).figures();
            let counts = [Count(self.load.ledger().owed_count()), Count(self.restarts)];
            print_row([&[Count(minute)][..], &levels, &counts].concat());
            self.printed = (minute, samples.len());
        }
    }
}
