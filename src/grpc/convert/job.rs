//! Jobs, as they are looked at.

use super::time;
use crate::{
    api::{self, JobEnding},
    broker::{JobInfo, JobStatus},
    model::{Ending, Failure, Finished, Flags, JobState, MessageId, Note, Place, Progress, Serial},
    storage,
};

impl From<JobState> for api::JobState {
    fn from(state: JobState) -> Self {
        match state {
            JobState::Waiting => Self::Waiting,
            JobState::Delayed => Self::Delayed,
            JobState::Running => Self::Running,
            JobState::Dead => Self::Dead,
            JobState::Completed => Self::Completed,
            JobState::Cancelled => Self::Cancelled,
            JobState::DeadLettered => Self::DeadLettered,
            JobState::Discarded => Self::Discarded,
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
                state: api::JobState::from(JobState::after(ending, is_forwarded)).into(),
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
        state: api::JobState::from(JobState::in_queue(job.place)).into(),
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
    let mut job = api::Job { id: id.0, ..Default::default() };
    let mut failures = Vec::new();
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
