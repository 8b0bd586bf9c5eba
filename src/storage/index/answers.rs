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

/// A shelf takes about as much memory as this many answers for single keys.
const SHELF_COST: usize = 32;

pub struct Answers {
    /// How many of each kind stay, besides those that are claimed.
    capacity: usize,
    claimed: Arc<AtomicUsize>,
    /// How many have been used since the command in progress began.
    used: usize,
    /// What the tables have for single keys.
    looked_up: LruCache<Key, Option<Entry>>,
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

impl Answers {
    pub fn new(capacity: usize) -> Self {
        let (claimed, shelves) = Default::default();
        Self { capacity, claimed, used: 0, looked_up: LruCache::new_unbounded(), shelves, clock: 0 }
    }

    /// Nothing is forgotten within a command, only here.
    pub fn begin_command(&mut self) {
        self.used = 0;
        let room = self.capacity + self.claimed.load(Relaxed);
        while self.looked_up.len() > room {
            self.looked_up.remove_lru();
        }
        if self.shelves.len() * SHELF_COST > room {
            let mut uses = Vec::from_iter(self.shelves.values().map(|next| next.last_use));
            // A quarter more than need be, so that this is seldom done.
            let dropped = uses.len() - (room - self.capacity / 4) / SHELF_COST;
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
            (self.looked_up, self.shelves) = (LruCache::new_unbounded(), BTreeMap::new());
        }
    }

    pub fn looked_up(&mut self, key: Key) -> Option<Option<Entry>> {
        let known = self.looked_up.get(&key).cloned();
        self.used += usize::from(known.is_some());
        known
    }

    pub fn note_look_up(&mut self, key: Key, found: &Option<Entry>) {
        let is_large = |entry: &Entry| match entry {
            Entry::Ids { ids, .. } => ids.len() > 1,
            entry => matches!(entry, Entry::Finished(_)),
        };
        if !found.as_ref().is_some_and(is_large) {
            self.used += 1;
            self.looked_up.insert(key, found.clone());
        }
    }

    pub fn forget_look_ups(&mut self, is_changed: impl Fn(Key) -> bool) {
        let keys = self.looked_up.iter().map(|(key, _)| *key);
        let changed = Vec::from_iter(keys.filter(|key| is_changed(*key)));
        changed.iter().for_each(|key| _ = self.looked_up.remove(key));
    }

    /// How far from `from` on a lane is known to be empty, and the shelf at that key if it has one.
    pub fn next_shelf(&mut self, from: Key) -> Option<(Key, Option<&Entry>)> {
        let (key, next) = self.shelves.range_mut(from..).next().filter(|it| it.1.from <= from)?;
        (self.used, self.clock) = (self.used + SHELF_COST, self.clock + 1);
        next.last_use = self.clock;
        Some((*key, next.shelf.as_ref()))
    }

    pub fn note_next_shelf(&mut self, from: Key, key: Key, shelf: Option<Entry>) {
        self.shelves.extract_if(from..=key, |_, _| true).for_each(drop);
        (self.used, self.clock) = (self.used + SHELF_COST, self.clock + 1);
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
