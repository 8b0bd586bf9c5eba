//! The catalog as a whole, on its way into a server or out of one.

use std::{collections::BTreeMap, fmt};

use super::{
    Binding, Destination, Exchange, Permission, Policy, Profile, QueueDefinition, Schedule, User,
};

/// The most sentences that are kept of one import, and the most bytes in each.
const SENTENCES: usize = 2_000;
const SENTENCE_BYTES: usize = 800;
/// An error must stay small enough for any protocol to carry.
const ERROR_BYTES: usize = 1_600;

/// Each thing but a user comes with its virtual host.
#[derive(Debug, Default)]
pub struct Definitions {
    /// Without a profile, one that exists keeps its own.
    pub vhosts: Vec<(String, Option<Profile>)>,
    pub users: Vec<User>,
    pub permissions: Vec<(String, Permission)>,
    pub policies: Vec<(String, Policy)>,
    pub exchanges: Vec<(String, Exchange)>,
    /// An import gives them new ids.
    pub queues: Vec<(String, QueueDefinition)>,
    pub bindings: Vec<(String, Binding)>,
    /// An import takes each one's plan, owner and pause, and not its runs.
    pub schedules: Vec<(String, Schedule)>,
}

impl Definitions {
    /// Leaves what an import can only add, and never replace.
    pub fn keep_topology(&mut self) {
        self.vhosts.iter_mut().for_each(|(_, profile)| *profile = None);
        self.users.clear();
        self.permissions.clear();
        self.policies.clear();
        self.schedules.clear();
    }
}

/// What an import has done, or would do.
#[derive(Debug, Default, Clone)]
pub struct Summary {
    /// By the name of the file's section.
    pub created: BTreeMap<&'static str, u32>,
    pub replaced: BTreeMap<&'static str, u32>,
    /// What was ignored, or left as it was.
    pub notes: Sentences,
    /// With any of these, nothing is imported.
    pub problems: Sentences,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Sentences {
    kept: Vec<String>,
    count: usize,
}

impl Sentences {
    pub fn add(&mut self, about: impl fmt::Display, what: impl fmt::Display) {
        self.count += 1;
        if self.kept.len() < SENTENCES {
            let sentence = format!("{about}: {what}");
            self.kept.push(sentence[..sentence.floor_char_boundary(SENTENCE_BYTES)].into());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn lines(&self) -> Vec<String> {
        self.first(self.kept.len())
    }

    fn first(&self, shown: usize) -> Vec<String> {
        let more = (self.count > shown).then(|| format!("and {} more", self.count - shown));
        self.kept[..shown].iter().cloned().chain(more).collect()
    }
}

impl fmt::Display for Sentences {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ends = self.kept.iter().scan(0, |end, sentence| {
            *end += sentence.len();
            Some(*end)
        });
        f.write_str(&self.first(ends.take_while(|end| *end <= ERROR_BYTES).count()).join("\n"))
    }
}

/// How a sentence names a thing in a virtual host.
pub fn label(kind: impl fmt::Display, name: &str, vhost: &str) -> String {
    format!("the {kind} {name:?} in {vhost:?}")
}

pub fn binding_label(binding: &Binding, vhost: &str) -> String {
    let (Destination::Queue(to) | Destination::Exchange(to)) = &binding.destination;
    label(format_args!("binding from {:?} to", binding.source), to, vhost)
}
