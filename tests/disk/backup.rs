//! `leveret backup` from a busy server, and `leveret restore`.

use std::{cell::Cell, fs, path::PathBuf, process::Command};

use crate::{
    client::*,
    command::{backup, check, fails, restore, succeeds},
    numbered::Issued,
    support::{
        bodies::Bodies,
        files::files,
        process::{Process, scratch_folder},
    },
};

const JOBS: Bodies = Bodies(8 * KIB);
/// Messages in each request. Half as many are acked after it.
const BATCH: u64 = 64;
/// Enough for rolls and a checkpoint.
const REQUESTS_BEFORE: u64 = 120;
/// Bounds the folder's size, however slow the backup is.
const MOST_REQUESTS: u64 = 1_000;

/// Runs `copy` while a server is busy, and compares the folder that it makes with the original.
async fn copy_under_load(copy: impl FnOnce(&Server, &Server) -> Box<dyn FnOnce() + Send>) {
    let (original, client) = start_with_jobs(&[]).await;
    client.bind("amq.topic", "jobs.#", "jobs").await;
    let mut restored = Server::stopped();
    let (mut issued, published, acked) = (Issued::default(), Cell::new(0), Cell::new(0));
    let mut step = async || {
        let numbers = published.get()..published.get() + BATCH;
        issued.ids.extend(client.publish(JOBS.messages("jobs", numbers.clone())).await.unwrap());
        published.set(numbers.end);
        let request = PullRequest { max_messages: BATCH as u32 / 2, ..long_poll("jobs") };
        let deliveries = client.try_pull(request).await.unwrap().deliveries;
        issued.add_receipts(&deliveries);
        client.settle(deliveries.iter().map(ack)).await;
        acked.set(acked.get() + deliveries.len() as u64);
    };
    for _ in 0..REQUESTS_BEFORE {
        step().await;
    }
    let (published_before, acked_before) = (published.get(), acked.get());
    let copying = tokio::task::spawn_blocking(copy(&original, &restored));
    while !copying.is_finished() && published.get() < MOST_REQUESTS * BATCH {
        step().await;
    }
    copying.await.unwrap();
    // The original goes on to give out ids and receipts that the backup knows nothing of.
    step().await;
    let rest = client.drain("jobs").await;
    assert_eq!(JOBS.numbers(&rest), Vec::from_iter(acked.get()..published.get()));
    issued.add_receipts(&rest);

    succeeds(check(&restored));
    restored.start_again();
    let client = Client::to(&restored).await;
    let deliveries = issued.drain_without_repeats(&client).await;
    let numbers = JOBS.numbers(&deliveries);
    let (first, end) = (numbers[0], numbers[numbers.len() - 1] + 1);
    assert_eq!(numbers, Vec::from_iter(first..end));
    assert!(end >= published_before && end % BATCH == 0, "it ends at {end}");
    // A copy of one instant lies between two steps, or within one.
    let acked_by = |published: u64| published / 2;
    assert!(first >= acked_before && first <= acked_by(end), "it has {first}..{end}");
    assert!(
        deliveries.iter().zip(numbers).all(|(it, number)| it.id == issued.ids[number as usize])
    );
    client.publish([routed("amq.topic", "jobs.new", "the binding is there")]).await.unwrap();
}

#[tokio::test]
async fn a_backup_file_from_a_busy_server_restores_one_instant_and_repeats_no_id_or_receipt() {
    let folder = scratch_folder();
    let file = folder.path().join("backup");
    copy_under_load(|original, restored| {
        let commands = [backup(original, &file), restore(restored, &file)];
        Box::new(|| _ = commands.map(succeeds))
    })
    .await;
}

#[tokio::test]
async fn a_backup_from_a_busy_server_can_be_piped_into_a_restore() {
    copy_under_load(|original, restored| {
        let (from, to) = (backup(original, "-"), restore(restored, "-"));
        Box::new(|| pipe(from, to))
    })
    .await;
}

fn pipe(mut from: Command, mut to: Command) {
    let (folder, (reader, writer)) = (scratch_folder(), std::io::pipe().unwrap());
    from.stdout(writer);
    to.stdin(reader);
    let mut sender = Process::spawn_redirected(from, &folder.path().join("errors"));
    succeeds(to);
    assert!(sender.wait().success());
}

/// A running server with the jobs "a" and "b", and a backup of it.
async fn backed_up() -> (Server, PathBuf) {
    let (server, _client) = start_with_jobs(&["a", "b"]).await;
    let file = server.data_dir().with_file_name("backup");
    succeeds(backup(&server, &file));
    (server, file)
}

#[tokio::test]
async fn a_restore_refuses_a_folder_that_is_in_use_or_has_data() {
    let (mut server, file) = backed_up().await;
    Client::to(&server).await.send("jobs", &["c"]).await;
    let said = fails(restore(&server, &file));
    assert!(said.contains("in use"), "{said}");

    assert!(server.terminate().success());
    let before = files(&server.data_dir());
    let said = fails(restore(&server, &file));
    assert!(said.contains("already has data"), "{said}");
    assert_eq!(files(&server.data_dir()), before);
    server.start_again();
    assert_eq!(bodies(&Client::to(&server).await.drain("jobs").await), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_damaged_backup_is_refused_and_no_server_starts_on_half_of_it() {
    let (_original, file) = backed_up().await;
    let (whole, damaged) = (fs::read(&file).unwrap(), file.with_extension("damaged"));
    let flipped = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 1;
        bytes
    };
    let refuses = |server: &Server, bytes: Vec<u8>| {
        fs::write(&damaged, bytes).unwrap();
        let said = fails(restore(server, &damaged));
        assert!(said.contains("the backup cannot be restored"), "{said}");
    };
    let mut server = Server::stopped();
    for bytes in [Vec::new(), flipped(0), b"this is no backup at all".to_vec()] {
        refuses(&server, bytes);
        assert_eq!(files(&server.data_dir()), []);
    }
    for at in [whole.len() / 3, whole.len() / 2, whole.len() - 1] {
        for bytes in [flipped(at), whole[..at].to_vec()] {
            refuses(&server, bytes);
            let said = server.try_start().unwrap_err();
            assert!(said.contains("did not finish"), "{said}");
        }
    }

    succeeds(restore(&server, &file));
    server.start_again();
    assert_eq!(bodies(&Client::to(&server).await.drain("jobs").await), ["a", "b"]);
}
