//! Publishers: whole requests, one message at a time, and with settlements in the same step.

use std::time::Duration;

use leveret::{
    broker::{Core, Publication, VoidReceipts},
    model::{Action, DEFAULT_VHOST, Error, Fate, Handling, Message, MessageId, Moment, Now},
};

use super::{
    book::{Entry, Fact},
    crew::Crew,
    queues::{Name, Token, job, pick},
    working::{Step, settlements},
};
use crate::{clients::caller, server::LIMITS};

const LEAST_TTL_AFTER_A_DELAY: Duration = Duration::from_millis(100);

struct Sent {
    queue: Name,
    token: Token,
    message: Message,
}

impl Crew {
    pub fn chain(&mut self, core: &mut Core, now: Now) {
        let steps = self.take_steps(3);
        // The step may be refused, and no lease would return what AMQP holds.
        self.holdings.extend(steps.iter().map(|step| step.0).filter(|it| it.connection.is_some()));
        self.publish(core, now, steps);
    }

    pub fn publish(&mut self, core: &mut Core, now: Now, mut steps: Vec<Step>) {
        let (has_key, queue) = (self.random.u8(..6) == 0, self.any_queue());
        // The follow-up of a job often has that job's own key.
        let queue = steps.first().map_or(queue, |(holding, _)| holding.queue);
        let most = pick(&mut self.random, &[1, 4, 12, 40]);
        let count = if has_key { 2 } else { self.random.usize(1..=most) };
        let is_mixed = !has_key && self.random.bool();
        let batch: Vec<_> = (0..count)
            .map(|_| {
                let queue = if is_mixed { self.any_queue() } else { queue };
                self.draw(queue, !has_key, now)
            })
            .collect();
        let has_key = has_key && batch.iter().all(|sent| unique_key(&sent.message).is_empty());
        let key = has_key.then(|| format!("request {} to {queue}", self.random.u8(..3)));
        let messages: Vec<_> = batch.iter().map(|sent| sent.message.clone()).collect();
        let publication = Publication::new(&messages, false, &LIMITS).unwrap();
        if key.is_none() && steps.is_empty() && self.random.bool() {
            return self.publish_each(core, now, batch, publication);
        }
        let mut publication = publication.with_key(key.as_deref().unwrap_or("")).unwrap();
        let is_amqp = steps.iter().any(|(holding, _)| holding.connection.is_some());
        let void = if is_amqp { VoidReceipts::Ignore } else { VoidReceipts::FailIt };
        self.ask(core, now, move |crew, core, now| {
            // AMQP is not told whether a late ack has counted, so the book could not say.
            steps.retain(|(it, action)| !is_amqp || *action != Action::Ack || crew.is_held(it));
            let middle = core.queue_info(core.state().queue(DEFAULT_VHOST, "middle").unwrap());
            crew.run(
                (core, now),
                &mut publication,
                |core, it| core.transact(&caller(), it, &settlements(&steps), void),
                |crew, _, result| match result {
                    None => {}
                    Some(Err(Error::QueueFull(_))) => _ = crew.seen.insert("a full queue"),
                    Some(Err(Error::DiskFull)) => crew.refused("a publish refused"),
                    Some(Err(Error::VoidReceipt(_))) => {
                        assert!(!steps.iter().all(|(holding, _)| crew.is_held(holding)));
                        crew.seen.insert("a chain that a stale receipt failed");
                    }
                    Some(result) => {
                        let fates = result.unwrap();
                        if key.as_ref().is_some_and(|key| crew.is_repeat(key, &fates, now)) {
                            return;
                        }
                        for step in &steps {
                            if !is_amqp || crew.is_held(&step.0) {
                                crew.settled(step, now);
                            }
                        }
                        let mut length = middle.waiting + middle.delayed;
                        for (sent, fate) in batch.iter().zip(fates) {
                            crew.published(sent, fate, now);
                            if sent.queue == "middle" && matches!(fate, Fate::Stored(_)) {
                                length += 1;
                                let most = middle.definition.settings.max_length.unwrap();
                                assert!(length <= most, "a full queue took a message");
                            }
                        }
                    }
                },
            )
        });
    }

    fn publish_each(&mut self, core: &mut Core, now: Now, batch: Vec<Sent>, whole: Publication) {
        let mut progress = (whole, Vec::new());
        self.ask(core, now, move |crew, core, now| {
            let done = progress.1.len();
            crew.run(
                (core, now),
                &mut progress,
                |core, (publication, fates)| core.publish_each(&caller(), publication, fates),
                |crew, (_, fates), result| {
                    match result {
                        Some(Err(Error::DiskFull)) => crew.refused("a publish refused"),
                        result => _ = result.transpose().unwrap(),
                    }
                    for (sent, fate) in batch.iter().zip(fates).skip(done) {
                        crew.published(sent, *fate, now);
                    }
                },
            )
        });
    }

    fn draw(&mut self, queue: Name, may_have_key: bool, now: Now) -> Sent {
        self.last_token += 1;
        let mut message = job(&mut self.random, queue, self.last_token, now.moment());
        if may_have_key && unique_key(&message).is_empty() && self.random.u8(..12) == 0 {
            let key = format!("message {} to {queue}", self.random.u8(..8));
            message.job.get_or_insert_default().idempotency_key = key;
        }
        Sent { queue, token: self.last_token, message }
    }

    /// Checks the answer to something with an idempotency key, and notes a first use.
    fn is_repeat(&mut self, key: &str, fates: &[Fate], now: Now) -> bool {
        let ids: Vec<_> = fates.iter().filter_map(|fate| fate.id()).collect();
        let first = self.witness.book.keys.get(key);
        if let Fate::Duplicate(_) = fates[0] {
            let (first, until) = first.unwrap_or_else(|| panic!("{key} was never used"));
            assert_eq!((first, true), (&ids, until.at > now.moment()), "the repeat of {key}");
            self.seen.insert("a repeat");
            return true;
        }
        assert!(
            first.is_none_or(|(_, until)| self.witness.has_come(*until)),
            "{key} was forgotten"
        );
        if !ids.is_empty() {
            let until = self.witness.time(now.moment() + LIMITS.idempotency_window);
            self.witness.book.add(Fact::Remembered { key: key.into(), ids, until });
        }
        false
    }

    fn published(&mut self, Sent { queue, token, message }: &Sent, fate: Fate, now: Now) {
        let options = message.job.as_deref().cloned().unwrap_or_default();
        let key = &options.idempotency_key;
        if !key.is_empty() && self.is_repeat(key, &[fate], now) {
            return;
        }
        self.check_unique(queue, message, fate);
        let Fate::Stored(id) = fate else { return };
        let properties = message.properties.as_deref().cloned().unwrap_or_default();
        let settings = &self.witness.queues[queue];
        let due = Handling { start: options.start, ..Handling::default() }.due(now.moment());
        let ttl = properties.expiration.into_iter().chain(settings.message_ttl).min();
        let ttl = ttl.map(|ttl| ttl.max(options.start.map_or(ttl, |_| LEAST_TTL_AFTER_A_DELAY)));
        let entry = Entry {
            queue,
            id,
            body: message.body.clone(),
            priority: properties.priority.unwrap_or(0).min(settings.max_priority()),
            published: 0,
            due: self.witness.time(due),
            expires: ttl.map_or(Moment::NEVER, |ttl| due + ttl),
            failed: 0,
            complaint: None,
            progress: None,
            is_cancelled: false,
            options,
        };
        self.witness.book.add(Fact::Published(*token, entry.into()));
    }

    fn check_unique(&mut self, queue: Name, message: &Message, fate: Fate) {
        let (witness, key) = (&self.witness, unique_key(message));
        let is_running = |id: MessageId| witness.serial_of(queue, id).is_some();
        let mut owners = witness.book.of(queue).filter(|(_, entry)| {
            !key.is_empty()
                && entry.options.unique_key == key
                && (!entry.is_cancelled || is_running(entry.id))
        });
        match fate {
            Fate::Duplicate(id) => {
                assert!(owners.any(|(_, entry)| entry.id == id), "no job {id} has {key:?}");
                self.seen.insert("a duplicate");
            }
            // Elsewhere the owner may be dead by now.
            Fate::Stored(_) if queue == "unique" => {
                let Some((token, owner)) = owners.next() else { return };
                let replaces = message.job.as_ref().unwrap().replaces;
                assert!(replaces && !is_running(owner.id), "{key} belongs to {owner:?}");
                drop(owners);
                self.witness.book.add(Fact::Gone(token, None));
                self.seen.insert("a replacement");
            }
            Fate::Stored(_) => {}
            _ => assert!(fate == Fate::Refused && ["middle", "last"].contains(&queue)),
        }
    }
}

fn unique_key(message: &Message) -> &str {
    message.job.as_ref().map_or("", |job| &job.unique_key)
}
