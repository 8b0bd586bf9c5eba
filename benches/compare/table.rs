//! The results as a Markdown table. Each figure is the median of its runs.

use clap::ValueEnum;
use comfy_table::{Table, presets};
use indicatif::HumanCount;
use leveret::bench::Preset;

use crate::system::{Run, System};

pub struct Row {
    pub preset: Preset,
    pub system: System,
    pub runs: Vec<Run>,
}

impl Row {
    fn median(&self, figure: impl Fn(&Run) -> f64) -> f64 {
        let mut figures: Vec<_> = self.runs.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
    }

    fn rate(&self) -> f64 {
        self.median(|run| run.report.rate)
    }
}

pub fn name(preset: Preset) -> String {
    preset.to_possible_value().expect("no workload is hidden").get_name().to_owned()
}

pub fn markdown(rows: &[Row]) -> String {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header([
        "Workload",
        "System",
        "Messages/s",
        "Against Valkey",
        "Confirm p50 (ms)",
        "Confirm p99 (ms)",
        "Server CPU (µs/message)",
        "Peak memory (MiB)",
        "Generator (cores)",
    ]);
    for row in rows {
        let valkey = rows.iter().find(|it| it.preset == row.preset && it.system == System::Valkey);
        table.add_row([
            format!("`{}`", name(row.preset)),
            row.system.title().to_owned(),
            HumanCount(row.rate().round() as u64).to_string(),
            valkey.map_or_else(String::new, |it| format!("{:.2}x", row.rate() / it.rate())),
            format!("{:.2}", row.median(|run| run.report.confirm_ms.p50)),
            format!("{:.2}", row.median(|run| run.report.confirm_ms.p99)),
            format!("{:.2}", row.median(|run| run.server_micros_per_message)),
            format!("{:.0}", row.median(|run| run.peak_bytes as f64 / f64::from(1 << 20))),
            format!("{:.2}", row.median(|run| run.generator_cores)),
        ]);
    }
    table.to_string()
}
