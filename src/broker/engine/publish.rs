//! Admits a publish: at once, after a wait for the disk, or not at all.

use super::{Caller, Core, Halt};
use crate::{broker::state::Publication, model::MessageId};

impl Core {
    /// One id for each message, or `None` for one that no queue took.
    pub fn publish(
        &mut self,
        caller: &Caller,
        publication: &mut Publication,
    ) -> Result<Vec<Option<MessageId>>, Halt> {
        self.permit_publication(caller, publication)?;
        self.upkeep.admit(publication.weight(), self.journal.bytes, self.now.uptime)?;
        let (records, ids) = self.state.publish(&caller.vhost, publication, self.now.wall)?;
        self.record_all(records);
        Ok(ids)
    }
}
