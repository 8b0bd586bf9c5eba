//! Settlements and lapsed leases: the queue gives its verdicts, and they become records.

use super::{Caller, Core, Halt};
use crate::{
    broker::connections::Event,
    model::{
        Action, Change, ConsumerId, Delivery, Limit, MessageId, Outcome, QueueId, Receipt,
        Settlement, limits,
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
        self.permit_settling(caller, settlements.iter().flatten().map(|it| it.receipt.queue))?;
        self.settle_rest(
            Some(caller),
            settlements[outcomes.len()..].iter().map(Option::as_ref),
            outcomes,
        )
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
        self.post(id, self.mark_of_command(), Event::Settled(std::mem::take(outcomes)));
        Ok(())
    }

    /// Like [`Core::settle`], for receipts that the front end has kept itself, and any number.
    pub fn settle_own(
        &mut self,
        settlements: &[Settlement],
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Halt> {
        self.settle_rest(None, settlements[outcomes.len()..].iter().map(Some), outcomes)
    }

    /// Releases or requeues deliveries whose client is gone. It is never parked: one that is no
    /// longer held has gone back already.
    pub fn give_back(&mut self, receipts: impl IntoIterator<Item = Receipt>, action: &Action) {
        let receipts = Vec::from_iter(receipts);
        receipts.iter().for_each(|receipt| self.connections.settle_overdue(receipt));
        let is_held = |it: &Receipt| {
            self.state
                .slot(it.queue)
                .is_some_and(|slot| slot.queue.leases.get(it.message).is_some())
        };
        let settlement = |receipt| Settlement { receipt, action: action.clone() };
        let mut settlements: Vec<_> =
            receipts.into_iter().filter(is_held).map(settlement).collect();
        settlements.sort_unstable_by_key(|settlement| settlement.receipt);
        settlements.dedup();
        _ = self.settle_own(&settlements, &mut Vec::new());
    }

    /// Gives back deliveries that no client has seen, so that they cost no time and no attempt.
    pub(super) fn release_unsent(&mut self, unsent: Vec<Delivery>) {
        self.give_back(unsent.iter().map(|delivery| delivery.receipt), &Action::Release);
    }

    pub(super) fn lapse(&mut self, queue: QueueId) {
        let Some(slot) = self.state.slot(queue) else { return };
        let changes = slot.queue.lapsed(&self.rules(slot));
        if !changes.is_empty() {
            self.let_go(queue, changes);
        }
    }

    pub(super) fn judge(
        &mut self,
        caller: Option<&Caller>,
        settlement: &Settlement,
    ) -> Result<Verdict, Halt> {
        self.connections.settle_overdue(&settlement.receipt);
        let Some(slot) = self.state.slot(settlement.receipt.queue) else {
            // The deletion may not be durable yet.
            self.touch_lasting();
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
        let verdict = slot.queue.judge(settlement, &self.rules(slot), &self.index);
        self.touch(slot.survives_restart());
        verdict.map_err(|page| self.park_for(page))
    }

    /// The verdicts are on different messages.
    pub(super) fn carry_out_all(&mut self, verdicts: Vec<(Receipt, Verdict)>) {
        let mut run = None;
        for (receipt, verdict) in verdicts {
            self.end_run_unless_for(receipt, &mut run);
            self.carry_out(receipt, verdict, &mut run);
        }
        self.end_run(&mut run);
    }

    fn settle_rest<'a>(
        &mut self,
        caller: Option<&Caller>,
        mut settlements: impl Iterator<Item = Option<&'a Settlement>>,
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Halt> {
        if !outcomes.is_empty() {
            // What was settled before the command was parked may be waiting for the disk.
            self.touch_lasting();
        }
        let mut run = None;
        let result = settlements.try_for_each(|settlement| {
            let Some(settlement) = settlement else {
                outcomes.push(Outcome::Invalid);
                return Ok(());
            };
            self.end_run_unless_for(settlement.receipt, &mut run);
            let verdict = self.judge(caller, settlement)?;
            outcomes.push(verdict.outcome());
            self.carry_out(settlement.receipt, verdict, &mut run);
            Ok(())
        });
        self.end_run(&mut run);
        result
    }

    fn carry_out(
        &mut self,
        Receipt { queue, message: id, .. }: Receipt,
        verdict: Verdict,
        run: &mut Option<Run>,
    ) {
        let change = match (verdict, run.as_mut().map(|run| (&mut run.last, &mut run.change))) {
            (Verdict::Answer(_), _) => return,
            (Verdict::Hold(changes, _), _) => return self.hold(queue, id, changes),
            (Verdict::LetGo(changes), _) => return self.let_go(queue, changes),
            (Verdict::Ack(size), Some((last, Change::Acked { messages }))) => {
                *last = id;
                return messages.push((id, size));
            }
            (Verdict::Move(one), Some((last, Change::Moved { moves }))) => {
                *last = id;
                return moves.push(*one);
            }
            (Verdict::Ack(size), _) => Change::Acked { messages: vec![(id, size)] },
            (Verdict::Move(one), _) => (*one).into(),
        };
        self.end_run(run);
        *run = Some(Run { queue, last: id, change });
    }

    fn end_run_unless_for(&mut self, receipt: Receipt, run: &mut Option<Run>) {
        if run.as_ref().is_some_and(|run| run.queue != receipt.queue || run.last >= receipt.message)
        {
            self.end_run(run);
        }
    }

    fn end_run(&mut self, run: &mut Option<Run>) {
        if let Some(Run { queue, change, .. }) = run.take() {
            self.let_go(queue, [change]);
        }
    }

    /// Records changes by which messages stop being held.
    fn let_go(&mut self, queue: QueueId, changes: impl IntoIterator<Item = Change>) {
        self.change_all(queue, changes);
        self.remove_if_abandoned(queue, false);
    }

    fn hold(&mut self, queue: QueueId, id: MessageId, changes: Vec<Change>) {
        self.change_all(queue, changes);
        if let Some(leases) = self.state.unlogged_mut(queue).map(|it| &mut it.leases)
            && let Some(held) = leases.get(id).filter(|it| !matches!(it.holder, Holder::Stream(_)))
        {
            leases.assign(id, Holder::Until(self.now.uptime + held.lease.term));
        }
        self.set_alarms(queue);
    }
}
