//! `leveret publish` from a file of a million lines, and `leveret consume` of them into another.

use std::{
    fs::{self, File},
    io::Write,
    iter,
    process::Command,
    time::Instant,
};

use anyhow::{Result, ensure};
use leveret::bench::{Driver, Preset};

use crate::{
    common::{figures::Figure, system::Setup},
    load::{new_queue, rate},
    support::{leveret, process::scratch_folder},
    trial::{Goal::*, Trial},
};

const PIPELINE: &str = "`pipeline`";
/// There are fewer lines if they are long.
const FILE_BYTES: u64 = 256_000_000;
const NUMBER_DIGITS: usize = 10;
const NOISE_BYTES: usize = 1 << 20;

pub async fn run(trial: &mut Trial) -> Result<()> {
    let running = trial.system.start(Setup::Plain)?;
    let (driver, workload) = (running.endpoint.connect().await?, Preset::Pipeline.workload());
    let pipeline = rate(&driver, workload, trial.duration).await?;
    trial.record(PIPELINE, pipeline);
    let command = |arguments: &[&str]| {
        let mut command = leveret();
        command.args(["--url", &running.leveret().url()]).args(arguments);
        command
    };
    for size in trial.sizes(workload.body_bytes) {
        let count = trial.scale.of((FILE_BYTES / size.bytes as u64).min(1_000_000));
        let (folder, queue) = (scratch_folder(), new_queue(&driver).await?);
        let (input, output) = (folder.path().join("input"), folder.path().join("output"));
        let lines = lines(count, size.bytes)?;
        fs::write(&input, &lines)?;
        rustix::fs::sync();

        let published = time(command(&["publish", &queue]).stdin(File::open(input)?), count)?;
        let mut consume = command(&["consume", &queue, "--count", &count.to_string()]);
        let consumed = time(consume.stdout(File::create(&output)?), count)?;
        ensure!(fs::read(output)? == lines, "the lines consumed are not those published");
        ensure!(driver.is_empty(&queue).await?, "some lines were left in the queue");
        for (name, rate) in [("publish", published), ("consume", consumed)] {
            let what = format!("`leveret {name}`, {} lines of {size}", Figure::Count(count));
            trial.record(what, rate).against(PIPELINE).goal(size.goal(RatioAtLeast(0.5)));
        }
    }
    Ok(())
}

/// Each has its number, and then random letters and digits.
fn lines(count: u64, bytes: usize) -> Result<Vec<u8>> {
    let letters = iter::repeat_with(|| fastrand::alphanumeric() as u8);
    let noise: Vec<_> = letters.take(NOISE_BYTES + bytes).collect();
    let mut lines = Vec::with_capacity(count as usize * (bytes + 1));
    for number in 0..count {
        write!(lines, "{number:0NUMBER_DIGITS$}")?;
        lines.extend(&noise[fastrand::usize(..NOISE_BYTES)..][..bytes - NUMBER_DIGITS]);
        lines.push(b'\n');
    }
    Ok(lines)
}

fn time(command: &mut Command, count: u64) -> Result<Figure> {
    let start = Instant::now();
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(Figure::rate(count, start.elapsed()))
}
