//! The real core and the real storage, with each thread's work cut into steps that a seed orders.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
    time::Duration,
};

use leveret::{
    broker::{
        Core, State,
        engine::{ChoreDone, LoadResult, Turn},
    },
    model::{DEFAULT_VHOST, Destination, IdRange, Now, Stock, limits::Limits},
    storage::{self, Index, Keeper, Log, Reader, Storage, Tuning, disk::Disk},
};

use crate::{
    disk::SimDisk,
    loading::Loading,
    model::{Contents, QueueModel},
};

const KIB: u64 = 1024;
pub const FOLDER: &str = "/data";

/// Small enough that a few hundred steps roll, checkpoint, compact and reuse many times.
pub const TUNING: Tuning = Tuning {
    segment_bytes: 64 * KIB,
    checkpoint_bytes: 128 * KIB,
    unwritten_bytes: 8 * KIB,
    cache_bytes: 8 * KIB,
    read_unit_bytes: KIB,
    index_entries: 400,
    page_bytes: 200,
    cached_pages: 12,
    reserve_bytes: 256 * KIB,
    ballast_bytes: 128 * KIB,
};
pub const LIMITS: Limits = Limits {
    body_bytes: 1 << 20,
    held: 200,
    idempotency_window: Duration::from_secs(60),
    queues: 100_000,
    channels: 2047,
};

enum Writer {
    Idle,
    Writing(Turn),
    Written(Turn),
    Finishing(Turn),
}

pub struct Server {
    pub core: Core,
    log: Log,
    reader: Arc<Reader>,
    keeper: Keeper,
    writer: Writer,
    loaded: Vec<LoadResult>,
    chore_done: Option<ChoreDone>,
    /// A commit has been written and not yet announced.
    has_news: bool,
    /// How often the real keeper would have given memory back.
    pub rests: usize,
}

impl Server {
    /// Also returns what recovery found in the durable queues.
    pub fn start(disk: &SimDisk, seed: u64, now: Now) -> storage::Result<(Self, Contents)> {
        Self::start_on(Arc::new(disk.clone()), Path::new(FOLDER), seed, now)
    }

    pub fn start_on(
        disk: Arc<dyn Disk>,
        folder: &Path,
        seed: u64,
        now: Now,
    ) -> storage::Result<(Self, Contents)> {
        let mut state = State::default();
        let Storage { log, reader, keeper, mut index, checkpoint } =
            storage::open(disk, folder, TUNING, seed, &mut state)?;
        let contents = contents(&state, &mut index)?;
        let core = Core::start(state, index, checkpoint, LIMITS, TUNING, seed, now);
        let (writer, loaded, chore_done) = (Writer::Idle, Vec::new(), None);
        Ok((
            Self {
                core,
                log,
                reader,
                keeper,
                writer,
                loaded,
                chore_done,
                has_news: false,
                rests: 0,
            },
            contents,
        ))
    }

    /// Each of these returns whether the thread had anything to do.
    pub fn step_writer(&mut self, now: Now) -> storage::Result<bool> {
        self.writer = match std::mem::replace(&mut self.writer, Writer::Idle) {
            // Like the real writer, it sleeps until the time that the core names.
            Writer::Idle if self.core.next_turn_at().is_none_or(|due| due > now.uptime) => {
                return Ok(false);
            }
            Writer::Idle => self.core.turn(now).map_or(Writer::Idle, Writer::Writing),
            Writer::Writing(mut turn) => {
                turn.write(&mut self.log).map(|()| Writer::Written(turn))?
            }
            Writer::Written(mut turn) => {
                self.core.written(&mut turn);
                self.has_news = true;
                Writer::Finishing(turn)
            }
            Writer::Finishing(turn) => {
                let report = turn.finish(&mut self.log)?;
                self.core.finished(report);
                Writer::Idle
            }
        };
        Ok(true)
    }

    pub fn step_announcer(&mut self) -> bool {
        std::mem::take(&mut self.has_news).then(|| self.core.announce()).is_some()
    }

    pub fn step_reader(&mut self, now: Now, reads_ahead: bool) -> storage::Result<bool> {
        if (self.loaded.is_empty() || reads_ahead)
            && let Some(load) = self.core.next_load()
        {
            self.loaded.push(load.run(&self.reader)?);
            return Ok(true);
        }
        Ok(self.loaded.pop().map(|result| self.core.loaded(now, result)).is_some())
    }

    pub fn step_keeper(&mut self, now: Now) -> storage::Result<bool> {
        if let Some(done) = self.chore_done.take() {
            self.rests += usize::from(self.core.chore_done(now, done));
            return Ok(true);
        }
        self.chore_done =
            self.core.next_chore().map(|chore| chore.run(&mut self.keeper)).transpose()?;
        Ok(self.chore_done.is_some())
    }

    /// Whether the real threads would have woken the parked commands, since this was last asked.
    pub fn wakes_parked(&mut self) -> bool {
        self.core.take_nudge()
    }

    /// Steps every thread once.
    pub fn step_all(&mut self, now: Now) -> storage::Result<bool> {
        Ok(self.step_writer(now)?
            | self.step_announcer()
            | self.step_reader(now, false)?
            | self.step_keeper(now)?)
    }
}

fn contents(state: &State, index: &mut Index) -> storage::Result<Contents> {
    let (mut contents, index) = (BTreeMap::new(), Loading(index.into()));
    for slot in state.slots().into_iter().filter(|slot| slot.survives_restart()) {
        let mut messages = BTreeSet::new();
        slot.queue.live(IdRange::ALL, &index, &mut |run| messages.extend(run.ids()))?;
        let Stock { waiting, delayed, leaving, dead, .. } = slot.queue.stock();
        let elsewhere = slot.queue.leases.len() as u64 + slot.queue.damaged();
        let counted = waiting.count + delayed.count + leaving + dead + elsewhere;
        assert_eq!(
            counted,
            messages.len() as u64,
            "the counts of {} are off",
            slot.definition.name
        );
        let name = slot.definition.name.clone();
        let router = state.router(DEFAULT_VHOST).unwrap();
        let bound = router.bindings_to(&Destination::Queue(name.clone()), None).next().is_some();
        contents
            .insert(name, QueueModel { id: slot.definition.id, durable: true, bound, messages });
    }
    Ok(contents)
}
