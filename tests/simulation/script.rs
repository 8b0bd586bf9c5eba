//! Drives a server by hand, for cases that random clients would take too long to find.

use std::time::Duration;

use leveret::{
    broker::{Core, Event, Halt, NewQueue, Publication, PullOptions},
    model::{Action, Delivery, Lifetime, Message, Now, Outcome, QueueSettings, Settlement},
};

use crate::{
    clients::{caller, mailbox, tireless},
    disk::SimDisk,
    server::{LIMITS, Server},
};

pub struct Script {
    pub server: Server,
    pub now: Now,
}

pub fn message(queue: &str, body: &str) -> Message {
    Message { routing_key: queue.into(), body: body.to_owned().into(), ..Message::default() }
}

impl Script {
    pub fn settle_threads(&mut self) {
        while self.server.step_all(self.now).unwrap() {}
    }

    /// Lets enough time pass for a checkpoint, which also empties the caches.
    pub fn rest(&mut self) {
        for _ in 0..3 {
            self.now.uptime = self.now.uptime + Duration::from_secs(6);
            self.settle_threads();
        }
    }

    pub fn call<T>(&mut self, mut command: impl FnMut(&mut Core) -> Result<T, Halt>) -> T {
        loop {
            let answer = self.server.core.run(self.now, &mut command);
            self.settle_threads();
            if let Some(answer) = answer {
                return answer.result.unwrap();
            }
        }
    }

    pub fn declare(&mut self, name: &str, durable: bool) {
        let lifetime = Lifetime { durable, ..Lifetime::DURABLE };
        let settings = QueueSettings { lease: Some(Duration::from_secs(600)), ..tireless() };
        let wanted = NewQueue::new(Some(name.into()), lifetime, settings);
        self.call(|core| core.declare_queue(&caller(), &wanted));
    }

    pub fn publish(&mut self, messages: Vec<Message>) {
        let mut publication = Publication::new(&messages, false, &LIMITS).unwrap();
        self.call(|core| core.publish(&caller(), &mut publication));
    }

    pub fn pull(&mut self, queue: &str, max_messages: u32) -> Vec<Delivery> {
        let (mailbox, mut events) = mailbox();
        let options = PullOptions { max_messages, ..PullOptions::default() };
        self.call(|core| core.pull(&caller(), queue, options, &mailbox));
        let Ok((_, Event::Delivered { deliveries, .. })) = events.try_recv() else {
            panic!("no answer")
        };
        deliveries
    }

    pub fn settle(&mut self, deliveries: &[Delivery], action: Action) {
        let (settlements, mut outcomes) = (settlements(deliveries, action), Vec::new());
        self.call(|core| core.settle(&caller(), &settlements, &mut outcomes));
        assert!(outcomes.iter().all(|outcome| *outcome == Outcome::Applied));
    }
}

fn settlements(deliveries: &[Delivery], action: Action) -> Vec<Option<Settlement>> {
    deliveries
        .iter()
        .map(|delivery| Some(Settlement { receipt: delivery.receipt, action: action.clone() }))
        .collect()
}

fn two_queues() -> Script {
    let now = Now::default();
    let mut script = Script { server: Server::start(&SimDisk::default(), 1, now).unwrap().0, now };
    script.declare("durable", true);
    script.declare("transient", false);
    script.publish(vec![message("durable", "a"), message("transient", "b")]);
    script
}

#[test]
fn a_settle_that_was_parked_still_waits_for_the_sync_of_its_first_part() {
    let mut script = two_queues();
    let both = [script.pull("durable", 1), script.pull("transient", 1)].concat();
    script.settle(&both[1..], Action::Extend(Some(Duration::from_secs(1))));
    script.rest();

    let (acks, mut outcomes) = (settlements(&both, Action::Ack), Vec::new());
    let Script { mut server, now } = script;
    assert!(server.core.run(now, |core| core.settle(&caller(), &acks, &mut outcomes)).is_none());
    while server.step_reader(now, false).unwrap() {}
    let answer = server.core.run(now, |core| core.settle(&caller(), &acks, &mut outcomes)).unwrap();
    assert_eq!(outcomes, [Outcome::Applied; 2]);
    assert!(answer.after > server.core.durable());
}

#[test]
fn a_transient_queue_never_waits_for_a_sync() {
    let Script { mut server, now } = two_queues();
    let mut publish = |queue| {
        let mut publication = Publication::new(&[message(queue, "c")], false, &LIMITS).unwrap();
        server.core.run(now, |core| core.publish(&caller(), &mut publication)).unwrap().after
    };
    let (durable, transient) = (publish("durable"), publish("transient"));
    assert!(durable > server.core.durable() && transient <= server.core.durable());

    let (mailbox, mut events) = mailbox();
    let options = PullOptions { max_messages: 9, ..PullOptions::default() };
    _ = server.core.run(now, |core| core.pull(&caller(), "transient", options, &mailbox));
    assert!(
        matches!(events.try_recv(), Ok((_, Event::Delivered { deliveries, .. })) if deliveries.len() == 2)
    );
}
