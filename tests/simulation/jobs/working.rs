//! Workers of every kind: streams and pulls, and AMQP's consumers and gets.

use std::{collections::HashSet, time::Duration};

use bytes::Bytes;
use leveret::{
    broker::{ChannelOptions, Core, Event, PullOptions, Revoked, Source, StreamOptions},
    model::{
        Action, ChannelId, Complaint, ConsumerId, Ending, MailboxId, Now, Outcome, Progress,
        Receipt, Retry, Settlement,
    },
};

use super::{
    audit::complaint,
    book::{Fact, Obituary},
    crew::Crew,
    queues::{MORTAL, Name, ORDERED, RESULT_TTL, Token, millis, pick, token_of},
};
use crate::clients::{Events, caller, mailbox};

const TERM: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Stream,
    Pull,
    Channel,
    Get,
}

pub struct Worker {
    pub queue: Name,
    pub kind: Kind,
    id: ConsumerId,
    mailbox: MailboxId,
    events: Events,
}

#[derive(Debug, Clone, Copy)]
pub struct Holding {
    pub queue: Name,
    /// For an AMQP delivery, which ends with it.
    pub connection: Option<MailboxId>,
    receipt: Receipt,
    token: Token,
    attempt: u32,
}

pub type Step = (Holding, Action);

pub fn settlements(steps: &[Step]) -> Vec<Settlement> {
    let one =
        |(holding, action): &Step| Settlement { receipt: holding.receipt, action: action.clone() };
    steps.iter().map(one).collect()
}

impl Crew {
    pub fn hire(&mut self, core: &mut Core, now: Now, queue: Name) {
        let kinds = [Kind::Stream, Kind::Channel, Kind::Channel, Kind::Get, Kind::Pull, Kind::Pull];
        let kind = pick(&mut self.random, &kinds[if self.workers.len() < 8 { 0 } else { 3 }..]);
        let prefetch = pick(&mut self.random, &[1, 4, 20]);
        let (source, (mailbox, events)) = (Source::Queue(queue.into()), mailbox());
        let id = match kind {
            Kind::Pull => {
                let wait = pick(&mut self.random, &[0, 5_000]);
                return self.pull(core, now, queue, prefetch, wait);
            }
            Kind::Get => self.tell(core, now, |core| core.get(&caller(), queue, &mailbox)),
            Kind::Channel => {
                let (prefetch, channel) = (Some(prefetch), Some(ChannelId(1)));
                let options = ChannelOptions { prefetch, channel, ..Default::default() };
                self.tell(core, now, |core| core.consume(&caller(), &source, options, &mailbox))
            }
            Kind::Stream => {
                let options = StreamOptions { prefetch, grace: Some(TERM), ..Default::default() };
                self.tell(core, now, |core| core.open_stream(&caller(), &source, options, &mailbox))
            }
        }
        .unwrap();
        self.workers.push(Worker { queue, kind, id, mailbox: mailbox.id, events });
        if kind == Kind::Stream {
            let own =
                self.holdings.iter().filter(|it| it.queue == queue && it.connection.is_none());
            let resume: Vec<_> = own.take(2).map(|holding| Some(holding.receipt)).collect();
            let mut outcomes = Vec::new();
            self.ask(core, now, move |crew, core, now| {
                let answer = core.run(now, |core| core.start_stream(id, &resume, &mut outcomes));
                crew.witness.look(core, now);
                answer.is_some()
            });
        }
    }

    pub fn pull(&mut self, core: &mut Core, now: Now, queue: Name, max_messages: u32, wait: u64) {
        let (mailbox, events) = mailbox();
        let options =
            PullOptions { max_messages, wait: millis(wait), lease: Some(TERM), response_bytes: 0 };
        let id =
            self.tell(core, now, |core| core.pull(&caller(), queue, options, &mailbox)).unwrap();
        self.workers.push(Worker { queue, kind: Kind::Pull, id, mailbox: mailbox.id, events });
    }

    pub fn dismiss(&mut self, core: &mut Core, now: Now) {
        let Some(position) = self.random.choice(0..self.workers.len()) else { return };
        let Worker { kind, id, mailbox, mut events, .. } = self.workers.swap_remove(position);
        self.holdings.retain(|holding| holding.connection != Some(mailbox));
        if kind == Kind::Stream && self.random.bool() {
            self.tell(core, now, |core| core.close_stream(id));
        }
        let mut unsent = Vec::new();
        while let Ok((_, event)) = events.try_recv() {
            if let Event::Delivered { deliveries, .. } = event {
                unsent.extend(deliveries);
            }
        }
        self.tell(core, now, |core| core.close_mailbox(mailbox, unsent));
    }

    pub fn read_events(&mut self, core: &mut Core, now: Now) -> bool {
        let mut heard = false;
        for position in (0..self.workers.len()).rev() {
            while let Ok((_, event)) = self.workers[position].events.try_recv() {
                heard = true;
                self.read_event(position, event, core, now);
                if matches!(self.workers[position].kind, Kind::Pull | Kind::Get) {
                    self.workers.swap_remove(position);
                    break;
                }
            }
        }
        heard
    }

    fn read_event(&mut self, position: usize, event: Event, core: &mut Core, now: Now) {
        let Worker { queue, kind, mailbox, .. } = self.workers[position];
        match event {
            Event::Delivered { deliveries, .. } => {
                let connection = matches!(kind, Kind::Channel | Kind::Get).then_some(mailbox);
                for delivery in &deliveries {
                    self.confirmed = self.confirmed.max(self.witness.delivered(delivery));
                    let (receipt, attempt) = (delivery.receipt, delivery.attempt);
                    let token = token_of(&delivery.message);
                    self.holdings.push(Holding { queue, connection, receipt, token, attempt });
                }
                let weight = deliveries.iter().map(|it| u64::from(it.message.size.weight)).sum();
                self.tell(core, now, |core| core.sent(mailbox, weight));
            }
            Event::Revoked(receipt, Revoked::TimedOut) => {
                let limit = self.witness.started[&receipt];
                assert!(limit.is_none_or(|it| self.witness.has_come(it)), "{receipt:?} had time");
                self.seen.insert("a time limit");
            }
            _ => {}
        }
    }

    pub fn is_held(&self, Holding { queue, receipt, .. }: &Holding) -> bool {
        self.witness.serial_of(queue, receipt.message) == Some(receipt.serial)
    }

    /// Settlements of different messages, all of one protocol.
    pub fn take_steps(&mut self, most: usize) -> Vec<Step> {
        let (is_amqp, mut ids) = (self.random.bool(), HashSet::new());
        let start = self.random.usize(..=self.holdings.len()).saturating_sub(most);
        let is_chosen =
            |it: &mut Holding| it.connection.is_some() == is_amqp && ids.insert(it.receipt.message);
        let chosen: Vec<_> = self.holdings.extract_if(start.., is_chosen).take(most).collect();
        let acks = pick(&mut self.random, &[95, 60, 10]);
        let mut steps = Vec::new();
        for holding in chosen {
            let action =
                if self.random.u8(..100) < acks { Action::Ack } else { self.action(holding) };
            // Some are kept to be used again, late or twice.
            if matches!(action, Action::Extend(_) | Action::Report(_)) || self.random.u8(..10) == 0
            {
                self.holdings.push(holding);
            }
            steps.push((holding, action));
        }
        steps
    }

    fn action(&mut self, Holding { queue, connection, token, attempt, .. }: Holding) -> Action {
        if connection.is_some() {
            return pick(&mut self.random, &[Action::Requeue, Action::Requeue, Action::Reject]);
        }
        let retry = match self.random.u8(..4) {
            0 if MORTAL.contains(&queue) => Retry::Never,
            1 if !ORDERED.contains(&queue) => Retry::After(millis(self.random.u64(..3_000))),
            _ => Retry::WithBackoff,
        };
        match self.random.u8(..8) {
            0 => Action::Complete(Bytes::from(format!("result {token}")).into()),
            1 => Action::Release,
            2 => Action::Extend(Some(2 * TERM)),
            3 => {
                Action::Report(Progress { done: self.random.u64(..), ..Default::default() }.into())
            }
            _ => Action::Fail(Complaint { reason: complaint(attempt), retry }.into()),
        }
    }

    pub fn settle_some(&mut self, core: &mut Core, now: Now) {
        let most = pick(&mut self.random, &[1, 8, 40]);
        let steps = self.take_steps(most);
        self.settle(core, now, steps);
    }

    pub fn ack_everything(&mut self, core: &mut Core, now: Now) {
        let steps = self.holdings.drain(..).map(|holding| (holding, Action::Ack)).collect();
        self.settle(core, now, steps);
    }

    fn settle(&mut self, core: &mut Core, now: Now, steps: Vec<Step>) {
        let (settlements, mut outcomes) = (settlements(&steps), Vec::new());
        self.ask(core, now, move |crew, core, now| {
            let done = outcomes.len();
            crew.run(
                (core, now),
                &mut outcomes,
                |core, outcomes| core.unanswered().settle_own(&settlements, outcomes),
                |crew, outcomes, _| {
                    let mut used = HashSet::new();
                    for (step, outcome) in steps.iter().zip(outcomes).skip(done) {
                        if *outcome == Outcome::DiskFull {
                            assert!(matches!(step.1, Action::Complete(_) | Action::Fail(_)));
                            crew.refused("a settlement refused");
                            continue;
                        }
                        let counts = matches!(outcome, Outcome::Applied | Outcome::Cancelled);
                        let must_count = used.insert(step.0.receipt) && crew.is_held(&step.0);
                        assert!(counts || !must_count, "{step:?} is held, and was {outcome:?}");
                        if counts {
                            crew.settled(step, now);
                        }
                    }
                },
            )
        });
    }

    /// Notes a settlement that has taken effect.
    pub fn settled(&mut self, (holding, action): &Step, now: Now) {
        let &Holding { queue, receipt, token, attempt, .. } = holding;
        assert!(self.witness.is_latest(receipt), "{receipt:?} settled a later delivery");
        if !self.is_held(holding) {
            self.seen.insert("a late settlement");
        }
        let (witness, id) = (&self.witness, receipt.message);
        let entry = witness.book.jobs.get(&token).unwrap_or_else(|| panic!("{holding:?} is back"));
        let (settings, is_first_copy) = (&witness.queues[queue], entry.id == id);
        let completed = |result| {
            let until = witness.time(now.moment() + RESULT_TTL);
            Obituary { queue, id, ending: Ending::Completed, result, until }
        };
        let failed = |retry, has_reason| {
            // At the cap, a backoff is up to a fifth shorter.
            let doubled = settings.backoff() * 2u32.pow(attempt.min(20) - 1);
            let wait = match retry {
                Retry::After(wait) => wait,
                _ => doubled.min(settings.max_backoff() / 5 * 4),
            };
            Fact::Failed { token, attempt, has_reason, due: witness.time(now.moment() + wait) }
        };
        let is_kept = is_first_copy && entry.options.keeps_outcome;
        let fact = match action {
            Action::Ack => Fact::Gone(token, is_kept.then(|| completed(Bytes::new()))),
            Action::Complete(result) => Fact::Gone(token, Some(completed((**result).clone()))),
            Action::Fail(_) | Action::Release | Action::Requeue | Action::Reject
                if entry.is_cancelled =>
            {
                Fact::Gone(token, None)
            }
            Action::Reject if settings.dead_letter_exchange.is_none() => Fact::Gone(token, None),
            Action::Fail(complaint) if is_first_copy => failed(complaint.retry, true),
            Action::Requeue if is_first_copy && witness.has_small_disk => {
                failed(Retry::After(Duration::ZERO), false)
            }
            Action::Requeue if is_first_copy => failed(Retry::WithBackoff, false),
            Action::Report(progress) if is_first_copy => Fact::Progressed(token, progress.done),
            _ => return,
        };
        self.witness.book.add(fact);
    }
}
