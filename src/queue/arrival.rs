//! Where a published message starts out in a queue, and when it expires there.

use std::time::Duration;

use super::{Queue, is_large};
use crate::model::{
    Card, Extras, Flags, Group, Handling, IdRange, Job, Moment, Place, QueueSettings,
    StoredMessage, Tally, Track, index::WriteIndex,
};

/// A quorum queue puts priorities above this before the rest.
const QUORUM_NORMAL_PRIORITY: u8 = 4;

/// A delayed message has at least this long to live, or it could expire before it is released.
const RELEASE_TIME: Duration = Duration::from_millis(100);

/// Published messages, summed up once for all the queues that they reach.
#[derive(Default)]
pub struct Arrivals<'a> {
    pub span: IdRange,
    /// Those that every queue simply adds to its runs.
    plain: Tally,
    others: Vec<(&'a StoredMessage, Handling)>,
}

impl<'a> Arrivals<'a> {
    /// The messages have consecutive ids.
    pub fn of(
        messages: &'a [StoredMessage],
        handling: impl Fn(&StoredMessage) -> Option<Handling>,
    ) -> Self {
        let mut arrivals = Self::default();
        for message in messages {
            arrivals.span = arrivals.span.span(IdRange::only(message.id));
            match handling(message) {
                None if !is_large(message.size) => arrivals.plain.add(message.size),
                handling => arrivals.others.push((message, handling.unwrap_or_default())),
            }
        }
        arrivals
    }
}

/// The place and the card that a message starts out with.
pub fn arriving(
    message: &StoredMessage,
    handling: &Handling,
    settings: &QueueSettings,
    is_quorum: bool,
) -> Job {
    let priority = match settings.max_priority {
        None if is_quorum => (handling.priority > QUORUM_NORMAL_PRIORITY).into(),
        most => handling.priority.min(most.unwrap_or(0)),
    };
    let deduplicates = handling.unique.is_none() && settings.deduplicate();
    let mut flags = Flags::empty();
    flags.set(Flags::KEEPS_OUTCOME, handling.keeps_outcome);
    flags.set(Flags::HAS_TIME_LIMIT, handling.time_limit.is_some());
    let extras = Extras {
        track: Track::new(priority, handling.group),
        unique: if deduplicates { handling.deduplication } else { handling.unique },
        max_attempts: handling.max_attempts,
        flags,
        ..Extras::default()
    };
    let due = handling.due(message.published_at.into());
    let only_priority = Extras { track: Track::new(priority, Group::NONE), ..Extras::default() };
    let place = if due > message.published_at.into() {
        Place::Delayed(due)
    } else if extras == only_priority && !is_large(message.size) {
        Place::Fresh
    } else {
        Place::Ready
    };
    Job { id: message.id, place, card: Card::new(message.size, extras) }
}

/// The last moment at which a waiting message may be delivered. A delay does not count against it.
pub fn expiry(
    message: &StoredMessage,
    handling: &Handling,
    extras: &Extras,
    settings: &QueueSettings,
) -> Moment {
    match handling.time_to_live.into_iter().chain(settings.message_ttl).min() {
        Some(time) if !extras.flags.contains(Flags::REVIVED) => {
            let least = handling.start.map_or(Duration::ZERO, |_| RELEASE_TIME);
            handling.due(message.published_at.into()) + time.max(least)
        }
        _ => Moment::NEVER,
    }
}

impl Queue {
    pub fn enqueue(
        &mut self,
        arrivals: &Arrivals,
        settings: &QueueSettings,
        is_quorum: bool,
        index: &mut impl WriteIndex,
    ) {
        let queue = self.id;
        self.stock.waiting.add_all(arrivals.plain);
        self.stock.span = self.stock.span.span(arrivals.span);
        let mut rest = arrivals.span;
        for (message, handling) in &arrivals.others {
            if rest.start < message.id {
                self.lane_mut(0).push(queue, IdRange { end: message.id, ..rest }, index);
            }
            rest.start = message.id.next();
            self.stock.has_expirations |= handling.time_to_live.is_some();
            let job = arriving(message, handling, settings, is_quorum);
            self.claim_key(job.id, &job.card.lease.extras, index);
            self.enter(job, index);
        }
        if !rest.is_empty() {
            self.lane_mut(0).push(queue, rest, index);
        }
    }
}
