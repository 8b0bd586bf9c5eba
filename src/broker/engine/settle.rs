//! Settlements and lapsed leases: records for the queue's verdicts, and credit for consumers.

use super::{Caller, Core, Halt};
use crate::{
    broker::connections::Event,
    model::{
        Action, Change, ConsumerId, Delivery, Lease, Limit, MessageId, Outcome, QueueId, Receipt,
        Record, Settlement, limits,
    },
    queue::{Holder, Verdict},
};

/// Settlements of one kind on one queue, which share a record. Their ids rise, so none of them
/// can change the verdict on another.
struct Run {
    queue: QueueId,
    last: MessageId,
    change: Change,
}

impl Run {
    fn admits(&self, receipt: Receipt) -> bool {
        self.queue == receipt.queue && self.last < receipt.message
    }
}

impl Core {
    /// `None` is a settlement that could not be understood. `outcomes` keeps the progress if the
    /// command is parked.
    pub fn settle(
        &mut self,
        caller: &Caller,
        settlements: &[Option<Settlement>],
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Halt> {
        Limit::Batch.check(settlements.len(), limits::BATCH)?;
        if !outcomes.is_empty() {
            // What was settled before the command was parked may be waiting for the disk.
            self.touch(true);
        }
        self.permit_settling(caller, settlements.iter().flatten().map(|it| it.receipt.queue))?;
        let mut run = None;
        let result = settlements[outcomes.len()..].iter().try_for_each(|settlement| {
            outcomes.push(match settlement {
                Some(settlement) => self.settle_one(Some(caller), *settlement, &mut run)?,
                None => Outcome::Invalid,
            });
            Ok(())
        });
        self.end_run(&mut run);
        result
    }

    /// Like [`Core::settle`], with the outcomes going to the stream's mailbox.
    pub fn settle_on_stream(
        &mut self,
        caller: &Caller,
        id: ConsumerId,
        settlements: &[Option<Settlement>],
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Halt> {
        self.settle(caller, settlements, outcomes)?;
        let lasting = self.touched_lasting.unwrap_or(true);
        self.post(id, lasting, Event::Settled(std::mem::take(outcomes)));
        Ok(())
    }

    /// Makes the stream the holder of a delivery.
    pub(super) fn resume(
        &mut self,
        id: ConsumerId,
        receipt: Option<Receipt>,
    ) -> Result<Outcome, Halt> {
        let (queue, term) =
            (self.connections.consumers[&id].queue, self.connections.consumers[&id].term);
        let Some(receipt) = receipt.filter(|receipt| receipt.queue == queue) else {
            return Ok(Outcome::Invalid);
        };
        Ok(match self.judge(None, Settlement { receipt, action: Action::Extend(None) })? {
            Verdict::Answer(outcome) => outcome,
            Verdict::Hold(lease) => {
                self.return_credit(queue, [receipt.message].into_iter());
                self.hold(receipt, Lease { term, ..lease }, Holder::Stream(id));
                self.connections
                    .consumers
                    .entry(id)
                    .and_modify(|stream| stream.held.add(lease.size));
                Outcome::Applied
            }
            other => unreachable!("an extension came to {other:?}"),
        })
    }

    /// Gives back deliveries that no client has seen, so that they cost no time and no attempt.
    pub(super) fn release_unsent(&mut self, unsent: Vec<Delivery>) {
        let mut run = None;
        for Delivery { receipt, .. } in unsent {
            // If its lease has lapsed meanwhile this may be parked, and then the lapse stands.
            _ = self.settle_one(None, Settlement { receipt, action: Action::Release }, &mut run);
        }
        self.end_run(&mut run);
    }

    pub(super) fn lapse(&mut self, queue: QueueId) {
        let Some(slot) = self.state.slot(queue) else { return };
        for change in slot.queue.leases.lapsed(self.now.uptime) {
            self.let_go(queue, change);
        }
    }

    /// Records a change by which messages stop being held.
    pub(super) fn let_go(&mut self, queue: QueueId, change: Change) {
        match &change {
            Change::Acked { messages } => {
                self.return_credit(queue, messages.iter().map(|(id, _)| *id))
            }
            Change::Returned { ids, .. } => self.return_credit(queue, ids.iter().copied()),
            _ => {}
        }
        self.record(Record::Changed { queue, change });
        self.remove_if_abandoned(queue);
        if self.state.held() < self.limits.held {
            std::mem::take(&mut self.starved)
                .into_iter()
                .for_each(|queue| self.connections.stir(queue));
        }
    }

    fn settle_one(
        &mut self,
        caller: Option<&Caller>,
        settlement: Settlement,
        run: &mut Option<Run>,
    ) -> Result<Outcome, Halt> {
        let receipt @ Receipt { queue, message: id, .. } = settlement.receipt;
        if run.as_ref().is_some_and(|run| !run.admits(receipt)) {
            self.end_run(run);
        }
        match (
            self.judge(caller, settlement)?,
            run.as_mut().map(|run| (&mut run.last, &mut run.change)),
        ) {
            (Verdict::Answer(outcome), _) => return Ok(outcome),
            (Verdict::Hold(lease), _) => {
                let until = Holder::Until(self.now.uptime + lease.term);
                let holder = self.state.slot(queue).and_then(|slot| slot.queue.leases.get(id));
                let stream = holder
                    .map(|held| held.holder)
                    .filter(|holder| matches!(holder, Holder::Stream(_)));
                self.hold(receipt, lease, stream.unwrap_or(until));
            }
            (Verdict::ReturnLate(lease, cause), _) => {
                self.record(Record::Changed { queue, change: Change::Leased { id, lease } });
                self.let_go(queue, Change::Returned { ids: vec![id], cause });
            }
            (Verdict::Ack(size), Some((last, Change::Acked { messages }))) => {
                messages.push((id, size));
                *last = id;
            }
            (Verdict::Return(wanted), Some((last, Change::Returned { ids, cause })))
                if wanted == *cause =>
            {
                ids.push(id);
                *last = id;
            }
            (Verdict::Ack(size), _) => {
                self.end_run(run);
                *run = Some(Run {
                    queue,
                    last: id,
                    change: Change::Acked { messages: vec![(id, size)] },
                });
            }
            (Verdict::Return(cause), _) => {
                self.end_run(run);
                *run = Some(Run {
                    queue,
                    last: id,
                    change: Change::Returned { ids: vec![id], cause },
                });
            }
        }
        Ok(Outcome::Applied)
    }

    fn end_run(&mut self, run: &mut Option<Run>) {
        if let Some(Run { queue, change, .. }) = run.take() {
            self.let_go(queue, change);
        }
    }

    fn judge(&mut self, caller: Option<&Caller>, settlement: Settlement) -> Result<Verdict, Halt> {
        let Some(slot) = self.state.slot(settlement.receipt.queue) else {
            // The deletion may not be durable yet.
            self.touch(true);
            let existed = settlement.receipt.queue < self.state.counters().queue;
            return Ok(Verdict::Answer(if existed {
                Outcome::AlreadySettled
            } else {
                Outcome::Invalid
            }));
        };
        if caller.is_some_and(|caller| caller.vhost != slot.vhost) {
            return Ok(Verdict::Answer(Outcome::Invalid));
        }
        let verdict = slot.queue.judge(settlement, &self.index);
        self.touch(slot.survives_restart());
        verdict.map_err(|page| self.park_for(page))
    }

    /// Extending by the same term changes only a deadline, so it needs no record.
    fn hold(&mut self, Receipt { queue, message: id, .. }: Receipt, lease: Lease, holder: Holder) {
        let held = self.state.slot(queue).and_then(|slot| slot.queue.leases.get(id));
        if held.is_none_or(|held| held.lease != lease) {
            self.record(Record::Changed { queue, change: Change::Leased { id, lease } });
        }
        if let Some(leases) = self.state.leases_mut(queue) {
            leases.assign(id, holder);
        }
        self.set_alarm(queue);
    }

    fn return_credit(&mut self, queue: QueueId, ids: impl Iterator<Item = MessageId>) {
        let Some(slot) = self.state.slot(queue) else { return };
        let mut credited = Vec::new();
        for held in ids.filter_map(|id| slot.queue.leases.get(id)) {
            if let Holder::Stream(id) = held.holder
                && let Some(consumer) = self.connections.consumers.get_mut(&id)
            {
                consumer.held.remove(held.lease.size);
                if credited.last() != Some(&id) {
                    credited.push(id);
                }
            }
        }
        credited.into_iter().for_each(|id| self.connections.offer_turn(id));
    }
}
