//! Passwords: remembered when right, slow when wrong, and never shown.

use std::time::{Duration, Instant};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use futures_util::future::{join_all, try_join_all};
use tokio::task::JoinSet;

use crate::{client::*, support::files::files};

async fn assert_wrong(client: Client) -> String {
    assert_refused(client.whoami().await, Code::Unauthenticated, "LOGIN_REFUSED")
}

#[tokio::test]
async fn a_remembered_password_is_forgotten_when_it_changes_or_its_user_goes() {
    let (_server, guest) = start().await;
    let ann = guest.add_user("ann", &[], EVERYTHING).await;
    assert_eq!(ann.whoami().await.unwrap(), "ann");
    guest.set_password("ann", "second").await.unwrap();
    assert_wrong(ann).await;
    let ann = guest.trying("ann", "second");
    ann.whoami().await.unwrap();
    guest.delete_user("ann").await.unwrap();
    assert_wrong(ann.clone()).await;
    guest.try_add_user("ann", "third", &[]).await.unwrap();
    assert_wrong(ann).await;
}

#[tokio::test]
async fn an_unknown_user_gets_the_same_slow_answer_as_a_wrong_password() {
    let (_server, guest) = start().await;
    guest.add_user("ann", &[], EVERYTHING).await.whoami().await.unwrap();
    let tries = [("ann", "wrong"), ("ann", ""), ("nobody", ""), ("guest", "wrong"), ("", "")];
    for (user, password) in tries {
        let start = Instant::now();
        assert_eq!(
            assert_wrong(guest.trying(user, password)).await,
            "the user name or the password is wrong"
        );
        assert!(start.elapsed() >= Duration::from_millis(250));
    }
}

#[tokio::test]
async fn credentials_that_cannot_be_read_do_not_fall_back_to_guest() {
    let (_server, guest) = start().await;
    for value in ["", "Basic", "Basic !", "Basic Z3Vlc3Q=", "Bearer Z3Vlc3Q6Z3Vlc3Q="] {
        let refusal = guest.with("authorization", value).whoami().await;
        assert_refused(refusal, Code::Unauthenticated, "CREDENTIALS_MALFORMED");
    }
    assert_eq!(
        guest.with("authorization", "basic Z3Vlc3Q6Z3Vlc3Q=").whoami().await.unwrap(),
        "guest"
    );
}

#[tokio::test]
async fn many_first_logins_of_one_user_at_once_all_succeed() {
    let (_server, guest) = start().await;
    let ann = guest.add_user("ann", &[], EVERYTHING).await;
    try_join_all((0..500).map(|_| ann.whoami())).await.unwrap();
}

#[tokio::test]
async fn a_flood_of_wrong_passwords_keeps_nobody_else_out_and_takes_bounded_memory() {
    let (server, guest) = start().await;
    let ann = guest.add_user("ann", &[], EVERYTHING).await;
    let bob = guest.add_user("bob", &[], EVERYTHING).await;
    ann.whoami().await.unwrap();
    let (flooder, mut flood) = (Client::to(&server).await, JoinSet::new());
    for number in 0..400 {
        let flooder = flooder.clone();
        flood.spawn(async move {
            for round in 0.. {
                let password = format!("{number} {round}");
                let user = if number % 2 == 0 { "ann" } else { &password };
                flooder.trying(user, &password).whoami().await.unwrap_err();
            }
        });
    }
    let is_full = async || {
        guest.trying("ann", "x").whoami().await.unwrap_err().code() == Code::ResourceExhausted
    };
    until("the guesses at ann are turned away", is_full).await;
    ann.whoami().await.unwrap();
    bob.whoami().await.unwrap();
    assert!(flood.try_join_next().is_none(), "a guess was let in");
    #[cfg(target_os = "linux")]
    assert!(server.process().peak_resident_bytes() < 200 * MIB as u64);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_memory_of_a_hash_is_given_back_and_guest_needs_none() {
    let (server, guest) = start().await;
    guest.whoami().await.unwrap();
    let (before, half_a_hash) = (server.process().resident_bytes(), 10 * MIB as u64);
    assert!(server.process().peak_resident_bytes() < before + half_a_hash);
    let add = async |name| guest.add_user(name, &[], EVERYTHING).await.whoami().await.unwrap();
    join_all(["a", "b", "c", "d"].map(add)).await;
    assert!(server.process().peak_resident_bytes() > before + half_a_hash);
    assert!(server.process().resident_bytes() < before + half_a_hash);
}

#[tokio::test]
async fn no_password_reaches_the_log_or_the_data_folder() {
    let mut server = Server::stopped();
    server.environment =
        vec![("LEVERET_LOG_LEVEL", "trace".into()), ("LEVERET_ADMIN_PASSWORD", "sesame 1".into())];
    server.start_again();
    let client = Client::to(&server).await;
    client.trying("admin", "sesame 1").try_add_user("ann", "sesame 2", &[]).await.unwrap();
    assert_wrong(client.trying("ann", "sesame 3")).await;
    assert_wrong(client.trying("sesame 4", "typed in the wrong place")).await;
    server.terminate();
    let log = server.log();
    assert!(log.contains("a login was refused user=\"ann\""), "{log}");
    assert!(!log.contains("sesame") && !log.contains(&BASE64.encode("admin:sesame")));
    for (name, _) in files(&server.data_dir()) {
        let bytes = std::fs::read(&name).unwrap();
        assert!(!bytes.windows(6).any(|six| six == b"sesame"), "{name:?}");
    }
}
