//! Whose turn it is among consumers, and when the writer's next turn comes.

use std::time::Duration;

use leveret::{
    broker::{ChannelOptions, Event, Label, Publication, Source},
    model::{Action, ConsumerId, Now, Receipt, Settlement},
};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{
    clients::{caller, mailbox},
    disk::SimDisk,
    script::{Script, message},
    server::LIMITS,
};

const QUICK: Duration = Duration::from_millis(2);

/// A queue with two consumers, as AMQP has them.
struct Pair {
    script: Script,
    first: ConsumerId,
    events: UnboundedReceiver<(ConsumerId, Event)>,
}

impl Pair {
    fn new(acks: bool) -> Self {
        let (mut script, (mailbox, events)) =
            (Script::on(&SimDisk::default(), Now::default()), mailbox());
        script.declare("q", true);
        let [first, _] = [(); 2].map(|()| {
            script.call(|core| {
                let source = Source::Queue("q".into());
                let id = core.consume(&caller(), &source, ChannelOptions::default(), &mailbox)?;
                core.label_consumer(id, Label { tag: String::new(), channel: 1, acks });
                Ok(id)
            })
        });
        Self { script, first, events }
    }

    /// Publishes so many at once. Returns who got each, as `a` or `b`, and their acks.
    fn deal(&mut self, count: usize) -> (String, Vec<Settlement>) {
        self.script.publish(vec![message("q", ""); count]);
        let mut dealt: Vec<(Receipt, char)> = Vec::new();
        while let Ok((id, event)) = self.events.try_recv() {
            if let Event::Delivered { deliveries, .. } = event {
                let name = if id == self.first { 'a' } else { 'b' };
                dealt.extend(deliveries.iter().map(|it| (it.receipt, name)));
            }
        }
        dealt.sort();
        dealt
            .into_iter()
            .map(|(receipt, name)| (name, Settlement { receipt, action: Action::Ack }))
            .unzip()
    }

    fn work(&mut self, count: usize, time: Duration) -> String {
        let (order, acks) = self.deal(count);
        self.script.pass(time);
        self.script.call(|core| core.settle_own(&acks, &mut Vec::new()));
        order
    }

    fn after_a_thousand_quick_jobs(acks: bool) -> Self {
        let mut pair = Self::new(acks);
        (0..10).for_each(|_| assert_eq!(pair.work(100, QUICK), "ab".repeat(50)));
        pair
    }
}

#[test]
fn quick_consumers_get_runs_until_a_job_is_slow() {
    let mut pair = Pair::after_a_thousand_quick_jobs(true);
    assert_eq!(pair.work(32, QUICK), "aaaaaaaabbbbbbbb".repeat(2));
    pair.work(16, Duration::from_millis(50));
    assert_eq!(pair.work(16, QUICK), "ab".repeat(8));
}

#[test]
fn quick_consumers_take_turns_at_messages_that_come_apart() {
    let mut pair = Pair::after_a_thousand_quick_jobs(true);
    assert_eq!(String::from_iter((0..6).map(|_| pair.work(1, QUICK))), "ababab");
}

#[test]
fn after_a_pause_jobs_are_spread_evenly_however_quick_the_last_were() {
    let mut pair = Pair::after_a_thousand_quick_jobs(true);
    pair.script.pass(Duration::from_millis(25));
    assert_eq!(pair.deal(8).0, "ab".repeat(4));
}

#[test]
fn consumers_that_do_not_ack_get_no_runs() {
    assert_eq!(Pair::after_a_thousand_quick_jobs(false).work(16, QUICK), "ab".repeat(8));
}

#[test]
fn an_ack_that_nobody_waits_for_joins_the_next_commit_or_gets_its_own_within_2_ms() {
    let mut pair = Pair::new(true);
    let (_, acks) = pair.deal(2);
    let Pair { mut script, events: _still_read, .. } = pair;
    let ack = |script: &mut Script, ack: &[Settlement]| {
        let core = &mut script.server.core;
        let answer =
            core.run(script.now, |core| core.unanswered().settle_own(ack, &mut Vec::new()));
        script.pass(Duration::from_millis(1));
        let after = answer.unwrap().after;
        assert!(after > script.server.core.durable());
        after
    };
    let alone = ack(&mut script, &acks[..1]);
    script.pass(Duration::from_millis(1));
    assert_eq!(script.server.core.durable(), alone);

    let followed = ack(&mut script, &acks[1..]);
    let mut next = Publication::new(&[message("q", "")], false, &LIMITS).unwrap();
    script.call(|core| core.publish(&caller(), &mut next));
    assert_eq!(script.server.core.durable(), followed);
}

#[test]
fn memory_is_given_back_after_commands_that_change_nothing_and_then_no_timer_is_left() {
    let mut script = Script::on(&SimDisk::default(), Now::default());
    script.rest();
    let before = script.server.rests;
    script.call(|_| Ok(()));
    script.rest();
    assert_eq!(script.server.rests, before + 1);
    assert_eq!(script.server.core.next_turn_at(), None);
}
