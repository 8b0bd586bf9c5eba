//! Cases that need a hand on the clock, or on the order of the threads.

use std::sync::Arc;

use leveret::{
    broker::{Event, Listed, Publication, Source, State, StreamOptions, VoidReceipts},
    model::{
        Action, Complaint, Ending, Fate, JobOptions, Message, Now, Outcome, Place, QueueSettings,
        Rate, Retry, Settlement, Timestamp, Value,
    },
    storage::{CheckMode, Offline},
};

use super::queues::millis;
use crate::{
    clients::{caller, mailbox},
    disk::SimDisk,
    script::{Script, message},
    server::{FOLDER, LIMITS, TUNING},
};

fn with_queue(settings: QueueSettings) -> Script {
    with_queue_on(&SimDisk::default(), settings)
}

fn with_queue_on(disk: &SimDisk, settings: QueueSettings) -> Script {
    let now = Now { wall: Timestamp { seconds: 1_800_000_000, nanos: 0 }, ..Now::default() };
    let mut script = Script::on(disk, now);
    script.declare_with("jobs", QueueSettings { lease: Some(millis(100)), ..settings });
    script
}

fn replacing(body: &str) -> Message {
    let job = JobOptions { unique_key: "key".into(), replaces: true, ..JobOptions::default() };
    Message { job: Some(job.into()), ..message("jobs", body) }
}

#[test]
fn a_rate_limit_goes_on_at_its_pace_when_the_clock_is_set_back() {
    let rate = Some(Rate { count: 1, period: millis(1_000) });
    let mut script = with_queue(QueueSettings { rate, ..Default::default() });
    script.publish(vec![message("jobs", "a"); 5]);
    let (source, (mailbox, mut events)) = (Source::Queue("jobs".into()), mailbox());
    let options = StreamOptions { prefetch: 9, ..Default::default() };
    let id = script.call(|core| core.open_stream(&caller(), &source, options, &mailbox));
    script.call(|core| core.start_stream(id, &[], &mut Vec::new()));

    script.now.wall.seconds -= 3_600;
    (0..35).for_each(|_| script.pass(millis(100)));
    let events = std::iter::from_fn(|| events.try_recv().ok());
    // One before the clock was set, one interval to notice that, and then one in each.
    assert_eq!(events.filter(|(_, event)| matches!(event, Event::Delivered { .. })).count(), 3);
}

#[test]
fn a_job_that_is_settled_late_in_a_chain_is_not_also_replaced_by_it() {
    for action in [Action::Fail(Default::default()), Action::Release, Action::Extend(None)] {
        let mut script = with_queue(QueueSettings::default());
        script.publish(vec![replacing("old")]);
        let receipt = script.pull("jobs", 1)[0].receipt;
        script.pass(millis(100));

        let mut next = Publication::new(&[replacing("new")], false, &LIMITS).unwrap();
        let late = [Settlement { receipt, action }];
        let fates =
            script.call(|core| core.transact(&caller(), &mut next, &late, VoidReceipts::FailIt));
        assert_eq!(fates, [Fate::Duplicate(receipt.message)]);
        let states = [Listed::Waiting, Listed::Delayed, Listed::Running];
        assert_eq!(states.map(|state| script.list("jobs", state, 9)).concat().len(), 1);
    }
}

#[test]
fn a_late_ack_does_not_undo_a_cancel_that_is_still_being_carried_out() {
    let mut script = with_queue(QueueSettings::default());
    script.publish(vec![message("jobs", "a")]);
    let receipt = script.pull("jobs", 1)[0].receipt;
    script.pass(millis(100));

    let (ack, mut outcomes) = ([Settlement { receipt, action: Action::Ack }], Vec::new());
    let cancelled = script.call(|core| {
        let cancelled = core.cancel_job(&caller(), "jobs", receipt.message)?;
        core.settle_own(&ack, &mut outcomes).map(|()| cancelled)
    });
    assert_eq!(cancelled, (Place::Gone, Some(Ending::Cancelled)));
    assert_eq!(outcomes, [Outcome::AlreadySettled]);
}

#[test]
fn a_cancelled_job_that_is_rejected_is_no_dead_letter() {
    let dead_letter_exchange = Some(String::new());
    let mut script = with_queue(QueueSettings { dead_letter_exchange, ..Default::default() });
    script.publish(vec![message("jobs", "a")]);
    let held = script.pull("jobs", 1);
    script.call(|core| core.cancel_job(&caller(), "jobs", held[0].receipt.message));
    script.settle(&held, Action::Reject);
    assert_eq!(script.pull("jobs", 1), []);
}

#[test]
fn a_duplicate_waits_for_the_sync_of_its_twin_though_a_transient_queue_takes_it() {
    let mut script = with_queue(QueueSettings { deduplicate: Some(true), ..Default::default() });
    script.declare("transient", false);
    let Script { mut server, now } = script;
    let mut publish = |also: &str| {
        let copies = ("CC".into(), Value::List(vec![Value::Text(also.into())]));
        let headers = vec![copies, ("x-deduplication-header".into(), Value::Int(1))];
        let marked = Message { headers, ..message("jobs", "a") };
        let mut publication = Publication::new(&[marked], false, &LIMITS).unwrap();
        server.core.run(now, |core| core.publish(&caller(), &mut publication)).unwrap().after
    };
    let (first, second) = (publish("nowhere"), publish("transient"));
    assert!(first > server.core.durable() && second == first);
}

#[test]
fn a_repair_keeps_a_dead_job_that_is_older_than_its_ttl() {
    let disk = SimDisk::default();
    let expiring = QueueSettings { message_ttl: Some(millis(1_000)), ..Default::default() };
    let mut script = with_queue_on(&disk, expiring);
    script.publish(vec![message("jobs", "dead")]);
    let held = script.pull("jobs", 1);
    let hopeless = Complaint { reason: "hopeless".into(), retry: Retry::Never };
    script.settle(&held, Action::Fail(hopeless.into()));
    script.pass(millis(2_000));
    script.server.core.stop();
    script.settle_threads();

    disk.media().stores.clear();
    let offline =
        Offline { disk: Arc::new(disk.clone()), path: FOLDER.into(), tuning: TUNING, seed: 2 };
    offline.check::<State>(CheckMode::Repair, &mut |_, _| {}).unwrap();
    let mut script = Script::on(&disk, script.now);
    script.catch_up();
    let [dead] = script.list("jobs", Listed::Dead, 9).try_into().unwrap();
    assert_eq!(dead.message.unwrap().body(), b"dead");
}
