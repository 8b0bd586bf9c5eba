//! The open commit, and the events that wait for a commit to be durable.

use crate::{
    broker::connections::{Consumer, Event, Mailbox},
    model::{Change, ConsumerId, Delivery, Error, MessageId, Record},
};

/// Counts the commits of this run of the server. The default is always reached.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u64);

pub struct Journal {
    records: Vec<Record>,
    /// At least what the records will take in the log.
    pub bytes: u64,
    open: Mark,
    /// The last commit with a record that must survive a crash.
    pub lasting: Mark,
    pub durable: Mark,
    /// Every message below this can be read back from the log.
    pub written_below: MessageId,
    held_back: Vec<(Mark, Mailbox, (ConsumerId, Event))>,
    /// Deliveries whose consumer was gone by the time that they could be sent.
    pub undelivered: Vec<Delivery>,
}

impl Journal {
    pub fn new(written_below: MessageId) -> Self {
        let (records, bytes, lasting, durable, held_back, undelivered) = Default::default();
        Self {
            records,
            bytes,
            open: Mark(1),
            lasting,
            durable,
            written_below,
            held_back,
            undelivered,
        }
    }

    /// From now on, what waits for lasting state waits for the open commit. A record must follow.
    pub fn await_open(&mut self, lasting: bool) {
        if lasting {
            self.lasting = self.open;
        }
    }

    pub fn append(&mut self, record: Record) {
        self.bytes += estimate(&record);
        self.records.push(record);
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Whether anyone may be waiting for the open commit.
    pub fn is_awaited(&self) -> bool {
        self.lasting == self.open
    }

    pub fn close(&mut self) -> (Mark, Vec<Record>) {
        let closed = self.open;
        (self.open, self.bytes) = (Mark(closed.0 + 1), 0);
        (closed, std::mem::take(&mut self.records))
    }

    /// Sends the event once `after` is durable, and after the consumer's earlier events.
    pub fn post(&mut self, id: ConsumerId, consumer: &mut Consumer, after: Mark, event: Event) {
        consumer.mark = consumer.mark.max(after);
        if consumer.mark <= self.durable {
            send(&consumer.mailbox, (id, event), &mut self.undelivered);
        } else {
            self.held_back.push((consumer.mark, consumer.mailbox.clone(), (id, event)));
        }
    }

    /// Those that wait for the disk get nothing but their end.
    pub fn abandon(&mut self) {
        for (_, mailbox, (id, _)) in self.held_back.drain(..) {
            _ = mailbox.sender.send((id, Event::Ended(Err(Error::ShuttingDown))));
        }
    }

    pub fn reach(&mut self, durable: Mark) {
        self.durable = durable;
        for (_, mailbox, event) in self.held_back.extract_if(.., |(mark, ..)| *mark <= durable) {
            send(&mailbox, event, &mut self.undelivered);
        }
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
