//! What reads have learnt from pages. It outlasts them, so a command that needs more pages than
//! fit in memory still gets further each time that it is run.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use hashlink::LruCache;

use crate::model::index::{Entry, Key};

/// About what an answer for a single key takes in memory, besides any text.
pub const ANSWER_BYTES: usize = 160;
/// More than a full shelf takes.
const SHELF_BYTES: usize = 32 * ANSWER_BYTES;

pub struct Answers {
    /// How many bytes of each kind stay, besides those that are claimed.
    capacity: usize,
    claimed: Arc<AtomicUsize>,
    /// The bytes of those that have been used since the command in progress began.
    used: usize,
    /// What the tables have for single keys.
    looked_up: LruCache<Key, Option<Entry>>,
    looked_up_bytes: usize,
    /// What the whole index has next in a lane, by the last key that each speaks for.
    shelves: BTreeMap<Key, NextShelf>,
    clock: u64,
}

struct NextShelf {
    /// No key from here on has an entry, but perhaps the last.
    from: Key,
    shelf: Option<Entry>,
    last_use: u64,
}

/// Room for the answers that a parked command has had so far. Keep it until the command ends.
pub struct Claim {
    claimed: Arc<AtomicUsize>,
    size: usize,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.claimed.fetch_sub(self.size, Relaxed);
    }
}

fn weight(found: &Option<Entry>) -> usize {
    ANSWER_BYTES + found.as_ref().map_or(0, Entry::text_bytes)
}

impl Answers {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            claimed: Arc::default(),
            used: 0,
            looked_up: LruCache::new_unbounded(),
            looked_up_bytes: 0,
            shelves: BTreeMap::new(),
            clock: 0,
        }
    }

    /// Nothing is forgotten within a command, only here.
    pub fn begin_command(&mut self) {
        self.used = 0;
        let room = self.capacity + self.claimed.load(Relaxed);
        while self.looked_up_bytes > room
            && let Some((_, oldest)) = self.looked_up.remove_lru()
        {
            self.looked_up_bytes -= weight(&oldest);
        }
        if self.shelves.len() * SHELF_BYTES > room {
            let mut uses = Vec::from_iter(self.shelves.values().map(|next| next.last_use));
            // A quarter more than need be, so that this is seldom done.
            let dropped = uses.len() - (room - self.capacity / 4) / SHELF_BYTES;
            let newest_dropped = *uses.select_nth_unstable(dropped - 1).1;
            self.shelves.retain(|_, next| next.last_use > newest_dropped);
        }
    }

    pub fn claim(&self, earlier: Option<Claim>) -> Claim {
        let size = earlier.map_or(self.used, |earlier| earlier.size.max(self.used));
        self.claimed.fetch_add(size, Relaxed);
        Claim { claimed: Arc::clone(&self.claimed), size }
    }

    pub fn forget_unless_claimed(&mut self) {
        if self.claimed.load(Relaxed) == 0 {
            self.looked_up = LruCache::new_unbounded();
            self.looked_up_bytes = 0;
            self.shelves.clear();
        }
    }

    pub fn looked_up(&mut self, key: Key) -> Option<Option<Entry>> {
        let known = self.looked_up.get(&key)?;
        self.used += weight(known);
        Some(known.clone())
    }

    /// An outcome or a long list of ids is not kept: it can take many times what a note does.
    pub fn note_look_up(&mut self, key: Key, found: &Option<Entry>) {
        let is_large = |entry: &Entry| match entry {
            Entry::Ids { ids, .. } => ids.len() > 1,
            entry => matches!(entry, Entry::Finished(_)),
        };
        if !found.as_ref().is_some_and(is_large) {
            self.forget_look_up(key);
            self.used += weight(found);
            self.looked_up_bytes += weight(found);
            self.looked_up.insert(key, found.clone());
        }
    }

    pub fn forget_look_ups(&mut self, is_changed: impl Fn(Key) -> bool) {
        let keys = self.looked_up.iter().map(|(key, _)| *key);
        let changed = Vec::from_iter(keys.filter(|key| is_changed(*key)));
        changed.into_iter().for_each(|key| self.forget_look_up(key));
    }

    fn forget_look_up(&mut self, key: Key) {
        if let Some(known) = self.looked_up.remove(&key) {
            self.looked_up_bytes -= weight(&known);
        }
    }

    /// How far from `from` on a lane is known to be empty, and the shelf at that key if it has one.
    pub fn next_shelf(&mut self, from: Key) -> Option<(Key, Option<&Entry>)> {
        let (key, next) = self.shelves.range_mut(from..).next().filter(|it| it.1.from <= from)?;
        self.used += SHELF_BYTES;
        self.clock += 1;
        next.last_use = self.clock;
        Some((*key, next.shelf.as_ref()))
    }

    pub fn note_next_shelf(&mut self, from: Key, key: Key, shelf: Option<Entry>) {
        self.shelves.extract_if(from..=key, |_, _| true).for_each(drop);
        self.used += SHELF_BYTES;
        self.clock += 1;
        self.shelves.insert(key, NextShelf { from, shelf, last_use: self.clock });
    }

    /// The entry at `key` is about to be written or removed.
    pub fn changing(&mut self, key: Key) {
        if key.is_shelf() {
            let rest_of_lane = key..=Key { minor: u64::MAX, ..key };
            self.shelves.extract_if(rest_of_lane, |_, next| next.from <= key).for_each(drop);
        }
    }

    pub fn removing(&mut self, keys: Range<Key>) {
        self.shelves.extract_if(keys, |_, next| next.shelf.is_some()).for_each(drop);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Note, Progress, QueueId, index::Section, limits::NOTE_BYTES};

    const CAPACITY: usize = 1_000 * ANSWER_BYTES;

    fn key(id: u64) -> Key {
        Section::Notes.key(QueueId(1), id, 0)
    }

    fn longest_note() -> Option<Entry> {
        let progress = Progress { text: "x".repeat(NOTE_BYTES), ..Progress::default() };
        Some(Entry::Note(Note::Progress(progress).into()))
    }

    /// One command learns `found` for each of a thousand keys.
    fn learn(answers: &mut Answers, found: &Option<Entry>) {
        answers.begin_command();
        (0..1_000).for_each(|id| answers.note_look_up(key(id), found));
    }

    fn known_to_the_next_command(answers: &mut Answers) -> usize {
        answers.begin_command();
        (0..1_000).filter_map(|id| answers.looked_up(key(id))).count()
    }

    #[test]
    fn fewer_long_notes_are_kept_than_small_answers() {
        let mut answers = Answers::new(CAPACITY);
        learn(&mut answers, &longest_note());
        assert_eq!(known_to_the_next_command(&mut answers), 72);
        learn(&mut answers, &Some(Entry::Number(1)));
        assert_eq!(known_to_the_next_command(&mut answers), 1_000);
    }

    #[test]
    fn a_parked_command_keeps_all_its_long_notes_until_it_ends() {
        let mut answers = Answers::new(CAPACITY);
        learn(&mut answers, &longest_note());
        let first = answers.claim(None);
        assert_eq!(known_to_the_next_command(&mut answers), 1_000);
        // What it has only read again counts for as much as what it has just learnt.
        drop(first);
        let second = answers.claim(None);
        assert_eq!(known_to_the_next_command(&mut answers), 1_000);
        drop(second);
        assert_eq!(known_to_the_next_command(&mut answers), 72);
    }

    #[test]
    fn what_is_forgotten_gives_its_room_back() {
        let mut answers = Answers::new(CAPACITY);
        learn(&mut answers, &longest_note());
        answers.forget_look_ups(|_| true);
        assert_eq!(answers.looked_up_bytes, 0);
        learn(&mut answers, &longest_note());
        answers.forget_unless_claimed();
        assert_eq!(answers.looked_up_bytes, 0);
    }
}
