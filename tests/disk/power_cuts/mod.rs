//! Real power cuts: ext4 is stopped without flushing its journal, and mounted again.
//!
//! That loses the page cache and uncommitted metadata. The device's own cache survives, so writes
//! that a device drops or reorders are left to the simulation. `SEED=n` repeats a run's choices.

mod catalog;
mod moment;

use std::{
    fs::{self, File},
    time::Duration,
};

use catalog::Catalog;
use fastrand::Rng;
use moment::{Moment, Watch};
use rustix::process::Signal;

use crate::{
    client::*,
    command::{check, succeeds},
    support::{
        files::allocated_bytes,
        ledger::{Load, QUEUES},
        seeded_rng,
    },
    volume::Volume,
};

const ROUNDS: usize = 6;
/// Each comes once in a round. `None` is a cut after a random amount of load.
const MOMENTS: [Option<Moment>; 8] = [
    None,
    Some(Moment::Roll),
    Some(Moment::SledWrite),
    None,
    Some(Moment::Compaction),
    Some(Moment::CatalogCopy),
    Some(Moment::SledCommit),
    Some(Moment::Freeing),
];
/// What a server may say once its disk has failed.
const EXCUSES: &[&str] = &["OUTCOME_UNKNOWN", "SHUTTING_DOWN"];

#[test]
#[ignore = "needs root"]
fn a_cut_loses_a_file_that_was_not_synced_and_keeps_one_that_was() {
    let volume = Volume::ext4(64);
    let [synced, unsynced] = ["synced", "unsynced"].map(|name| volume.path().join(name));
    // Any process on the machine may happen to sync everything just then.
    let is_ever_lost = (0..10).any(|round| {
        let text = format!("round {round}");
        fs::write(&synced, &text).unwrap();
        File::open(&synced).unwrap().sync_all().unwrap();
        fs::write(&unsynced, &text).unwrap();
        volume.power_switch()();
        volume.power_on();
        assert_eq!(fs::read_to_string(&synced).unwrap(), text);
        fs::read_to_string(&unsynced).ok() != Some(text)
    });
    assert!(is_ever_lost, "a cut loses nothing, so it proves nothing");
}

#[tokio::test]
#[ignore = "needs root"]
async fn no_promise_is_broken_by_repeated_power_cuts_under_load() {
    let mut rng = seeded_rng();
    let volume = Volume::ext4(2048);
    let mut server = volume.server();
    server.start_again();
    let load = Load::new(&Client::to(&server).await, rng.fork(), EXCUSES).await;
    let mut catalog = Catalog::new(rng.fork());

    for (cuts, moment) in MOMENTS.repeat(ROUNDS).into_iter().enumerate() {
        println!("a cut at {moment:?}");
        let client = Client::to(&server).await;
        catalog.compare(&client).await;
        if cuts % MOMENTS.len() == 0 {
            until_waste_is_won_back(&server, &client).await;
        }
        let cut = async {
            let (switch, delay) = (volume.power_switch(), random_delay(&mut rng));
            let Some(moment) = moment else {
                load.until_confirmed(1 << rng.u8(..25)).await;
                return switch();
            };
            let cut_soon = move || {
                std::thread::sleep(delay);
                switch();
            };
            Watch::new(&server.data_dir()).at(moment, cut_soon).await;
        };
        let changes = catalog.change_until_broken(&client, &load);
        load.run(&client, async { _ = tokio::join!(cut, changes) }).await;
        server.wait_for_failure();
        volume.power_on();

        match rng.u8(..4) {
            0 => _ = succeeds(check(&server)),
            1 | 2 => cut_while_starting(&volume, &mut server, rng.usize(1..30), &mut rng),
            _ => {}
        }
        server.start_again();
    }

    catalog.compare(&Client::to(&server).await).await;
    assert!(server.terminate().success());
    succeeds(check(&server));
    server.start_again();
    load.finish(&mut server).await;
    assert!(server.terminate().success());
    succeeds(check(&server));
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_cut_in_the_very_first_start_leaves_a_folder_that_works() {
    let mut rng = seeded_rng();
    let volume = Volume::ext4(512);
    let mut server = volume.server();
    for changes in (1..120).step_by(4) {
        fs::create_dir(server.data_dir()).unwrap();
        File::open(volume.path()).unwrap().sync_all().unwrap();
        cut_while_starting(&volume, &mut server, changes + rng.usize(..4), &mut rng);
        server.start_again();
        let client = Client::to(&server).await;
        client.declare("jobs").await;
        client.send("jobs", &["a"]).await;

        cut(&volume, &mut server);
        server.start_again();
        assert_eq!(bodies(&Client::to(&server).await.drain("jobs").await), ["a"]);
        server.kill();
        fs::remove_dir_all(server.data_dir()).unwrap();
    }
}

/// The cuts break off most compactions. Given some peace, the server must make up for them.
async fn until_waste_is_won_back(server: &Server, client: &Client) {
    let mut live = 0;
    for queue in QUEUES {
        live += client.get(queue).await.unwrap().waiting_bytes;
    }
    let is_small = async || allocated_bytes(&server.data_dir()) <= 2 * live + 256 * MIB as u64;
    until("the folder follows the backlog again", is_small).await;
}

/// Cuts once the start has changed its folder this many times, or is done.
fn cut_while_starting(volume: &Volume, server: &mut Server, changes: usize, rng: &mut Rng) {
    let (mut watch, switch) = (Watch::new(&server.data_dir()), volume.power_switch());
    server.launch();
    let seen = watch.until_changes(changes, &server.ready_file());
    std::thread::sleep(random_delay(rng));
    switch();
    println!("a cut in a start, after {seen} of {changes} changes");
    server.stop_with(Signal::KILL);
    volume.power_on();
}

fn cut(volume: &Volume, server: &mut Server) {
    volume.power_switch()();
    server.stop_with(Signal::KILL);
    volume.power_on();
}

/// From nothing to a few syncs, so that cuts spread over the steps that follow a moment.
fn random_delay(rng: &mut Rng) -> Duration {
    let longest = 1 << rng.u8(..13);
    Duration::from_micros(rng.u64(..longest))
}
