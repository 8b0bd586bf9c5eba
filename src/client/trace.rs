//! W3C trace context, which goes from a job to the messages that its handler publishes.

use crate::api::{Message, value::Kind};

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";

tokio::task_local! {
    /// That of the job which this task is handling.
    pub static CURRENT: Option<TraceContext>;
}

/// The values of the headers `traceparent` and `tracestate`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TraceContext {
    pub traceparent: String,
    /// It may be empty.
    pub tracestate: String,
}

impl TraceContext {
    pub(super) fn of(message: &Message) -> Option<Self> {
        let text = |name: &str| match &message.headers.get(name)?.kind {
            Some(Kind::StringValue(text)) => Some(text.clone()),
            _ => None,
        };
        Some(Self { traceparent: text(PARENT)?, tracestate: text(STATE).unwrap_or_default() })
    }

    pub(super) fn write(&self, message: &mut Message) {
        for (name, value) in [(PARENT, &self.traceparent), (STATE, &self.tracestate)] {
            if !value.is_empty() {
                message.headers.insert(name.into(), value.as_str().into());
            }
        }
    }
}

pub fn inherit(message: &mut Message) {
    if !message.headers.contains_key(PARENT) {
        _ = CURRENT.try_with(|current| current.as_ref().map(|context| context.write(message)));
    }
}
