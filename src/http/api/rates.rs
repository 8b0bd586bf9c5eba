//! Counts with their rates and, if asked for, their past.

use serde::Deserialize;
use serde_json::{Value, json};

use super::unix_millis;
use crate::broker::{
    History, Trend,
    meters::{Reading, TICK},
};

type Figure = (&'static str, fn(&Reading) -> u64);

pub const LENGTHS: [Figure; 3] = [
    ("messages", |it| it.waiting + it.held),
    ("messages_ready", |it| it.waiting),
    ("messages_unacknowledged", |it| it.held),
];
/// Leveret does not tell `deliver` from `get`.
pub const TRAFFIC: [Figure; 4] = [
    ("publish", |it| it.traffic.published),
    ("deliver_get", |it| it.traffic.delivered),
    ("deliver", |it| it.traffic.delivered),
    ("ack", |it| it.traffic.acked),
];

/// How far back, and in what steps, in seconds.
#[derive(Default, Deserialize)]
pub struct Range {
    lengths_age: Option<u64>,
    lengths_incr: Option<u64>,
    msg_rates_age: Option<u64>,
    msg_rates_incr: Option<u64>,
}

impl Range {
    pub fn wants_history(&self) -> bool {
        self.lengths_age.or(self.msg_rates_age).is_some()
    }

    pub fn lengths(&self, trend: &Trend, history: &History) -> Value {
        figures(&LENGTHS, trend, history, self.lengths_age.map(|age| (age, self.lengths_incr)))
    }

    pub fn traffic(&self, trend: &Trend, history: &History) -> Value {
        figures(&TRAFFIC, trend, history, self.msg_rates_age.map(|age| (age, self.msg_rates_incr)))
    }
}

fn figures(
    figures: &[Figure],
    trend: &Trend,
    history: &History,
    range: Option<(u64, Option<u64>)>,
) -> Value {
    let mut all = json!({});
    for &(name, figure) in figures {
        let mut details = json!({ "rate": (trend.rate(figure) * 100.0).round() / 100.0 });
        if let Some((age, step)) = range {
            let ticks = |seconds: u64| (seconds / TICK.as_secs()) as usize;
            let step = step.map_or(1, ticks).max(1);
            let samples = history.iter().take(ticks(age) + 1).step_by(step);
            let values: Vec<f64> = samples.clone().map(|(_, it)| figure(it) as f64).collect();
            if let [newest, .., oldest] = values[..] {
                let seconds = ((values.len() - 1) * step) as f64 * TICK.as_secs_f64();
                details["avg"] = json!(values.iter().sum::<f64>() / values.len() as f64);
                details["avg_rate"] = json!((newest - oldest) / seconds);
            }
            details["samples"] = samples
                .map(|(at, it)| json!({ "sample": figure(it), "timestamp": unix_millis(*at) }))
                .collect();
        }
        all[name] = figure(&trend.now).into();
        all[format!("{name}_details")] = details;
    }
    all
}
