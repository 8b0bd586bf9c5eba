//! Tells from the changes in a data folder what the server is in the middle of.

use std::{
    collections::HashMap,
    fs,
    mem::MaybeUninit,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};
use tokio::sync::oneshot;

use crate::support::process::PATIENCE;

/// Shorter than a sync.
const POLL_INTERVAL: Duration = Duration::from_micros(50);

#[derive(Debug, Clone, Copy)]
pub enum Moment {
    /// A new segment has its name, and the old one has yet to be sealed.
    Roll,
    /// A pack is being written.
    Compaction,
    /// The log's copy of the catalog is being replaced.
    CatalogCopy,
    /// sled is writing a checkpoint's pages.
    SledWrite,
    /// sled is writing the record that makes them count.
    SledCommit,
    /// A segment that a checkpoint retired is becoming a spare, or is removed.
    Freeing,
}

impl Moment {
    fn is(self, change: ReadFlags, path: &str) -> bool {
        let (changes, part) = match self {
            Self::Roll => (ReadFlags::MOVED_TO, ".segment"),
            Self::Compaction => (ReadFlags::MODIFY, ".pack"),
            Self::CatalogCopy => (ReadFlags::MOVED_TO, "log/catalog"),
            Self::SledWrite => (ReadFlags::MODIFY, "checkpoint/slabs/"),
            Self::SledCommit => (ReadFlags::MODIFY, "checkpoint/metadata/"),
            Self::Freeing => (ReadFlags::MOVED_FROM | ReadFlags::DELETE, ".segment"),
        };
        change.intersects(changes) && path.contains(part)
    }
}

pub struct Watch {
    events: OwnedFd,
    folders: HashMap<i32, PathBuf>,
}

impl Watch {
    pub fn new(data_dir: &Path) -> Self {
        let events = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).unwrap();
        let mut watch = Self { events, folders: HashMap::new() };
        watch.add(data_dir);
        watch
    }

    /// Watches a folder and those within it, unless it is a file or has gone.
    fn add(&mut self, folder: &Path) {
        let Ok(entries) = fs::read_dir(folder) else { return };
        let changes =
            WatchFlags::CREATE | WatchFlags::MODIFY | WatchFlags::MOVE | WatchFlags::DELETE;
        let id = inotify::add_watch(&self.events, folder, changes).unwrap();
        self.folders.insert(id, folder.into());
        entries.flatten().for_each(|entry| self.add(&entry.path()));
    }

    /// Acts on a thread of its own, since the moment is brief and the caller's thread is busy.
    pub async fn at(mut self, moment: Moment, act: impl FnOnce() + Send + 'static) {
        let (done, is_done) = oneshot::channel();
        thread::spawn(move || {
            let is_now =
                |(change, path): &(_, PathBuf)| moment.is(*change, &path.to_string_lossy());
            self.wait(&format!("{moment:?}"), |changes| {
                done.is_closed() || changes.iter().any(is_now)
            });
            if !done.is_closed() {
                act();
                _ = done.send(());
            }
        });
        is_done.await.unwrap();
    }

    /// Waits for this many changes, or for the file `done`. Returns how many there were.
    pub fn until_changes(&mut self, count: usize, done: &Path) -> usize {
        let mut seen = 0;
        self.wait("the start", |changes| {
            seen += changes.len();
            seen >= count || done.exists()
        });
        seen
    }

    fn wait(&mut self, what: &str, mut is_over: impl FnMut(&[(ReadFlags, PathBuf)]) -> bool) {
        let start = Instant::now();
        while !is_over(&self.read()) {
            assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn read(&mut self) -> Vec<(ReadFlags, PathBuf)> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut reader, mut changes) =
            (inotify::Reader::new(&self.events, &mut buffer), Vec::new());
        loop {
            let event = match reader.next() {
                Err(Errno::AGAIN) => break,
                event => event.unwrap(),
            };
            if let Some(name) = event.file_name() {
                let path = self.folders[&event.wd()].join(name.to_str().unwrap());
                changes.push((event.events(), path));
            }
        }
        let new_folders = changes.iter().filter(|(change, _)| change.contains(ReadFlags::ISDIR));
        new_folders.for_each(|(_, folder)| self.add(folder));
        changes
    }
}
