//! SIGKILL under load, again and again on one folder. `SEED=n` repeats a run's choices.

mod ledger;

use std::{cell::RefCell, collections::VecDeque, time::Duration};

use fastrand::Rng;
use ledger::{Ledger, QUEUES};

use crate::{client::*, support::process::POLL_INTERVAL};

/// The most that each life confirms before its kill. Segments roll at 16 MiB, and a checkpoint
/// comes at 48 MiB.
const LIVES_KIB: [usize; 16] = [
    100, 4_000, 24_000, 1, 90_000, 500, 20_000, 20_000, 1, 1, 40_000, 8_000, 90_000, 100, 24_000,
    2_000,
];
const REQUESTS_IN_FLIGHT: usize = 8;

#[tokio::test]
async fn no_promise_is_broken_by_repeated_kills_under_load() {
    let seed = std::env::var("SEED").map_or_else(|_| fastrand::u64(..), |it| it.parse().unwrap());
    println!("SEED={seed}");
    let mut rng = Rng::with_seed(seed);
    let ledger = RefCell::new(Ledger::new(rng.fork()));
    let (mut server, mut client) = start().await;
    for queue in QUEUES {
        client.declare(queue).await;
        client.bind("amq.direct", "both", queue).await;
    }
    client.bind("amq.direct", "one", QUEUES[0]).await;

    for most_kib in LIVES_KIB {
        let goal = ledger.borrow().confirmed_bytes + rng.usize(most_kib * 768..most_kib * KIB);
        let publisher = client.publish_stream().await.unwrap();
        // The second queue falls behind, so that its backlog spans segments and checkpoints.
        let (fast, slow) = (subscribe(&client, 0, 300).await, subscribe(&client, 1, 2).await);
        let (fast_rng, slow_rng) = (rng.fork(), rng.fork());
        let kill = async {
            until("the goal is confirmed", async || ledger.borrow().confirmed_bytes >= goal).await;
            server.kill();
        };
        tokio::join!(
            publish(publisher, &ledger),
            consume(fast, 0, &ledger, Some(fast_rng)),
            consume(slow, 1, &ledger, Some(slow_rng)),
            kill,
        );
        if rng.bool() {
            let _killed_while_recovering = server.spawn(&server.addr().to_string());
            tokio::time::sleep(Duration::from_millis(rng.u64(..60))).await;
        }
        server.start_again();
        client = Client::to(&server).await;
    }

    for (index, queue) in QUEUES.into_iter().enumerate() {
        let consumer = subscribe(&client, index, 300).await;
        tokio::select! {
            () = consume(consumer, index, &ledger, None) => panic!("the last stream broke"),
            () = client.until_counts(queue, (0, 0)) => {}
        }
    }
    ledger.borrow().check_all_drained();
    let client = crash(&mut server).await;
    for queue in QUEUES {
        assert_eq!(client.counts(queue).await, (0, 0));
    }
}

async fn subscribe(client: &Client, queue: usize, prefetch: u32) -> Consumer {
    let grace = Some(POLL_INTERVAL.try_into().unwrap());
    client.consume(Subscribe { grace, ..subscription(QUEUES[queue], prefetch) }).await
}

/// Publishes until the stream breaks.
async fn publish(mut stream: Call<PublishRequest, PublishResponse>, ledger: &RefCell<Ledger>) {
    let mut unconfirmed = VecDeque::new();
    loop {
        while unconfirmed.len() < REQUESTS_IN_FLIGHT {
            let (numbers, request) = ledger.borrow_mut().next_request();
            unconfirmed.push_back(numbers);
            stream.send(request);
        }
        let Some(response) = unless_broken(stream.next().await) else { return };
        ledger.borrow_mut().confirmed(unconfirmed.pop_front().unwrap(), &response.ids);
    }
}

/// Consumes until the stream breaks. With `whims`, it fails, releases and keeps some deliveries.
async fn consume(
    mut consumer: Consumer,
    queue: usize,
    ledger: &RefCell<Ledger>,
    mut whims: Option<Rng>,
) {
    let mut unanswered = VecDeque::new();
    let mut deliveries = Vec::from(std::mem::take(&mut consumer.deliveries));
    loop {
        let (mut settlements, mut settled) = (Vec::new(), Vec::new());
        for delivery in &deliveries {
            let number = ledger.borrow_mut().delivered(queue, delivery);
            let settlement = match whims.as_mut().map(|rng| rng.u8(..100)) {
                Some(0) => continue,
                Some(1..4) => fail(delivery),
                Some(4..7) => release(delivery),
                _ => ack(delivery),
            };
            let action = settlement.action.unwrap();
            ledger.borrow_mut().settling(queue, number, action);
            settled.push((number, delivery.attempt, action));
            settlements.push(settlement);
        }
        if !settlements.is_empty() {
            consumer.start_settling(settlements);
            unanswered.push_back(settled);
        }

        let Some(response) = unless_broken(consumer.call.next().await) else { return };
        if let Some(answer) = response.settled {
            let settled = unanswered.pop_front().unwrap();
            assert_eq!(answer.outcomes().collect::<Vec<_>>(), vec![Applied; settled.len()]);
            for (number, attempt, action) in settled {
                ledger.borrow_mut().settled(queue, number, attempt, action);
            }
        }
        deliveries = response.deliveries;
    }
}

/// Only a kill may end a stream, and a killed server gives no reason.
fn unless_broken<T>(next: Result<Option<T>, tonic::Status>) -> Option<T> {
    next.inspect_err(|status| assert!(status.details().is_empty(), "{status:?}")).ok().flatten()
}
