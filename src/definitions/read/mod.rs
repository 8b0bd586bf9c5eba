//! A whole file, with a sentence for everything in it that cannot be honoured.

mod entries;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value as Json, value::RawValue};

use super::{
    Target, access,
    entry::{Entry, invalid},
};
use crate::{
    model::{Definitions, Destination, Error, Limit, Profile, Summary, label, limits},
    text,
};

/// A key within this many edits of a section is taken for a misspelling.
const TYPOS: usize = 2;

#[derive(Default)]
pub struct Reading {
    pub definitions: Definitions,
    pub summary: Summary,
    /// Those that the file has in the clear, each with its user's index.
    pub passwords: Vec<(usize, String)>,
}

/// Each entry is parsed in its turn, since a tree of them all is many times the file's size.
type Section<'a> = Option<Vec<&'a RawValue>>;

macro_rules! file {
    (sections: $($section:ident),*; about: $($about:ident),*; unread: $($unread:literal),*) => {
        #[derive(Deserialize)]
        struct File<'a> {
            $(#[serde(borrow)] $section: Section<'a>,)*
            $(#[serde(default)] $about: Json,)*
        }
        const SECTIONS: &[&str] = &[$(stringify!($section)),*];
        const KEYS: &[&str] = &[$(stringify!($section),)* $(stringify!($about),)* $($unread),*];
    };
}

file! {
    sections: vhosts, users, permissions, topic_permissions, global_parameters, parameters,
        policies, exchanges, queues, bindings, schedules;
    about: rabbit_version, original_vhost_name, metadata;
    // A virtual host's limits are among the parameters too.
    unread: "rabbitmq_version", "product_name", "product_version", "rabbitmq_definition_format",
        "original_cluster_name", "explanation", "description", "limits"
}

#[derive(Default)]
struct Reader {
    reading: Reading,
    version: String,
    target: Target,
    /// The virtual hosts that entries have named, and whether any has named none.
    named: BTreeSet<String>,
    has_homeless: bool,
    prefer_quorum: HashSet<String>,
    /// Queues and exchanges that are not imported, and take their bindings with them.
    left_out: HashSet<(String, Destination)>,
    /// Those that cannot be honoured.
    refused: HashSet<(String, Destination)>,
    /// The queues with names that a server picked, and that are imported all the same.
    generated: HashSet<(String, Destination)>,
    /// How sentences name the entry that is being read.
    label: String,
}

pub fn file(bytes: &[u8], target: Target) -> Result<Reading, Error> {
    Limit::Name("file of definitions").check(bytes.len(), limits::DEFINITIONS_BYTES)?;
    let text = text::decode(bytes).or_else(|error| invalid(error.to_string()))?;
    if !text.trim_start().starts_with('{') {
        return invalid("this is not a file of definitions, which is one JSON object");
    }
    let malformed = |error| Error::Invalid(format!("the definitions are not valid: {error:.300}"));
    let keys: BTreeMap<String, IgnoredAny> =
        serde_json::from_str(&text).map_err(|error| malformed(error.to_string()))?;
    let file = serde_json::from_str(&text).map_err(|error| malformed(error.to_string()))?;
    let mut reader = Reader { target, ..Reader::default() };
    check_keys(&keys, &mut reader.reading.summary);
    reader.read(file)?;
    Ok(reader.reading)
}

fn check_keys(keys: &BTreeMap<String, IgnoredAny>, Summary { notes, problems, .. }: &mut Summary) {
    for key in keys.keys().filter(|key| !KEYS.contains(&key.as_str())) {
        let about = format!("the key {key:?}");
        let typed = format!("{key:.40}").to_lowercase();
        match SECTIONS.iter().find(|it| strsim::damerau_levenshtein(&typed, it) <= TYPOS) {
            Some(section) => {
                problems.add(about, format_args!("unknown; did you mean {section:?}?"))
            }
            None => notes.add(about, "unknown, and ignored"),
        }
    }
    if !keys.keys().any(|key| SECTIONS.contains(&key.as_str())) {
        let sections = SECTIONS.join(", ");
        problems.add("the file", format!("it has none of the sections of definitions: {sections}"));
    }
}

impl Reader {
    fn read(&mut self, file: File) -> Result<(), Error> {
        self.version = file.rabbit_version.as_str().unwrap_or_default().into();
        if let (Target::Fallback(_), Some(name)) = (&self.target, file.original_vhost_name.as_str())
        {
            self.target = Target::Forced(name.into());
        }
        if let Target::Forced(name) = self.target.clone() {
            let profile = Entry::of(&file.metadata).map_or(Ok(None), access::read_profile)?;
            self.add_vhost(&name, profile);
            for (key, section) in [("users", file.users), ("permissions", file.permissions)] {
                if section.is_some_and(|entries| !entries.is_empty()) {
                    let note = "ignored, since the import is into one virtual host";
                    self.reading.summary.notes.add(format_args!("the {key}"), note);
                }
            }
        } else {
            self.each("virtual host", file.vhosts, Self::vhost);
            self.each("user", file.users, Self::user);
            self.each("permission of", file.permissions, Self::permission);
        }
        self.each("topic permission of", file.topic_permissions, Self::topic_permission);
        self.each("global parameter", file.global_parameters, Self::global_parameter);
        self.each("parameter", file.parameters, Self::parameter);
        self.each("policy", file.policies, Self::policy);
        self.each("exchange", file.exchanges, Self::exchange);
        self.each("queue", file.queues, Self::queue);
        self.each("binding to", file.bindings, Self::binding);
        self.each("schedule", file.schedules, Self::schedule);
        let Summary { notes, problems, .. } = &mut self.reading.summary;
        match &self.target {
            Target::Forced(_) if self.named.len() > 1 => {
                problems.add("the file", "it has several virtual hosts, so it cannot go into one")
            }
            Target::Fallback(vhost) if self.has_homeless => {
                notes.add("what names no virtual host", format_args!("it goes into {vhost:?}"))
            }
            _ => {}
        }
        Ok(())
    }

    fn each(
        &mut self,
        kind: &str,
        section: Section,
        read: fn(&mut Self, Entry) -> Result<(), Error>,
    ) {
        let mut seen = HashMap::new();
        for (raw, number) in section.into_iter().flatten().zip(1..) {
            let parse = |raw: &RawValue| serde_json::from_str(raw.get()).unwrap_or(Json::Null);
            let json = parse(raw);
            self.label = label_of(kind, &json, number);
            // A label tells any two things apart, but for bindings and topic permissions.
            let twin = seen.insert(self.label.clone(), raw).filter(|_| is_named(kind));
            let done = match twin {
                Some(twin) if parse(twin) == json => Ok(()),
                Some(_) => invalid("it is in the file twice, and not the same both times"),
                None => Entry::of(&json).and_then(|entry| read(self, entry)),
            };
            if let Err(error) = done {
                self.reading.summary.problems.add(&self.label, error);
            }
        }
    }

    fn note(&mut self, note: impl std::fmt::Display) {
        self.reading.summary.notes.add(&self.label, note);
    }

    fn vhost_of(&mut self, entry: Entry) -> Result<String, Error> {
        let named = entry.text("vhost")?;
        self.named.extend(named.map(Into::into));
        self.has_homeless |= named.is_none();
        Ok(match &self.target {
            Target::Forced(vhost) => vhost.clone(),
            Target::Fallback(vhost) => named.unwrap_or(vhost).into(),
        })
    }

    fn add_vhost(&mut self, name: &str, profile: Option<Profile>) {
        if profile.as_ref().is_some_and(|profile| profile.prefers_quorum) {
            self.prefer_quorum.insert(name.into());
        }
        self.reading.definitions.vhosts.push((name.into(), profile));
    }
}

fn is_named(kind: &str) -> bool {
    !["binding to", "topic permission of"].contains(&kind)
}

fn label_of(kind: &str, json: &Json, number: usize) -> String {
    let kind = json["component"].as_str().unwrap_or(kind);
    let name = ["name", "user", "destination"].iter().find_map(|key| json[key].as_str());
    match (name, json["vhost"].as_str()) {
        (Some(name), Some(vhost)) => label(kind, name, vhost),
        (Some(name), None) => format!("the {kind} {name:?}"),
        (None, _) => {
            format!("the {} number {number}", kind.trim_end_matches(" of").trim_end_matches(" to"))
        }
    }
}
