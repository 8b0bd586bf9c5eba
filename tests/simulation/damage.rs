//! A damaged folder never starts shorter, and a repair saves everything that is intact.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use leveret::{
    broker::State,
    model::{MessageId, QueueId},
    storage::{CheckMode, Report, StorageError, disk::BLOCK},
};

use crate::{disk::Fault, for_seeds, model::Contents, world::World};

const STORE: &str = "/data/checkpoint";

fn is_checkpointed(seed: u64) -> bool {
    seed.is_multiple_of(3)
}

fn stopped_world(seed: u64) -> World {
    let mut world = World::new(seed);
    world.run(1_000 + seed as usize % 7 * 300);
    if is_checkpointed(seed) {
        world.rest();
    }
    world.stop();
    world
}

/// The files that hold data: not the spares or the ballast.
fn data_files(world: &World) -> Vec<PathBuf> {
    let files = world.disk.media().files().into_iter().map(|(path, _)| path);
    files
        .filter(|path| {
            !path.ends_with("ballast") && path.extension().is_none_or(|kind| kind != "spare")
        })
        .collect()
}

fn segments(world: &World) -> Vec<PathBuf> {
    let mut files = data_files(world);
    files.retain(|path| path.extension().is_some_and(|kind| kind == "segment" || kind == "pack"));
    files
}

fn copies(contents: &Contents) -> BTreeSet<(QueueId, MessageId)> {
    let durable = contents.values().filter(|queue| queue.durable);
    durable.flat_map(|queue| queue.messages.iter().map(|id| (queue.id, *id))).collect()
}

fn catalog(contents: &Contents) -> Vec<(String, QueueId, bool)> {
    let durable = contents.iter().filter(|(_, queue)| queue.durable);
    durable.map(|(name, queue)| (name.clone(), queue.id, queue.bound)).collect()
}

fn check(world: &mut World, mode: CheckMode) -> Result<Report, StorageError> {
    world.offline().check::<State>(mode, &mut |_, _| {})
}

fn edited(world: &World, path: &Path, edit: impl FnOnce(&mut Vec<u8>)) -> World {
    let damaged = world.fork(world.disk.copy());
    let mut bytes = damaged.disk.media().content(path).to_vec();
    edit(&mut bytes);
    damaged.disk.media().replace(path, Some(bytes));
    damaged
}

/// Half the time a byte that is not zero, since padding is most of a small log.
fn flip_a_bit(world: &mut World) -> World {
    let path = world.random.choice(data_files(world)).unwrap();
    let mut random = world.random.fork();
    edited(world, &path, |bytes| {
        let anywhere = random.bool();
        let at = std::iter::repeat_with(|| random.usize(..bytes.len()))
            .find(|at| anywhere || bytes[*at] != 0)
            .unwrap();
        bytes[at] ^= 1 << random.u8(..8);
    })
}

/// Returns whether it started. If so, the model has checked that it has everything.
fn starts(damaged: &World) -> bool {
    let mut world = damaged.fork(damaged.disk.copy());
    match world.start() {
        Ok(()) => true,
        // The index is read as it is needed, so this is found only after the start.
        Err(StorageError::Damaged { path, .. })
            if path.extension().is_some_and(|kind| kind == "table") =>
        {
            false
        }
        Err(StorageError::Damaged { .. } | StorageError::NewerFormat { .. }) => {
            let (before, after) = (damaged.disk.media(), world.disk.media());
            let is_same =
                |(path, _): &(PathBuf, usize)| before.content(path) == after.content(path);
            assert!(
                before.files() == after.files() && before.files().iter().all(is_same),
                "a refusal changed the folder"
            );
            false
        }
        Err(other) => panic!("{other}"),
    }
}

/// Repairs, starts and drains. Returns the report, and the messages that are gone.
fn repair(mut world: World, keeps_catalog: bool) -> (Report, BTreeSet<MessageId>) {
    let (expected, declared) =
        (copies(&world.clients.model.now), catalog(&world.clients.model.now));
    world.pass(Duration::from_secs(60));
    let found = check(&mut world, CheckMode::ReadOnly).unwrap();
    let report = check(&mut world, CheckMode::Repair).unwrap();
    assert_eq!((&found.problems, &found.lost), (&report.problems, &report.lost));
    let again = check(&mut world, CheckMode::ReadOnly).unwrap();
    assert!(again.is_sound(), "after\n{report}there is still\n{again}");
    let contents = world.start_afresh();
    assert!(!keeps_catalog || catalog(&contents) == declared, "the catalog changed:\n{report}");
    let gone = expected.difference(&copies(&contents)).map(|(_, id)| *id).collect();
    world.drain();
    (report, gone)
}

fn listed(report: &Report) -> BTreeSet<MessageId> {
    report.lost.iter().flat_map(|loss| &loss.ids).flat_map(|run| run.ids()).collect()
}

#[test]
fn one_flipped_bit_costs_at_most_one_message_and_never_in_silence() {
    for_seeds(0..25, |seed| {
        let mut world = stopped_world(seed);
        assert!(check(&mut world, CheckMode::ReadOnly).unwrap().is_sound());
        for _ in 0..24 {
            let mut damaged = flip_a_bit(&mut world);
            let started = starts(&damaged);
            if matches!(
                check(&mut damaged, CheckMode::ReadOnly),
                Err(StorageError::NewerFormat { .. })
            ) {
                continue;
            }
            let (report, gone) = repair(damaged, is_checkpointed(seed));
            assert!(
                started || !report.is_sound(),
                "the server refuses a folder that checks as sound"
            );
            assert!(
                gone.len() <= 1 && listed(&report).len() <= 1,
                "{gone:?} are gone after\n{report}"
            );
            assert!(gone.is_subset(&listed(&report)), "{gone:?} went in silence:\n{report}");
        }
    });
}

#[test]
fn damage_under_a_running_server_stops_only_what_it_hits() {
    let set_aside = AtomicU64::new(0);
    for_seeds(0..60, |seed| {
        let mut world = World::new(seed);
        world.run(2_500);
        world.rest();
        let path = world.random.choice(segments(&world)).unwrap();
        let mut bytes = world.disk.media().content(&path).to_vec();
        let at = world
            .random
            .choice((4096..bytes.len()).filter(|at| bytes[*at] != 0).collect::<Vec<_>>());
        at.into_iter().for_each(|at| bytes[at] ^= 1);
        world.disk.media().replace(&path, Some(bytes));
        world.run(1_000);
        world.drain_beside(1);
        let left: BTreeSet<_> =
            copies(&world.clients.model.now).into_iter().map(|(_, id)| id).collect();
        assert!(left.len() <= 1, "one bit cost {left:?}");
        set_aside.fetch_add(left.len() as u64, Ordering::Relaxed);

        world.stop();
        let (report, gone) = repair(world, false);
        assert_eq!((&gone, &listed(&report)), (&left, &left), "{report}");
    });
    assert!(set_aside.into_inner() > 0, "no live message was ever hit");
}

#[test]
fn a_damaged_index_stops_its_queues_but_not_the_server_and_loses_nothing() {
    for_seeds(0..20, |seed| {
        let mut world = World::new(seed);
        world.run(2_500);
        world.rest();
        for path in data_files(&world)
            .iter()
            .filter(|path| path.extension().is_some_and(|kind| kind == "table"))
        {
            let mut bytes = world.disk.media().content(path).to_vec();
            bytes[12] ^= 1;
            world.disk.media().replace(path, Some(bytes));
        }
        world.run(2_000);
        world.stop();
        assert_eq!(repair(world, true).1, BTreeSet::new());
    });
}

#[test]
fn a_lost_first_block_costs_no_message() {
    for_seeds(0..8, |seed| {
        let world = stopped_world(seed);
        for path in segments(&world) {
            let damaged = edited(&world, &path, |bytes| bytes[..4096].fill(0));
            assert!(!starts(&damaged));
            assert_eq!(repair(damaged, true).1, BTreeSet::new());
        }
    });
}

#[test]
fn a_block_written_over_another_of_its_file_is_found_and_costs_no_more_than_a_lost_one() {
    const SIZE: usize = BLOCK as usize;
    for_seeds(0..12, |seed| {
        let mut world = stopped_world(seed);
        for _ in 0..24 {
            let path = world.random.choice(segments(&world)).unwrap();
            let bytes = world.disk.media().content(&path).to_vec();
            // The last block is spared, since a log that has lost it has only a torn tail.
            let blocks = 1..bytes.iter().rposition(|byte| *byte != 0).unwrap() / SIZE;
            if blocks.is_empty() {
                continue;
            }
            let [from, to] = [(); 2].map(|()| world.random.usize(blocks.clone()) * SIZE);
            if bytes[from..][..SIZE] == bytes[to..][..SIZE] {
                continue;
            }
            let copied = edited(&world, &path, |bytes| bytes.copy_within(from..from + SIZE, to));
            let wiped = edited(&world, &path, |bytes| bytes[to..][..SIZE].fill(0xA5));
            let [(report, gone), (if_wiped, gone_if_wiped)] =
                [copied, wiped].map(|damaged| repair(damaged, false));
            let case = format!("{path:?}, {from} over {to}:\n{report}if wiped:\n{if_wiped}");
            assert!(if_wiped.is_sound() || !report.is_sound(), "{case}");
            assert!(gone.is_subset(&gone_if_wiped), "{gone:?} are gone after {case}");
        }
    });
}

#[test]
fn a_missing_cut_or_foreign_segment_is_refused_and_costs_only_its_own_messages() {
    for_seeds(0..12, |seed| {
        let (mut world, other) = (stopped_world(seed), stopped_world(seed + 1_000));
        let foreign = segments(&other).remove(0);
        let foreign = other.disk.media().content(&foreign).to_vec();
        for path in segments(&world) {
            let bytes = world.disk.media().content(&path).to_vec();
            let is_inside =
                |id: &MessageId| bytes.windows(8).any(|window| window == id.0.to_le_bytes());
            let missing = world.fork(world.disk.copy());
            missing.disk.media().replace(&path, None);
            let length = world.random.usize(..bytes.len());
            let cut = edited(&world, &path, |bytes| bytes.truncate(length));
            for damaged in [missing, cut, edited(&world, &path, |bytes| bytes.clone_from(&foreign))]
            {
                assert!(!starts(&damaged), "it started without {path:?}");
                let (report, gone) = repair(damaged, is_checkpointed(seed));
                assert!(!report.is_sound());
                assert!(
                    gone.first().is_none_or(is_inside) && gone.last().is_none_or(is_inside),
                    "{path:?}:\n{report}"
                );
            }
        }
    });
}

#[test]
fn without_its_checkpoint_a_folder_is_refused_and_the_log_alone_gives_every_message() {
    for_seeds(0..20, |seed| {
        let mut world = stopped_world(seed);
        let older = world.disk.media().stores[Path::new(STORE)].clone();
        world.run(1_000);
        world.rest();
        world.run(300);
        world.stop();
        let foreign = stopped_world(seed + 1_000).disk.media().stores[Path::new(STORE)].clone();
        let mut partial = world.disk.media().stores[Path::new(STORE)].clone();
        partial.pop_first();
        for store in [None, Some(older), Some(foreign), Some(partial), Some(Default::default())] {
            let damaged = world.fork(world.disk.copy());
            damaged.disk.media().stores =
                store.map(|store| (STORE.into(), store)).into_iter().collect();
            assert!(!starts(&damaged));
            let (report, gone) = repair(damaged, true);
            assert!(gone.is_empty() && report.lost.is_empty(), "{gone:?} are gone after\n{report}");
            assert!(
                report.to_string().contains("may come back")
                    && !report.to_string().contains("recovered-"),
                "{report}"
            );
        }
    });
}

#[test]
fn a_repair_that_a_power_cut_interrupts_can_be_run_again() {
    for_seeds(0..4, |seed| {
        let world = stopped_world(seed);
        let newest = segments(&world)
            .into_iter()
            .rfind(|path| path.extension().unwrap() == "segment")
            .unwrap();
        let damaged = edited(&world, &newest, |bytes| bytes.truncate(bytes.len() - 1));
        for step in 1.. {
            let mut world = damaged.fork(damaged.disk.copy());
            let at = world.disk.media().steps + step;
            world.disk.media().fault = Some((at, Fault::Stop));
            if check(&mut world, CheckMode::Repair).is_ok() {
                assert!(step > 10);
                break;
            }
            world.disk.media().stopped = false;
            world.disk.media().lose_power(&mut world.random);
            assert_eq!(repair(world, true).1, BTreeSet::new());
        }
    });
}

#[test]
fn a_folder_that_a_crash_left_checks_as_sound() {
    for_seeds(0..60, |seed| {
        let mut world = World::new(seed);
        world.run(500);
        world.plan_fault();
        while world.server.is_some() {
            world.run(1);
        }
        let report = check(&mut world, CheckMode::ReadOnly).unwrap();
        assert!(report.is_sound(), "{report}");
    });
}
