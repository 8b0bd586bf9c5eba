//! Records a change, and follows it up with those who are connected.

use super::Core;
use crate::model::{Change, Definition, Error, Move, Place, QueueId, Record};

impl Core {
    /// The one way that a change happens: it joins the open commit, and is applied.
    pub(super) fn record(&mut self, record: Record) {
        let lasting = self.state.must_last(&record);
        self.touch(lasting);
        if lasting {
            self.journal.make_lasting(self.now.uptime);
        }
        if let Record::Changed { queue, change } = &record {
            self.tell_holders(*queue, change);
        }
        if !self.watchers.is_empty() {
            self.tell_watchers(&record);
        }
        self.measure(&record);
        self.state.apply(&record, &mut self.index);
        self.follow(&record);
        self.upkeep.changed(self.now.uptime, self.index.unsaved());
        self.journal.append(record);
    }

    pub(super) fn record_all(&mut self, records: impl IntoIterator<Item = Record>) {
        records.into_iter().for_each(|record| self.record(record));
    }

    pub(super) fn change(&mut self, queue: QueueId, change: Change) {
        self.record(Record::Changed { queue, change });
    }

    pub(super) fn change_all(&mut self, queue: QueueId, changes: impl IntoIterator<Item = Change>) {
        changes.into_iter().for_each(|change| self.change(queue, change));
    }

    /// Records what a chore has found.
    pub(super) fn move_all(&mut self, queue: QueueId, moves: Vec<Move>) {
        let damaged = moves.iter().filter(|one| one.to == Place::Damaged);
        damaged.zip(0..).for_each(|(one, before)| self.report_damage(queue, one.id, before));
        self.effort += moves.len();
        if !moves.is_empty() {
            self.change(queue, Change::Moved { moves });
        }
    }

    /// What a record means for those who are connected.
    fn follow(&mut self, record: &Record) {
        match record {
            Record::Published { route, messages } => {
                self.messages.cache.add_recent(messages.clone(), route.len());
                route.iter().for_each(|queue| self.stir(*queue));
            }
            Record::Changed {
                queue,
                change:
                    change @ (Change::Acked { .. } | Change::Moved { .. } | Change::Purged { .. }),
            } => {
                let gone = change.departures().map(|(id, _)| id);
                self.messages.cache.release(gone, self.journal.written_below);
                self.stir(*queue);
                if self.state.held() < self.limits.held {
                    for other in std::mem::take(&mut self.starved) {
                        self.stir(other);
                    }
                }
            }
            Record::Defined { definition: Definition::Queue { queue, .. } } => {
                self.resettle(queue.id)
            }
            Record::Defined { definition: Definition::Policy { .. } }
            | Record::Removed { definition: Definition::Policy { .. } } => {
                self.state.take_resettled().for_each(|queue| self.resettle(queue));
            }
            Record::Removed { definition: Definition::Queue { queue, .. } } => {
                self.end_line(queue.id, &Error::QueueDeleted(queue.name.clone()));
            }
            Record::Removed { definition: Definition::Exchange { vhost, exchange } } => {
                self.unroutable.remove(&(vhost.clone(), exchange.name.clone()));
            }
            Record::Removed { definition: Definition::VirtualHost { vhost } } => {
                self.unroutable.retain(|(other, _), _| other != vhost);
            }
            _ => {}
        }
    }

    /// Forgets what was worked out under the queue's old settings.
    fn resettle(&mut self, id: QueueId) {
        let Some(queue) = self.state.unlogged_mut(id) else { return };
        queue.blocked = Default::default();
        let line = self.connections.line(id);
        line.oldest = None;
        line.is_trimming = true;
        line.unused_since = None;
        self.connections.reconsider(id);
    }
}
