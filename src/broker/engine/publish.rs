//! Admits a publish: at once, after a wait for the disk, or not at all.

use super::{Caller, Core, Halt};
use crate::{
    broker::state::{Admission, PAGES_AT_ONCE, Publication, Settled, Stop, Terms},
    model::{
        Change, Ending, Error, Fate, Outcome, Overflow, QueueId, Receipt, Settlement, StoredMessage,
    },
    queue::Verdict,
    storage::{Envelope, NotLoaded},
};

/// What a transaction makes of a receipt that no longer counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VoidReceipts {
    FailIt,
    /// For a protocol that cannot tell its client, and checks its own tags.
    Ignore,
}

impl Core {
    /// Stores all of it, or none. No fate is `Refused`: a full queue is an error.
    pub fn publish(
        &mut self,
        caller: &Caller,
        publication: &mut Publication,
    ) -> Result<Vec<Fate>, Halt> {
        self.transact(caller, publication, &[], VoidReceipts::FailIt)
    }

    /// Settles and publishes in one step, or does neither.
    pub fn transact(
        &mut self,
        caller: &Caller,
        publication: &mut Publication,
        settlements: &[Settlement],
        void: VoidReceipts,
    ) -> Result<Vec<Fate>, Halt> {
        let recalled =
            self.on_terms(caller, |terms| self.state.recall(publication, &terms, &self.index));
        if let Some(fates) = recalled.map_err(|stop| self.halt_for(stop))? {
            return Ok(fates);
        }
        let verdicts = self.judge_all(caller, settlements, void)?;
        if !publication.messages().is_empty() || publication.has_key() {
            self.make_room(publication.weight())?;
        }
        let settled = Vec::from_iter(verdicts.iter().map(|(receipt, verdict)| Settled {
            job: (receipt.queue, receipt.message),
            ends: verdict.ends_job(),
        }));
        let admission = self.on_terms(caller, |terms| {
            self.state.admit(publication, 0, &Terms { settled: &settled, ..terms }, &self.index)
        });
        if let Err(Stop::Full(queue)) = admission {
            self.refuse_whole(caller, queue, publication)?;
        }
        let admission = admission.map_err(|stop| self.halt_for(stop))?;
        self.carry_out_all(verdicts);
        Ok(self.store(&caller.vhost, admission))
    }

    /// Publishes each message on its own, as AMQP does, and adds its fate to `fates`. That keeps the
    /// progress if the command is parked. An error is about the first message that has no fate.
    pub fn publish_each(
        &mut self,
        caller: &Caller,
        publication: &mut Publication,
        fates: &mut Vec<Fate>,
    ) -> Result<(), Halt> {
        if !fates.is_empty() {
            self.touch_lasting();
        }
        self.make_room(publication.weight())?;
        while fates.len() < publication.messages().len() {
            // A message that goes straight to a consumer takes no room in a limited queue.
            self.dispatch_within_command();
            let admission = self.on_terms(caller, |terms| {
                let terms = Terms { is_whole: false, ..terms };
                self.state.admit(publication, fates.len(), &terms, &self.index)
            });
            let admission = admission.map_err(|stop| self.halt_for(stop))?;
            fates.extend(self.store(&caller.vhost, admission));
        }
        Ok(())
    }

    /// Like [`Core::publish`], for what is offered again until it is taken: a full queue neither
    /// counts the refusal nor dead-letters it.
    pub(super) fn offer(
        &mut self,
        caller: &Caller,
        publication: &mut Publication,
    ) -> Result<Vec<Fate>, Halt> {
        self.make_room(publication.weight())?;
        let admission =
            self.on_terms(caller, |terms| self.state.admit(publication, 0, &terms, &self.index));
        let admission = admission.map_err(|stop| self.halt_for(stop))?;
        Ok(self.store(&caller.vhost, admission))
    }

    /// Publishes what the server has kept, whose rights were checked when it came. A full queue
    /// refuses only its own copy.
    pub(super) fn republish(
        &mut self,
        vhost: &str,
        publication: &mut Publication,
    ) -> Result<Vec<Fate>, Halt> {
        self.make_room(publication.weight())?;
        let terms = Terms { is_whole: false, ..Terms::new(vhost, self.now.wall, &self.limits) };
        let admission = self.state.admit(publication, 0, &terms, &self.index);
        let admission = admission.map_err(|stop| self.halt_for(stop))?;
        Ok(self.store(vhost, admission))
    }

    /// How many messages the exchange has discarded since the start, because no queue took them.
    pub fn unroutable(&self, vhost: &str, exchange: &str) -> u64 {
        self.unroutable.get(&(vhost.into(), exchange.into())).copied().unwrap_or(0)
    }

    /// Decides with the caller's rights, on terms that are otherwise those of [`Terms::new`].
    fn on_terms<T>(
        &self,
        caller: &Caller,
        decide: impl FnOnce(Terms) -> Result<T, Stop<NotLoaded>>,
    ) -> Result<T, Stop<NotLoaded>> {
        let rights = self.rights(caller)?;
        let permit = &|envelope: &Envelope| self.permit_message(caller, rights, envelope);
        decide(Terms { permit, ..Terms::new(&caller.vhost, self.now.wall, &self.limits) })
    }

    fn halt_for(&mut self, stop: Stop<NotLoaded>) -> Halt {
        match stop {
            Stop::Refused(error) => error.into(),
            Stop::Full(queue) => {
                let name = self.state.slot(queue).map(|slot| slot.definition.name.clone());
                Error::QueueFull(name.unwrap_or_default()).into()
            }
            Stop::Unloaded(pages) => {
                let halts: Vec<_> = pages.into_iter().map(|page| self.park_for(page)).collect();
                halts
                    .into_iter()
                    .find(|halt| matches!(halt, Halt::Refused(_)))
                    .unwrap_or(Halt::Parked)
            }
        }
    }

    /// In order of queue and id.
    fn judge_all(
        &mut self,
        caller: &Caller,
        settlements: &[Settlement],
        void: VoidReceipts,
    ) -> Result<Vec<(Receipt, Verdict)>, Halt> {
        if void == VoidReceipts::FailIt && !settlements.is_empty() {
            self.permit_settling(caller, settlements.iter().map(|it| it.receipt.queue))?;
        }
        let (mut verdicts, mut is_parked) = (Vec::with_capacity(settlements.len()), false);
        for settlement in settlements {
            let verdict = match self.judge(Some(caller), settlement) {
                // Going on finds the other pages that are missing, so it is run again less often.
                Err(Halt::Parked) if self.loads.len() < PAGES_AT_ONCE => {
                    is_parked = true;
                    continue;
                }
                verdict => verdict?,
            };
            match verdict {
                Verdict::Answer(Outcome::DiskFull) => return Err(Error::DiskFull.into()),
                Verdict::Answer(outcome) if void == VoidReceipts::FailIt => {
                    return Err(Error::VoidReceipt(outcome).into());
                }
                Verdict::Answer(_) => {}
                verdict => verdicts.push((settlement.receipt, verdict)),
            }
        }
        if is_parked {
            return Err(Halt::Parked);
        }
        verdicts.sort_by_key(|(receipt, _)| *receipt);
        // Each verdict is on the state before any of them.
        if verdicts.is_sorted_by(|a, b| (a.0.queue, a.0.message) < (b.0.queue, b.0.message)) {
            return Ok(verdicts);
        }
        Err(Error::VoidReceipt(Outcome::Invalid).into())
    }

    fn store(&mut self, vhost: &str, admission: Admission) -> Vec<Fate> {
        let Admission { records, fates, has_duplicates, turned_away, unroutable } = admission;
        self.record_all(records);
        for alike in turned_away.chunk_by(|a, b| a.0 == b.0) {
            let copied = alike.iter().filter_map(|(_, message)| message.as_ref());
            self.turn_away(alike[0].0, alike.len(), copied);
        }
        for (exchange, count) in unroutable {
            *self.unroutable.entry((vhost.into(), exchange)).or_default() += count;
        }
        if has_duplicates {
            self.touch_lasting();
        }
        fates
    }

    /// The whole request is refused, so the queue turns away every message that was for it.
    fn refuse_whole(
        &mut self,
        caller: &Caller,
        queue: QueueId,
        publication: &Publication,
    ) -> Result<(), Error> {
        let (rights, mut refused) = (self.rights(caller)?, Vec::new());
        for message in publication.messages() {
            let envelope = Envelope::of(message);
            self.permit_message(caller, rights, &envelope)?;
            if self.state.route(&caller.vhost, &envelope)?.contains(&queue) {
                refused.push(message);
            }
        }
        let overflow = self.state.slot(queue).map(|slot| slot.settings().overflow());
        let is_copied = overflow == Some(Overflow::RejectAndDeadLetter);
        self.turn_away(queue, refused.len(), refused.into_iter().filter(|_| is_copied));
        Ok(())
    }

    /// Their publisher is told, so nothing is lost in silence if the dead-letter queue is full too.
    fn turn_away<'a>(
        &mut self,
        queue: QueueId,
        count: usize,
        copied: impl Iterator<Item = &'a StoredMessage>,
    ) {
        self.change(queue, Change::Refused { count: count as u64 });
        copied.for_each(|message| _ = self.forward(queue, message, Ending::Overflowed, None));
    }
}
