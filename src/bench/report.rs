//! What a run measured, for people and for scripts.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};
use hdrhistogram::Histogram;
use serde::Serialize;

use super::Workload;

#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub workload: Workload,
    /// How long the measured part took. Rates and latencies are of that part alone.
    pub seconds: f64,
    /// Published and consumed over the whole run, with the warm-up and the drain.
    pub messages: u64,
    /// Messages a second: the lower of confirmed and consumed.
    pub rate: f64,
    pub confirmed_per_second: f64,
    pub consumed_per_second: f64,
    /// From sending a message to its confirm.
    pub confirm_ms: Percentiles,
    /// From sending a message to its delivery.
    pub end_to_end_ms: Percentiles,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

impl From<&Histogram<u64>> for Percentiles {
    fn from(nanos: &Histogram<u64>) -> Self {
        let [p50, p90, p99, p999, max] =
            [0.5, 0.9, 0.99, 0.999, 1.0].map(|share| nanos.value_at_quantile(share) as f64 / 1e6);
        Self { p50, p90, p99, p999, max }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [rate, confirmed, consumed] =
            [self.rate, self.confirmed_per_second, self.consumed_per_second]
                .map(|rate| indicatif::HumanCount(rate.round() as u64));
        writeln!(f, "{rate} messages a second ({confirmed} confirmed, {consumed} consumed)\n")?;

        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        table.set_header(["LATENCY (ms)", "P50", "P90", "P99", "P99.9", "MAX"]);
        for (name, ms) in [("confirm", self.confirm_ms), ("end to end", self.end_to_end_ms)] {
            let cells = [ms.p50, ms.p90, ms.p99, ms.p999, ms.max].map(|ms| format!("{ms:.2}"));
            table.add_row([name.to_owned()].into_iter().chain(cells));
        }
        for column in table.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        f.write_str(&table.trim_fmt())
    }
}
