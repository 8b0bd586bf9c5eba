//! Damage to the real sled. The log alone is enough to salvage, so no message may be lost.

use std::{fs, path::Path};

use super::{Repair, assert_refused, cut, flip_bit, specimen::SMALL};
use crate::{client::*, support::files::files};

/// Gets a file and its length.
type Damage = fn(&Path, usize);

async fn assert_refused_and_repaired(server: &mut Server) {
    let sled = server.data_dir().join("checkpoint");
    assert_refused(server, &sled);
    let had_files = !files(&sled).is_empty();
    let repair = Repair::run(&SMALL, server).await;
    assert_eq!((repair.lost, repair.listed), Default::default());
    assert!(repair.returned.is_empty() || repair.report.contains("may come back"));
    assert_eq!(!files(&repair.kept_in.join("checkpoint")).is_empty(), had_files);
}

/// Does each damage to each of sled's files that has contents. Some of those are no longer in use.
async fn damage_each_file(damages: &[(&str, Damage)]) {
    let mut refusals = 0;
    for (name, length) in SMALL.image.files_in("checkpoint").filter(|(_, length)| *length > 0) {
        for (what, damage) in damages {
            println!("{} of {length} bytes: {what}", name.display());
            let mut server = SMALL.copy();
            damage(&server.data_dir().join(name), length as usize);
            if server.try_start().is_ok() {
                // Opening rewrites sled's files, so a loss might show only at the next start.
                let client = crash(&mut server).await;
                assert_eq!(client.counts("jobs").await, (SMALL.waiting.clone().count() as u64, 0));
                SMALL.bodies.take_all(&client, "jobs", SMALL.waiting.clone()).await;
            } else {
                refusals += 1;
                assert_refused_and_repaired(&mut server).await;
            }
        }
    }
    assert!(refusals > 0, "none of that damage reached the checkpoint");
}

#[tokio::test]
async fn a_flipped_bit_in_any_of_its_files_is_harmless_or_refused_and_repaired() {
    damage_each_file(&[
        ("the first byte", |path, _| flip_bit(path, 0)),
        // The high end of a frame's length.
        ("the sixth byte", |path, length| flip_bit(path, 5.min(length - 1))),
        ("the middle byte", |path, length| flip_bit(path, length / 2)),
        ("the last byte", |path, length| flip_bit(path, length - 1)),
    ])
    .await;
}

#[tokio::test]
async fn a_cut_in_any_of_its_files_is_harmless_or_refused_and_repaired() {
    damage_each_file(&[
        ("cut to nothing", |path, _| cut(path, 0)),
        ("cut by a byte", |path, length| cut(path, length - 1)),
    ])
    .await;
}

#[tokio::test]
async fn the_loss_of_any_of_its_files_is_harmless_or_refused_and_repaired() {
    damage_each_file(&[("removed", |path, _| fs::remove_file(path).unwrap())]).await;
}

#[tokio::test]
async fn the_loss_of_its_empty_files_is_harmless() {
    let mut server = SMALL.copy();
    let empty = SMALL.image.files_in("checkpoint").filter(|(_, length)| *length == 0);
    let removed = empty.map(|(name, _)| fs::remove_file(server.data_dir().join(name)).unwrap());
    assert!(removed.count() > 0);
    server.start_again();
    SMALL.bodies.take_all(&crash(&mut server).await, "jobs", SMALL.waiting.clone()).await;
}

#[tokio::test]
async fn a_lost_sled_is_refused_and_rebuilt_from_the_log() {
    let mut server = SMALL.copy();
    fs::remove_dir_all(server.data_dir().join("checkpoint")).unwrap();
    assert_refused_and_repaired(&mut server).await;
}

#[tokio::test]
async fn an_older_sled_is_refused_and_rebuilt_from_the_log() {
    let mut server = SMALL.copy();
    let sled = server.data_dir().join("checkpoint");
    fs::remove_dir_all(&sled).unwrap();
    SMALL.older_sled.write_to(&sled);
    assert_refused_and_repaired(&mut server).await;
}
