//! The `tx` class. A commit is one step of the broker's, so it happens whole or not at all.

use amq_protocol::protocol::tx;

use super::{Connection, channel::Channel};
use crate::{
    amqp::{
        fault::{Code, Fault},
        refusal,
    },
    broker::{Draft, Publication, VoidReceipts},
    model::{Action, Error, Receipt, Settlement, limits::Limits},
};

pub struct Transaction {
    pub draft: Draft,
    /// The finished draft, while a full disk keeps it here.
    publication: Option<Publication>,
    /// The positions of the publishes that are mandatory.
    pub mandatory: Vec<usize>,
    /// What the publishes count against the connection's limit.
    pub weight: usize,
    settlements: Vec<Settlement>,
    tags: Vec<u64>,
}

impl Transaction {
    fn new(limits: &Limits) -> Self {
        Self {
            draft: Draft::new(limits, 0),
            publication: None,
            mandatory: Vec::new(),
            weight: 0,
            settlements: Vec::new(),
            tags: Vec::new(),
        }
    }

    pub fn settle(&mut self, tag: u64, receipt: Receipt, action: &Action) {
        self.tags.push(tag);
        self.settlements.push(Settlement { receipt, action: action.clone() });
    }
}

impl Channel {
    /// Drops the transaction, and makes what it settled unacked again. Returns its weight.
    pub fn roll_back(&mut self) -> usize {
        let Some(transaction) = self.transaction.take() else { return 0 };
        let receipts = transaction.settlements.iter().map(|settlement| settlement.receipt);
        self.unacked.put_back(transaction.tags.iter().copied().zip(receipts));
        transaction.weight
    }
}

fn not_transactional() -> Fault {
    Code::PreconditionFailed.because("channel is not transactional")
}

impl Connection {
    pub(super) fn select_transactions(&mut self, number: u16) -> Result<(), Fault> {
        let channel = self.channel(number);
        if channel.confirmed.is_some() {
            return Err(Code::PreconditionFailed.because("cannot switch from confirm to tx mode"));
        }
        if channel.transaction.is_none() {
            self.begin(number);
        }
        self.reply(number, tx::SelectOk {})
    }

    pub(super) fn rollback(&mut self, number: u16) -> Result<(), Fault> {
        self.channel(number).transaction.as_ref().ok_or_else(not_transactional)?;
        self.unfinished_bytes -= self.channel(number).roll_back();
        self.begin(number);
        self.reply(number, tx::RollbackOk {})
    }

    /// If this leaves the connection blocked, nothing was done, and it must be called again.
    pub(super) async fn commit(&mut self, number: u16) -> Result<(), Fault> {
        let mut open = self.channel(number).transaction.take().ok_or_else(not_transactional)?;
        let draft = std::mem::replace(&mut open.draft, Draft::new(self.broker.limits(), 0));
        let mut publication = open.publication.take().unwrap_or_else(|| draft.finish());
        publication.allow_unroutable = true;
        let answer = self.broker.submit(|core| {
            core.transact(&self.caller, &mut publication, &open.settlements, VoidReceipts::Ignore)
        });
        let answer = answer.await;
        self.owed.wait_for(answer.after);
        let is_blocked = self.note_disk(&answer.result);
        let fates = match answer.result {
            Ok(fates) => fates,
            Err(error) => {
                open.publication = Some(publication);
                self.channel(number).transaction = Some(open);
                return match error {
                    _ if is_blocked => Ok(()),
                    // Programs look for RabbitMQ's words, though here no part was done.
                    Error::QueueFull(queue) => Err(Code::PreconditionFailed.because(format!(
                        "partial tx completion: queue '{queue}' is full, so nothing was committed"
                    ))),
                    error => Err(refusal::of_method(error, &self.caller.vhost)),
                };
            }
        };
        self.unfinished_bytes -= open.weight;
        self.owe_returns(number, &publication, &fates, &open.mandatory);
        self.begin(number);
        self.reply(number, tx::CommitOk {})
    }

    fn begin(&mut self, number: u16) {
        self.channel(number).transaction = Some(Transaction::new(self.broker.limits()).into());
    }
}
