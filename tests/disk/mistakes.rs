//! Slips that people make with folders and backups. None may cost data, or pass in silence.

use std::{
    fs::{self, File},
    os::unix::fs::{FileExt, chown, symlink},
};

use crate::{
    client::*,
    command::{backup, check, fails, restore, succeeds},
    support::files::files,
};

/// The segment that the first start writes to.
const SEGMENT: &str = "log/000000000002.segment";

#[tokio::test]
async fn a_backup_of_a_damaged_log_fails_and_leaves_the_good_one() {
    let (server, _client) = start_with_jobs(&["a"]).await;
    let file = server.data_dir().with_file_name("backup");
    succeeds(backup(&server, &file));
    let good = fs::read(&file).unwrap();

    let segment = File::options().write(true).open(server.data_dir().join(SEGMENT)).unwrap();
    segment.write_all_at(&[0; 4096], 8192).unwrap();
    segment.sync_all().unwrap();
    let said = fails(backup(&server, &file));
    assert!(said.contains(SEGMENT) && said.contains("no backup was written"), "{said}");
    assert!(fs::read(&file).unwrap() == good && !file.with_extension("partial").exists());
}

#[tokio::test]
async fn a_backup_goes_through_a_link_and_replaces_only_another_backup() {
    let (server, _client) = start_with_jobs(&["a"]).await;
    let [link, real] = ["link", "real"].map(|name| server.data_dir().with_file_name(name));
    fs::write(&real, "my notes").unwrap();
    symlink(&real, &link).unwrap();
    assert!(fails(backup(&server, &link)).contains("is not a backup"));
    assert_eq!(fs::read(&real).unwrap(), b"my notes");

    fs::write(&real, "").unwrap();
    succeeds(backup(&server, &link));
    succeeds(backup(&server, &link));
    assert!(link.is_symlink());
    succeeds(restore(&Server::stopped(), &real));
}

#[test]
fn a_start_does_not_take_over_files_that_have_its_names() {
    for theirs in ["ballast", "checkpoint/model.bin", "log/catalog", "000000000007.segment"] {
        let mut server = Server::stopped();
        let path = server.data_dir().join(theirs);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "mine").unwrap();
        let said = server.try_start().unwrap_err();
        assert!(said.contains("choose another --data-dir"), "{theirs}: {said}");
        assert_eq!(fs::read(&path).unwrap(), b"mine");
    }
}

#[tokio::test]
async fn a_server_whose_segment_is_removed_stops_confirming() {
    let (server, client) = start_with_jobs(&[]).await;
    fs::remove_file(server.data_dir().join(SEGMENT)).unwrap();
    until("a publish fails", async || client.publish([message("jobs", "a")]).await.is_err()).await;
    until("it says why", async || server.log().contains("the file is missing")).await;
}

#[test]
#[ignore = "needs root"]
fn a_check_does_not_touch_another_users_folder() {
    let mut server = Server::start();
    assert!(server.terminate().success());
    chown(server.data_dir().join("log"), Some(65534), None).unwrap();
    let before = files(&server.data_dir());
    assert!(fails(check(&server)).contains("sudo -u '#65534'"));
    assert_eq!(files(&server.data_dir()), before);
}
