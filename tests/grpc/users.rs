//! Managing users and permissions, and the administrator from the environment.

use crate::client::*;

const ADMIN: &[&str] = &["administrator"];

#[tokio::test]
async fn users_passwords_and_permissions_survive_a_crash_and_a_restart() {
    let (mut server, guest) = start_with_jobs(&[]).await;
    guest.add_user("ann", &["management", "administrator", "management"], ["", "", "^jobs$"]).await;
    guest.add_user("bob", &[], EVERYTHING).await;
    guest.set_password("ann", "second").await.unwrap();
    guest.delete_user("bob").await.unwrap();
    for restart in [Server::crash_and_restart, Server::restart] {
        restart(&mut server);
        let guest = Client::to(&server).await;
        let ann = guest.trying("ann", "second");
        let me = ann.access().who_am_i(WhoAmIRequest {}).await.unwrap().into_inner();
        assert_eq!(me.user.unwrap().tags, ["administrator", "management"]);
        assert_eq!(me.permission.unwrap().read, "^jobs$");
        ann.purge("jobs").await.unwrap();
        assert_refused(ann.delete("jobs").await, Code::PermissionDenied, "ACCESS_DENIED");
        for gone in ["ann", "bob"] {
            assert_refused(
                guest.acting_as(gone).whoami().await,
                Code::Unauthenticated,
                "LOGIN_REFUSED",
            );
        }
        assert_eq!(guest.permissions().await, ["ann in /", "guest in /"]);
    }
}

#[tokio::test]
async fn only_an_administrator_manages_the_server() {
    let (_server, guest) = start().await;
    let bob = guest.add_user("bob", &["management"], EVERYTHING).await;
    let vhost = String::from("shop");
    let shut_out = DeletePermissionRequest { user: "guest".into(), vhost: String::new() };
    for refusal in [
        bob.try_add_user("eve", "x", ADMIN).await,
        bob.set_tags("bob", ADMIN).await,
        bob.set_password("guest", "x").await,
        bob.delete_user("nobody").await,
        bob.permit("bob", EVERYTHING).await,
        bob.access().delete_permission(shut_out).await.map(drop),
        bob.access().list_users(ListUsersRequest::default()).await.map(drop),
        bob.access().list_permissions(ListPermissionsRequest::default()).await.map(drop),
        bob.topology()
            .declare_virtual_host(DeclareVirtualHostRequest { name: vhost.clone() })
            .await
            .map(drop),
        bob.topology()
            .delete_virtual_host(DeleteVirtualHostRequest { name: vhost })
            .await
            .map(drop),
        bob.admin().backup(BackupRequest {}).await.map(drop),
    ] {
        assert_refused(refusal, Code::PermissionDenied, "TAG_NEEDED");
    }
    guest.set_tags("bob", ADMIN).await.unwrap();
    bob.try_add_user("eve", "x", &[]).await.unwrap();
}

#[tokio::test]
async fn a_permission_goes_with_its_user_or_its_virtual_host() {
    let (mut server, guest) = start().await;
    let declare = async || {
        let request = DeclareVirtualHostRequest { name: "shop".into() };
        guest.topology().declare_virtual_host(request).await.unwrap();
    };
    declare().await;
    let shop = guest.with(VHOST_METADATA, "shop");
    let ann = shop.add_user("ann", &[], EVERYTHING).await;
    guest.add_user("bob", &[], EVERYTHING).await;
    assert_eq!(
        guest.permissions().await,
        ["ann in shop", "bob in /", "guest in /", "guest in shop"]
    );
    let listed = ann.topology().list_virtual_hosts(ListVirtualHostsRequest::default()).await;
    assert_eq!(listed.unwrap().into_inner().names, ["shop"]);

    guest.delete_user("bob").await.unwrap();
    guest.try_add_user("bob", "x", &[]).await.unwrap();
    guest
        .topology()
        .delete_virtual_host(DeleteVirtualHostRequest { name: "shop".into() })
        .await
        .unwrap();
    declare().await;
    assert_refused(ann.try_declare(queue("q")).await, Code::PermissionDenied, "VHOST_DENIED");
    assert_eq!(crash(&mut server).await.permissions().await, ["guest in /", "guest in shop"]);
}

#[tokio::test]
async fn bad_names_passwords_and_patterns_are_refused_and_change_nothing() {
    let (_server, guest) = start().await;
    for (name, password, tag) in [
        ("", "x", "t"),
        ("a:b", "x", "t"),
        ("a\n", "x", "t"),
        ("a", "", "t"),
        ("a", "x\0", "t"),
        ("a", "x", ""),
    ] {
        assert_invalid(guest.try_add_user(name, password, &[tag]).await);
    }
    let long = guest.try_add_user("a", &"x".repeat(1025), &[]).await;
    assert!(assert_refused(long, Code::InvalidArgument, "NAME_TOO_LONG").contains("password"));
    assert_refused(guest.try_add_user("guest", "x", &[]).await, Code::AlreadyExists, "USER_EXISTS");
    assert_refused(guest.permit("a", EVERYTHING).await, Code::NotFound, "USER_NOT_FOUND");
    let elsewhere = guest.with(VHOST_METADATA, "none").permit("guest", EVERYTHING).await;
    assert_refused(elsewhere, Code::NotFound, "VHOST_NOT_FOUND");
    for pattern in ["*", "(", "((a{999}){999}){999}", &"(".repeat(4000)] {
        assert_invalid(guest.permit("guest", ["", "", pattern]).await);
    }
    guest.declare("still allowed").await;
}

#[tokio::test]
async fn the_last_administrator_cannot_step_down() {
    let (_server, guest) = start().await;
    let assert_needed = async |client: &Client, name: &str| {
        for refusal in [client.delete_user(name).await, client.set_tags(name, &[]).await] {
            assert_refused(refusal, Code::FailedPrecondition, "LAST_ADMINISTRATOR");
        }
    };
    assert_needed(&guest, "guest").await;
    let ann = guest.add_user("ann", ADMIN, EVERYTHING).await;
    // Guest is no successor, since a listener beyond loopback turns it off.
    assert_needed(&ann, "ann").await;
    guest.delete_user("guest").await.unwrap();
    ann.add_user("bob", ADMIN, EVERYTHING).await;
    ann.delete_user("ann").await.unwrap();
}

#[tokio::test]
async fn an_administrator_from_the_environment_replaces_guest_for_good() {
    let mut server = Server::stopped();
    server.environment = vec![("LEVERET_ADMIN_PASSWORD", "sesame".into())];
    server.start_again();
    server.environment.clear();
    for _ in 0..2 {
        let client = Client::to(&server).await;
        assert_refused(client.whoami().await, Code::Unauthenticated, "CREDENTIALS_NEEDED");
        let as_guest = client.trying("guest", "guest").whoami().await;
        assert_refused(as_guest, Code::Unauthenticated, "LOGIN_REFUSED");
        client.trying("admin", "sesame").declare("jobs").await;
        server.crash_and_restart();
    }
}

#[tokio::test]
async fn the_environment_is_the_way_back_in_after_a_lost_password() {
    let (mut server, guest) = start().await;
    guest.add_user("ann", &["kept"], ["", "", "kept"]).await;
    let file = server.ready_file().with_file_name("password");
    std::fs::write(&file, "\u{feff}new one\r\n").unwrap();
    server.environment = vec![
        ("LEVERET_ADMIN_USER", "ann".into()),
        ("LEVERET_ADMIN_PASSWORD_FILE", file.display().to_string()),
    ];
    let ann = crash(&mut server).await.trying("ann", "new one");
    let me = ann.access().who_am_i(WhoAmIRequest {}).await.unwrap().into_inner();
    assert_eq!(me.user.unwrap().tags, ["administrator", "kept"]);
    assert_eq!(me.permission.unwrap().read, "kept");
}

#[test]
fn half_an_administrator_in_the_environment_is_a_start_up_error() {
    let (user, password) = ("LEVERET_ADMIN_USER", "LEVERET_ADMIN_PASSWORD");
    for (environment, cause) in [
        (vec![(user, "ann")], "needs a password"),
        (vec![(user, "ann"), (password, "")], "needs a password"),
        (vec![(user, "guest"), (password, "sesame")], "other than guest"),
        (vec![("LEVERET_ADMIN_PASSWORD_FILE", "no-such-file")], "cannot read no-such-file"),
    ] {
        let mut server = Server::stopped();
        server.environment =
            environment.into_iter().map(|(name, value)| (name, value.into())).collect();
        let log = server.try_start().unwrap_err();
        assert!(log.contains(cause) && !log.contains("sesame"), "{log}");
    }
}
