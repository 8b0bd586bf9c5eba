//! The states of a job that users are shown.

use super::{Ending, Place};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobState {
    Waiting,
    Delayed,
    Running,
    Dead,
    Completed,
    Cancelled,
    DeadLettered,
    Discarded,
}

impl JobState {
    /// Of a job that may have left its queue.
    pub fn of(place: Place, ending: Option<Ending>) -> Self {
        match ending {
            Some(ending) if place.is_gone() => Self::after(ending, place == Place::Forwarded),
            _ => Self::in_queue(place),
        }
    }

    pub fn in_queue(place: Place) -> Self {
        match place {
            Place::Fresh | Place::Ready => Self::Waiting,
            Place::Delayed(_) => Self::Delayed,
            Place::Held => Self::Running,
            _ => Self::Dead,
        }
    }

    pub fn after(ending: Ending, is_forwarded: bool) -> Self {
        match ending {
            _ if is_forwarded => Self::DeadLettered,
            Ending::Completed => Self::Completed,
            Ending::Cancelled | Ending::Replaced => Self::Cancelled,
            _ => Self::Discarded,
        }
    }
}
