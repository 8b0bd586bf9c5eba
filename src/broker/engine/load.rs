//! Reads that the core needs, for a reader thread to do.

use super::{Core, Halt};
use crate::{
    model::{Change, Error, IdRange, MessageId, Now, QueueId, Record, limits},
    storage::{self, Loaded, NotLoaded, Page, Reader, StorageError},
};

pub enum Need {
    Messages(Vec<IdRange>),
    Page(NotLoaded),
}

pub struct Load {
    /// The queue that waits for it. `None` if a parked command does.
    queue: Option<QueueId>,
    need: Need,
}

pub struct LoadResult {
    queue: Option<QueueId>,
    found: Found,
}

enum Found {
    Messages(Loaded),
    Page(NotLoaded, Page),
    DamagedPage,
}

impl Load {
    pub fn has_parked_command(&self) -> bool {
        self.queue.is_none()
    }

    /// After a passing error, try again. Any other ends the server.
    pub fn run(&self, reader: &Reader) -> storage::Result<LoadResult> {
        let found = match &self.need {
            Need::Messages(ids) => Found::Messages(reader.load(ids)?),
            Need::Page(wanted) => match wanted.load() {
                Err(damage) if damage.is_damage() => {
                    tracing::error!("alarm: a queue has stopped delivering: {damage}");
                    Found::DamagedPage
                }
                page => Found::Page(wanted.clone(), page?),
            },
        };
        Ok(LoadResult { queue: self.queue, found })
    }
}

impl Core {
    pub fn has_load(&self) -> bool {
        !self.loads.is_empty()
    }

    pub fn next_load(&mut self) -> Option<Load> {
        self.loads.pop_front()
    }

    /// Uses what was read at once, before anything can push it out of the cache.
    pub fn loaded(&mut self, now: Now, LoadResult { queue, found }: LoadResult) {
        self.now = now;
        let queue = queue.filter(|queue| self.connections.lines.contains_key(queue));
        let was_page = matches!(found, Found::Page(..));
        match (found, queue) {
            (Found::Page(wanted, page), _) => self.index.add_page(&wanted, page),
            (Found::Messages(Loaded::Messages(messages)), _) => self.cache.add_loaded(messages),
            (Found::Messages(Loaded::Damaged(id, why)), Some(queue)) => {
                self.set_aside(queue, id, &why)
            }
            (Found::Messages(Loaded::Damaged(..)), None) | (Found::DamagedPage, _) => {}
        }
        let Some(queue) = queue else { return };
        self.connections.line(queue).loading = false;
        let waiting = self.loads.len();
        self.dispatch(queue);
        // What this queue needs next goes first, or many queues could keep evicting each other's pages.
        if was_page && self.loads.len() > waiting {
            self.loads.rotate_right(1);
        }
    }

    pub(super) fn load_for(&mut self, queue: QueueId, need: Need) {
        if let Need::Page(page) = &need {
            if page.is_damaged() {
                return;
            }
            self.index.remember_progress(page);
        }
        if !std::mem::replace(&mut self.connections.line(queue).loading, true) {
            self.loads.push_back(Load { queue: Some(queue), need });
        }
    }

    pub(super) fn park_for(&mut self, page: NotLoaded) -> Halt {
        if page.is_damaged() {
            return Error::Damaged.into();
        }
        let is_asked = |load: &Load| matches!(&load.need, Need::Page(asked) if *asked == page);
        if !self.loads.iter().take_while(|load| load.queue.is_none()).any(is_asked) {
            self.loads.push_front(Load { queue: None, need: Need::Page(page) });
        }
        Halt::Parked
    }

    fn set_aside(&mut self, queue: QueueId, id: MessageId, why: &StorageError) {
        let Some(slot) = self.state.slot(queue) else { return };
        let first = slot.queue.front(&self.index).peek(limits::ORDINARY_WEIGHT);
        // It may have been purged, and its file freed, while the read was under way.
        if !slot.queue.is_large_and_waiting(id)
            && !matches!(first, Ok(Some(first)) if first.id == id)
        {
            return;
        }
        // A lost file must not flood the log.
        let count = slot.queue.damaged() + 1;
        if count <= 16 || count.is_power_of_two() {
            let name = &slot.definition.name;
            tracing::error!(
                "alarm: message {id} of queue {name:?} is set aside ({count} in all): {why}"
            );
        }
        self.record(Record::Changed { queue, change: Change::SetAside { id } });
    }
}
