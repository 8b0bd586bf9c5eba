//! What is kept of a job for people to read: its failures, its progress and its outcome.

use super::{Ending, Moment};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Note {
    Failure(Failure),
    Progress(Progress),
}

impl Note {
    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Failure(failure) = self { Some(failure) } else { None }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Failure(failure) => &failure.reason,
            Self::Progress(progress) => &progress.text,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub attempt: u32,
    pub at: Moment,
    pub reason: String,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Progress {
    pub done: u64,
    /// Zero if unknown.
    pub total: u64,
    pub text: String,
}

/// What is remembered, for a while, of a job that has left its queue.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finished {
    pub ending: Ending,
    /// A copy went to the dead-letter exchange.
    pub is_forwarded: bool,
    pub attempts: u32,
    pub at: Moment,
    pub until: Moment,
    pub notes: Vec<Note>,
    pub result: Vec<u8>,
}

impl Finished {
    pub fn text_bytes(&self) -> usize {
        self.result.len() + self.notes.iter().map(|note| note.text().len()).sum::<usize>()
    }
}
