//! Users and permissions outlast a backup and a repair.

use crate::{
    client::*,
    command::{backup, repair, restore, succeeds},
    support::{files::files, process::scratch_folder},
};

async fn start_with_users() -> Server {
    let (server, guest) = start_with_jobs(&[]).await;
    guest.add_user("ann", &[], ["", "", "jobs"]).await;
    guest.add_user("bob", &[], EVERYTHING).await;
    guest.delete_user("bob").await.unwrap();
    server
}

async fn assert_has_users(server: &mut Server) {
    server.start_again();
    let guest = Client::to(server).await;
    assert_eq!(guest.permissions().await, ["ann in /", "guest in /"]);
    guest.acting_as("ann").purge("jobs").await.unwrap();
    assert_refused(guest.acting_as("bob").whoami().await, Code::Unauthenticated, "LOGIN_REFUSED");
}

#[tokio::test]
async fn a_backup_has_the_users() {
    let (server, mut restored, folder) =
        (start_with_users().await, Server::stopped(), scratch_folder());
    let file = folder.path().join("backup");
    succeeds(backup(&server, &file));
    succeeds(restore(&restored, &file));
    assert_has_users(&mut restored).await;
}

#[tokio::test]
async fn a_repair_without_sled_keeps_the_users() {
    let mut server = start_with_users().await;
    server.terminate();
    std::fs::remove_dir_all(server.data_dir().join("checkpoint")).unwrap();
    succeeds(repair(&server));
    assert_has_users(&mut server).await;
}

#[tokio::test]
async fn a_repair_that_loses_a_user_leaves_no_permission_for_a_namesake() {
    let mut server = start_with_users().await;
    server.terminate();
    std::fs::remove_dir_all(server.data_dir().join("checkpoint")).unwrap();
    for (path, _) in files(&server.data_dir().join("log")) {
        let mut bytes = std::fs::read(&path).unwrap();
        // The tag of a user, and its name.
        while let Some(at) = bytes.windows(5).position(|five| five == b"\x04\x03ann") {
            bytes[at + 2] = b'x';
        }
        std::fs::write(path, bytes).unwrap();
    }
    assert!(succeeds(repair(&server)).contains(r#"The user \"ann\" is lost"#));
    server.start_again();
    Client::to(&server).await.try_add_user("ann", "another", &[]).await.unwrap();
    assert_eq!(crash(&mut server).await.permissions().await, ["guest in /"]);
}
