//! What logging in costs, alone and beside a flood of wrong passwords.

use std::{
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use leveret::{auth::Logins, broker::Threads, model::limits::Limits};
use tokio::{task::JoinSet, time::sleep};

use crate::{
    Scale,
    figures::{Figure::*, Figures, median},
    support::{client::*, process::scratch_folder},
};

const FIRST_LOGINS: usize = 21;
const GUESSERS: usize = 1_000;
/// Real users among the names that are guessed at. Only those cost the server a hash.
const VICTIMS: usize = 50;

pub async fn run(scale: Scale, figures: &mut Figures) -> Result<()> {
    figures.heading("Logins over gRPC (medians)");
    figures.note("a remembered login, without the network", Time(remembered(scale).await?));
    let (server, guest) = start().await;
    let known = guest.add_user("known", &[], EVERYTHING).await;
    known.whoami().await?;
    time_logins("alone", &guest, &known, scale, figures).await?;

    for victim in 0..VICTIMS {
        guest.try_add_user(&format!("name {victim}"), "unguessed", &[]).await?;
    }
    let (flooder, mut flood) = (Client::to(&server).await, JoinSet::new());
    for guesser in 0..GUESSERS {
        let (flooder, user) = (flooder.clone(), format!("name {}", guesser % (4 * VICTIMS)));
        flood.spawn(async move {
            while flooder.trying(&user, &fastrand::u64(..).to_string()).whoami().await.is_err() {}
        });
    }
    // Until its first guess has failed, a guesser cannot be told from a user.
    sleep(Duration::from_secs(5)).await;
    time_logins(&format!("beside {GUESSERS} guessers"), &guest, &known, scale, figures).await?;
    ensure!(flood.try_join_next().is_none(), "a guess was let in");
    figures.note("peak resident", Bytes(server.process().peak_resident_bytes()));
    Ok(())
}

async fn time_logins(
    when: &str,
    guest: &Client,
    known: &Client,
    scale: Scale,
    figures: &Figures,
) -> Result<()> {
    let mut newcomers = Vec::new();
    for number in 0..FIRST_LOGINS {
        newcomers.push(guest.add_user(&format!("{when} {number}"), &[], EVERYTHING).await);
    }
    figures.note(&format!("a first login, {when}"), Time(median_call(newcomers.iter()).await?));
    let again = std::iter::repeat_n(known, scale.of(20_000) as usize);
    figures
        .note(&format!("a call with a remembered login, {when}"), Time(median_call(again).await?));
    Ok(())
}

async fn median_call(clients: impl Iterator<Item = &Client>) -> Result<Duration> {
    let mut times = Vec::new();
    for client in clients {
        let start = Instant::now();
        client.whoami().await?;
        times.push(start.elapsed());
    }
    Ok(median(times))
}

/// The mean time of what the server does to log one call in. A round trip's noise would hide it.
async fn remembered(scale: Scale) -> Result<Duration> {
    let (folder, count) = (scratch_folder(), scale.of(1_000_000) as u32);
    let (broker, threads) = Threads::start(folder.path(), Limits::default(), [1, 2])?;
    let logins = Logins::new(broker, None)?;
    logins.appoint_administrator("admin", "sesame").await?;
    let request = http::Request::post("http://127.0.0.1:50051/")
        .header("authorization", "Basic YWRtaW46c2VzYW1l");
    let (head, peer) = (request.body(())?.into_parts().0, (Ipv4Addr::LOCALHOST, 1).into());
    logins.login_request(&head, peer).await?;
    let start = Instant::now();
    for _ in 0..count {
        logins.login_request(&head, peer).await?;
    }
    let time = start.elapsed() / count;
    threads.stop()?;
    Ok(time)
}
