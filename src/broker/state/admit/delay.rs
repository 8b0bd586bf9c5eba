//! Exchanges that delay a message by its `x-delay` header.

use std::time::Duration;

use super::Screening;
use crate::{
    broker::state::Draft,
    model::{Error, Start, StoredMessage, Value, check_delay, index::ReadIndex},
    storage::Envelope,
};

const DELAY_HEADER: &str = "x-delay";

impl<I: ReadIndex<Error: PartialEq>> Screening<'_, I> {
    /// The delay that its exchange gives it. It fails if there is no such exchange.
    pub(super) fn delay_of(&self, envelope: &Envelope) -> Result<Option<Duration>, Error> {
        if envelope.exchange.is_empty()
            || !self.state.exchange(self.terms.vhost, envelope.exchange)?.delays
            || envelope.handling.start.is_some()
        {
            return Ok(None);
        }
        let milliseconds = match envelope.properties.header(DELAY_HEADER) {
            Some(Value::Int(number)) => number,
            Some(Value::Float(number)) => f64::from_bits(number.0).ceil() as i64,
            Some(Value::Text(text)) => text.parse().unwrap_or(0),
            _ => 0,
        };
        let delay = Duration::from_millis(milliseconds.try_into().unwrap_or(0));
        check_delay(delay).map(|()| Some(delay).filter(|delay| !delay.is_zero()))
    }

    pub(super) fn delay(&self, message: &mut StoredMessage, delay: Duration) {
        let (mut envelope, mut draft) = (Envelope::of(message), Draft::new(self.terms.limits, 0));
        envelope.handling.start = Some(Start::After(delay));
        draft.push_copy(&envelope, message.body());
        *message = draft.finish().messages.remove(0);
    }
}
