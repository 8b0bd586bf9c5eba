//! Counts of durations. A whole batch is one step, which Prometheus's own histogram cannot take.

use std::time::Duration;

/// In microseconds: 1, 2.5 and 5 in each decade, from 100 µs to over a day.
const BOUNDS: [u64; 28] = {
    let (mut bounds, mut at) = ([0; 28], 0);
    while at < bounds.len() {
        bounds[at] = [100, 250, 500][at % 3] * 10u64.pow(at as u32 / 3);
        at += 1;
    }
    bounds
};

#[derive(Debug, Default, Clone)]
pub struct Histogram {
    /// The last is for what lies above every bound.
    counts: [u64; BOUNDS.len() + 1],
    micros: u128,
}

impl Histogram {
    pub fn add(&mut self, time: Duration, count: usize) {
        let micros = time.as_micros();
        self.counts[BOUNDS.partition_point(|bound| u128::from(*bound) < micros)] += count as u64;
        self.micros += micros * count as u128;
    }

    pub fn merge(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        self.micros += other.micros;
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn seconds(&self) -> f64 {
        self.micros as f64 / 1e6
    }

    /// Each upper bound in seconds, with the count between it and the bound before.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        BOUNDS.iter().map(|micros| *micros as f64 / 1e6).chain([f64::INFINITY]).zip(self.counts)
    }

    /// In seconds, as if the times were spread evenly within each bucket.
    pub fn quantile(&self, fraction: f64) -> Option<f64> {
        let (mut rank, mut lower) = (fraction * self.count() as f64, 0.0);
        for (upper, count) in self.buckets().map(|(upper, count)| (upper, count as f64)) {
            if count > 0.0 && rank <= count {
                let width = if upper.is_finite() { upper - lower } else { 0.0 };
                return Some(lower + width * rank / count);
            }
            rank -= count;
            lower = upper;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_counts_in_the_first_bucket_that_holds_it() {
        let mut histogram = Histogram::default();
        assert_eq!(histogram.quantile(0.5), None);
        histogram.add(Duration::from_millis(1), 98);
        histogram.add(Duration::from_micros(1_001), 1);
        histogram.add(Duration::from_secs(1_000_000), 1);
        let used: Vec<_> = histogram.buckets().filter(|(_, count)| *count > 0).collect();
        assert_eq!(used, [(0.001, 98), (0.0025, 1), (f64::INFINITY, 1)]);
        assert_eq!(histogram.quantile(0.49), Some(0.00075));
        assert_eq!(histogram.quantile(1.0), Some(100_000.0));
    }
}
