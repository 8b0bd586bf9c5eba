//! Jobs, as they are looked at.

use crate::{
    api::{self, JobEnding, JobState},
    broker::{JobInfo, JobStatus},
    model::{
        Ending, Failure, Finished, Flags, MessageId, Moment, Note, Place, Progress, Serial,
        Timestamp,
    },
    storage,
};

fn time(moment: Moment) -> prost_types::Timestamp {
    Timestamp::from(moment).into()
}

pub fn state_in(place: Place) -> JobState {
    match place {
        Place::Fresh | Place::Ready => JobState::Waiting,
        Place::Delayed(_) => JobState::Delayed,
        Place::Held => JobState::Running,
        _ => JobState::Dead,
    }
}

pub fn state_after(ending: Ending, is_forwarded: bool) -> JobState {
    match ending {
        _ if is_forwarded => JobState::DeadLettered,
        Ending::Completed => JobState::Completed,
        Ending::Cancelled | Ending::Replaced => JobState::Cancelled,
        _ => JobState::Discarded,
    }
}

/// What a cancel has come to.
impl From<(Place, Option<Ending>)> for JobState {
    fn from((place, ending): (Place, Option<Ending>)) -> Self {
        match ending.filter(|_| place.is_gone()) {
            Some(ending) => state_after(ending, place == Place::Forwarded),
            None => state_in(place),
        }
    }
}

impl From<Ending> for JobEnding {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Completed => Self::Completed,
            Ending::Cancelled => Self::Cancelled,
            Ending::Replaced => Self::Replaced,
            Ending::Rejected => Self::Rejected,
            Ending::Failed => Self::Failed,
            Ending::Exhausted => Self::Exhausted,
            Ending::Expired => Self::Expired,
            Ending::Overflowed => Self::Overflowed,
        }
    }
}

pub fn status(id: MessageId, status: JobStatus, max_body_bytes: u32) -> api::Job {
    match status {
        JobStatus::InQueue(info) => in_queue(*info, max_body_bytes),
        JobStatus::Left(finished) => {
            let Finished { ending, is_forwarded, attempts, at, notes, result, .. } = *finished;
            api::Job {
                state: state_after(ending, is_forwarded).into(),
                ending: JobEnding::from(ending).into(),
                attempts,
                result: result.into(),
                finished_at: Some(time(at)),
                ..with_notes(id, notes)
            }
        }
    }
}

pub fn in_queue(JobInfo { job, notes, message }: JobInfo, max_body_bytes: u32) -> api::Job {
    let lease = job.card.lease;
    api::Job {
        state: state_in(job.place).into(),
        ending: job.card.ending.map_or(JobEnding::Unspecified, Into::into).into(),
        attempts: job.card.attempts(job.place),
        body_bytes: lease.size.body,
        published_at: message.as_ref().map(|message| message.published_at.into()),
        message: message.map(|stored| {
            let mut message = api::Message::from(storage::unpack(stored));
            message.body.truncate(max_body_bytes as usize);
            message
        }),
        due_at: if let Place::Delayed(due) = job.place { Some(time(due)) } else { None },
        started_at: (lease.serial != Serial(0)).then(|| time(lease.started)),
        cancelling: lease.extras.flags.contains(Flags::CANCELLED),
        ..with_notes(job.id, notes)
    }
}

fn with_notes(id: MessageId, notes: Vec<Note>) -> api::Job {
    let (mut job, mut failures) = (api::Job { id: id.0, ..Default::default() }, Vec::new());
    for note in notes {
        match note {
            Note::Failure(failure) => failures.push(failure),
            Note::Progress(Progress { done, total, text }) => {
                job.progress = Some(api::Progress { done, total, text })
            }
        }
    }
    failures.sort_by_key(|failure| (failure.at, failure.attempt));
    let error =
        |Failure { attempt, at, reason }| api::JobError { attempt, at: Some(time(at)), reason };
    api::Job { errors: failures.into_iter().map(error).collect(), ..job }
}
