//! Idempotency keys: a repeat gets the ids that the first publish got.

use super::{Screening, Stop, Terms};
use crate::{
    broker::state::{Publication, State},
    model::{
        Digest, Error, Fate, IdRange, MessageId, Moment, Record, Runs,
        index::{Entry, Key, ReadIndex},
    },
    storage::Envelope,
};

impl State {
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
}

impl<I: ReadIndex<Error: PartialEq>> Screening<'_, I> {
    /// The key of the message at `at`, and the id that an earlier message with that key got.
    pub(super) fn key_of(
        &mut self,
        publication: &Publication,
        at: usize,
    ) -> (Option<Digest>, Option<MessageId>) {
        let key = publication.keys.binary_search_by_key(&at, |(at, _)| *at).ok();
        let key = key.map(|found| self.scoped(publication.keys[found].1));
        let earlier = key.and_then(|key| {
            self.keys.get(&key).copied().or_else(|| Some(self.recall(key)?.first()?.start))
        });
        (key, earlier)
    }

    pub(super) fn remembering(&mut self, request_key: Option<Digest>) -> Option<Record> {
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

    fn recall(&mut self, key: Digest) -> Option<Runs> {
        match self.loaded(self.index.get(Key::idempotency(key)))? {
            Entry::Ids { until, ids } if until > self.terms.now.into() => Some(ids),
            _ => None,
        }
    }

    fn scoped(&mut self, key: Digest) -> Digest {
        key.within(*self.scope.get_or_insert_with(|| Digest::of(&[self.terms.vhost.as_bytes()])))
    }
}
