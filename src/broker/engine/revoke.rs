//! Makes the loss of a user, a right or a virtual host take hold on those who are connected.

use std::collections::BTreeMap;

use tokio::sync::watch;

use super::{Caller, Core, Halt};
use crate::{
    broker::connections::{Event, Kind},
    model::{ConsumerId, Error, Login, OwnerId, QueueId, Resource, Right, UserId},
};

/// Becomes the reason why a user must leave a virtual host.
pub type Revocation = watch::Receiver<Option<Error>>;

/// One entry for each user and virtual host, however many connections share them.
pub(super) type Entered = BTreeMap<(UserId, String), (Caller, watch::Sender<Option<Error>>)>;

impl Core {
    pub fn enter(&mut self, caller: &Caller) -> Result<Revocation, Halt> {
        self.rights(caller)?;
        self.state.router(&caller.vhost)?;
        let entry = self.entered.entry((caller.login.id, caller.vhost.clone()));
        Ok(entry.or_insert_with(|| (caller.clone(), watch::Sender::new(None))).1.subscribe())
    }

    pub(super) fn enforce_access(&mut self) {
        let consumers = self.connections.consumers.keys();
        let mut denied: Vec<_> =
            consumers.filter_map(|id| Some((*id, self.why_denied(*id)?))).collect();
        denied.sort_by_key(|(id, _)| *id);
        for (id, why) in denied {
            self.post(id, self.journal.lasting, Event::Ended(Err(why)));
            // It can settle nothing any more, so what it holds need not wait for a grace.
            self.close_stream(id);
        }
        self.end_denied_watches();
        let mut entered = std::mem::take(&mut self.entered);
        entered.retain(|_, (caller, revocation)| match self.rights(caller) {
            Ok(_) => !revocation.is_closed(),
            Err(why) => {
                revocation.send_replace(Some(why));
                false
            }
        });
        self.entered = entered;
    }

    fn why_denied(&self, id: ConsumerId) -> Option<Error> {
        let consumer = &self.connections.consumers[&id];
        // A queue for replies is its consumer's own, whatever the patterns say.
        let is_own = consumer.kind == Kind::Stream { ephemeral: true } && consumer.term.is_none();
        if is_own || consumer.kind == Kind::Cancelled {
            return None;
        }
        self.why_not_read(&consumer.login, consumer.queue)
    }

    pub(super) fn why_not_read(&self, login: &Login, queue: QueueId) -> Option<Error> {
        let slot = self.state.slot(queue)?;
        let (vhost, login) = (slot.vhost.clone(), login.clone());
        let caller = Caller { vhost, owner: OwnerId::default(), login };
        self.permit(&caller, Right::Read, Resource::Queue, &slot.definition.name).err()
    }
}
