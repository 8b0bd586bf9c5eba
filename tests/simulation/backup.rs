//! A backup is one moment of a busy server, and restores to a folder that breaks no promise.

use std::sync::atomic::{AtomicUsize, Ordering};

use leveret::{
    broker::State,
    storage::{Backup, StorageError},
};
use tokio::sync::oneshot;

use crate::{
    disk::{Fault, SimDisk},
    for_seeds,
    world::World,
};

fn begin(world: &mut World) -> Backup {
    let server = world.server.as_mut().unwrap();
    let (request, mut reply) = oneshot::channel();
    server.core.request_backup(request);
    while reply.is_empty() {
        assert!(server.step_all(world.now).unwrap(), "the backup never started");
    }
    reply.try_recv().unwrap().unwrap()
}

/// Returns the backup, and an empty disk whose clients have seen all that the original went on to do.
fn back_up_while_busy(seed: u64) -> (Vec<u8>, World) {
    let mut world = World::new(seed);
    world.run(1_500);
    let mut restored = world.fork(SimDisk::default());
    let mut bytes = Vec::new();
    for frame in begin(&mut world) {
        bytes.extend(frame.unwrap());
        world.run(100);
    }
    world.stop();
    // With the clock set back, both histories would go on from the same ids.
    world.now.wall.seconds -= 3_600;
    world.run(500);
    world.stop();
    (restored.now, restored.clients.witness) = (world.now, world.clients.witness);
    restored.clients.witness.forget_settlements();
    (bytes, restored)
}

#[test]
fn a_restore_has_what_was_confirmed_and_repeats_no_id_or_receipt() {
    for_seeds(0..40, |seed| {
        let (bytes, mut world) = back_up_while_busy(seed);
        world.offline().restore(&bytes[..], &mut State::default()).unwrap();
        world.disk.media().lose_power(&mut world.random);
        world.run(500);
        world.drain();
    });
}

#[test]
fn a_damaged_or_interrupted_restore_never_starts_and_can_be_run_again() {
    for_seeds(0..30, |seed| {
        let (bytes, mut world) = back_up_while_busy(seed);
        let (mut given, at) = (bytes.clone(), world.random.usize(100..bytes.len()));
        match seed % 3 {
            0 => given.truncate(at),
            1 => given[at] ^= 1,
            _ => world.disk.media().fault = Some((world.random.u64(8..20), Fault::Stop)),
        }
        assert!(world.offline().restore(&given[..], &mut State::default()).is_err());
        world.disk.media().stopped = false;
        world.disk.media().lose_power(&mut world.random);
        assert!(matches!(world.start(), Err(StorageError::UnfinishedRestore(_))));

        world.offline().restore(&bytes[..], &mut State::default()).unwrap();
        let again = world.offline().restore(&bytes[..], &mut State::default());
        assert!(matches!(again, Err(StorageError::NotEmpty(_))));
        world.drain();
    });
}

#[test]
fn a_stalled_backup_gives_way_to_a_full_disk_or_stays_whole() {
    let gave_way = AtomicUsize::new(0);
    for_seeds(0..20, |seed| {
        let mut world = World::new(seed);
        world.run(1_500);
        let mut restored = world.fork(SimDisk::default());
        let stalled = begin(&mut world);
        let used = world.disk.media().used();
        world.disk.media().capacity = Some(used);
        world.consume_all();
        match stalled.collect::<Result<Vec<_>, _>>() {
            Err(StorageError::BackupGaveWay) => _ = gave_way.fetch_add(1, Ordering::Relaxed),
            frames => {
                restored
                    .offline()
                    .restore(&frames.unwrap().concat()[..], &mut State::default())
                    .unwrap();
                restored.drain();
            }
        }
        world.drain();
    });
    assert!(gave_way.into_inner() > 0);
}
