//! The results as Markdown tables: the goals, and then every figure.

use comfy_table::Table;
use indicatif::HumanCount;

use crate::{
    common::{
        options::name,
        page::{table, verdict},
    },
    results::{Row, goal},
};

pub fn markdown(rows: &[Row]) -> String {
    format!("{}\n\n{}\n", goals(rows), figures(rows))
}

fn goals(rows: &[Row]) -> Table {
    let header =
        ["Workload", "Leveret", "Goal", "Rate", "Confirm p99 (ms)", "Peers that are faster"];
    let mut table = table(&header);
    for row in rows.iter().filter(|row| row.system.is_leveret()) {
        let peers = || rows.iter().filter(|it| it.preset == row.preset && !it.system.is_leveret());
        let (system, times) = goal(row.preset);
        let Some(peer) = peers().find(|peer| peer.system == system) else { continue };
        let faster = peers().filter(|peer| peer.rate() > row.rate()).map(|it| it.system.title());
        let ratio = row.rate() / peer.rate();
        table.add_row([
            format!("`{}`", name(row.preset)),
            row.system.short_title().into(),
            format!("{times}x {}", system.title()),
            format!("{ratio:.2}x, {}", verdict(ratio >= times)),
            format!(
                "{:.2} against {:.2}, {}",
                row.p99(),
                peer.p99(),
                verdict(row.p99() <= peer.p99())
            ),
            faster.collect::<Vec<_>>().join("; "),
        ]);
    }
    table
}

fn figures(rows: &[Row]) -> Table {
    let mut table = table(&[
        "Workload",
        "System",
        "Messages/s",
        "Confirm p50 (ms)",
        "Confirm p99 (ms)",
        "Server CPU (µs/message)",
        "Peak memory (MiB)",
        "Generator (cores)",
    ]);
    for row in rows {
        table.add_row([
            format!("`{}`", name(row.preset)),
            row.system.title().to_owned(),
            HumanCount(row.rate().round() as u64).to_string(),
            format!("{:.2}", row.median(|run| run.report.confirm_ms.p50)),
            format!("{:.2}", row.p99()),
            format!("{:.2}", row.median(|run| run.server_micros_per_message)),
            format!("{:.0}", row.median(|run| run.peak_bytes as f64 / f64::from(1 << 20))),
            format!("{:.2}", row.median(|run| run.generator_cores)),
        ]);
    }
    table
}
