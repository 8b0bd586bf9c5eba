//! Ten million delayed jobs, ten million idempotency keys, and finding one job among ten million.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use leveret::{
    api::{job_options::Start, settlement::Action, *},
    client::Client,
};

use crate::{
    Scale,
    figures::{Figure, Figure::*, Figures, MIB},
    gauges::{drop_cached_pages, take_peak_resident},
    restart::connect,
    support::{Server, files::allocated_bytes},
    traffic::{SMALL, publish_all, start},
};

const QUEUE: &str = "jobs";
const COUNT: u64 = 10_000_000;
const MEMORY: Figure = Bytes(256 * MIB);
const READY: Figure = Time(Duration::from_secs(1));
const SAMPLES: usize = 1_000;
const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

fn job(number: u64, options: JobOptions) -> Message {
    Message { job: Some(options.into()), ..Message::to_queue(QUEUE, SMALL.body(number)) }
}

pub async fn delayed(scale: Scale, figures: &mut Figures) -> Result<()> {
    /// One in this many comes due while it is watched. The others are spread over the next year.
    const WATCHED: u64 = 250;
    let count = scale.of(COUNT);
    figures.heading(format!("{} jobs with random due times", Count(count)));
    let (mut server, client) = start(&[QUEUE]).await?;
    let opens = SystemTime::now() + Duration::from_secs(5 + scale.of(75));
    let window = Duration::from_millis(scale.of(20_000));
    let due = |number: u64| {
        let (from, spread) = if number.is_multiple_of(WATCHED) {
            (opens, window)
        } else {
            (opens + 10 * window, YEAR)
        };
        from + spread.mul_f64(fastrand::Rng::with_seed(number).f64())
    };
    let at =
        |number| JobOptions { start: Some(Start::RunAt(due(number).into())), ..Default::default() };
    let mut ids = Vec::new();
    let time =
        publish_all(&client, (0..count).map(|number| job(number, at(number))), 1_000, |it| {
            ids.extend(it.ids)
        })
        .await?;
    figures.note("filling", Figure::rate(count, time));
    figures.at_most("peak resident, filling", Bytes(take_peak_resident(&server)?), MEMORY);
    let client = restart(&mut server, figures).await?;
    figures.note("disk", Bytes(allocated_bytes(&server.data_dir())));
    ensure!(SystemTime::now() < opens, "the first jobs came due before the fill had ended");

    let mut worker =
        client.subscribe(Subscribe { prefetch: 1_000, ..Subscribe::to_queue(QUEUE) }).await?;
    let mut lateness = Vec::new();
    while (lateness.len() as u64) < count.div_ceil(WATCHED) {
        ensure!(SystemTime::now() < opens + 10 * window, "some jobs never came");
        let (deliveries, now) = (worker.next_batch().await?.0, SystemTime::now());
        for delivery in &deliveries {
            let number = SMALL.number_of(delivery.body()).context("a job was altered")?;
            lateness.push(now.duration_since(due(number)).context("a job came early")?);
        }
        worker.settle(SettleRequest::all(&deliveries, Action::Ack(Ack::default())));
    }
    worker.close().await?;
    let what = format!("{} jobs, from due to received", Count(lateness.len() as u64));
    percentiles(&what, lateness, Duration::from_millis(50), figures);
    let unwatched = (0..).zip(ids).filter(|(number, _)| number % WATCHED != 0);
    by_id(&client, unwatched.collect(), figures).await?;
    figures.at_most("peak resident, since the start", Bytes(take_peak_resident(&server)?), MEMORY);
    Ok(())
}

pub async fn keys(scale: Scale, figures: &mut Figures) -> Result<()> {
    let count = scale.of(COUNT);
    figures.heading(format!("{} idempotency keys", Count(count)));
    let mut server = Server::start_with(&["--idempotency-window", "1h"]);
    let client = connect(&server).await?;
    client.declare_queue(QUEUE).await?;
    let keyed = |number| {
        job(number, JobOptions { idempotency_key: format!("order-{number}"), ..Default::default() })
    };
    let mut ids = Vec::new();
    let time = publish_all(&client, (0..count).map(keyed), 1_000, |it| ids.extend(it.ids)).await?;
    figures.note("filling", Figure::rate(count, time));
    figures.at_most("peak resident, filling", Bytes(take_peak_resident(&server)?), MEMORY);
    let client = restart(&mut server, figures).await?;

    let (repeated, mut answers) =
        (Vec::from_iter((0..count / 100).map(|_| fastrand::u64(..count))), Vec::new());
    let time = publish_all(&client, repeated.iter().copied().map(keyed), 1_000, |it| {
        answers.extend(it.ids)
    })
    .await?;
    ensure!(
        repeated.iter().map(|number| ids[*number as usize]).eq(answers),
        "a repeat got another id"
    );
    figures
        .note("repeats of random keys, each answered with its id", Figure::rate(count / 100, time));
    figures.at_most("peak resident, since the start", Bytes(take_peak_resident(&server)?), MEMORY);
    SMALL.drain_all(&client, QUEUE, 0..count).await.map(drop)
}

pub async fn look_up(scale: Scale, figures: &mut Figures) -> Result<()> {
    let count = scale.of(COUNT);
    figures.heading(format!(
        "One job among {} waiting, published in turn with another queue's",
        Count(count)
    ));
    let (mut server, client) = start(&[QUEUE, "other"]).await?;
    let in_turn = (0..count).flat_map(|number| {
        [QUEUE, "other"].map(|queue| Message::to_queue(queue, SMALL.body(number)))
    });
    let mut ids = Vec::new();
    publish_all(&client, in_turn, 1_000, |it| ids.extend(it.ids.into_iter().step_by(2))).await?;
    by_id(&restart(&mut server, figures).await?, (0..).zip(ids).collect(), figures).await
}

/// Kills the server, and starts it with nothing cached.
async fn restart(server: &mut Server, figures: &mut Figures) -> Result<Client> {
    server.kill();
    drop_cached_pages(server)?;
    rustix::fs::sync();
    let start = Instant::now();
    server.launch();
    let client = connect(server).await?;
    client.jobs().count_jobs(CountJobsRequest { queue: QUEUE.into() }).await?;
    figures.at_most("from a start after kill -9 to an answer", Time(start.elapsed()), READY);
    Ok(client)
}

/// Looks up some of these numbered jobs, and cancels others.
async fn by_id(client: &Client, mut jobs: Vec<(u64, u64)>, figures: &mut Figures) -> Result<()> {
    let (mut looks, mut cancels) = (Vec::new(), Vec::new());
    let mut pick = || jobs.swap_remove(fastrand::usize(..jobs.len()));
    for _ in 0..SAMPLES {
        let ((number, id), start) = (pick(), Instant::now());
        let found = client
            .jobs()
            .get_job(GetJobRequest { queue: QUEUE.into(), id, max_body_bytes: None })
            .await?;
        looks.push(start.elapsed());
        SMALL.check(
            number,
            &found.into_inner().job.and_then(|job| job.message).context("no body")?.body,
        )?;

        let ((_, id), start) = (pick(), Instant::now());
        let cancelled =
            client.jobs().cancel_job(CancelJobRequest { queue: QUEUE.into(), id }).await?;
        cancels.push(start.elapsed());
        ensure!(
            cancelled.into_inner().state() == JobState::Cancelled,
            "job {id} was not cancelled"
        );
    }
    percentiles("a look-up by id", looks, Duration::from_millis(5), figures);
    percentiles("a cancel by id", cancels, Duration::from_millis(5), figures);
    Ok(())
}

fn percentiles(what: &str, mut times: Vec<Duration>, goal: Duration, figures: &mut Figures) {
    times.sort();
    figures.note(&format!("{what}, p50"), Time(times[times.len() / 2]));
    figures.at_most(&format!("{what}, p99"), Time(times[times.len() * 99 / 100]), Time(goal));
    figures.note(&format!("{what}, slowest"), Time(times[times.len() - 1]));
}
