//! How consumers come and go.

use amq_protocol::{protocol::basic, types::ShortString};
use tokio::time::Instant;

use super::{Connection, gather::Step, owed::Debt, qos::limit};
use crate::{
    amqp::fault::{Code, Fault},
    broker::{ChannelOptions, Event, Halt, Label, Source},
    declarations::{Named, arguments::Arguments},
    model::{ChannelId, Error, Table},
};

/// The queue that a direct reply-to consumer names, and how the addresses made for such start.
pub const REPLY_TO: &str = "amq.rabbitmq.reply-to";
const REPLY_ADDRESS: &str = "amq.rabbitmq.reply-to.";
const GENERATED_TAG_LETTERS: usize = 22;

/// It stays until the broker's last event for it, which may be after its channel has closed.
pub struct Consumer {
    pub number: u16,
    pub channel: ChannelId,
    pub tag: String,
    pub no_ack: bool,
    pub prefetch: u16,
    /// What that was before the last change.
    pub former_prefetch: u16,
    /// Events that came before its `basic.consume-ok` had left. `None` from then on.
    pub early: Option<Vec<Event>>,
}

fn generate_tag() -> String {
    let letters = std::iter::repeat_with(fastrand::alphanumeric);
    "amq.ctag-".chars().chain(letters.take(GENERATED_TAG_LETTERS)).collect()
}

impl Connection {
    pub(super) async fn consume(
        &mut self,
        number: u16,
        request: basic::Consume,
        table: Table,
    ) -> Result<(), Fault> {
        let basic::Consume { no_ack, exclusive, nowait, .. } = request;
        let name = self.queue_name(number, &request.queue)?;
        let tag = Some(String::from(request.consumer_tag)).filter(|tag| !tag.is_empty());
        let (tag, channel) = (tag.unwrap_or_else(generate_tag), self.channel(number));
        if channel.consumers.contains_key(&tag) {
            return Err(Code::NotAllowed.because(format!("attempt to reuse consumer tag '{tag}'")));
        }
        let is_for_replies = name == REPLY_TO;
        if is_for_replies && (!no_ack || channel.reply_to.is_some()) {
            let why = if no_ack { "already set" } else { "cannot acknowledge" };
            return Err(Code::PreconditionFailed.because(format!("reply consumer {why}")));
        }
        let (channel, prefetch) = (channel.id, if no_ack { 0 } else { channel.prefetch.count });
        let arguments = Arguments { table: &table, of: Named::queue(&name, &self.caller.vhost) };
        let options = ChannelOptions {
            prefetch: limit(prefetch),
            channel: (!no_ack).then_some(channel),
            standing: arguments.standing(exclusive)?,
        };
        if !no_ack && self.channel(number).prefetch.claim(Instant::now()) {
            self.undo_prefetch(number);
        }
        let source =
            if is_for_replies { Source::Replies(REPLY_ADDRESS) } else { Source::Queue(name) };
        let mailbox = self.mail.inbox.mailbox.clone();
        let consume = self.ask(|core, caller| {
            let id = core.consume(caller, &source, options, &mailbox)?;
            core.label_consumer(id, Label { tag: tag.clone(), channel: number, acks: !no_ack });
            Ok(id)
        });
        let id = consume.await?;

        self.channel(number).consumers.insert(tag.clone(), id);
        if is_for_replies {
            self.channel(number).reply_to = Some((id, String::new()));
            self.step = Some(Step::AwaitReplyAddress(number));
        }
        self.reply_unless(
            nowait,
            number,
            basic::ConsumeOk { consumer_tag: ShortString::truncated(&tag) },
        )?;
        let consumer = Consumer {
            number,
            channel,
            tag,
            no_ack,
            prefetch,
            former_prefetch: prefetch,
            early: Some(Vec::new()),
        };
        self.consumers.insert(id, consumer);
        self.owed.push(Debt::Start(id));
        Ok(())
    }

    pub(super) async fn cancel(
        &mut self,
        number: u16,
        request: basic::Cancel,
    ) -> Result<(), Fault> {
        let basic::Cancel { consumer_tag, nowait } = request;
        let channel = self.channel(number);
        if let Some(id) = channel.consumers.remove(consumer_tag.as_str()) {
            channel.reply_to.take_if(|(consumer, _)| *consumer == id);
            self.tell(|core| core.cancel_consumer(id)).await;
            self.owed.push(Debt::End(id));
        }
        self.reply_unless(nowait, number, basic::CancelOk { consumer_tag })
    }

    /// A server that replies may declare the address first, to see whether its client is still there.
    pub(super) async fn check_reply_address(&mut self, name: &str) -> Result<(), Fault> {
        self.ask(|core, caller| match core.state().queue(&caller.vhost, name) {
            Err(Error::QueueNotFound(_)) if name == REPLY_TO => Ok(()),
            found => found.map(drop).map_err(Halt::from),
        })
        .await
    }
}
