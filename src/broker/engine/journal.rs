//! The open commit, and the events that wait for a commit to be durable.

use std::time::Duration;

use crate::{
    broker::connections::{Consumer, Event, Mailbox, Mark},
    model::{Change, ConsumerId, Delivery, Error, MessageId, Record, Uptime},
};

/// How long a record may stay unwritten while no client waits for it, as none does for an AMQP ack.
const UNAWAITED_TIME: Duration = Duration::from_millis(2);

/// Running totals, by which the writer judges how soon to commit.
#[derive(Debug, Default, Clone, Copy)]
pub struct Flow {
    pub commands: u64,
    /// Messages published, and deliveries settled.
    pub arrived: u64,
    /// Messages published and delivered. The news of each invites another arrival.
    pub invited: u64,
}

impl Flow {
    fn count(&mut self, record: &Record) {
        let (arrived, invited) = match record {
            Record::Published { messages, .. } => (messages.len(), messages.len()),
            Record::Changed { change: Change::Delivered { messages, .. }, .. } => {
                (0, messages.len())
            }
            Record::Changed { change: Change::Acked { messages }, .. } => (messages.len(), 0),
            Record::Changed { change: Change::Moved { moves }, .. } => (moves.len(), 0),
            _ => return,
        };
        self.arrived += arrived as u64;
        self.invited += invited as u64;
    }
}

#[derive(Default)]
pub struct Journal {
    records: Vec<Record>,
    /// At least what the records will take in the log.
    pub bytes: u64,
    pub flow: Flow,
    open: Mark,
    /// The last commit with a record that must survive a crash.
    pub lasting: Mark,
    /// The last commit that a client is known to wait for.
    awaited: Mark,
    /// When the open commit got its first record that must last.
    lasting_since: Uptime,
    /// The last commit that the device has, and the last that clients have been told of.
    synced: Mark,
    pub durable: Mark,
    /// The records of the commits between those two.
    spent: Vec<Vec<Record>>,
    /// Every message below this can be read back from the log.
    pub written_below: MessageId,
    held_back: Vec<Letter>,
    /// Deliveries whose consumer was gone by the time that they could be sent.
    pub undelivered: Vec<Delivery>,
}

/// An event on its way to a consumer.
struct Letter {
    after: Mark,
    mailbox: Mailbox,
    consumer: ConsumerId,
    event: Event,
}

impl Journal {
    pub fn new(written_below: MessageId) -> Self {
        Self { open: Mark(1), written_below, ..Self::default() }
    }

    /// From now on, what waits for lasting state waits for the open commit. A record must follow.
    pub fn make_lasting(&mut self, now: Uptime) {
        if self.lasting < self.open {
            (self.lasting, self.lasting_since) = (self.open, now);
        }
    }

    /// A client waits for this commit.
    pub fn hurry(&mut self, mark: Mark) {
        self.awaited = self.awaited.max(mark);
    }

    pub fn append(&mut self, record: Record) {
        self.bytes += estimate(&record);
        self.flow.count(&record);
        self.records.push(record);
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// When the open commit must be written, if it has anything that must last.
    pub fn due(&self) -> Option<Uptime> {
        let is_awaited = self.awaited == self.open;
        let due = if is_awaited { Uptime::default() } else { self.lasting_since + UNAWAITED_TIME };
        (self.lasting == self.open).then_some(due)
    }

    pub fn close(&mut self) -> (Mark, Vec<Record>) {
        let closed = self.open;
        (self.open, self.bytes) = (Mark(closed.0 + 1), 0);
        (closed, std::mem::take(&mut self.records))
    }

    /// Sends the event once `after` is durable, and after the consumer's earlier events.
    pub fn post(&mut self, id: ConsumerId, consumer: &mut Consumer, after: Mark, mut event: Event) {
        let after = consumer.mark.max(after);
        consumer.mark = after;
        if after <= self.durable {
            send(&consumer.mailbox, (id, event), &mut self.undelivered);
            return;
        }
        self.hurry(after);
        let last = self.held_back.last_mut().filter(|it| it.after == after && it.consumer == id);
        if last.is_none_or(|last| !last.event.absorb(&mut event)) {
            self.held_back.push(Letter {
                after,
                mailbox: consumer.mailbox.clone(),
                consumer: id,
                event,
            });
        }
    }

    /// Those that wait for the disk get nothing but their end.
    pub fn abandon(&mut self) {
        for Letter { mailbox, consumer, .. } in self.held_back.drain(..) {
            _ = mailbox.sender.send((consumer, Event::Ended(Err(Error::ShuttingDown))));
        }
    }

    pub fn synced(&mut self, mark: Mark, records: Vec<Record>) {
        self.synced = mark;
        self.spent.push(records);
    }

    /// Sends the events whose commits are on the device, and returns the records of those.
    pub fn announce(&mut self) -> Vec<Vec<Record>> {
        self.durable = self.synced;
        let is_durable = |letter: &mut Letter| letter.after <= self.synced;
        for Letter { mailbox, consumer, event, .. } in self.held_back.extract_if(.., is_durable) {
            send(&mailbox, (consumer, event), &mut self.undelivered);
        }
        std::mem::take(&mut self.spent)
    }
}

fn send(mailbox: &Mailbox, event: (ConsumerId, Event), undelivered: &mut Vec<Delivery>) {
    if let Err(refused) = mailbox.sender.send(event)
        && let Event::Delivered { deliveries, .. } = refused.0.1
    {
        undelivered.extend(deliveries);
    }
}

fn estimate(record: &Record) -> u64 {
    const FRAME: usize = 64;
    const ITEM: usize = 24;
    let bytes = match record {
        Record::Published { route, messages } => {
            messages.iter().map(|message| message.size.weight as usize + 4 * route.len()).sum()
        }
        Record::Changed { change: Change::Delivered { messages, .. }, .. } => ITEM * messages.len(),
        Record::Changed { change: Change::Acked { messages }, .. } => ITEM * messages.len(),
        Record::Changed { change: Change::Moved { moves }, .. } => 4 * ITEM * moves.len(),
        Record::Changed { change: Change::Noted { note, .. }, .. } => note.text().len(),
        Record::Changed { change: Change::Singled { shelf, .. }, .. } => ITEM * shelf.len(),
        Record::Changed { change: Change::Finished { finished, .. }, .. } => finished.text_bytes(),
        Record::Remembered { keys, .. } => keys.iter().map(|(_, ids)| ITEM * (1 + ids.len())).sum(),
        _ => FRAME,
    };
    (FRAME + bytes) as u64
}
