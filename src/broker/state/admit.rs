//! What a publish comes to. Every message is routed and screened before any is stored.

use std::{cell::LazyCell, ops::Range, time::Duration};

use rustc_hash::FxHashMap;

use super::{Draft, Publication, Slot, State};
use crate::{
    model::{
        Digest, Ending, Error, Fate, Handling, IdRange, Job, Limit, MessageId, Moment, Overflow,
        Place, QueueId, Record, Route, Runs, Start, StoredMessage, Tally, Timestamp, Value,
        check_delay,
        index::{Entry, Key, ReadIndex},
        limits::{self, Limits},
    },
    queue,
    storage::Envelope,
};

/// How many messages share one routing, at most.
const ALIKE: usize = 256;
/// How many missing pages of the index are asked for at once.
const PAGES_AT_ONCE: usize = 128;
const DELAY_HEADER: &str = "x-delay";

pub struct Terms<'a> {
    pub vhost: &'a str,
    pub now: Timestamp,
    pub limits: &'a Limits,
    /// All or nothing. Otherwise it goes as far as it can in one step, and a full queue refuses
    /// only its own copy.
    pub is_whole: bool,
    /// Asked once for each run of messages that are alike.
    pub permit: &'a dyn Fn(&Envelope) -> Result<(), Error>,
    /// Jobs that are settled in the same commit, sorted, each with whether that ends it. One that
    /// ends gives up its unique key, and any other keeps it and cannot be replaced.
    pub settled: &'a [((QueueId, MessageId), bool)],
    /// Queues that must not get it.
    pub barred: &'a [QueueId],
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

enum Step {
    Store(Route, Range<usize>),
    Record(Box<Record>),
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

fn growth(old: &Job, new: &StoredMessage) -> u64 {
    new.size.body.saturating_sub(old.card.lease.size.body).into()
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

    /// The first answer to this request, if it has a key that is remembered. Independent messages
    /// that were refused then have not used it up, and are left to [`State::admit`].
    pub fn recall<I: ReadIndex<Error: PartialEq>>(
        &self,
        publication: &mut Publication,
        terms: &Terms,
        index: &I,
    ) -> Result<Option<Vec<Fate>>, Stop<I::Error>> {
        let Some(key) = publication.key else { return Ok(None) };
        let first =
            publication.messages.first().filter(|_| !publication.is_independent).map(Envelope::of);
        first.as_ref().map_or(Ok(()), terms.permit)?;
        let mut screening = Screening::new(self, terms, index);
        let key = screening.scoped(key);
        let Some(runs) = screening.recall(key) else {
            return if screening.missing.is_empty() {
                Ok(None)
            } else {
                Err(Stop::Unloaded(screening.missing))
            };
        };
        let fate = |id| if id == MessageId(0) { Fate::Unroutable } else { Fate::Duplicate(id) };
        let fates: Vec<_> = runs.iter().flat_map(|run| run.ids()).map(fate).collect();
        if fates.len() != publication.messages.len() {
            let count = fates.len();
            let sentence =
                format!("the idempotency key was used for another request, of {count} messages");
            return Err(Error::Invalid(sentence).into());
        }
        if publication.is_independent && fates.contains(&Fate::Unroutable) {
            publication.earlier = fates;
            return Ok(None);
        }
        Ok(Some(fates))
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
        let (admission, steps, copies, added, owners, keys, scope, missing) = Default::default();
        let next_id = state.counters.message;
        Self {
            state,
            terms,
            index,
            admission,
            steps,
            next_id,
            copies,
            added,
            owners,
            keys,
            scope,
            missing,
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
        let (first, most) =
            (&publication.messages[at], if publication.earlier.is_empty() { ALIKE } else { 1 });
        let others = publication.messages[at + 1..].iter().take(most - 1);
        let alike = at..at + 1 + others.take_while(|it| it.head() == first.head()).count();
        let envelope = Envelope::of(first);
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

    fn turn_away(&mut self, slot: &Slot, message: &StoredMessage) {
        let is_copied = slot.settings().overflow() == Overflow::RejectAndDeadLetter;
        self.admission.turned_away.push((slot.definition.id, is_copied.then(|| message.clone())));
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
            let key = publication.keys.binary_search_by_key(&at, |(at, _)| *at).ok();
            let key = key.map(|found| self.scoped(publication.keys[found].1));
            let earlier = key.and_then(|key| {
                self.keys.get(&key).copied().or_else(|| Some(self.recall(key)?.first()?.start))
            });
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

    /// Asks each queue whether the message is unique there, and whether it has room.
    fn screen_one(
        &mut self,
        message: &StoredMessage,
        at: usize,
        handling: &Handling,
        route: &Route,
    ) -> Result<Fate, Stop<I::Error>> {
        let (mut takers, mut full, mut twin) = (Vec::new(), Vec::new(), None);
        let as_stored = StoredMessage {
            id: self.next_id,
            published_at: self.terms.now,
            packed: Default::default(),
            ..*message
        };
        for &queue in route {
            let slot = &self.state.queues[&queue];
            let job =
                queue::arriving(&as_stored, handling, slot.settings(), slot.definition.is_quorum);
            match self.owner(slot, job.card.lease.extras.unique, handling.replaces) {
                Some((owner, None)) => twin = Some(owner),
                None if self.is_full(slot, message) => full.push(slot),
                Some((_, Some(old))) if self.is_outgrown(slot, &old, message) => full.push(slot),
                owner => takers.push((queue, job, owner.and_then(|(_, replaced)| replaced))),
            }
        }
        self.admission.has_duplicates |= twin.is_some();
        // What this step has stored may yet go straight to consumers, and so leave room.
        if let Some(slot) = full.first().filter(|_| self.terms.is_whole || !self.steps.is_empty()) {
            return Err(Stop::Full(slot.definition.id));
        }
        for &(queue, job, replaced) in &takers {
            if let Some(old) = replaced {
                let change = old.ending(Ending::Replaced).moving(Place::Leaving).into();
                self.steps.push(Step::Record(Record::Changed { queue, change }.into()));
                self.added.entry(queue).or_default().bytes += growth(&old, message);
            } else {
                self.added.entry(queue).or_default().add(message.size);
            }
            let key = job.card.lease.extras.unique;
            self.owners.extend((!key.is_none()).then_some(((queue, key), job)));
        }
        if takers.is_empty() {
            self.admission.fates.push(twin.map_or(Fate::Refused, Fate::Duplicate));
        } else {
            self.store(takers.iter().map(|(queue, ..)| *queue).collect(), at..at + 1);
        }
        let last = self.admission.fates.len() - 1;
        for slot in full {
            self.turn_away(slot, message);
            self.admission.fates[last] = Fate::Refused;
        }
        Ok(self.admission.fates[last])
    }

    fn is_full(&self, slot: &Slot, message: &StoredMessage) -> bool {
        let added = || self.added.get(&slot.definition.id).copied().unwrap_or_default();
        slot.settings().can_refuse() && slot.would_exceed_limit(added(), message.size)
    }

    /// A replacement takes no new place, but it may take more bytes.
    fn is_outgrown(&self, slot: &Slot, old: &Job, new: &StoredMessage) -> bool {
        let (settings, stock) = (slot.settings(), slot.queue.stock());
        let added = self.added.get(&slot.definition.id).map_or(0, |added| added.bytes);
        let bytes = stock.waiting.bytes + stock.delayed.bytes + added + growth(old, new);
        settings.can_refuse() && growth(old, new) > 0 && settings.is_exceeded_by(0, bytes)
    }

    /// The job that has the key, and its card if it is to be replaced.
    fn owner(
        &mut self,
        slot: &Slot,
        key: Digest,
        replaces: bool,
    ) -> Option<(MessageId, Option<Job>)> {
        let queue = Some(slot.definition.id).filter(|_| !key.is_none())?;
        if let Some(job) = self.owners.get(&(queue, key)) {
            return Some((job.id, replaces.then_some(*job)));
        }
        let (id, settled) =
            (self.loaded(slot.queue.owner_of(key, self.index))?, self.terms.settled);
        match settled.binary_search_by_key(&(queue, id), |(job, _)| *job) {
            Ok(at) => (!settled[at].1).then_some((id, None)),
            Err(_) if !replaces => Some((id, None)),
            Err(_) => {
                let job = self.loaded(slot.queue.find_carded(id, self.index));
                Some((id, job.filter(|job| job.place != Place::Held)))
            }
        }
    }

    fn recall(&mut self, key: Digest) -> Option<Runs> {
        match self.loaded(self.index.get(Key::idempotency(key)))? {
            Entry::Ids { until, ids } if until > self.terms.now.into() => Some(ids),
            _ => None,
        }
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

    fn scoped(&mut self, key: Digest) -> Digest {
        key.within(*self.scope.get_or_insert_with(|| Digest::of(&[self.terms.vhost.as_bytes()])))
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

    fn store(&mut self, route: Route, positions: Range<usize>) {
        let start = self.next_id;
        self.next_id = MessageId(start.0 + positions.len() as u64);
        self.admission.fates.extend(IdRange { start, end: self.next_id }.ids().map(Fate::Stored));
        match self.steps.last_mut() {
            Some(Step::Store(same, before)) if *same == route && before.end == positions.start => {
                before.end = positions.end;
            }
            _ => self.steps.push(Step::Store(route, positions)),
        }
    }

    /// The delay that its exchange gives it. It fails if there is no such exchange.
    fn delay_of(&self, envelope: &Envelope) -> Result<Option<Duration>, Error> {
        if envelope.exchange.is_empty()
            || !self.state.exchange(self.terms.vhost, envelope.exchange)?.delays
            || envelope.handling.start.is_some()
        {
            return Ok(None);
        }
        let milliseconds = match envelope.properties.header(DELAY_HEADER) {
            Some(Value::Int(number)) => number,
            Some(Value::Float(number)) => f64::from_bits(number.0).ceil() as i64,
            Some(Value::Text(text)) => text.parse().unwrap_or(0),
            _ => 0,
        };
        let delay = Duration::from_millis(milliseconds.try_into().unwrap_or(0));
        check_delay(delay).map(|()| Some(delay).filter(|delay| !delay.is_zero()))
    }

    fn delay(&self, message: &mut StoredMessage, delay: Duration) {
        let (mut envelope, mut draft) = (Envelope::of(message), Draft::new(self.terms.limits, 0));
        envelope.handling.start = Some(Start::After(delay));
        draft.push_copy(&envelope, &[message.body()]);
        *message = draft.finish().messages.remove(0);
    }

    fn finish(mut self, publication: &mut Publication) -> Admission {
        // Messages share buffers, and those that stay must not keep the discarded ones in memory.
        let is_sparse = self.admission.fates.iter().any(|fate| !matches!(fate, Fate::Stored(_)));
        let published_at = self.terms.now;
        let mut records = Vec::with_capacity(self.steps.len());
        let mut ids = IdRange { start: self.state.counters.message, end: self.next_id }.ids();
        for step in std::mem::take(&mut self.steps) {
            records.push(match step {
                Step::Record(record) => *record,
                Step::Store(route, positions) => {
                    let messages = publication.messages[positions].iter_mut().map(|message| {
                        let packed = std::mem::take(&mut message.packed);
                        let packed = if is_sparse { packed.to_vec().into() } else { packed };
                        let id = ids.next().expect("each has been given an id");
                        StoredMessage { id, published_at, packed, size: message.size }
                    });
                    Record::Published { route, messages: messages.collect() }
                }
            });
        }
        publication.refusals = std::mem::take(&mut self.refusals);
        records.extend(self.remembering(publication.key));
        Admission { records, ..self.admission }
    }

    fn remembering(&mut self, request_key: Option<Digest>) -> Option<Record> {
        let one = |(key, id): (&Digest, &MessageId)| (*key, Runs([IdRange::only(*id)].into()));
        let mut keys: Vec<_> = self.keys.iter().map(one).collect();
        if let Some(key) = request_key {
            let mut runs = Vec::new();
            let ids = self.admission.fates.iter().map(|fate| fate.id().unwrap_or_default());
            ids.for_each(|id| IdRange::push_to(&mut runs, IdRange::only(id)));
            keys.push((self.scoped(key), Runs(runs.into())));
        }
        let until = Moment::from(self.terms.now) + self.terms.limits.idempotency_window;
        (!keys.is_empty()).then_some(Record::Remembered { until, keys })
    }
}
