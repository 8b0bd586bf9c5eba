//! A queue with its place in the catalog, and the settings that are in effect for it.

use std::{sync::Arc, time::Duration};

use super::policies::Ruling;
use crate::{
    model::{Governing, QueueDefinition, QueueSettings, Size, Stock, Tally, index::WriteIndex},
    queue::{Arrivals, Queue},
};

pub struct Slot {
    pub vhost: String,
    pub definition: QueueDefinition,
    /// `None` if no policy applies to it.
    pub(super) ruling: Option<Box<Ruling>>,
    /// Shared with a checkpoint in progress, and copied only if it changes meanwhile.
    pub queue: Arc<Queue>,
    /// Since the last checkpoint began.
    pub(super) changed: bool,
}

impl Slot {
    /// Those in effect: its own, with what its policies change.
    pub fn settings(&self) -> &QueueSettings {
        self.ruling.as_ref().map_or(&self.definition.settings, |ruling| &ruling.settings)
    }

    /// Its operator policy's limits, which no job and no consumer can lift for itself.
    pub fn ceiling(&self) -> Option<&QueueSettings> {
        Some(&self.ruling.as_ref()?.policies.operator.as_ref()?.effects.settings)
    }

    /// How long a delivery may be held. `own` is the job's limit, or else its consumer's.
    pub fn time_limit(&self, own: Option<Duration>) -> Option<Duration> {
        let limit = own.or(self.settings().time_limit)?;
        Some(self.ceiling().and_then(|it| it.time_limit).map_or(limit, |most| limit.min(most)))
    }

    pub fn policies(&self) -> Governing {
        self.ruling.as_ref().map(|ruling| ruling.policies.clone()).unwrap_or_default()
    }

    pub fn survives_restart(&self) -> bool {
        self.definition.lifetime.survives_restart()
    }

    /// Whether anything can happen to it with no consumer there.
    pub fn has_chores(&self) -> bool {
        let (settings, stock) = (self.settings(), self.queue.stock());
        self.can_expire()
            || stock.delayed.count + stock.leaving > 0
            || settings.expires.is_some()
            || self.is_overfull()
    }

    pub fn can_expire(&self) -> bool {
        self.settings().message_ttl.is_some() || self.queue.stock().has_expirations
    }

    /// Whether one more message, after `added`, would take it over a length limit. Delayed jobs
    /// count, or they could fill the disk past any limit.
    pub fn would_exceed_limit(&self, mut added: Tally, size: Size) -> bool {
        let Stock { waiting, delayed, .. } = self.queue.stock();
        added.add(size);
        let (count, bytes) = (waiting.count + delayed.count, waiting.bytes + delayed.bytes);
        self.settings().is_exceeded_by(count + added.count, bytes + added.bytes)
    }

    /// Whether messages must be dropped from its front.
    pub fn is_overfull(&self) -> bool {
        let (settings, waiting) = (self.settings(), self.queue.waiting());
        settings.is_exceeded_by(waiting.count, waiting.bytes) && !settings.can_refuse()
    }

    pub(super) fn enqueue(&mut self, arrivals: &Arrivals, index: &mut impl WriteIndex) {
        let Self { definition, ruling, queue, changed, .. } = self;
        let settings = ruling.as_ref().map_or(&definition.settings, |ruling| &ruling.settings);
        *changed = true;
        Arc::make_mut(queue).enqueue(arrivals, settings, definition.is_quorum, index);
    }

    pub(super) fn queue_mut(&mut self) -> &mut Queue {
        self.changed = true;
        Arc::make_mut(&mut self.queue)
    }
}
