//! A command that needs more of the index than fits in memory still gets to its end.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use leveret::{
    broker::{Core, Halt, JobPage, JobStatus, Listed, Publication, VoidReceipts},
    model::{
        Action, Ending, JobOptions, Message, MessageId, Now, Place, Properties, QueueSettings,
        Settlement,
    },
};

use crate::{
    clients::caller,
    disk::SimDisk,
    for_seeds,
    script::{Script, message},
    server::LIMITS,
};

const HOUR: Duration = Duration::from_secs(60 * 60);

fn with_queue(settings: QueueSettings) -> Script {
    let mut script = Script::on(&SimDisk::default(), Now::default());
    script.declare_with("jobs", settings);
    script
}

fn publish(script: &mut Script, messages: impl Iterator<Item = Message>) -> Vec<MessageId> {
    let messages = Vec::from_iter(messages);
    let fates = messages.chunks(200).flat_map(|some| script.publish(some.into()));
    fates.map(|fate| fate.id().unwrap()).collect()
}

fn ranked(priority: u8) -> Message {
    let properties = Properties { priority: Some(priority), ..Default::default() };
    Message { properties: Some(properties.into()), ..message("jobs", "a") }
}

/// One page of the waiting jobs.
fn listed(script: &mut Script, from: MessageId, size: usize) -> Vec<MessageId> {
    let mut page = JobPage { jobs: Vec::new(), next: Some((Default::default(), from)), size };
    script.call(|core| core.list_jobs(&caller(), "jobs", Listed::Waiting, &mut page));
    page.jobs.iter().map(|info| info.job.id).collect()
}

/// Enough of each priority, in turn, that each has runs in the index.
fn every_priority(message_ttl: Option<Duration>) -> (Script, Vec<MessageId>) {
    let mut script =
        with_queue(QueueSettings { max_priority: Some(255), message_ttl, ..Default::default() });
    let ids = publish(&mut script, (0..=255).cycle().take(256 * 132).map(ranked));
    script.rest();
    (script, ids)
}

/// Runs them side by side, each again whenever the real threads would wake it.
fn call_all<T>(
    Script { server, now }: &mut Script,
    count: usize,
    command: impl Fn(&mut Core, usize) -> Result<T, Halt>,
) -> Vec<T> {
    let mut results = Vec::from_iter((0..count).map(|_| None));
    let mut claims = Vec::from_iter((0..count).map(|_| None));
    for _ in 0..10_000 {
        for (number, result) in results.iter_mut().enumerate().filter(|(_, it)| it.is_none()) {
            let answer = server.core.run(*now, |core| command(core, number));
            claims[number] = answer.is_none().then(|| server.core.claim(claims[number].take()));
            *result = answer.map(|answer| answer.result.unwrap());
        }
        if results.iter().all(Option::is_some) {
            return results.into_iter().flatten().collect();
        }
        while !server.wakes_parked() {
            assert!(server.step_all(*now).unwrap(), "nothing wakes the parked commands");
        }
    }
    panic!("a command stays parked");
}

#[test]
fn jobs_of_every_priority_are_counted_listed_found_and_cancelled() {
    let (mut script, ids) = every_priority(None);
    let (info, _) = script.call(|core| core.count_jobs(&caller(), "jobs"));
    assert_eq!(info.waiting, ids.len() as u64);

    // This page goes from the index on into the runs that are in memory.
    let page = &ids[256 * 127..][..600];
    assert_eq!(listed(&mut script, page[0], page.len()), page);

    script.rest();
    let lowest = ids[256 * 50];
    let cancelled = script.call(|core| core.cancel_job(&caller(), "jobs", lowest));
    assert_eq!(cancelled, (Place::Gone, Some(Ending::Cancelled)));
    assert_eq!(listed(&mut script, lowest, 1), [lowest.next()]);
}

#[test]
fn messages_of_every_priority_expire() {
    let (mut script, ids) = every_priority(Some(HOUR));
    script.pass(2 * HOUR);
    let expired = |script: &Script| {
        script.server.core.state().queue("/", "jobs").unwrap().queue.stock().discards.expired
    };
    while let before = expired(&script)
        && before < ids.len() as u64
    {
        script.catch_up();
        assert!(expired(&script) > before, "the sweep has stopped at {before}");
    }
}

#[test]
fn a_chain_settles_more_cold_jobs_than_the_index_remembers() {
    let (lease, backoff) = (Some(Duration::from_millis(10)), Some(HOUR));
    let mut script = with_queue(QueueSettings { lease, backoff, ..Default::default() });
    let count = publish(&mut script, (0..3_000).map(|_| message("jobs", "a"))).len();
    let mut late = Vec::new();
    while late.len() < count {
        let receipts = script.pull("jobs", 200).into_iter().map(|delivery| delivery.receipt);
        late.extend(receipts.map(|receipt| Settlement { receipt, action: Action::Ack }));
        script.pass(Duration::from_millis(10));
    }
    script.rest();

    let mut next = Publication::new(&[message("jobs", "next")], false, &LIMITS).unwrap();
    script.call(|core| core.transact(&caller(), &mut next, &late, VoidReceipts::FailIt));
    let (info, _) = script.call(|core| core.count_jobs(&caller(), "jobs"));
    assert_eq!((info.waiting, info.delayed), (1, 0));
}

#[test]
fn a_crowd_of_commands_that_push_out_each_others_pages_all_end() {
    let mut script = with_queue(QueueSettings::default());
    let grouped = |number: usize| {
        let job = JobOptions { group: number.to_string(), ..Default::default() };
        Message { job: Some(job.into()), ..message("jobs", "a") }
    };
    let ids = publish(&mut script, (0..5_000).map(grouped));
    script.rest();

    let id = |number| ids[25 * number];
    let found = call_all(&mut script, 200, |core, it| core.get_job(&caller(), "jobs", id(it)));
    for (number, status) in found.into_iter().enumerate() {
        assert!(matches!(status, JobStatus::InQueue(info) if info.job.id == id(number)));
    }
}

#[test]
fn what_is_remembered_of_cold_lanes_follows_every_change_to_them() {
    for_seeds(0..6, |seed| {
        let mut script = with_queue(QueueSettings { max_priority: Some(3), ..Default::default() });
        let (mut random, mut waiting) = (Rng::with_seed(seed), BTreeMap::new());
        for _ in 0..300 {
            let some_id = random.choice(waiting.keys().copied()).unwrap_or_default();
            match random.u8(..40) {
                0 => {
                    script.call(|core| core.purge_queue(&caller(), "jobs"));
                    waiting.clear();
                }
                1..6 => {
                    let priorities = Vec::from_iter((0..500).map(|_| random.u8(..4)));
                    let ids = publish(&mut script, priorities.iter().copied().map(ranked));
                    waiting.extend(ids.into_iter().zip(priorities));
                }
                6..10 => script.rest(),
                10..20 => {
                    let deliveries = script.pull("jobs", random.u32(1..200));
                    script.settle(&deliveries, Action::Ack);
                    let mut order = Vec::from_iter(waiting.iter().map(|(id, it)| (!*it, *id)));
                    order.sort();
                    assert_eq!(deliveries.is_empty(), order.is_empty());
                    for (delivery, (_, id)) in deliveries.iter().zip(order) {
                        assert_eq!(delivery.message.id, id);
                        waiting.remove(&id);
                    }
                }
                _ => {
                    if waiting.remove(&some_id).is_some() {
                        script.call(|core| core.cancel_job(&caller(), "jobs", some_id));
                    }
                    let from = MessageId(some_id.0.saturating_sub(20));
                    let expected = waiting.range(from..).take(40).map(|(id, _)| *id);
                    assert_eq!(listed(&mut script, from, 40), Vec::from_iter(expected));
                }
            }
        }
    });
}

#[test]
fn groups_that_have_emptied_between_blocked_ones_are_not_read_for_ever() {
    let mut script = Script::on(&SimDisk::default(), Now::default());
    let (lease, max_running_per_group) = (Some(Duration::from_secs(600)), Some(1));
    script.declare_with("q", QueueSettings { lease, max_running_per_group, ..Default::default() });
    let job = |body: &str, number: u32| Message {
        job: Some(JobOptions { group: format!("{body} {number}"), ..Default::default() }.into()),
        ..message("q", body)
    };
    for body in ["long"; 6].into_iter().chain(["short"]) {
        script.publish((0..95).map(|number| job(body, number)).collect());
    }
    let mut held = Vec::from_iter((0..190).map(|_| script.pull("q", 1).remove(0)));
    assert_eq!(script.pull("q", 1), []);
    held.retain(|delivery| delivery.message.body() == b"short");
    script.settle(&held, Action::Ack);
    script.rest();
    assert_eq!(script.pull("q", 1), []);
}
