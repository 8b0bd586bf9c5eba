//! SIGKILL under load, again and again on one folder. `SEED=n` repeats a run's choices.

use std::time::Duration;

use crate::{
    client::*,
    support::{ledger::Load, seeded_rng},
};

/// The most that each life confirms before its kill. Segments roll at 16 MiB, and a checkpoint
/// comes at 48 MiB.
const LIVES_KIB: [usize; 16] = [
    100, 4_000, 24_000, 1, 90_000, 500, 20_000, 20_000, 1, 1, 40_000, 8_000, 90_000, 100, 24_000,
    2_000,
];

#[tokio::test]
async fn no_promise_is_broken_by_repeated_kills_under_load() {
    let mut rng = seeded_rng();
    let (mut server, client) = start().await;
    // A killed server gives no reason.
    let load = Load::new(&client, rng.fork(), &[]).await;
    for most_kib in LIVES_KIB {
        let client = Client::to(&server).await;
        let kill = async {
            load.until_confirmed(rng.usize(most_kib * 768..most_kib * KIB)).await;
            server.kill();
        };
        load.run(&client, kill).await;
        if rng.bool() {
            let _killed_while_recovering = server.spawn(&server.addr().to_string());
            tokio::time::sleep(Duration::from_millis(rng.u64(..60))).await;
        }
        server.start_again();
    }
    load.finish(&mut server).await;
}
