//! Deliveries that leave before their records are synced.

use std::collections::BTreeSet;

use fastrand::Rng;
use leveret::{
    broker::{ChannelOptions, Event, Source},
    model::{Action, Delivery, MessageId, Now, Settlement},
};

use crate::{
    clients::{caller, mailbox},
    disk::SimDisk,
    for_seeds,
    script::{Script, message},
};

const BACKLOG: usize = 400;

/// Works as an AMQP consumer does beside a slow disk, and returns what it was sent. It stops when
/// it has had `enough`, and is as far ahead of the disk as it can get.
fn work(Script { server, now }: &mut Script, enough: usize, random: &mut Rng) -> Vec<Delivery> {
    let (source, (mailbox, mut events)) = (Source::Queue("jobs".into()), mailbox());
    let options = ChannelOptions { prefetch: Some(random.u32(1..4)), ..Default::default() };
    _ = server.core.run(*now, |core| core.consume(&caller(), &source, options, &mailbox));
    let mut seen = Vec::new();
    loop {
        if let Ok((_, event)) = events.try_recv() {
            let Event::Delivered { deliveries, .. } = event else { continue };
            let ack = |it: &Delivery| Settlement { receipt: it.receipt, action: Action::Ack };
            let acks = Vec::from_iter(deliveries.iter().map(ack));
            _ = server.core.run(*now, |core| core.settle_own(&acks, &mut Vec::new()));
            seen.extend(deliveries);
        } else if server.step_reader(*now, false).unwrap() {
            continue;
        } else if seen.len() >= enough {
            return seen;
        } else {
            assert!(server.step_all(*now).unwrap(), "the consumer gets nothing more");
        }
    }
}

#[test]
fn what_a_consumer_has_had_is_flagged_after_a_power_cut() {
    for_seeds(0..20, |seed| {
        let (disk, mut random) = (SimDisk::default(), Rng::with_seed(seed));
        let mut script = Script::on(&disk, Now::default());
        script.declare("jobs", true);
        script.publish(vec![message("jobs", "a"); BACKLOG]);
        let seen = work(&mut script, random.usize(30..100), &mut random);
        let seen: BTreeSet<MessageId> = seen.iter().map(|it| it.message.id).collect();
        drop(script);
        disk.media().lose_power(&mut random);

        let (mut script, mut after) = (Script::on(&disk, Now::default()), Vec::new());
        script.catch_up();
        while let deliveries @ [_, ..] = &script.pull("jobs", 100)[..] {
            script.settle(deliveries, Action::Ack);
            after.extend(deliveries.iter().map(|it| (it.message.id, it.redelivered)));
        }
        let again = Vec::from_iter(after.iter().filter(|(id, _)| seen.contains(id)));
        assert!(again.len() > 3, "no delivery left before its record was synced");
        assert!(again.iter().all(|(_, is_flagged)| *is_flagged), "{again:?}");
        assert!(!after[after.len() - 1].1, "the whole backlog is flagged");
    });
}
