//! Publishes and settlements, from their bytes.
//!
//! Two bytes on the wire can become a hundred in memory, so what is over a limit is not decoded.

use prost::Message as _;

use super::{
    codec::Undecoded,
    fields::{Field, malformed, split},
    number,
};
use crate::{
    api::{self, consume_request::Request},
    broker::{Draft, Publication},
    fields::RawProperties,
    grpc::convert::delivery,
    model::{
        Action, Error, Limit, Message, MessageView, Outcome, Settlement,
        limits::{self, Limits},
    },
};

/// The most that a message's names and properties can take, with room to spare.
const NAMES_BYTES: usize = 8 * limits::KIB;

pub type PublishRequest = Undecoded;
pub type ImportRequest = Undecoded;
pub type ConsumeRequest = Undecoded;
pub type SettleRequest = Undecoded;

/// The items of a repeated field. Past the limit they are only counted.
#[derive(Default)]
struct Batch<'a> {
    items: Vec<&'a [u8]>,
    count: usize,
}

impl<'a> Batch<'a> {
    /// Takes the items with this number, and returns the other fields.
    fn gather<T: prost::Message + Default>(
        &mut self,
        message: &'a [u8],
        wanted: u32,
    ) -> Result<T, Error> {
        split(message, |number, item| number == wanted && self.take(item))
            .map(Option::unwrap_or_default)
    }

    fn take(&mut self, item: &'a [u8]) -> bool {
        self.count += 1;
        if self.count <= limits::BATCH {
            self.items.push(item);
        }
        true
    }

    fn finish(self) -> Result<Vec<&'a [u8]>, Error> {
        Limit::Batch.check(self.count, limits::BATCH).map(|()| self.items)
    }
}

pub fn publish(request: &[u8], limits: &Limits) -> Result<(Publication, Vec<Settlement>), Error> {
    let (mut messages, mut settlements) = (Batch::default(), Batch::default());
    let others = split(request, |number, item| match number {
        number::MESSAGES => messages.take(item),
        number::PUBLISH_SETTLEMENTS => settlements.take(item),
        _ => false,
    })?;
    let api::PublishRequest { allow_unroutable, idempotency_key, independent, .. } =
        others.unwrap_or_default();
    let (messages, settlements) = (messages.finish()?, settlements.finish()?);
    if independent && !settlements.is_empty() {
        return Err(Error::Invalid("a request with settlements cannot be independent".into()));
    }
    let mut draft = Draft::expecting(limits, messages.len(), request.len())?;
    for message in messages {
        match push_message(&mut draft, message) {
            Err(error) if independent => draft.leave_out(error),
            pushed => pushed?,
        }
    }
    let mut publication = draft.finish().with_key(&idempotency_key)?;
    (publication.allow_unroutable, publication.is_independent) = (allow_unroutable, independent);
    let understood = |item| settlement(item)?.ok_or(Error::VoidReceipt(Outcome::Invalid));
    Ok((publication, settlements.into_iter().map(understood).collect::<Result<_, _>>()?))
}

fn push_message(draft: &mut Draft, message: &[u8]) -> Result<(), Error> {
    check_header_bytes(message)?;
    let (mut exchange, mut routing_key, mut body) = ("", "", &[][..]);
    // prost says what is wrong with a name that is not UTF-8.
    let others = split::<api::Message>(message, |number, content| match number {
        number::EXCHANGE => str::from_utf8(content).map(|text| exchange = text).is_ok(),
        number::ROUTING_KEY => str::from_utf8(content).map(|text| routing_key = text).is_ok(),
        number::BODY => {
            body = content;
            true
        }
        _ => false,
    })?;
    let others = others.map(Message::try_from).transpose()?;
    let others = others.as_ref().map(Message::view).unwrap_or_default();
    draft.push_message(MessageView { exchange, routing_key, body, ..others })
}

fn check_header_bytes(mut message: &[u8]) -> Result<(), Error> {
    let mut besides_body = message.len();
    while besides_body > limits::HEADER_BYTES + NAMES_BYTES {
        match Field::take(&mut message)? {
            Some(Field { number: number::BODY, whole, .. }) => besides_body -= whole.len(),
            Some(_) => {}
            None => return Limit::Headers.check(besides_body, limits::HEADER_BYTES),
        }
    }
    Ok(())
}

/// The queue that they are for, and the messages.
pub fn import(request: &[u8], limits: &Limits) -> Result<(String, Publication), Error> {
    let mut messages = Batch::default();
    let api::ImportRequest { queue, .. } = messages.gather(request, number::MESSAGES)?;
    let mut draft = Draft::new(limits, request.len());
    for message in messages.finish()? {
        let api::ImportedMessage { exchange, routing_key, body, properties } =
            api::ImportedMessage::decode(message).map_err(malformed)?;
        draft.push(&exchange, &routing_key, RawProperties::from_client(&properties)?, &body)?;
    }
    Ok((queue, draft.finish()))
}

/// What a consumer has sent on its stream.
pub enum Asked {
    Settle(Vec<Option<Settlement>>),
    /// Never `Request::Settle`.
    Other(Option<Request>),
}

pub fn consume(mut request: &[u8]) -> Result<Asked, Error> {
    // In a `oneof`, each field replaces one of another number, and adds to one of its own.
    let (mut settlements, mut other) = (None, api::ConsumeRequest::default());
    while let Some(field) = Field::take(&mut request)? {
        if let Field { number: number::SETTLE, content: Some(part), .. } = field {
            other.request = None;
            let batch: &mut Batch = settlements.get_or_insert_default();
            batch.gather::<api::SettleRequest>(part, number::SETTLEMENTS)?;
        } else {
            other.merge(field.whole).map_err(malformed)?;
            settlements.take_if(|_| other.request.is_some());
        }
    }
    match settlements {
        Some(batch) => decode_settlements(batch).map(Asked::Settle),
        None => Ok(Asked::Other(other.request)),
    }
}

/// `None` for one that makes no sense. It must not fail its neighbours.
pub fn settle(request: &[u8]) -> Result<Vec<Option<Settlement>>, Error> {
    let mut batch = Batch::default();
    batch.gather::<api::SettleRequest>(request, number::SETTLEMENTS)?;
    decode_settlements(batch)
}

fn decode_settlements(batch: Batch) -> Result<Vec<Option<Settlement>>, Error> {
    let items = batch.finish()?;
    let mut settlements = Vec::with_capacity(items.len());
    for item in items {
        settlements.push(settlement(item)?);
    }
    Ok(settlements)
}

#[inline]
fn settlement(bytes: &[u8]) -> Result<Option<Settlement>, Error> {
    let mut rest = bytes;
    if let Some(Field { number: number::RECEIPT, content: Some(receipt), .. }) =
        Field::take(&mut rest)?
        && let Some(Field { number: number::ACK, content: Some([]), .. }) = Field::take(&mut rest)?
        && rest.is_empty()
    {
        let ack = |receipt| Settlement { receipt, action: Action::Ack };
        return Ok(delivery::receipt(receipt).map(ack));
    }
    api::Settlement::decode(bytes).map(delivery::settlement).map_err(malformed)
}
