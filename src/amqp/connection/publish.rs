//! Adds messages to the batch, submits it, and owes the confirms and returns for it.

use std::time::Duration;

use amq_protocol::{
    protocol::{basic, confirm, connection},
    types::ShortString,
};
use tokio::time::Instant;

use super::{Connection, Ending, batch::Batch, consume::REPLY_TO, owed::Debt};
use crate::{
    amqp::{
        assembly::Content,
        fault::{Code, Fault},
        refusal,
        wire::{self, Ack, Frame, MethodId},
    },
    broker::{Draft, Publication},
    fields::{Property, RawProperties},
    model::{Error, Fate, StoredMessage},
    storage::Envelope,
};

/// How often a blocked connection asks whether the disk has room again.
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

impl Connection {
    pub(super) fn select_confirms(
        &mut self,
        number: u16,
        request: confirm::Select,
    ) -> Result<(), Fault> {
        let channel = self.channel(number);
        if channel.transaction.is_some() {
            return Err(Code::PreconditionFailed.because("cannot switch from tx to confirm mode"));
        }
        channel.confirmed.get_or_insert(0);
        self.reply_unless(request.nowait, number, confirm::SelectOk {})
    }

    /// Takes a header or a body frame. A message that it completes joins the batch or the transaction.
    #[inline]
    pub(super) fn take_content(&mut self, frame: &Frame) -> Result<(), Fault> {
        let channel = self.channels.get_mut(&frame.channel).expect("the channel is open");
        let (limits, held) = (self.broker.limits(), channel.assembly.held_bytes());
        let Some(content) = channel.assembly.feed(frame, limits.body_bytes)? else {
            self.unfinished_bytes += channel.assembly.held_bytes() - held;
            return Ok(());
        };
        let address = channel.reply_to.as_ref().map(|(_, address)| address.as_str());
        let (draft, mandatory) = match &mut channel.transaction {
            Some(transaction) => (&mut transaction.draft, &mut transaction.mandatory),
            None => {
                let Batch { channel, draft, expected_bytes, mandatory, .. } = &mut self.batch;
                *channel = frame.channel;
                (draft.get_or_insert_with(|| Draft::new(limits, *expected_bytes)), mandatory)
            }
        };
        let (position, weight) = (draft.count(), draft.weight());
        let added = add(draft, &content, address, &self.caller.vhost);
        if added.is_ok() && content.mandatory {
            mandatory.push(position);
        }
        let weight = (draft.weight() - weight) as usize;
        channel.assembly.clear();
        self.unfinished_bytes -= held;
        if let Some(transaction) = &mut channel.transaction {
            transaction.weight += weight;
            self.unfinished_bytes += weight;
        }
        added
    }

    /// Publishes go first, so that no crash can keep an ack and lose what was published before it.
    pub(super) async fn submit_batch(&mut self) -> Result<(), Ending> {
        let batch = &mut self.batch;
        let mut failure = None;
        if let Some(mut publication) =
            batch.publication.take().or(batch.draft.take().map(Draft::finish))
        {
            let (caller, fates) = (&self.caller, &mut batch.fates);
            let answer =
                self.broker.submit(|core| core.publish_each(caller, &mut publication, fates));
            let answer = answer.await;
            self.owed.wait_for(answer.after);
            if self.note_disk(&answer.result) {
                self.batch.publication = Some(publication);
                return Ok(());
            }
            if answer.result.is_err() {
                self.batch.void_followers();
            }
            self.answer_publishes(&publication);
            failure = answer.result.err();
        }
        let mut settlements = std::mem::take(&mut self.batch.settlements);
        self.settle(&mut settlements).await;
        self.batch.settled(settlements);
        let Some(error) = failure else { return Ok(()) };
        let fault = refusal::of_method(error, &self.caller.vhost).during(MethodId::PUBLISH);
        self.fail(self.batch.channel, fault).await
    }

    /// Blocks or unblocks the connection by the result of a publish. Returns whether it is blocked.
    pub(super) fn note_disk<T>(&mut self, result: &Result<T, Error>) -> bool {
        let is_full = matches!(result, Err(Error::DiskFull));
        self.blocked_until = is_full.then(|| Instant::now() + RETRY_INTERVAL);
        if std::mem::replace(&mut self.is_blocked, is_full) != is_full {
            if let Some(session) = &self.session {
                session.client.facts().is_blocked = is_full;
            }
            match (self.terms.wants_blocked_notices, is_full) {
                (true, true) => {
                    self.owed.method(0, connection::Blocked { reason: "low on disk".into() });
                }
                (true, false) => self.owed.method(0, connection::Unblocked {}),
                (false, _) => {}
            }
        }
        is_full
    }

    /// All returns come first, and then a confirm for each run of messages with the same answer.
    fn answer_publishes(&mut self, publication: &Publication) {
        let (number, mut fates) = (self.batch.channel, std::mem::take(&mut self.batch.fates));
        let mandatory = std::mem::take(&mut self.batch.mandatory);
        self.owe_returns(number, publication, &fates, &mandatory);
        if let Some(tag) = self.channels.get_mut(&number).and_then(|it| it.confirmed.as_mut()) {
            for run in fates.chunk_by(|a, b| (*a == Fate::Refused) == (*b == Fate::Refused)) {
                *tag += run.len() as u64;
                let (delivery_tag, multiple) = (*tag, run.len() > 1);
                if run[0] == Fate::Refused {
                    self.owed
                        .method(number, basic::Nack { delivery_tag, multiple, requeue: false });
                } else {
                    let ack = Ack { tag: delivery_tag, multiple };
                    self.owed.push(Debt::Confirm { channel: number, ack, count: run.len() as u32 });
                }
            }
        }
        fates.clear();
        self.batch.fates = fates;
    }

    pub(super) fn owe_returns(
        &mut self,
        number: u16,
        publication: &Publication,
        fates: &[Fate],
        mandatory: &[usize],
    ) {
        let mut frames = Vec::new();
        for &position in mandatory.iter().filter(|it| fates.get(**it) == Some(&Fate::Unroutable)) {
            put_return(
                &mut frames,
                number,
                self.terms.frame_max,
                &publication.messages()[position],
            );
        }
        if !frames.is_empty() {
            self.owed.push(Debt::Frames(frames));
        }
    }
}

#[inline]
fn add(
    draft: &mut Draft,
    content: &Content,
    reply_address: Option<&str>,
    vhost: &str,
) -> Result<(), Fault> {
    let refusal = |error| refusal::of_method(error, vhost);
    let mut properties = RawProperties::from_client(content.properties).map_err(refusal)?;
    let (addressed, portable);
    if properties.get(Property::ReplyTo) == Some(REPLY_TO.as_bytes()) {
        let missing = || Code::PreconditionFailed.because("fast reply consumer does not exist");
        let address = reply_address.ok_or_else(missing)?;
        addressed = properties.edited(&[(Property::ReplyTo, Some(address.as_bytes()))]);
        properties = RawProperties::stored(&addressed);
    }
    if let Some(headers) = properties.portable_headers() {
        portable = properties.with_headers(&headers);
        properties = RawProperties::stored(&portable);
    }
    draft.push(content.exchange, content.routing_key, properties, content.body).map_err(refusal)
}

fn put_return(out: &mut Vec<u8>, number: u16, frame_max: usize, message: &StoredMessage) {
    let envelope = Envelope::of(message);
    let returned = basic::Return {
        reply_code: 312,
        reply_text: "NO_ROUTE".into(),
        exchange: ShortString::truncated(envelope.exchange),
        routing_key: ShortString::truncated(envelope.routing_key),
    };
    wire::put_method(out, number, returned);
    wire::put_content(out, number, frame_max, |out| envelope.properties.write(out), message.body());
}
