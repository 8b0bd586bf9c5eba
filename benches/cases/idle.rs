//! 10,000 idle consumers, each on a connection of its own: their memory, and a busy queue beside them.

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use leveret::bench::{Driver, Preset};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    common::{figures::Figure::*, system::Setup},
    load::{new_queue, rate},
    support::client::Client,
    trial::{Goal::*, Trial},
};

const QUEUES: usize = 100;
const PREFETCH: u32 = 10;
const CONNECTS_AT_ONCE: usize = 50;
/// Besides those for the consumers, in the server or here.
const OTHER_FILES: u64 = 1_000;
const ALONE: &str = "`pipeline` alone";

pub async fn run(trial: &mut Trial) -> Result<()> {
    let (count, workload) = (trial.scale.of(10_000), Preset::Pipeline.workload());
    allow_open_files(count + OTHER_FILES)?;
    // On another server, since the consumers would reuse the memory that this load has freed.
    let running = trial.system.start(Setup::Plain)?;
    let alone = rate(&running.endpoint.connect().await?, workload, trial.duration).await?;
    trial.record(ALONE, alone);
    drop(running);

    let running = trial.system.start(Setup::Plain)?;
    let driver = running.endpoint.connect().await?;
    let queues = try_join_all((0..QUEUES).map(|_| new_queue(&driver))).await?;
    let before = running.process().resident_bytes();
    let in_turn = stream::iter(queues.iter().cycle().take(count as usize));
    let connects = in_turn.map(|queue| driver.consumer(queue, PREFETCH));
    let _consumers: Vec<_> = connects.buffer_unordered(CONNECTS_AT_ONCE).try_collect().await?;
    let each = running.process().resident_bytes().saturating_sub(before) / count;

    let beside = rate(&driver, workload, trial.duration).await?;
    let reading = trial.record(format!("`pipeline` beside {} consumers", Count(count)), beside);
    reading.against(ALONE).goal(RatioAtLeast(0.9));
    trial.record("memory for each", Bytes(each)).goal(AtMost(Bytes(50 << 10)));

    let (client, mut left) = (Client::to(running.leveret()).await, 0);
    for queue in &queues {
        left += u64::from(client.get(queue).await?.consumers);
    }
    ensure!(left == count, "only {left} of {count} consumers were there to the end");
    Ok(())
}

fn allow_open_files(count: u64) -> Result<()> {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    ensure!(maximum.is_none_or(|most| most >= count), "`ulimit -Hn` must be at least {count}");
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}
