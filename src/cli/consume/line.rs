//! A delivery as one line of output: its body, or all of it as JSON.

use anyhow::Result;
use serde::Serialize;

use crate::{
    api::Delivery,
    cli::{
        message::MessageJson,
        output::{Output, for_terminal},
        units,
    },
};

#[derive(Serialize)]
struct JsonLine<'a> {
    /// Text, because many readers of JSON round a large number.
    id: String,
    attempt: u32,
    redelivered: bool,
    published_at: Option<String>,
    #[serde(flatten)]
    message: MessageJson<'a>,
}

pub fn append(
    lines: &mut Vec<u8>,
    delivery: &Delivery,
    output: Output,
    is_terminal: bool,
) -> Result<()> {
    match &delivery.message {
        Some(message) if output.json => {
            let line = JsonLine {
                id: delivery.id.to_string(),
                attempt: delivery.attempt,
                redelivered: delivery.redelivered,
                published_at: units::exact_time(delivery.published_at),
                message: message.into(),
            };
            serde_json::to_writer(&mut *lines, &line)?
        }
        _ if is_terminal => lines.extend(for_terminal(delivery.body()).bytes()),
        _ => lines.extend_from_slice(delivery.body()),
    }
    lines.push(b'\n');
    Ok(())
}
