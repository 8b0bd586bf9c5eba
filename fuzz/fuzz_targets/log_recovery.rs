//! Damage to a real data folder, on the simulation's disk. A start refuses it or has everything, and
//! a repair leaves a folder that starts. The simulation's model checks each delivery.

#![no_main]
#![allow(dead_code)]

#[path = "../../tests/simulation/clients/mod.rs"]
mod clients;
#[path = "../../tests/simulation/disk.rs"]
mod disk;
#[path = "../../tests/simulation/loading.rs"]
mod loading;
#[path = "../../tests/simulation/model.rs"]
mod model;
#[path = "../../tests/simulation/server.rs"]
mod server;
#[path = "../../tests/simulation/witness.rs"]
mod witness;
#[path = "../../tests/simulation/world.rs"]
mod world;

use std::time::Duration;

use leveret::{
    broker::State,
    storage::{CheckMode, disk::BLOCK},
};
use world::World;

thread_local! {
    static STOPPED: World = {
        let mut world = World::new(1);
        world.run(600);
        world.stop();
        world
    };
}

/// Which file, what to do to it, the block and the offset in it, and a value.
type Edit = [u8; 6];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut damaged = STOPPED.with(|world| world.fork(world.disk.copy()));
    bytes.as_chunks().0.iter().take(8).for_each(|edit| apply(&damaged, *edit));

    let mut started = damaged.fork(damaged.disk.copy());
    if let Err(error) = started.start() {
        assert!(error.is_damage(), "{error}");
    }
    damaged.pass(Duration::from_secs(60));
    damaged.offline().check::<State>(CheckMode::Repair, &mut |_, _| {}).unwrap();
    damaged.start_afresh();
    damaged.drain();
});

/// The end of the newest segment is spared: a log that lost it and its witness is a torn tail.
fn apply(world: &World, [file, kind, block, high, low, value]: Edit) {
    let mut files = world.disk.media().files();
    files.retain(|(path, _)| path.extension().is_some_and(|it| it == "segment" || it == "pack"));
    let (path, _) = &files[usize::from(file) % files.len()];
    let mut bytes = world.disk.media().content(path).to_vec();
    let used = bytes.iter().rposition(|byte| *byte != 0).unwrap_or(0) / BLOCK as usize;
    let block = usize::from(block) % used.max(1) * BLOCK as usize;
    let at = block + usize::from(u16::from_be_bytes([high, low])) % BLOCK as usize;
    let rest_of_block = at..block + BLOCK as usize;
    match kind % 4 {
        0 => bytes[at] ^= value,
        1 => bytes[rest_of_block].fill(value),
        2 => bytes[rest_of_block].rotate_left(1),
        _ => bytes.copy_within(
            block..block + BLOCK as usize,
            usize::from(value) % used.max(1) * BLOCK as usize,
        ),
    }
    world.disk.media().replace(path, Some(bytes));
}
