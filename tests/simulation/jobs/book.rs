//! What the requests so far have come to, by their answers alone.
//!
//! After a crash the book is written again, from as many of the facts as the server has kept.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;
use leveret::model::{Ending, JobOptions, MessageId, Moment};

use super::queues::{Name, Token};

/// A time on the wall clock, and how often that clock had been set back when it was named.
#[derive(Debug, Default, Clone, Copy)]
pub struct Time {
    pub at: Moment,
    pub era: usize,
}

/// A job that is somewhere in the server. All but `body` is about its first queue and id.
#[derive(Debug, Clone)]
pub struct Entry {
    pub queue: Name,
    pub id: MessageId,
    pub body: Bytes,
    pub options: JobOptions,
    pub priority: u8,
    /// How many facts there were, with its own.
    pub published: usize,
    pub due: Time,
    pub expires: Moment,
    /// The last attempt that a worker failed, and the last that it gave a reason for.
    pub failed: u32,
    pub complaint: Option<u32>,
    pub progress: Option<u64>,
    /// It was cancelled while it ran, so it goes when that delivery ends.
    pub is_cancelled: bool,
}

/// What a look-up must say of a job that has left.
#[derive(Debug, Clone)]
pub struct Obituary {
    pub queue: Name,
    pub id: MessageId,
    pub ending: Ending,
    pub result: Bytes,
    pub until: Time,
}

#[derive(Debug, Clone)]
pub enum Fact {
    Published(Token, Box<Entry>),
    Gone(Token, Option<Obituary>),
    Failed {
        token: Token,
        attempt: u32,
        has_reason: bool,
        due: Time,
    },
    Progressed(Token, u64),
    Cancelled(Token),
    /// It may have been retried by hand.
    Retried(Token),
    Remembered {
        key: String,
        ids: Vec<MessageId>,
        until: Time,
    },
    Paused(Name, bool),
    /// It was not durable, and the server has started again.
    Vanished(Name),
}

#[derive(Default)]
pub struct Book {
    facts: Vec<Fact>,
    /// The queue that each fact is about, if it is about one.
    pub subjects: Vec<Option<Name>>,
    pub jobs: BTreeMap<Token, Entry>,
    /// With those that have gone.
    pub tokens: HashMap<MessageId, Token>,
    pub obituaries: Vec<Obituary>,
    pub keys: HashMap<String, (Vec<MessageId>, Time)>,
    pub paused: BTreeSet<Name>,
}

impl Book {
    pub fn length(&self) -> usize {
        self.facts.len()
    }

    pub fn cut_to(&mut self, length: usize) {
        let facts = std::mem::take(self).facts;
        assert!(length <= facts.len(), "the server has more than it was ever asked");
        facts.into_iter().take(length).for_each(|fact| self.add(fact));
    }

    pub fn add(&mut self, fact: Fact) {
        self.subjects.push(self.subject_of(&fact));
        self.facts.push(fact.clone());
        match fact {
            Fact::Published(token, entry) => {
                assert!(self.tokens.insert(entry.id, token).is_none(), "an id was used twice");
                self.jobs.insert(token, Entry { published: self.facts.len(), ..*entry });
            }
            Fact::Gone(token, obituary) => {
                assert!(self.jobs.remove(&token).is_some(), "job {token} left twice");
                self.obituaries.extend(obituary);
            }
            Fact::Failed { token, attempt, has_reason, due } => {
                let entry = self.entry(token);
                (entry.failed, entry.due) = (attempt, due);
                entry.complaint = has_reason.then_some(attempt);
            }
            Fact::Progressed(token, done) => self.entry(token).progress = Some(done),
            Fact::Cancelled(token) => self.entry(token).is_cancelled = true,
            Fact::Retried(token) => {
                let entry = self.entry(token);
                (entry.failed, entry.due, entry.expires) = (0, Time::default(), Moment::NEVER);
                entry.complaint = None;
            }
            Fact::Remembered { key, ids, until } => _ = self.keys.insert(key, (ids, until)),
            Fact::Paused(queue, true) => _ = self.paused.insert(queue),
            Fact::Paused(queue, false) => _ = self.paused.remove(queue),
            Fact::Vanished(queue) => {
                self.jobs.retain(|_, entry| entry.queue != queue);
                self.obituaries.retain(|obituary| obituary.queue != queue);
                self.paused.remove(queue);
            }
        }
    }

    /// Those that were published to `queue`, and may still be there.
    pub fn of(&self, queue: Name) -> impl Iterator<Item = (Token, &Entry)> {
        let all = self.jobs.iter().map(|(token, entry)| (*token, entry));
        all.filter(move |(_, entry)| entry.queue == queue)
    }

    fn subject_of(&self, fact: &Fact) -> Option<Name> {
        match fact {
            Fact::Published(_, entry) => Some(entry.queue),
            Fact::Gone(token, _)
            | Fact::Failed { token, .. }
            | Fact::Progressed(token, _)
            | Fact::Cancelled(token)
            | Fact::Retried(token) => self.jobs.get(token).map(|entry| entry.queue),
            Fact::Paused(queue, _) | Fact::Vanished(queue) => Some(queue),
            Fact::Remembered { .. } => None,
        }
    }

    fn entry(&mut self, token: Token) -> &mut Entry {
        self.jobs.get_mut(&token).unwrap_or_else(|| panic!("job {token} is back"))
    }
}
