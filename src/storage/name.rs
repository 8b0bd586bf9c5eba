//! The names of the files that Leveret keeps. Anything else in the folder is left alone.

use std::fmt;

/// The subfolder for the log, and for the files that change with it.
pub const LOG_DIR: &str = "log";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    /// States the format, and that the folder is fully set up.
    Marker,
    Lock,
    /// Space to give up when the disk is full.
    Ballast,
    /// sled's folder.
    Checkpoint,
    /// A part of the log.
    Segment(u64),
    /// The live messages of segments that were mostly dead.
    Pack(u64),
    /// A part of the index.
    Table(u64),
    /// Written space for a coming segment.
    Spare(u64),
    /// A copy of the catalog, so that the log alone is enough to salvage.
    Catalog,
    /// What a repair found under that name.
    OldCatalog,
    /// A file on its way to another name.
    Draft,
    /// The bytes of a commit that a crash cut short, by its number.
    Torn(u64),
    /// A folder with what a repair replaced.
    Kept(u64),
    /// What that repair found, and what was lost.
    Report(u64),
}

impl Name {
    /// The numbered file that has this name in [`LOG_DIR`], if it is one of ours.
    pub fn parse(file_name: &str) -> Option<Self> {
        let number = file_name.split_once('.')?.0.parse().ok()?;
        [Self::Segment, Self::Pack, Self::Table, Self::Spare]
            .map(|kind| kind(number))
            .into_iter()
            .find(|name| name.to_string() == format!("{LOG_DIR}/{file_name}"))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Marker => f.write_str("FORMAT"),
            Self::Lock => f.write_str("LOCK"),
            Self::Ballast => f.write_str("ballast"),
            Self::Checkpoint => f.write_str("checkpoint"),
            Self::Segment(number) => write!(f, "{LOG_DIR}/{number:012}.segment"),
            Self::Pack(number) => write!(f, "{LOG_DIR}/{number:012}.pack"),
            Self::Table(number) => write!(f, "{LOG_DIR}/{number:012}.table"),
            Self::Spare(number) => write!(f, "{LOG_DIR}/{number:012}.spare"),
            Self::Catalog => write!(f, "{LOG_DIR}/catalog"),
            Self::Kept(number) => write!(f, "before-repair-{number}"),
            Self::Report(number) => write!(f, "{}/report.txt", Self::Kept(*number)),
            Self::OldCatalog => write!(f, "{LOG_DIR}/catalog.old"),
            Self::Draft => write!(f, "{LOG_DIR}/draft"),
            Self::Torn(commit) => write!(f, "{LOG_DIR}/{commit:012}.torn"),
        }
    }
}
