//! The catalog's changes between checkpoints, and its copy beside the log.

use super::{CATALOG, queue_key};
use crate::{
    model::{Counters, Definition, Record},
    storage::{
        disk::{BLOCK, Batch},
        error::Result,
        files::Files,
        format,
        log::{Appender, CommitNumber, Header},
        name::Name,
    },
};

#[derive(Default)]
pub struct CatalogChanges(pub(super) Batch);

impl CatalogChanges {
    pub fn note(&mut self, record: &Record) {
        match record {
            Record::Defined { definition } => {
                self.0.insert(key(definition), Some(format::encode(definition)));
            }
            Record::Removed { definition } => {
                self.0.insert(key(definition), None);
                if let Definition::Queue { queue, .. } = definition {
                    self.0.insert(queue_key(queue.id), None);
                }
            }
            _ => {}
        }
    }

    /// What is defined, each after those that it refers to.
    pub fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.0.values().filter_map(|value| format::decode(value.as_ref()?))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The second byte puts each kind after those that it refers to.
fn key(definition: &Definition) -> Vec<u8> {
    match definition {
        Definition::VirtualHost { vhost } => format::encode(&(CATALOG, 0u8, vhost)),
        Definition::Profile { vhost, .. } => format::encode(&(CATALOG, 0u8, vhost, 0u8)),
        // Before the queues, so that a start finds each queue's policy once.
        Definition::Policy { vhost, policy } => {
            format::encode(&(CATALOG, 0u8, vhost, 1u8, policy.tier, &policy.name))
        }
        Definition::Exchange { vhost, exchange } => {
            format::encode(&(CATALOG, 1u8, vhost, &exchange.name))
        }
        Definition::Queue { queue, .. } => format::encode(&(CATALOG, 2u8, queue.id)),
        Definition::Binding { vhost, binding } => format::encode(&(CATALOG, 3u8, vhost, binding)),
        Definition::User { user } => format::encode(&(CATALOG, 4u8, &user.name)),
        Definition::Permission { vhost, permission } => {
            format::encode(&(CATALOG, 5u8, vhost, &permission.user))
        }
        Definition::Schedule { vhost, schedule } => {
            format::encode(&(CATALOG, 6u8, vhost, &schedule.plan.name))
        }
        Definition::StartFile { .. } => format::encode(&(CATALOG, 7u8)),
    }
}

/// Writes the catalog as of the commit `after`, in the log's own format. With the segments that
/// follow, it gives the whole catalog when sled is lost. Returns false if the disk has no room.
pub fn write_copy(
    files: &Files,
    definitions: Vec<Definition>,
    counters: Counters,
    after: CommitNumber,
) -> Result<bool> {
    let salt = files.new_salt();
    let mut appender = Appender::new(files.folder.create(Name::Draft)?, salt, BLOCK, after);
    appender.push_record(&Record::Started { counters });
    for definition in definitions {
        appender.push_record(&Record::Defined { definition });
    }
    if !files.allocate_spare_room(&appender.file, appender.end())? {
        return Ok(false);
    }
    let length = appender.write()?.end;
    let mut file = appender.file;
    Header { identity: files.identity, name: Name::Catalog, salt, first_commit: after, length }
        .write(&file)?;
    file.sync()?;
    file.rename(Name::Catalog).map(|()| true)
}
