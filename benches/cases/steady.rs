//! A steady 10,000 messages a second, each timed from when it was due to be sent to its delivery.

use std::time::Duration;

use anyhow::Result;
use leveret::bench::{Driver, Preset};

use crate::{
    common::{
        figures::Figure::*,
        pace::{self, quantile},
        system::Setup,
    },
    load::new_queue,
    numbered,
    support::bodies::Bodies,
    trial::{Goal::*, Trial},
};

pub async fn run(trial: &mut Trial) -> Result<()> {
    let (rate, pipeline) = (trial.scale.of(10_000), Preset::Pipeline.workload());
    let interval = Duration::from_secs(1) / rate as u32;
    let measured = trial.duration.div_duration_f64(interval).ceil() as u64;
    let (warm_up, bodies) = (measured / 5, Bodies(pipeline.body_bytes));
    let count = warm_up + measured;

    let running = trial.system.start(Setup::Plain)?;
    let driver = running.endpoint.connect().await?;
    let queue = new_queue(&driver).await?;
    let consumer = driver.consumer(&queue, pipeline.prefetch).await?;
    let producer = driver.producer(&queue).await?;
    let (timings, arrivals) = tokio::try_join!(
        pace::publish(producer, interval, (0..count).map(|number| bodies.body(number))),
        numbered::take(&driver, &queue, consumer, bodies, count),
    )?;

    let messages = || timings.iter().zip(&arrivals).skip(warm_up as usize);
    let delays = || messages().map(|(timing, &arrived)| arrived - timing.due);
    let what = |quantile| format!("due to delivered at {}, {quantile}", PerSecond(rate as f64));
    trial.record(what("p99"), Time(quantile(delays(), 0.99)?)).goal(RatioAtMost(0.5));
    trial.record(what("p50"), Time(quantile(delays(), 0.5)?));
    let lateness = messages().map(|(timing, _)| timing.sent - timing.due);
    trial.record("due to sent, p99", Time(quantile(lateness, 0.99)?));
    Ok(())
}
