//! What a publish comes to. Every message is routed and screened before any is stored.

mod delay;
mod records;
mod repeats;
mod takers;

use std::{cell::LazyCell, ops::Range};

use records::Step;
use rustc_hash::FxHashMap;

use super::{Publication, State};
use crate::{
    model::{
        Digest, Error, Fate, Handling, Job, Limit, MessageId, QueueId, Record, Route,
        StoredMessage, Tally, Timestamp,
        index::ReadIndex,
        limits::{self, Limits},
    },
    storage::{self, Envelope},
};

/// How many messages share one routing, at most.
const ALIKE: usize = 256;
/// How many missing pages of the index are asked for at once.
pub const PAGES_AT_ONCE: usize = 128;

pub struct Terms<'a> {
    pub vhost: &'a str,
    pub now: Timestamp,
    pub limits: &'a Limits,
    /// All or nothing. Otherwise it goes as far as it can in one step, and a full queue refuses
    /// only its own copy.
    pub is_whole: bool,
    /// Asked once for each run of messages that are alike.
    pub permit: &'a dyn Fn(&Envelope) -> Result<(), Error>,
    /// Sorted by job.
    pub settled: &'a [Settled],
    /// Queues that must not get it.
    pub barred: &'a [QueueId],
}

impl<'a> Terms<'a> {
    /// All or nothing, with no right checked.
    pub fn new(vhost: &'a str, now: Timestamp, limits: &'a Limits) -> Self {
        Self { vhost, now, limits, is_whole: true, permit: &|_| Ok(()), settled: &[], barred: &[] }
    }
}

/// A job that is settled in the same commit as a publish.
pub struct Settled {
    pub job: (QueueId, MessageId),
    /// Then it gives up its unique key. Any other keeps it, and cannot be replaced.
    pub ends: bool,
}

pub enum Stop<Page> {
    Refused(Error),
    Full(QueueId),
    Unloaded(Vec<Page>),
}

impl<Page> From<Error> for Stop<Page> {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

#[derive(Default)]
pub struct Admission {
    pub records: Vec<Record>,
    pub fates: Vec<Fate>,
    /// Some queue has a message already, which may still be waiting for the disk.
    pub has_duplicates: bool,
    /// Each message that a full queue has turned away, if that queue dead-letters such.
    pub turned_away: Vec<(QueueId, Option<StoredMessage>)>,
    /// By exchange.
    pub unroutable: Vec<(String, u64)>,
}

struct Screening<'a, I: ReadIndex> {
    state: &'a State,
    terms: &'a Terms<'a>,
    index: &'a I,
    admission: Admission,
    steps: Vec<Step>,
    next_id: MessageId,
    copies: usize,
    /// What the messages so far will have added, claimed and used up.
    added: FxHashMap<QueueId, Tally>,
    owners: FxHashMap<(QueueId, Digest), Job>,
    keys: FxHashMap<Digest, MessageId>,
    scope: Option<Digest>,
    missing: Vec<I::Error>,
    refusals: Vec<Error>,
}

/// A copy that has entries of its own in the index counts as many.
fn copy_cost(handling: &Handling) -> usize {
    let Handling { priority, time_to_live, is_dead_letter, .. } = *handling;
    let in_a_run = Handling { priority, time_to_live, is_dead_letter, ..Handling::default() };
    if *handling == in_a_run { 1 } else { limits::COPIES / limits::JOB_COPIES }
}

impl State {
    /// What the messages of `publication` from `first` on come to. It takes those that are stored.
    pub fn admit<I: ReadIndex<Error: PartialEq>>(
        &self,
        publication: &mut Publication,
        first: usize,
        terms: &Terms,
        index: &I,
    ) -> Result<Admission, Stop<I::Error>> {
        let mut screening = Screening::new(self, terms, index);
        let screened = screening.screen(publication, first);
        if !screening.missing.is_empty() {
            return Err(Stop::Unloaded(screening.missing));
        }
        if terms.is_whole || screening.admission.fates.is_empty() {
            screened?;
        }
        Ok(screening.finish(publication))
    }

    /// The queues that a message is for.
    pub fn route(&self, vhost: &str, envelope: &Envelope) -> Result<Route, Error> {
        let (router, headers) =
            (self.router(vhost)?, LazyCell::new(|| envelope.properties.headers()));
        let mut route = router.route(envelope.exchange, envelope.routing_key, &headers);
        for key in &envelope.also_to {
            route.extend(router.route(envelope.exchange, key, &headers));
            route.sort_unstable();
            route.dedup();
        }
        Ok(route)
    }
}

impl<'a, I: ReadIndex<Error: PartialEq>> Screening<'a, I> {
    fn new(state: &'a State, terms: &'a Terms<'a>, index: &'a I) -> Self {
        Self {
            state,
            terms,
            index,
            admission: Admission::default(),
            steps: Vec::new(),
            next_id: state.counters.message,
            copies: 0,
            added: FxHashMap::default(),
            owners: FxHashMap::default(),
            keys: FxHashMap::default(),
            scope: None,
            missing: Vec::new(),
            refusals: Vec::new(),
        }
    }

    fn screen(
        &mut self,
        publication: &mut Publication,
        first: usize,
    ) -> Result<(), Stop<I::Error>> {
        while let at = first + self.admission.fates.len()
            && at < publication.messages.len()
            && self.missing.len() < PAGES_AT_ONCE
        {
            match self.screen_from(publication, at) {
                Err(stop) if publication.is_independent => self.refuse(publication, stop)?,
                screened => screened?,
            }
        }
        Ok(())
    }

    /// Screens the message at `at`, and those after it that are alike.
    fn screen_from(
        &mut self,
        publication: &mut Publication,
        at: usize,
    ) -> Result<(), Stop<I::Error>> {
        if let Some(&stored @ Fate::Duplicate(_)) = publication.earlier.get(at) {
            self.admission.has_duplicates = true;
            self.admission.fates.push(stored);
            return Ok(());
        }
        let most = if publication.earlier.is_empty() { ALIKE } else { 1 };
        let rest = &publication.messages[at..];
        let alike = at..at + storage::count_alike(&rest[..most.min(rest.len())]);
        let envelope = Envelope::of(&rest[0]);
        (self.terms.permit)(&envelope)?;
        let is_routed = publication.only_for.is_none();
        let Some(delay) = (if is_routed { self.delay_of(&envelope)? } else { None }) else {
            return self.screen_alike(publication, &envelope, alike);
        };
        publication.messages[alike].iter_mut().for_each(|it| self.delay(it, delay));
        Ok(())
    }

    /// Refuses the next of a request's independent messages.
    fn refuse(
        &mut self,
        publication: &Publication,
        stop: Stop<I::Error>,
    ) -> Result<(), Stop<I::Error>> {
        let error = match stop {
            Stop::Refused(error) => error,
            Stop::Full(queue) => {
                let slot = &self.state.queues[&queue];
                self.turn_away(slot, &publication.messages[self.admission.fates.len()]);
                Error::QueueFull(slot.definition.name.clone())
            }
            unloaded => return Err(unloaded),
        };
        self.admission.fates.push(Fate::Refused);
        self.refusals.push(error);
        Ok(())
    }

    fn screen_alike(
        &mut self,
        publication: &Publication,
        envelope: &Envelope,
        alike: Range<usize>,
    ) -> Result<(), Stop<I::Error>> {
        let mut route = match publication.only_for {
            Some(queue) => Route::from_elem(queue, 1),
            None => self.state.route(self.terms.vhost, envelope)?,
        };
        route.retain(|queue| !self.terms.barred.contains(queue));
        let cost = copy_cost(&envelope.handling);
        if self.terms.is_whole || !self.admission.fates.is_empty() {
            Limit::Copies.check(self.copies + cost * route.len() * alike.len(), limits::COPIES)?;
        }
        let Handling { unique, deduplication, .. } = envelope.handling;
        let can_refuse = |id: &QueueId| self.state.queues[id].settings().can_refuse();
        if publication.keys.is_empty()
            && unique.is_none()
            && deduplication.is_none()
            && !route.is_empty()
            && !route.iter().any(can_refuse)
        {
            self.copies += cost * route.len() * alike.len();
            self.store(route, alike);
            return Ok(());
        }
        for at in alike {
            self.copies += cost * route.len();
            let (key, earlier) = self.key_of(publication, at);
            if let Some(id) = earlier {
                self.admission.has_duplicates = true;
                self.admission.fates.push(Fate::Duplicate(id));
            } else if route.is_empty() {
                self.discard(envelope, publication.allow_unroutable)?;
            } else {
                let fate =
                    self.screen_one(&publication.messages[at], at, &envelope.handling, &route)?;
                self.keys.extend(key.zip(fate.id()));
            }
        }
        Ok(())
    }

    /// Going on without a page finds the others that are missing. What it comes to is not used.
    fn loaded<T>(&mut self, read: Result<Option<T>, I::Error>) -> Option<T> {
        read.unwrap_or_else(|page| {
            if self.missing.len() < PAGES_AT_ONCE && !self.missing.contains(&page) {
                self.missing.push(page);
            }
            None
        })
    }

    fn discard(&mut self, envelope: &Envelope, is_allowed: bool) -> Result<(), Error> {
        let Envelope { exchange, routing_key, .. } = *envelope;
        if self.terms.is_whole && !is_allowed {
            return Err(Error::Unroutable {
                exchange: exchange.into(),
                routing_key: routing_key.into(),
            });
        }
        match self.admission.unroutable.last_mut() {
            Some((same, count)) if same == exchange => *count += 1,
            _ => self.admission.unroutable.push((exchange.into(), 1)),
        }
        self.admission.fates.push(Fate::Unroutable);
        Ok(())
    }
}
