//! The keys of a checkpoint in sled.
//!
//! | Key | Value |
//! | --- | --- |
//! | `c`, kind, identity | An entry of the catalog |
//! | `f`, name | A sealed segment or a pack |
//! | `q`, id | A queue's state |
//! | `root` | The number, the log position, the index's tables, and a digest of all the rest |

use super::encode;
use crate::{
    model::{Definition, QueueId},
    storage::name::Name,
};

pub const ROOT: &[u8] = b"root";
pub const CATALOG: u8 = b'c';
pub const FILE: u8 = b'f';
pub const QUEUE: u8 = b'q';

pub fn file(name: Name) -> Vec<u8> {
    encode(&(FILE, name))
}

pub fn queue(id: QueueId) -> Vec<u8> {
    encode(&(QUEUE, id.0.to_be_bytes()))
}

/// The second byte puts each kind after those that it refers to.
pub fn definition(definition: &Definition) -> Vec<u8> {
    match definition {
        Definition::VirtualHost { vhost } => encode(&(CATALOG, 0u8, vhost)),
        Definition::Profile { vhost, .. } => encode(&(CATALOG, 0u8, vhost, 0u8)),
        // Before the queues, so that a start finds each queue's policy once.
        Definition::Policy { vhost, policy } => {
            encode(&(CATALOG, 0u8, vhost, 1u8, policy.tier, &policy.name))
        }
        Definition::Exchange { vhost, exchange } => encode(&(CATALOG, 1u8, vhost, &exchange.name)),
        Definition::Queue { queue, .. } => encode(&(CATALOG, 2u8, queue.id)),
        Definition::Binding { vhost, binding } => encode(&(CATALOG, 3u8, vhost, binding)),
        Definition::User { user } => encode(&(CATALOG, 4u8, &user.name)),
        Definition::Permission { vhost, permission } => {
            encode(&(CATALOG, 5u8, vhost, &permission.user))
        }
        Definition::Schedule { vhost, schedule } => {
            encode(&(CATALOG, 6u8, vhost, &schedule.plan.name))
        }
        Definition::StartFile { .. } => encode(&(CATALOG, 7u8)),
    }
}
