//! What an import has come to.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::cli::output::{self, Output, Row, message_count};

/// One queue.
#[derive(Serialize)]
pub struct Line {
    pub queue: String,
    /// At the source, when the import began.
    pub waiting: u64,
    pub moved: u64,
    /// Those of the moved that the target had already, by its rule of deduplication.
    pub duplicates: u64,
    /// What waited at the source at the last look, unless that is not known.
    pub left: Option<u64>,
    pub problem: Option<String>,
}

impl Line {
    pub fn new(queue: String, waiting: u64) -> Self {
        Self { queue, waiting, moved: 0, duplicates: 0, left: Some(waiting), problem: None }
    }
}

impl Row for Line {
    const COLUMNS: &[&str] = &["QUEUE", "WAITING", "MOVED", "LEFT"];

    fn cells(&self) -> Vec<String> {
        let moved = match self.duplicates {
            0 => self.moved.to_string(),
            duplicates => format!("{} ({duplicates} dropped as duplicates)", self.moved),
        };
        let left = self.left.map_or("?".into(), |left| left.to_string());
        vec![self.queue.clone(), self.waiting.to_string(), moved, left]
    }

    fn json(&self) -> Json {
        json!(self)
    }
}

pub fn print(lines: &[Line], time: Duration, is_named: bool, output: Output) -> Result<()> {
    output.list(lines)?;
    if output.json {
        return Ok(());
    }
    let moved = message_count(lines.iter().map(|line| line.moved).sum());
    let seconds = time.as_secs_f64();
    let left = lines.iter().filter_map(|line| line.left).sum::<u64>();
    let others = if is_named { "" } else { ", and queues that do not exist here" };
    output::print(&format!(
        "Moved {moved} in {seconds:.1} s, and left {left} waiting. AMQP does not show what else may be \
         at the source: unacked messages{others}.\n"
    ))
}
