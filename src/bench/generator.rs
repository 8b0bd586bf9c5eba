//! One run of the load generator, from creating its queues to removing them.

use std::{rc::Rc, time::Duration};

use anyhow::{Context, Result, anyhow};
use tokio::{
    runtime::{Builder, LocalOptions},
    signal,
    task::JoinSet,
};

use super::{Driver, Report, Workload, load::Load};

/// Runs a workload on queues of its own, checks that all it published was consumed, and removes
/// the queues. It measures for `duration`, after a warm-up that is a fifth as long.
///
/// It blocks, and runs `connect` and every client on the calling thread.
pub fn measure<D: Driver>(
    connect: impl Future<Output = Result<D>>,
    workload: Workload,
    duration: Duration,
) -> Result<Report> {
    workload.check()?;
    let runtime = Builder::new_current_thread().enable_all().build_local(LocalOptions::default())?;
    runtime.block_on(async {
        let driver = connect.await?;
        let mut queues = Vec::new();
        let report = tokio::select! {
            report = async {
                create_queues(&driver, workload.queues, &mut queues).await?;
                drive(&driver, &queues, workload, duration).await
            } => report,
            _ = signal::ctrl_c() => Err(anyhow!("interrupted")),
        };
        let removed = delete_queues(&driver, &queues).await;
        report.and_then(|report| removed.map(|()| report))
    })
}

async fn create_queues(driver: &impl Driver, count: u32, queues: &mut Vec<String>) -> Result<()> {
    let run = fastrand::u32(..);
    for number in 0..count {
        // Noted first, since an interrupted request may still create the queue.
        queues.push(format!("bench-{run:08x}-{number}"));
        driver.create_queue(&queues[number as usize]).await?;
    }
    Ok(())
}

async fn delete_queues(driver: &impl Driver, queues: &[String]) -> Result<()> {
    for queue in queues {
        driver.delete_queue(queue).await.with_context(|| format!("cannot remove {queue}"))?;
    }
    Ok(())
}

/// The part of [`measure`] between creating the queues and removing them. It needs a local runtime.
pub async fn drive(
    driver: &impl Driver,
    queues: &[String],
    workload: Workload,
    duration: Duration,
) -> Result<Report> {
    let load = Rc::new(Load::new(workload)?);
    let in_turn = |clients: u32| queues.iter().cycle().take(clients as usize);
    let mut clients = JoinSet::new();
    for queue in in_turn(workload.consumers) {
        clients.spawn_local(load.clone().consume(driver.consumer(queue, workload.prefetch).await?));
    }
    // All connect before any starts, so that no connection is set up under load.
    let mut producers = Vec::new();
    for queue in in_turn(workload.producers) {
        producers.push(driver.producer(queue).await?);
    }
    for producer in producers {
        clients.spawn_local(load.clone().produce(producer));
    }
    let client_failure = async {
        while let Some(ended) = clients.join_next().await {
            ended??;
        }
        Err(anyhow!("every client has stopped"))
    };
    tokio::select! {
        failure = client_failure => failure,
        report = async {
            let mut report = load.observe(duration).await;
            report.messages = load.drain(driver, queues).await?;
            Ok(report)
        } => report,
    }
}
