//! What a settlement comes to. A receipt counts until it is used up, or its message goes out again.

use std::ops::ControlFlow;

use super::{Holder, Queue};
use crate::model::{
    Action, IdRange, Lease, MessageId, Outcome, ReturnCause, Returned, Settlement, Size,
    check_lease,
    index::{Entry, ReadIndex, Section},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing changes.
    Answer(Outcome),
    Ack(Size),
    Return(ReturnCause),
    /// A lapse has put it back already, and now its worker says why.
    ReturnLate(Lease, ReturnCause),
    /// The message stays held, or is held again, under this lease.
    Hold(Lease),
}

impl Queue {
    pub fn judge<I: ReadIndex>(
        &self,
        Settlement { receipt, action }: Settlement,
        index: &I,
    ) -> Result<Verdict, I::Error> {
        if matches!(action, Action::Extend(Some(term)) if check_lease(term).is_err()) {
            return Ok(Verdict::Answer(Outcome::Invalid));
        }
        let held = self.leases.get(receipt.message);
        let (lease, cause) = match held {
            Some(held) => (held.lease, None),
            None => match self.find_returned(receipt.message, index)? {
                Some(returned) => (returned.lease, Some(returned.cause)),
                None if receipt.message < self.maybe_delivered_below
                    && receipt.message >= self.fresh.floor() =>
                {
                    return Ok(Verdict::Answer(Outcome::Stale));
                }
                None => return Ok(Verdict::Answer(Outcome::AlreadySettled)),
            },
        };
        if lease.serial != receipt.serial {
            return Ok(Verdict::Answer(Outcome::Stale));
        }
        if matches!(cause, Some(ReturnCause::Failed | ReturnCause::Released)) {
            return Ok(Verdict::Answer(Outcome::AlreadySettled));
        }
        let give_back = |why| {
            if held.is_some() { Verdict::Return(why) } else { Verdict::ReturnLate(lease, why) }
        };
        Ok(match action {
            Action::Ack => Verdict::Ack(lease.size),
            Action::Fail => give_back(ReturnCause::Failed),
            Action::Release => give_back(ReturnCause::Released),
            Action::Extend(term) => {
                let mut term = term.unwrap_or(lease.term);
                // On a stream the term is the grace, which a short extension must not cut.
                if held.is_some_and(|held| matches!(held.holder, Holder::Stream(_))) {
                    term = term.max(lease.term);
                }
                Verdict::Hold(Lease { term, ..lease })
            }
        })
    }

    fn find_returned<I: ReadIndex>(
        &self,
        id: MessageId,
        index: &I,
    ) -> Result<Option<Returned>, I::Error> {
        let mut found = self.large.get(&id).and_then(|(_, was)| *was);
        if self.returned > 0 {
            index.scan(Section::Returned.keys(self.id, IdRange::only(id)), |_, entry| {
                if let Entry::Returned(returned) = entry {
                    found = Some(*returned);
                }
                ControlFlow::Break(())
            })?;
        }
        Ok(found)
    }
}
