//! A commit that the device wrote to another place in its file, where its checksums hold.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use leveret::{
    broker::{Publication, State},
    model::{Exchange, ExchangeKind, Now},
    storage::{CheckMode, Offline, disk::BLOCK},
};

use crate::{
    clients::caller,
    disk::SimDisk,
    model::Contents,
    script::{Script, message},
    server::{FOLDER, LIMITS, Server, TUNING},
};

const SIZE: usize = BLOCK as usize;

/// The newest segment, and how many of its blocks are used.
fn newest(disk: &SimDisk) -> (PathBuf, usize) {
    let media = disk.media();
    let mut paths = media.files().into_iter().map(|(path, _)| path);
    let path = paths.rfind(|path| path.extension().is_some_and(|it| it == "segment")).unwrap();
    let last = media.content(&path).iter().rposition(|byte| *byte != 0).unwrap();
    (path, last / SIZE + 1)
}

/// A log with commits of one block and of two, and the blocks of each. The order of those that
/// declare and delete the exchange shows in the catalog.
fn specimen() -> (SimDisk, Vec<Range<usize>>) {
    let disk = SimDisk::default();
    let mut script = Script::on(&disk, Now::default());
    script.declare("jobs", true);
    let exchange = Exchange {
        name: "old".into(),
        kind: ExchangeKind::Fanout,
        durable: true,
        auto_delete: false,
        internal: false,
        alternate: None,
        delays: false,
    };
    let mut commits = Vec::new();
    for (number, count) in [7, 1, 7, 1, 1].into_iter().enumerate() {
        let (start, messages) = (newest(&disk).1, vec![message("jobs", &"x".repeat(1_000)); count]);
        let mut publication = Publication::new(&messages, false, &LIMITS).unwrap();
        script.call(|core| {
            core.publish(&caller(), &mut publication)?;
            match number {
                0 => core.declare_exchange(&caller(), &exchange).map(drop),
                1 => core.delete_exchange(&caller(), "old", false),
                _ => Ok(()),
            }
        });
        commits.push(start..newest(&disk).1);
    }
    assert_eq!(Vec::from_iter(commits.iter().map(Range::len)), [2, 1, 2, 1, 1]);
    (disk, commits)
}

/// What a repair leaves: the queues, and whether the exchange is there.
fn repaired(disk: &SimDisk, path: &Path, edit: impl FnOnce(&mut [u8])) -> (Contents, bool) {
    let (disk, mut bytes) = (disk.copy(), disk.media().content(path).to_vec());
    edit(&mut bytes);
    disk.media().replace(path, Some(bytes));
    let offline =
        Offline { disk: Arc::new(disk.clone()), path: FOLDER.into(), tuning: TUNING, seed: 2 };
    offline.check::<State>(CheckMode::Repair, &mut |_, _| {}).unwrap();
    let (server, contents) = Server::start(&disk, 3, Now::default()).unwrap();
    (contents, server.core.state().exchange("/", "old").is_ok())
}

#[test]
fn a_stray_commit_changes_no_catalog_and_costs_no_more_than_the_loss_of_its_blocks() {
    let (disk, commits) = specimen();
    let (path, used) = newest(&disk);
    let (whole, _) = repaired(&disk, &path, |_| {});
    assert_eq!(whole["jobs"].messages.len(), 17);

    let first_blocks = commits.iter().filter(|it| it.len() > 1).map(|it| it.start..it.start + 1);
    for stray in commits.iter().cloned().chain(first_blocks) {
        let places = commits[0].start..=(used + 1).min(TUNING.segment_bytes as usize / SIZE - 2);
        for to in places.filter(|to| *to != stray.start) {
            let (from, length) = (stray.start * SIZE, stray.len() * SIZE);
            let copied =
                repaired(&disk, &path, |it| it.copy_within(from..from + length, to * SIZE));
            let wiped = repaired(&disk, &path, |it| it[to * SIZE..][..length].fill(0xA5));
            let is_no_worse = copied.0["jobs"].messages.is_superset(&wiped.0["jobs"].messages);
            assert!(is_no_worse && copied.1 == wiped.1, "blocks {stray:?} were written at {to}");
            // Only a torn tail takes more than the messages that touch those blocks.
            let lost = 17 - copied.0["jobs"].messages.len();
            assert!(lost <= 4 * stray.len() + 1 || to + stray.len() >= used, "{stray:?} at {to}");
        }
    }
}

#[test]
fn the_messages_of_a_commit_that_is_only_in_the_wrong_place_are_saved() {
    let (disk, commits) = specimen();
    let (path, _) = newest(&disk);
    let (whole, _) = repaired(&disk, &path, |_| {});
    let (one, other) = (commits[1].start * SIZE, commits[3].start * SIZE);
    let (swapped, _) = repaired(&disk, &path, |bytes| {
        let (before, after) = bytes.split_at_mut(other);
        before[one..][..SIZE].swap_with_slice(&mut after[..SIZE]);
    });
    assert_eq!(swapped, whole);
}
