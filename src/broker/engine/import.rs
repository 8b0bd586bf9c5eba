//! Takes in messages that another server has already routed and accepted.

use super::{Caller, Core, Halt};
use crate::{
    broker::state::Publication,
    model::{Error, Fate, Resource, Right, Tally},
};

pub struct Imported {
    pub duplicates: usize,
    /// How many more messages the queue's length limit allows.
    pub room: Option<u64>,
}

impl Core {
    /// Stores all of it in one queue, or none. It takes an administrator, because the messages may
    /// claim any exchange and any user.
    pub fn import(
        &mut self,
        caller: &Caller,
        queue: &str,
        publication: &mut Publication,
    ) -> Result<Imported, Halt> {
        self.permit_administrator(&caller.login)?;
        self.permit(caller, Right::Write, Resource::Exchange, "")?;
        let slot = self.usable_queue(caller, queue)?;
        if !slot.survives_restart() {
            let why = format!("the queue {queue:?} does not survive a restart; declare it durable");
            return Err(Error::Invalid(why).into());
        }
        // Also where the queue would drop its oldest: their sender is about to forget them.
        let mut added = Tally::default();
        for message in publication.messages() {
            if slot.would_exceed_limit(added, message.size) {
                return Err(Error::QueueFull(queue.into()).into());
            }
            added.add(message.size);
        }
        publication.only_for = Some(slot.definition.id);
        let fates = self.republish(&caller.vhost, publication)?;
        assert_eq!(fates.len(), added.count as usize, "nothing is left that could refuse one");

        let info = self.queue_info(self.state.queue(&caller.vhost, queue)?);
        let most = info.settings.max_length;
        Ok(Imported {
            duplicates: fates.iter().filter(|fate| matches!(fate, Fate::Duplicate(_))).count(),
            room: most.map(|most| most.saturating_sub(info.waiting + info.delayed)),
        })
    }
}
