//! A 512 MiB volume and default settings: filled by publishers, or by something else.

use std::{fs, ops::Range};

use crate::{
    client::*,
    command::{check, succeeds},
    support::{bodies::Bodies, files::log_files},
    volume::{Volume, fill_with},
};

const VOLUME_MIB: u64 = 512;
pub const JOBS: Bodies = Bodies(KIB);
/// 100 MiB.
const BACKLOG: Range<u64> = 0..102_400;

pub async fn start_on(volume: &Volume, queues: &[&str]) -> (Server, Client) {
    let mut server = volume.server();
    server.start_again();
    let client = Client::to(&server).await;
    // A full disk refuses declarations too.
    for queue in queues.iter().chain(&["probe"]) {
        client.declare(queue).await;
    }
    (server, client)
}

/// False if the disk is full. Any other refusal fails the test.
async fn is_taken(client: &Client, messages: Vec<Message>) -> bool {
    let answer = client.publish(messages).await;
    let is_taken = answer.is_ok();
    if !is_taken {
        let sentence = assert_refused(answer, Code::ResourceExhausted, "DISK_FULL");
        assert!(sentence.contains("disk is nearly full"), "{sentence}");
    }
    is_taken
}

/// Publishes from the number `first` on, to the queues in turn. Returns the first that was refused.
pub async fn fill(client: &Client, bodies: Bodies, queues: &[&str], first: u64) -> u64 {
    let in_a_request = MIB / bodies.0;
    for start in (first..first + (VOLUME_MIB << 20) / bodies.0 as u64).step_by(in_a_request) {
        let message = |n| Message::to_queue(queues[n as usize % queues.len()], bodies.body(n));
        if !is_taken(client, (start..).take(in_a_request).map(message).collect()).await {
            return start;
        }
    }
    panic!("the server confirmed more than the volume holds");
}

async fn publish_backlog(client: &Client) {
    for start in BACKLOG.step_by(1024) {
        client.publish(JOBS.messages("jobs", start..start + 1024)).await.unwrap();
    }
}

/// The request is larger than any that was refused, so that it cannot slip into what was left.
pub async fn until_publishing_resumes(client: &Client) {
    let probe = || JOBS.messages("probe", 0..8192);
    until("publishing resumes", async || is_taken(client, probe()).await).await;
    JOBS.take_all(client, "probe", 0..8192).await;
}

/// One commit for each, so the log grows by a block for every ack.
async fn ack_one_at_a_time(client: &Client, queue: &str, numbers: impl Iterator<Item = u64>) {
    let mut consumer = client.consume(subscription(queue, 1)).await;
    for number in numbers {
        let [delivery] = consumer.take().await;
        assert_eq!(JOBS.number(&delivery), number);
        assert_eq!(consumer.settle([ack(&delivery)]).await, [Applied]);
    }
    consumer.close().await;
}

pub fn stop_and_check(mut server: Server) {
    assert!(server.terminate().success(), "{}", server.log());
    succeeds(check(&server));
}

async fn holds_then_refuses_drains_and_resumes(least_mib: usize, bodies: Bodies) {
    let volume = Volume::ext4(VOLUME_MIB);
    let (mut server, client) = start_on(&volume, &["jobs"]).await;
    let count = fill(&client, bodies, &["jobs"], 0).await;
    let mib = count as usize * bodies.0 / MIB;
    println!("the volume holds {mib} MiB of {}-byte bodies", bodies.0);
    assert!(server.log().contains("alarm: the disk is nearly full"), "{}", server.log());

    let client = crash(&mut server).await;
    bodies.take_all(&client, "jobs", 0..count).await;
    until_publishing_resumes(&client).await;
    stop_and_check(server);
    assert!(mib >= least_mib, "the volume holds only {mib} MiB");
}

/// Short of 350 MiB, because each message takes about 45 bytes besides its body.
#[tokio::test]
#[ignore = "needs root"]
async fn the_volume_holds_315_mib_of_256_byte_bodies() {
    holds_then_refuses_drains_and_resumes(315, Bodies(256)).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn the_volume_holds_350_mib_of_1_kib_bodies() {
    holds_then_refuses_drains_and_resumes(350, Bodies(KIB)).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn the_volume_holds_350_mib_of_64_kib_bodies() {
    holds_then_refuses_drains_and_resumes(350, Bodies(64 * KIB)).await;
}

#[tokio::test]
#[ignore = "needs root"]
async fn acks_purge_delete_and_compaction_go_on_while_publishes_are_refused() {
    /// A block of log for each is more than the reserve, so checkpoints must win that back.
    const SINGLE_ACKS: u64 = 16_000;
    let volume = Volume::ext4(VOLUME_MIB);
    let (mut server, client) = start_on(&volume, &["kept", "purged", "deleted"]).await;
    // Every segment has some of each queue, so only compaction can free one.
    let first_fill = fill(&client, JOBS, &["kept", "purged", "purged", "deleted"], 0).await;
    ack_one_at_a_time(&client, "kept", (0..4 * SINGLE_ACKS).step_by(4)).await;

    assert_eq!(client.purge("purged").await.unwrap(), first_fill / 2);
    until_publishing_resumes(&client).await;
    assert!(!log_files(&server.data_dir(), "pack").is_empty());

    let second_fill = fill(&client, JOBS, &["deleted"], first_fill).await;
    assert_eq!(client.delete("deleted").await.unwrap(), first_fill / 4 + second_fill - first_fill);
    until_publishing_resumes(&client).await;

    let client = crash(&mut server).await;
    assert_eq!(client.counts("purged").await, (0, 0));
    client.assert_no_queue("deleted").await;
    JOBS.take_all(&client, "kept", (4 * SINGLE_ACKS..first_fill).step_by(4)).await;
    stop_and_check(server);
}

#[tokio::test]
#[ignore = "needs root"]
async fn compaction_gets_going_with_less_free_space_than_a_whole_pack() {
    let volume = Volume::ext4(VOLUME_MIB);
    let (server, client) = start_on(&volume, &["kept", "purged"]).await;
    let count = fill(&client, JOBS, &["kept", "purged", "purged"], 0).await;
    let filler = volume.path().join("filler");
    fill_with(&filler);
    let filler = fs::File::options().write(true).open(filler).unwrap();
    filler.set_len(filler.metadata().unwrap().len().saturating_sub(12 * MIB as u64)).unwrap();

    client.purge("purged").await.unwrap();
    until_publishing_resumes(&client).await;
    JOBS.take_all(&client, "kept", (0..count).step_by(3)).await;
    stop_and_check(server);
}

#[tokio::test]
#[ignore = "needs root"]
async fn the_server_starts_again_and_again_and_drains_on_a_disk_that_another_file_has_filled() {
    const STARTS: u64 = 12;
    const ACKS_PER_START: u64 = 200;
    let volume = Volume::ext4(VOLUME_MIB);
    let (mut server, client) = start_on(&volume, &["jobs"]).await;
    publish_backlog(&client).await;
    server.kill();
    let filler = volume.path().join("filler");
    fill_with(&filler);
    assert_eq!(rustix::fs::statvfs(volume.path()).unwrap().f_bavail, 0);

    server.start_again();
    for start in 0..STARTS {
        let client = Client::to(&server).await;
        assert!(!is_taken(&client, JOBS.messages("jobs", 0..1024)).await);
        let numbers = start * ACKS_PER_START..(start + 1) * ACKS_PER_START;
        ack_one_at_a_time(&client, "jobs", numbers).await;
        if start % 2 == 0 { server.crash_and_restart() } else { server.restart() }
    }
    let client = Client::to(&server).await;
    JOBS.take_all(&client, "jobs", STARTS * ACKS_PER_START..BACKLOG.end).await;
    until_publishing_resumes(&client).await;
    assert!(filler.exists());
    stop_and_check(server);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_disk_that_fills_under_a_running_server_stops_only_publishing_and_only_until_it_is_freed()
{
    const SINGLE_ACKS: u64 = 6_000;
    let volume = Volume::ext4(VOLUME_MIB);
    let (server, client) = start_on(&volume, &["jobs"]).await;
    publish_backlog(&client).await;
    let filler = volume.path().join("filler");
    let filling = tokio::task::spawn_blocking({
        let filler = filler.clone();
        move || fill_with(&filler)
    });
    let end = fill(&client, JOBS, &["jobs"], BACKLOG.end).await;
    filling.await.unwrap();

    ack_one_at_a_time(&client, "jobs", 0..SINGLE_ACKS).await;
    JOBS.take(&client, "jobs", SINGLE_ACKS..BACKLOG.end / 4).await;
    let end = fill(&client, JOBS, &["jobs"], end).await;
    fs::remove_file(filler).unwrap();
    until_publishing_resumes(&client).await;
    JOBS.take_all(&client, "jobs", BACKLOG.end / 4..end).await;
    stop_and_check(server);
}
