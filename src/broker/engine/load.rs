//! Reads that the core needs, for a reader thread to do.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Core, Halt};
use crate::{
    model::{Error, IdRange, Job, MessageId, Now, QueueId, StoredMessage},
    storage::{self, Cache, Claim, Loaded, NotLoaded, Page, Reader},
};

/// More than one command can meet. Past it they are forgotten, and found out again if need be.
const MOST_UNREADABLE: usize = 4096;

/// Parked commands are run again when reads have filled this share of the cache, however many more
/// are asked for.
const REPORT_SHARE: f32 = 0.25;
/// What a read of messages counts as.
const MESSAGES_SHARE: f32 = 1.0 / 32.0;

pub enum Need {
    /// The one that is needed, and those that soon will be, in order.
    Messages(MessageId, Vec<IdRange>),
    Page(NotLoaded),
}

pub struct Load {
    /// The queue that waits for it. `None` if a parked command does.
    queue: Option<(QueueId, Arc<Claim>)>,
    need: Need,
}

pub struct LoadResult {
    queue: Option<(QueueId, Arc<Claim>)>,
    found: Found,
}

enum Found {
    Messages(Loaded),
    Page(NotLoaded, Page),
    DamagedPage,
}

/// What the core knows of messages without a read.
pub struct Messages {
    pub cache: Cache,
    unreadable: FxHashMap<MessageId, String>,
}

pub enum Fetched<'a> {
    Loaded(&'a StoredMessage),
    /// With what is wrong.
    Unreadable(&'a str),
    Missing,
}

impl Messages {
    pub fn new(cache_bytes: u64) -> Self {
        Self { cache: Cache::new(cache_bytes), unreadable: FxHashMap::default() }
    }

    /// Those of `wanted` that a read would add to.
    pub fn missing(&self, wanted: &[IdRange]) -> Vec<IdRange> {
        let mut runs = Vec::new();
        let ids = wanted.iter().flat_map(|run| run.ids()).filter(|id| !self.cache.will_keep(*id));
        ids.for_each(|id| IdRange::push_to(&mut runs, IdRange::only(id)));
        runs
    }

    pub fn fetch(&self, id: MessageId) -> Fetched<'_> {
        match self.cache.get(id) {
            Some(message) => Fetched::Loaded(message),
            None => {
                self.unreadable.get(&id).map_or(Fetched::Missing, |why| Fetched::Unreadable(why))
            }
        }
    }
}

impl Load {
    /// After a passing error, try again. Any other ends the server.
    pub fn run(&self, reader: &Reader) -> storage::Result<LoadResult> {
        let found = match &self.need {
            Need::Messages(first, others) => Found::Messages(reader.load(*first, others)?),
            Need::Page(wanted) => match wanted.load() {
                Err(damage) if damage.is_damage() => {
                    tracing::error!("alarm: a queue has stopped delivering: {damage}");
                    Found::DamagedPage
                }
                page => Found::Page(wanted.clone(), page?),
            },
        };
        Ok(LoadResult { queue: self.queue.clone(), found })
    }
}

impl Core {
    pub fn has_load(&self) -> bool {
        !self.loads.is_empty()
    }

    pub fn next_load(&mut self) -> Option<Load> {
        self.loads.pop_front()
    }

    /// For a command that has just been parked, with its claim from the time before. While that is
    /// kept, so is what the command has learnt from the index.
    pub fn claim(&self, earlier: Option<Claim>) -> Claim {
        self.index.claim(earlier)
    }

    /// Uses what was read at once, before anything can push it out of the cache.
    pub fn loaded(&mut self, now: Now, LoadResult { queue, found }: LoadResult) {
        self.begin(now);
        let was_page = !matches!(found, Found::Messages(_));
        let mut share = MESSAGES_SHARE;
        match found {
            Found::Page(wanted, page) => share = self.index.add_page(&wanted, page),
            Found::Messages(Loaded::Messages(messages)) => self.messages.cache.add_loaded(messages),
            // It may have left its queue, and its file been freed, while the read was under way.
            // So it is an alarm only when a queue next comes to it.
            Found::Messages(Loaded::Damaged(id, why)) => {
                if self.messages.unreadable.len() >= MOST_UNREADABLE {
                    self.messages.unreadable.clear();
                }
                self.messages.unreadable.insert(id, why.to_string());
            }
            Found::DamagedPage => {}
        }
        let Some((queue, _claim)) = queue else {
            // A command that asked for many pages would only be parked again before the last.
            self.loads_unreported += share;
            if self.loads.front().is_none_or(|next| next.queue.is_some())
                || self.loads_unreported >= REPORT_SHARE
            {
                self.loads_unreported = 0.0;
                self.nudge_parked();
            }
            return;
        };
        let Some(line) = self.connections.lines.get_mut(&queue) else { return };
        if was_page {
            line.paging = false;
        } else {
            line.loading = false;
            line.has_loaded = true;
        }
        let waiting = self.loads.len();
        self.connections.stir(queue);
        self.dispatch_stirred();
        // What this queue needs next goes first, or many queues could keep evicting each other's pages.
        if was_page && self.loads.len() > waiting {
            self.loads.rotate_right(1);
        }
    }

    pub(super) fn load_for(&mut self, queue: QueueId, need: Need) {
        if matches!(&need, Need::Page(page) if page.is_damaged()) {
            return;
        }
        self.index.remember_progress();
        let line = self.connections.line(queue);
        let is_asked =
            if matches!(need, Need::Page(_)) { &mut line.paging } else { &mut line.loading };
        if !std::mem::replace(is_asked, true) {
            let queue = Some((queue, self.index.claim(None).into()));
            self.loads.push_back(Load { queue, need });
        }
    }

    pub(super) fn park_for(&mut self, page: NotLoaded) -> Halt {
        if page.is_damaged() {
            return Error::Damaged.into();
        }
        self.index.remember_progress();
        self.park_until(Need::Page(page))
    }

    pub(super) fn or_park<T>(&mut self, read: Result<T, NotLoaded>) -> Result<T, Halt> {
        read.map_err(|page| self.park_for(page))
    }

    /// `None` if it is unreadable. `next` are worth reading with it.
    pub(super) fn read_message(
        &mut self,
        id: MessageId,
        next: &[Job],
    ) -> Result<Option<StoredMessage>, Halt> {
        match self.messages.fetch(id) {
            Fetched::Loaded(message) => Ok(Some(message.clone())),
            Fetched::Unreadable(_) => Ok(None),
            Fetched::Missing => {
                Err(self.park_until(Need::messages(id, next.iter().map(|job| job.id))))
            }
        }
    }

    pub(super) fn park_until(&mut self, need: Need) -> Halt {
        let is_asked = |load: &Load| match (&load.need, &need) {
            (Need::Page(asked), Need::Page(page)) => asked == page,
            (Need::Messages(asked, _), Need::Messages(first, _)) => asked == first,
            _ => false,
        };
        if !self.loads.iter().take_while(|load| load.queue.is_none()).any(is_asked) {
            let position = self.loads.iter().take_while(|load| load.queue.is_none()).count();
            self.loads.insert(position, Load { queue: None, need });
        }
        Halt::Parked
    }

    /// A message is about to be set aside. A lost file must not flood the log.
    pub(super) fn report_damage(&self, queue: QueueId, id: MessageId, before: u64) {
        let (Some(slot), Fetched::Unreadable(why)) =
            (self.state.slot(queue), self.messages.fetch(id))
        else {
            return;
        };
        let (name, count) = (&slot.definition.name, slot.queue.damaged() + before + 1);
        if count <= 16 || count.is_power_of_two() {
            tracing::error!(
                "alarm: message {id} of queue {name:?} is set aside ({count} in all): {why}"
            );
        }
    }
}

impl Need {
    pub(super) fn messages(first: MessageId, others: impl Iterator<Item = MessageId>) -> Self {
        let mut runs = others.map(IdRange::only).collect();
        IdRange::join(&mut runs);
        Self::Messages(first, runs)
    }
}
