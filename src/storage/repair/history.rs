//! The catalog and the acks, from every record that is intact.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow,
};

use super::{Report, base::Base, survey::Survey};
use crate::{
    model::{
        Change, Counters, DEFAULT_VHOST, Definition, Destination, IdRange, Job, MessageId, Move,
        Permission, Place, QueueDefinition, QueueId, RESERVED_PREFIX, Record,
        index::{Entry, Key, ReadIndex, Section},
    },
    storage::{
        catalog::CatalogChanges,
        error::Result,
        folder::Folder,
        log::{CommitNumber, Item},
        name::Name,
    },
};

#[derive(Default)]
pub struct History {
    catalog: CatalogChanges,
    /// The durable queues, each with its virtual host.
    pub queues: BTreeMap<QueueId, (String, QueueDefinition)>,
    /// A queue from here on that no record mentions has lost its declaration.
    first_unknown: QueueId,
    mentioned: BTreeSet<QueueId>,
    acked: BTreeMap<QueueId, Vec<IdRange>>,
    /// The jobs that will not run again, and are still in their queues.
    pub ended: BTreeMap<(QueueId, MessageId), Job>,
    /// Above everything that any record used.
    pub counters: Counters,
}

impl History {
    pub fn read(
        folder: &Folder,
        survey: &Survey,
        base: Option<&Base>,
        report: &mut Report,
    ) -> Result<Self> {
        let mut history = Self::default();
        let copy = survey.files.iter().find(|file| file.header.name == Name::Catalog);
        let mut known_through = base.map(|base| base.root.position.after);
        if let Some(base) = base {
            history.learn(&Record::Started { counters: base.root.counters });
            for definition in base.definitions.iter().cloned() {
                history.learn(&Record::Defined { definition });
            }
            history.learn_ended(base)?;
        } else if let Some(copy) = copy {
            known_through = Some(copy.header.first_commit);
            history.learn_all(copy.items(folder)?, None);
        } else {
            report.remarks.push(
                "The catalog is lost too: declare the exchanges, bindings, policies and users again.".into(),
            );
        }
        // With damage in the copy, any queue's declaration may be what is missing.
        if base.is_some() || copy.is_some_and(|copy| copy.damage.is_empty()) {
            history.first_unknown = history.counters.queue;
        } else {
            history.catalog.define(&Definition::VirtualHost { vhost: DEFAULT_VHOST.into() });
        }
        for file in survey.files.iter().filter(|file| matches!(file.header.name, Name::Segment(_)))
        {
            if Some(file.last_commit) > known_through || base.is_none() {
                history.learn_all(file.items(folder)?, known_through);
            }
        }
        let last_id = survey
            .files
            .iter()
            .map(|file| file.ids.span(file.contents.ids).end)
            .max()
            .unwrap_or_default();
        history.counters.message = history.counters.message.max(last_id);
        history.settle_queues(report);
        Ok(history)
    }

    pub fn is_acked(&self, queue: QueueId, id: MessageId) -> bool {
        self.acked.get(&queue).is_some_and(|runs| IdRange::any_contains(runs, id))
    }

    /// Whether the queue is to be kept. One whose declaration is lost gets a new one.
    pub fn keeps(&mut self, id: QueueId, report: &mut Report) -> bool {
        if id >= self.first_unknown && self.mentioned.insert(id) {
            let queue = QueueDefinition::plain(id, "");
            self.counters.queue = self.counters.queue.max(id.next());
            self.rename(DEFAULT_VHOST.into(), queue, report);
        }
        self.queues.contains_key(&id)
    }

    /// The whole catalog, without bindings that have lost an end, or permissions their user.
    pub fn definitions(&self, report: &mut Report) -> Vec<Definition> {
        let mut all = CatalogChanges::default();
        let (mut ends, mut users) = (BTreeSet::new(), BTreeSet::new());
        for definition in self.catalog.definitions() {
            let vhost = definition.vhost().unwrap_or(DEFAULT_VHOST).to_owned();
            let exists = |end: Destination| {
                matches!(&end, Destination::Exchange(name) if name.starts_with(RESERVED_PREFIX))
                    || ends.contains(&(vhost.clone(), end))
            };
            match &definition {
                Definition::VirtualHost { .. }
                | Definition::Profile { .. }
                | Definition::Policy { .. }
                | Definition::Schedule { .. }
                | Definition::StartFile { .. } => {}
                Definition::User { user } => _ = users.insert(user.name.clone()),
                Definition::Permission { permission: Permission { user, .. }, .. } => {
                    if !users.contains(user) {
                        report.remarks.push(format!(
                            "The user {user:?} is lost, and its permission in {vhost:?} is dropped."
                        ));
                        continue;
                    }
                }
                Definition::Exchange { exchange, .. } => {
                    _ = ends.insert((vhost.clone(), Destination::Exchange(exchange.name.clone())))
                }
                Definition::Queue { queue, .. } => {
                    _ = ends.insert((vhost.clone(), Destination::Queue(queue.name.clone())))
                }
                Definition::Binding { binding, .. } => {
                    if !exists(Destination::Exchange(binding.source.clone()))
                        || !exists(binding.destination.clone())
                    {
                        report.remarks.push(format!(
                            "A binding in {vhost:?} has lost one of its ends, and is dropped: \
                             {binding:?}"
                        ));
                        continue;
                    }
                }
            }
            all.define(&Definition::VirtualHost { vhost });
            all.define(&definition);
        }
        let all: Vec<_> = all.definitions().collect();
        if all.iter().any(|definition| matches!(definition, Definition::Policy { .. })) {
            let remark =
                "Check the policies: if a change to one is lost, an older one applies again.";
            report.remarks.push(remark.into());
        }
        all
    }

    /// Older changes to the catalog are skipped: with one of them unreadable, the rest could undo it.
    fn learn_all<T>(&mut self, items: Vec<(T, Item)>, known_through: Option<CommitNumber>) {
        let mut is_new = known_through.is_none();
        for (_, item) in items {
            match item {
                Item::Commit(header) => is_new = Some(header.number) > known_through,
                Item::Record(record) if is_new || matches!(record, Record::Changed { .. }) => {
                    self.learn(&record)
                }
                _ => {}
            }
        }
    }

    fn learn_ended(&mut self, base: &Base) -> Result<()> {
        let keys = Section::Leaving.all(QueueId(0)).start..Key::MAX;
        base.tables.scan(keys, |key, entry| {
            let place = match key.section {
                section if section == Section::Leaving as u8 => Place::Leaving,
                section if section == Section::Dead as u8 => Place::Dead,
                _ => return ControlFlow::Continue(()),
            };
            if let Entry::Card(card) = entry {
                self.ended.insert((key.queue, key.id()), Job { id: key.id(), place, card: **card });
            }
            ControlFlow::Continue(())
        })
    }

    fn learn(&mut self, record: &Record) {
        self.catalog.note(record);
        let counters = &mut self.counters;
        match record {
            Record::Started { counters: started } => {
                counters.message = counters.message.max(started.message);
                counters.serial = counters.serial.max(started.serial);
                counters.queue = counters.queue.max(started.queue);
            }
            Record::Defined { definition: Definition::Queue { queue, .. } }
            | Record::Removed { definition: Definition::Queue { queue, .. } } => {
                counters.queue = counters.queue.max(queue.id.next());
                self.mentioned.insert(queue.id);
            }
            Record::Changed { change: Change::Delivered { serial, .. }, .. } => {
                counters.serial = counters.serial.max(serial.next());
            }
            Record::Changed { queue, change } => {
                if let Change::Moved { moves } = change {
                    for &Move { id, to: place, card, .. } in moves {
                        match place {
                            Place::Dead | Place::Leaving => {
                                self.ended.insert((*queue, id), Job { id, place, card })
                            }
                            _ => self.ended.remove(&(*queue, id)),
                        };
                    }
                }
                let runs = self.acked.entry(*queue).or_default();
                change.departures().for_each(|(id, _)| IdRange::push_to(runs, IdRange::only(id)));
            }
            _ => {}
        }
    }

    /// Two queues have one name if the older one's deletion is lost. The newer keeps it.
    fn settle_queues(&mut self, report: &mut Report) {
        self.acked.values_mut().for_each(IdRange::join);
        let queues = self.catalog.definitions().filter_map(|definition| match definition {
            Definition::Queue { vhost, queue } => Some((queue.id, (vhost, *queue))),
            _ => None,
        });
        let mut names = BTreeSet::new();
        for (id, (vhost, queue)) in queues.collect::<BTreeMap<_, _>>().into_iter().rev() {
            if !names.insert((vhost.clone(), queue.name.clone())) {
                self.rename(vhost, queue, report);
            } else if queue.lifetime.survives_restart() {
                self.queues.insert(id, (vhost, queue));
            }
        }
    }

    fn rename(&mut self, vhost: String, queue: QueueDefinition, report: &mut Report) {
        let name = format!("{}{}", QueueDefinition::RECOVERED_PREFIX, queue.id);
        let queue = QueueDefinition { name, ..queue };
        if queue.lifetime.survives_restart() {
            report.remarks.push(format!(
                "A queue has lost its name. Its messages go to {:?} in {vhost:?}.",
                queue.name
            ));
            self.queues.insert(queue.id, (vhost.clone(), queue.clone()));
        }
        self.catalog.define(&Definition::Queue { vhost, queue: queue.into() });
    }
}
