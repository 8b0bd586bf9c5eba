//! Damage to a segment: one that the checkpoint covers, or the newest.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::{
    Repair, assert_check_finds, assert_refused, cut, flip_bit,
    specimen::{LARGE, SMALL},
};
use crate::{
    client::*,
    support::files::{files, log_files},
};

/// A message in the middle of the segment that the checkpoint covers.
const OLD: u64 = 500;
/// One that came after the checkpoint, with more behind it.
const RECENT: u64 = 1_210;

/// A stopped server, the segment that has this message, and an offset within its body.
fn copy_and_find(number: u64) -> (Server, PathBuf, usize) {
    let server = LARGE.copy();
    let (segment, offset) = LARGE.find_bodies(&server).remove(&number).unwrap();
    assert_eq!(segment.extension().unwrap(), "segment");
    (server, segment, offset + 100)
}

/// Damages the segment with this message, which the start must refuse and a repair must keep.
async fn refuse_and_repair(number: u64, damage: impl FnOnce(&Path, usize)) -> Repair {
    let (mut server, segment, offset) = copy_and_find(number);
    damage(&segment, offset);
    let damaged = fs::read(&segment).ok();
    assert_refused(&mut server, &segment);

    let repair = Repair::run(&LARGE, &mut server).await;
    let name = segment.file_name().unwrap();
    let kept = files(&repair.kept_in).into_iter().find(|(path, _)| path.ends_with(name));
    assert!(kept.map(|(path, _)| fs::read(path).unwrap()) == damaged, "no true copy was kept");
    assert!(repair.lost.contains(&number));
    assert_eq!(repair.returned, BTreeSet::new());
    assert!(repair.report.contains(name.to_str().unwrap()), "{}", repair.report);
    repair
}

fn remove(segment: &Path, _: usize) {
    fs::remove_file(segment).unwrap();
}

fn replace_with_foreign(segment: &Path, _: usize) {
    let other = SMALL.copy();
    fs::copy(log_files(&other.data_dir(), "segment").pop().unwrap(), segment).unwrap();
}

/// The checkpoint knows what the segment held.
async fn an_old_segment_loses_what_is_listed(damage: fn(&Path, usize)) {
    let repair = refuse_and_repair(OLD, damage).await;
    assert_eq!(repair.listed, repair.lost);
}

/// Nothing is left that knows the ids, so the report can only say that there is a loss.
async fn the_newest_segment_is_reported_as_a_loss(damage: fn(&Path, usize)) {
    let repair = refuse_and_repair(RECENT, damage).await;
    assert!(repair.listed.is_subset(&repair.lost));
    assert!(repair.report.contains("may be lost"), "{}", repair.report);
}

#[tokio::test]
async fn a_cut_old_segment_is_refused_and_its_lost_messages_are_listed() {
    an_old_segment_loses_what_is_listed(cut).await;
}

#[tokio::test]
async fn a_missing_old_segment_is_refused_and_its_messages_are_listed() {
    an_old_segment_loses_what_is_listed(remove).await;
}

#[tokio::test]
async fn a_foreign_old_segment_is_refused_and_none_of_it_is_delivered() {
    an_old_segment_loses_what_is_listed(replace_with_foreign).await;
}

#[tokio::test]
async fn a_cut_newest_segment_is_refused() {
    the_newest_segment_is_reported_as_a_loss(cut).await;
}

#[tokio::test]
async fn a_missing_newest_segment_is_refused() {
    the_newest_segment_is_reported_as_a_loss(remove).await;
}

#[tokio::test]
async fn a_foreign_newest_segment_is_refused_and_none_of_it_is_delivered() {
    the_newest_segment_is_reported_as_a_loss(replace_with_foreign).await;
}

#[tokio::test]
async fn a_flipped_bit_after_the_checkpoint_is_refused_and_costs_one_message() {
    let repair = refuse_and_repair(RECENT, flip_bit).await;
    assert_eq!((repair.lost, repair.listed), ([RECENT].into(), [RECENT].into()));
}

/// Only the empty commit behind it tells this from a torn tail.
#[tokio::test]
async fn a_flipped_bit_in_the_very_last_message_costs_that_one_and_lists_it() {
    let last = LARGE.waiting.end - 1;
    let repair = refuse_and_repair(last, flip_bit).await;
    assert_eq!((repair.lost, repair.listed), ([last].into(), [last].into()));
}

#[tokio::test]
async fn a_flipped_bit_before_the_checkpoint_is_found_by_a_check_and_costs_one_message() {
    let (mut server, segment, offset) = copy_and_find(OLD);
    flip_bit(&segment, offset);
    assert_check_finds(&server, &segment);
    let repair = Repair::run(&LARGE, &mut server).await;
    assert_eq!((repair.lost, repair.listed), ([OLD].into(), [OLD].into()));
}

#[tokio::test]
async fn a_flipped_bit_found_at_delivery_sets_one_message_aside_and_the_others_flow() {
    let (mut server, segment, offset) = copy_and_find(OLD);
    flip_bit(&segment, offset);
    server.start_again();
    let client = Client::to(&server).await;
    assert_eq!(client.get("jobs").await.unwrap().damaged, 0);
    let others = LARGE.waiting.clone().filter(|&number| number != OLD);
    LARGE.bodies.take_all(&client, "jobs", others).await;
    assert_eq!(client.get("jobs").await.unwrap().damaged, 1);

    let (log, id) = (server.log(), LARGE.issued.ids[OLD as usize]);
    let alarm = log.lines().find(|line| line.contains(&format!("alarm: message {id} ")));
    assert!(alarm.is_some_and(|alarm| alarm.contains(segment.to_str().unwrap())), "{log}");

    let queue = crash(&mut server).await.get("jobs").await.unwrap();
    assert_eq!((queue.waiting, queue.damaged), (0, 1));
    assert!(server.terminate().success());
    assert_check_finds(&server, &segment);
}
