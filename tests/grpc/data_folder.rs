//! The data folder: its lock, its format, what else may be in it, and its size.

use std::{fs, path::PathBuf};

use crate::{client::*, support::files::files};

#[tokio::test]
async fn a_second_server_on_a_folder_is_refused_and_the_first_goes_on() {
    let (mut server, client) = start_with_jobs(&["a"]).await;
    let log = server.refusal_to_start("127.0.0.1:0");
    assert!(log.contains("in use") && log.contains(server.data_dir().to_str().unwrap()), "{log}");
    client.send("jobs", &["b"]).await;
    assert_eq!(bodies(&crash(&mut server).await.drain("jobs").await), ["a", "b"]);
}

#[tokio::test]
async fn a_newer_format_is_refused_by_name_and_left_as_it_is() {
    let (mut server, _client) = start_with_jobs(&["a"]).await;
    server.kill();
    let marker = server.data_dir().join("FORMAT");
    let current = fs::read_to_string(&marker).unwrap();
    fs::write(&marker, current.replacen("format 1", "format 999", 1)).unwrap();
    let before = files(&server.data_dir());
    let log = server.refusal_to_start("127.0.0.1:0");
    assert!(log.contains("format 999") && log.contains("newer"), "{log}");
    assert_eq!(files(&server.data_dir()), before);

    fs::write(&marker, current).unwrap();
    server.start_again();
    assert_eq!(bodies(&Client::to(&server).await.drain("jobs").await), ["a"]);
}

#[tokio::test]
async fn foreign_files_in_the_folder_are_left_alone() {
    let mut server = Server::stopped();
    let foreign = ["lost+found/#12", ".gitignore", "notes.txt", "log/1.segment.bak"];
    let foreign = foreign.map(|name| server.data_dir().join(name));
    for path in &foreign {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "foreign").unwrap();
    }
    server.start_again();
    let client = Client::to(&server).await;
    client.declare("jobs").await;
    client.send("jobs", &["a"]).await;
    assert_eq!(bodies(&crash(&mut server).await.drain("jobs").await), ["a"]);
    for path in foreign {
        assert_eq!(fs::read_to_string(path).unwrap(), "foreign");
    }
}

#[tokio::test]
async fn a_start_that_was_killed_before_sled_made_its_next_log_loses_nothing() {
    let (mut server, _client) = start_with_jobs(&["a"]).await;
    server.restart();
    server.kill();
    let is_new_log = |(path, length): &(PathBuf, u64)| {
        *length == 0 && path.file_name().unwrap().to_str().unwrap().starts_with("log_")
    };
    let sled_files = files(&server.data_dir().join("checkpoint"));
    fs::remove_file(sled_files.into_iter().find(is_new_log).unwrap().0).unwrap();

    // Left to itself, sled would delete its only snapshot in this start, and miss it in the next.
    server.start_again();
    assert_eq!(bodies(&crash(&mut server).await.drain("jobs").await), ["a"]);
}

#[tokio::test]
async fn the_folder_follows_the_backlog_however_messages_leave_and_keeps_a_held_job() {
    const BACKLOG_MIB: usize = 128;
    let (mut server, client) = start_with_jobs(&["held"]).await;
    let held = client.pull("jobs").await;
    let mib_on_disk = || files(&server.data_dir()).iter().map(|file| file.1).sum::<u64>() >> 20;
    let eight_mib = vec![sized("flow", 64 * KIB); 128];
    for way_out in ["ack", "purge", "delete"] {
        client.declare("flow").await;
        for _ in 0..BACKLOG_MIB / 8 {
            client.publish(eight_mib.clone()).await.unwrap();
        }
        assert!(mib_on_disk() >= BACKLOG_MIB as u64);
        let removed = match way_out {
            "ack" => client.drain("flow").await.len() as u64,
            "purge" => client.purge("flow").await.unwrap(),
            _ => client.delete("flow").await.unwrap(),
        };
        assert_eq!(removed as usize, BACKLOG_MIB * 16);
        let what = format!("the folder shrinks after the {way_out}");
        until(&what, async || mib_on_disk() < BACKLOG_MIB as u64).await;
    }

    let client = crash(&mut server).await;
    client.settle([release(&held)]).await;
    assert_eq!(bodies(&client.drain("jobs").await), ["held"]);
}
