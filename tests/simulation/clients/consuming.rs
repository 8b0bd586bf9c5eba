//! Clients that subscribe, pull, settle, resume and go away.

use std::time::Duration;

use leveret::{
    broker::{Core, Event, PullOptions, Source, StreamOptions},
    model::{Action, ConsumerId, MailboxId, Now, Outcome, QueueId, Receipt, Settlement, Uptime},
};

use super::{Clients, Events, caller, mailbox};
use crate::{model::Effect, server::Server};

/// Every lease and grace is at least this.
const TERM: Duration = Duration::from_secs(2);
const FOR_EVER: Uptime = Uptime(Duration::MAX);

pub struct Consumer {
    id: ConsumerId,
    queue: QueueId,
    mailbox: MailboxId,
    events: Events,
    /// For a pull, the earliest that its leases can lapse.
    held_until: Uptime,
    prefetch: usize,
    /// Delivered on this stream, and not yet settled by anyone.
    unsettled: Vec<Receipt>,
    resuming: Vec<Receipt>,
}

#[derive(Clone, Copy)]
pub struct Holding {
    receipt: Receipt,
    attempt: u32,
}

pub struct Settling {
    items: Vec<(Holding, Action)>,
    outcomes: Vec<Outcome>,
    applied: Vec<(Holding, Action)>,
}

impl Clients {
    pub(super) fn subscribe(&mut self, core: &mut Core, now: Now, name: &str) {
        if self.consumers.len() >= 6 {
            return;
        }
        let prefetch = [1, 3, 20, 300][self.random.usize(..4)];
        let prefetch_bytes = [0, 0, 3_000][self.random.usize(..3)];
        let grace = Some(TERM * self.random.u32(1..3));
        let options = StreamOptions { prefetch, prefetch_bytes, grace, ..StreamOptions::default() };
        let (mailbox, events) = mailbox();
        let open = |core: &mut Core| {
            core.open_stream(&caller(), &Source::Queue(name.into()), options, &mailbox)
        };
        let id = core.run(now, open).unwrap().result.unwrap();

        let queue = self.model.now[name].id;
        let is_loose = |receipt: &Receipt| {
            !self.consumers.iter().any(|other| other.unsettled.contains(receipt))
        };
        let receipts = self.holdings.iter().map(|holding| holding.receipt);
        let resuming: Vec<_> =
            receipts.filter(|receipt| receipt.queue == queue).filter(is_loose).take(3).collect();
        let resume: Vec<_> = resuming.iter().copied().map(Some).collect();
        // A client that is parked here gives up, which leaves a stream that never started.
        _ = core.run(now, |core| core.start_stream(id, &resume, &mut Vec::new()));
        let (prefetch, unsettled) = (prefetch as usize, Vec::new());
        self.consumers.push(Consumer {
            id,
            queue,
            mailbox: mailbox.id,
            events,
            held_until: FOR_EVER,
            prefetch,
            unsettled,
            resuming,
        });
    }

    pub(super) fn pull(&mut self, core: &mut Core, now: Now, name: &str) {
        let max_messages = [1, 10, 100][self.random.usize(..3)];
        let wait = Duration::from_millis([0, 500][self.random.usize(..2)]);
        let options = PullOptions {
            max_messages,
            wait,
            lease: Some(TERM * self.random.u32(1..3)),
            response_bytes: 0,
        };
        let (mailbox, events) = mailbox();
        let id = core
            .run(now, |core| core.pull(&caller(), name, options, &mailbox))
            .unwrap()
            .result
            .unwrap();
        let (queue, held_until, prefetch) =
            (self.model.now[name].id, now.uptime + TERM, max_messages as usize);
        self.consumers.push(Consumer {
            id,
            queue,
            mailbox: mailbox.id,
            events,
            held_until,
            prefetch,
            unsettled: Vec::new(),
            resuming: Vec::new(),
        });
    }

    pub(super) fn hang_up(&mut self, core: &mut Core, now: Now) {
        let Some(position) = self.random.choice(0..self.consumers.len()) else { return };
        let Consumer { id, mailbox, held_until, unsettled, resuming, .. } =
            &self.consumers[position];
        let (id, mailbox, closes) = (*id, *mailbox, *held_until == FOR_EVER && self.random.bool());
        if closes {
            unsettled
                .iter()
                .chain(resuming)
                .for_each(|receipt| self.witness.let_go(*receipt, now.uptime));
        }
        let mut unsent = Vec::new();
        while let Ok((_, Event::Delivered { deliveries, .. })) =
            self.consumers[position].events.try_recv()
        {
            unsent.extend(deliveries);
        }
        self.forget_consumer(position, now);
        _ = core.run(now, |core| {
            if closes {
                core.close_stream(id)
            } else {
                core.close_mailbox(mailbox, unsent)
            }
            Ok(())
        });
    }

    pub(super) fn forget_consumer(&mut self, position: usize, now: Now) {
        for receipt in self.consumers.swap_remove(position).unsettled {
            self.witness.let_go(receipt, now.uptime + TERM);
        }
    }

    pub(super) fn read_events(&mut self, core: &mut Core, now: Now) -> bool {
        let mut heard = false;
        for position in (0..self.consumers.len()).rev() {
            while let Ok((_, event)) = self.consumers[position].events.try_recv() {
                heard = true;
                if self.read_event(position, event, core, now) {
                    self.forget_consumer(position, now);
                    break;
                }
            }
        }
        heard
    }

    /// Returns whether that was the consumer's last.
    fn read_event(&mut self, position: usize, event: Event, core: &mut Core, now: Now) -> bool {
        let consumer = &mut self.consumers[position];
        let Event::Delivered { deliveries, .. } = event else {
            return matches!(event, Event::Ended(_));
        };
        let mut weight = 0;
        for delivery in &deliveries {
            let published = self.witness.delivered(delivery, now.uptime, consumer.held_until);
            if self.model.queue(consumer.queue).is_some_and(|queue| queue.durable) {
                self.model.confirm(published);
            }
            consumer.unsettled.push(delivery.receipt);
            self.holdings.push(Holding { receipt: delivery.receipt, attempt: delivery.attempt });
            weight += u64::from(delivery.message.size.weight);
        }
        assert!(
            consumer.unsettled.len() <= consumer.prefetch,
            "a consumer got more than its prefetch"
        );
        _ = core.run(now, |core| {
            core.sent(consumer.mailbox, weight);
            Ok(())
        });
        consumer.held_until != FOR_EVER
    }

    pub(super) fn settle_some(&mut self, core: &mut Core, now: Now) {
        let count = self.random.usize(..=self.holdings.len().min(120));
        let start = self.random.usize(..=self.holdings.len() - count);
        let mut chosen: Vec<_> = self.holdings.drain(start..start + count).collect();
        if self.random.u8(..4) == 0 {
            self.random.shuffle(&mut chosen);
        }
        // Some are kept to be used again, late or twice.
        self.holdings.extend(chosen.iter().filter(|_| self.random.u8(..10) == 0));
        let acks = [100, 90, 20][self.random.usize(..3)];
        let others = [
            Action::Fail(Default::default()),
            Action::Release,
            Action::Extend(None),
            Action::Extend(Some(3 * TERM)),
        ];
        let mut action = || {
            if self.random.u8(..100) < acks {
                Action::Ack
            } else {
                others[self.random.usize(..4)].clone()
            }
        };
        let items = chosen.into_iter().map(|holding| (holding, action())).collect();
        self.settle(items, core, now);
    }

    fn settle(&mut self, items: Vec<(Holding, Action)>, core: &mut Core, now: Now) {
        self.settling
            .get_or_insert(Settling {
                items: Vec::new(),
                outcomes: Vec::new(),
                applied: Vec::new(),
            })
            .items
            .extend(items);
        self.continue_settling(core, now);
    }

    pub(super) fn continue_settling(&mut self, core: &mut Core, now: Now) -> bool {
        let Some(Settling { items, mut outcomes, mut applied }) = self.settling.take() else {
            return false;
        };
        let settlement = |(holding, action): &(Holding, Action)| Settlement {
            receipt: holding.receipt,
            action: action.clone(),
        };
        let settlements: Vec<_> = items.iter().map(settlement).map(Some).collect();
        let done = outcomes.len();
        let answer = core.run(now, |core| core.settle(&caller(), &settlements, &mut outcomes));

        let mut removed = Vec::new();
        for (item @ &(Holding { receipt, .. }, ref action), &outcome) in
            items.iter().zip(&outcomes).skip(done)
        {
            self.witness.decided(settlement(item), outcome);
            let is_there = self
                .model
                .queue(receipt.queue)
                .is_some_and(|queue| queue.messages.contains(&receipt.message));
            let is_held = is_there && self.witness.is_held(receipt, now.uptime);
            // A failure adds to what is stored, so it alone may have to wait for room.
            let lacks_room = outcome == Outcome::DiskFull && matches!(action, Action::Fail(_));
            self.refused_for_space += usize::from(lacks_room);
            assert!(
                !is_held || outcome == Outcome::Applied || lacks_room,
                "{receipt:?} is held, and {action:?} was {outcome:?}"
            );
            if outcome != Outcome::Applied {
                continue;
            }
            applied.push(item.clone());
            if !matches!(action, Action::Extend(_)) {
                self.witness.let_go(receipt, now.uptime);
                self.consumers
                    .iter_mut()
                    .for_each(|consumer| consumer.unsettled.retain(|other| *other != receipt));
            }
            removed.extend((*action == Action::Ack).then_some((receipt.queue, receipt.message)));
        }
        let number = self.model.add(Effect::Removed(removed));
        let progressed = outcomes.len() > done;
        match answer {
            None => self.settling = Some(Settling { items, outcomes, applied }),
            Some(answer) => {
                let is_durable = |queue| self.model.queue(queue).is_some_and(|queue| queue.durable);
                if answer.result.is_ok()
                    && items.iter().any(|(holding, _)| is_durable(holding.receipt.queue))
                {
                    self.answers.push((answer.after, number, applied));
                }
            }
        }
        progressed
    }

    pub(super) fn confirm(&mut self, effect: usize, applied: Vec<(Holding, Action)>) {
        self.model.confirm(effect);
        for (Holding { receipt, attempt }, action) in applied {
            self.witness.confirmed(Settlement { receipt, action }, attempt);
        }
    }

    /// One round. Returns whether only damaged messages are left.
    pub(super) fn ack_everything(&mut self, server: &mut Server, now: Now) -> bool {
        let core = &mut server.core;
        while !self.consumers.iter().all(|consumer| consumer.held_until != FOR_EVER) {
            self.hang_up(core, now);
        }
        let acks = self.holdings.drain(..).map(|holding| (holding, Action::Ack)).collect();
        self.settle(acks, core, now);
        let damaged = |queue| core.state().slot(queue).unwrap().queue.damaged() as usize;
        let names =
            self.model.now.iter().filter(|(_, queue)| queue.messages.len() > damaged(queue.id));
        let names: Vec<_> = names.map(|(name, _)| name.clone()).collect();
        names.iter().for_each(|name| self.pull(core, now, name));
        names.is_empty()
    }
}
