//! A message's own bytes: a flag, its handling if it has any, its exchange and routing key, its
//! properties as AMQP encodes them, and then its body as it is.

use bytes::Buf;

use super::{CONFIG, decode_prefix, encode_into};
use crate::{
    fields::RawProperties,
    model::{Group, Handling, JobOptions, Message, Moment, StoredMessage},
};

const PLAIN: u8 = 0;
const HANDLED: u8 = 1;
/// The short form of a handling that is only a group: eight bytes, and its name after one of length.
const GROUPED: u8 = 2;
const CHECKED: &str = "a message is checked when it is read from disk";

/// All of a message but its body, where it lies.
#[derive(Debug, Default, Clone)]
pub struct Envelope<'a> {
    pub exchange: &'a str,
    pub routing_key: &'a str,
    pub properties: RawProperties<'a>,
    pub handling: Handling,
    pub group: &'a str,
    pub unique_key: &'a str,
    /// More keys to route by: those of the CC and BCC headers.
    pub also_to: Vec<&'a str>,
}

fn borrow<'a, T: bincode::BorrowDecode<'a, ()>>(rest: &mut &'a [u8]) -> T {
    let (value, used) = bincode::borrow_decode_from_slice(rest, CONFIG).expect(CHECKED);
    *rest = &rest[used..];
    value
}

/// One byte of length, and the text.
fn put_name(out: &mut Vec<u8>, name: &str) {
    out.push(name.len().try_into().expect("a name has been checked"));
    out.extend_from_slice(name.as_bytes());
}

fn take_name<'a>(rest: &mut &'a [u8]) -> &'a str {
    let name = rest.split_off_first().and_then(|length| rest.split_off(..usize::from(*length)));
    name.and_then(|name| str::from_utf8(name).ok()).expect(CHECKED)
}

/// `None` for a plain message, at the cost of reading one byte.
pub fn handling(message: &StoredMessage) -> Option<Handling> {
    match &message.packed[..] {
        [HANDLED, rest @ ..] => decode_prefix(rest).map(|(handling, _)| handling),
        packed => split_group(packed).map(|(group, ..)| Handling { group, ..Handling::default() }),
    }
}

/// The group of a message in the short form, its name, and what follows.
fn split_group(packed: &[u8]) -> Option<(Group, &[u8], &[u8])> {
    let (&[GROUPED, group @ .., length], rest) = packed.split_first_chunk::<10>()? else {
        return None;
    };
    let (name, rest) = rest.split_at_checked(length.into())?;
    Some((Group(u64::from_le_bytes(group)), name, rest))
}

/// From when it could first be delivered.
pub fn due(message: &StoredMessage) -> Moment {
    let published_at = message.published_at.into();
    handling(message).map_or(published_at, |handling| handling.due(published_at))
}

/// How many of the first `messages` are routed and admitted alike: at least one.
pub fn count_alike(messages: &[StoredMessage]) -> usize {
    fn but_for_group(message: &StoredMessage) -> (bool, &[u8]) {
        split_group(message.head()).map_or((false, message.head()), |(.., rest)| (true, rest))
    }
    let first = but_for_group(&messages[0]);
    1 + messages[1..].iter().take_while(|it| but_for_group(it) == first).count()
}

impl<'a> Envelope<'a> {
    pub fn of(message: &'a StoredMessage) -> Self {
        let (mut envelope, mut rest) = (Self::default(), message.head());
        if let Some((group, name, after)) = split_group(rest) {
            envelope.handling.group = group;
            envelope.group = str::from_utf8(name).expect(CHECKED);
            rest = after;
        } else if rest.split_off_first() == Some(&HANDLED) {
            (envelope.handling, envelope.group, envelope.unique_key, envelope.also_to) =
                borrow(&mut rest);
        }
        envelope.exchange = take_name(&mut rest);
        envelope.routing_key = take_name(&mut rest);
        envelope.properties = RawProperties::stored(rest);
        envelope
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let Self { exchange, routing_key, handling, group, unique_key, also_to, .. } = self;
        let only_group = Handling { group: handling.group, ..Handling::default() };
        if *handling != only_group || !also_to.is_empty() {
            encode_into(&(HANDLED, handling, group, unique_key, also_to), out);
        } else if handling.group == Group::NONE {
            out.push(PLAIN);
        } else {
            out.push(GROUPED);
            out.extend(handling.group.0.to_le_bytes());
            put_name(out, group);
        }
        put_name(out, exchange);
        put_name(out, routing_key);
        self.properties.store(out);
    }

    fn job_options(&self) -> Option<Box<JobOptions>> {
        if self.handling == Handling::default() {
            return None;
        }
        let Handling { start, replaces, keeps_outcome, time_limit, max_attempts, .. } =
            self.handling;
        let options = JobOptions {
            group: self.group.into(),
            unique_key: self.unique_key.into(),
            idempotency_key: String::new(),
            start,
            replaces,
            keeps_outcome,
            time_limit,
            max_attempts,
        };
        (options != JobOptions::default()).then(|| options.into())
    }
}

/// The message as it was published, but for an idempotency key and a BCC header.
pub fn unpack(stored: StoredMessage) -> Message {
    let envelope = Envelope::of(&stored);
    let mut message = Message {
        exchange: envelope.exchange.into(),
        routing_key: envelope.routing_key.into(),
        job: envelope.job_options(),
        ..Message::default()
    };
    if !envelope.properties.is_empty() {
        message.headers = envelope.properties.headers();
        message.properties = envelope.properties.decode();
    }
    let head_length = stored.head().len();
    message.body = stored.packed;
    message.body.advance(head_length);
    message
}
