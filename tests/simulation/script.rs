//! Drives a server by hand, for cases that random clients would take too long to find.

use std::time::Duration;

use leveret::{
    broker::{Core, Event, Halt, JobInfo, JobPage, Listed, NewQueue, Publication, PullOptions},
    model::{
        Action, Delivery, Error, Fate, Lifetime, Message, Now, Outcome, QueueSettings, Settlement,
    },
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
    pub fn on(disk: &SimDisk, now: Now) -> Self {
        Self { server: Server::start(disk, 1, now).unwrap().0, now }
    }

    pub fn settle_threads(&mut self) {
        let is_at_rest = (0..1_000_000).any(|_| !self.server.step_all(self.now).unwrap());
        assert!(is_at_rest, "the threads never come to rest");
    }

    pub fn pass(&mut self, time: Duration) {
        self.now.uptime = self.now.uptime + time;
        self.now.wall = (self.now.moment() + time).into();
        self.settle_threads();
    }

    /// Lets the chores finish. One that has had to wait looks again after a few milliseconds.
    pub fn catch_up(&mut self) {
        for _ in 0..10 {
            self.settle_threads();
            self.now.uptime = self.now.uptime + Duration::from_millis(3);
        }
        self.settle_threads();
    }

    /// Lets enough time pass for a checkpoint, which also empties the caches.
    pub fn rest(&mut self) {
        for _ in 0..3 {
            self.now.uptime = self.now.uptime + Duration::from_secs(6);
            self.settle_threads();
        }
    }

    pub fn call<T>(&mut self, command: impl FnMut(&mut Core) -> Result<T, Halt>) -> T {
        self.try_call(command).unwrap()
    }

    pub fn try_call<T>(
        &mut self,
        mut command: impl FnMut(&mut Core) -> Result<T, Halt>,
    ) -> Result<T, Error> {
        let mut claim = None;
        for _ in 0..10_000 {
            let answer = self.server.core.run(self.now, &mut command);
            claim = answer.is_none().then(|| self.server.core.claim(claim));
            self.settle_threads();
            if let Some(answer) = answer {
                return answer.result;
            }
        }
        panic!("a command stays parked");
    }

    /// Every job in one state, fetched `size` to a page.
    pub fn list(&mut self, queue: &str, listed: Listed, size: usize) -> Vec<JobInfo> {
        let (mut all, mut next) = (Vec::new(), Some(Default::default()));
        while next.is_some() {
            let mut page = JobPage { jobs: Vec::new(), next, size };
            self.call(|core| core.list_jobs(&caller(), queue, listed, &mut page));
            all.append(&mut page.jobs);
            next = page.next;
        }
        all
    }

    pub fn declare_with(&mut self, name: &str, settings: QueueSettings) {
        let wanted = NewQueue::new(Some(name.into()), Lifetime::DURABLE, settings);
        self.call(|core| core.declare_queue(&caller(), &wanted));
    }

    pub fn declare(&mut self, name: &str, durable: bool) {
        let lifetime = Lifetime { durable, ..Lifetime::DURABLE };
        let settings = QueueSettings { lease: Some(Duration::from_secs(600)), ..tireless() };
        let wanted = NewQueue::new(Some(name.into()), lifetime, settings);
        self.call(|core| core.declare_queue(&caller(), &wanted));
    }

    pub fn publish(&mut self, messages: Vec<Message>) -> Vec<Fate> {
        let mut publication = Publication::new(&messages, false, &LIMITS).unwrap();
        self.call(|core| core.publish(&caller(), &mut publication))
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
    let mut script = Script::on(&SimDisk::default(), Now::default());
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
