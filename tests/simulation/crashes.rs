//! The promises, through crashes, failed writes and full disks.

use crate::{disk::Fault, for_seeds, world::World};

#[test]
fn random_clients_and_random_faults_break_no_promise() {
    for_seeds(0..300, |seed| {
        let mut world = World::new(seed);
        world.faults = seed % 8 > 0;
        if world.faults {
            world.plan_fault();
        }
        world.run(4_000);
        world.drain();
        assert!(world.faults || world.clients.refused_for_space == 0, "the disk always had room");
    });
}

#[test]
fn a_crash_at_any_step_of_the_disk_breaks_no_promise() {
    const STEPS: usize = 900;
    for_seeds(0..3, |seed| {
        let mut whole = World::new(seed);
        whole.run(STEPS);
        let disk_steps = whole.disk.media().steps;
        for step in 1..=disk_steps {
            for fault in [Fault::Stop, Fault::Error] {
                let mut world = World::new(seed);
                world.disk.media().fault = Some((step, fault));
                // Every other run is struck again, most often during its recovery.
                world.faults = step % 2 == 0;
                world.run(STEPS);
                world.drain();
            }
        }
    });
}

#[test]
fn a_small_disk_refuses_publishes_and_still_drains() {
    let refused = std::sync::atomic::AtomicUsize::new(0);
    for_seeds(0..60, |seed| {
        let mut world = World::new(seed);
        world.leave_room_for(2 + seed % 4);
        world.faults = true;
        world.plan_fault();
        world.run(4_000);
        world.drain();
        refused.fetch_add(world.clients.refused_for_space, std::sync::atomic::Ordering::Relaxed);
    });
    assert!(refused.into_inner() > 0, "no disk was ever full");
}

#[test]
fn the_server_starts_and_drains_on_a_disk_that_something_else_filled() {
    for_seeds(0..60, |seed| {
        let mut world = World::new(seed);
        world.run(2_000);
        world.settle();
        if seed % 2 == 0 {
            world.stop();
        }
        let used = world.disk.media().used();
        world.disk.media().capacity = Some(used);
        world.drain();
    });
}

#[test]
fn a_seed_always_gives_the_same_run() {
    let run = || {
        let mut world = World::new(7);
        world.faults = true;
        world.plan_fault();
        world.run(3_000);
        let media = world.disk.media();
        let files: Vec<_> =
            media.files().into_iter().map(|(path, _)| media.content(&path).to_vec()).collect();
        (media.steps, files)
    };
    assert!(run() == run());
}
