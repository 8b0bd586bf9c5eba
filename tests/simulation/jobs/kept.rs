//! Jobs in every state, for the kept folder.

use leveret::{
    broker::{JobStatus, Listed},
    model::{
        Action, Complaint, Ending, Fate, Flags, JobOptions, Message, Note, Overflow, Progress,
        Properties, QueueSettings, Retry, Start,
    },
    storage,
};

use super::queues::millis;
use crate::{
    clients::caller,
    script::{Script, message},
};

/// How many messages [`add`] leaves.
pub const MESSAGES: u64 = 8;
const HOUR: u64 = 3_600_000;

fn settings() -> QueueSettings {
    QueueSettings {
        lease: Some(millis(HOUR)),
        message_ttl: Some(millis(HOUR)),
        max_length: Some(100),
        overflow: Some(Overflow::DropHead),
        max_priority: Some(3),
        max_running_per_group: Some(1),
        time_limit: Some(millis(HOUR)),
        ..QueueSettings::default()
    }
}

fn job(queue: &str, body: &str, options: JobOptions) -> Message {
    Message { job: Some(options.into()), ..message(queue, body) }
}

fn grouped(queue: &str, body: &str) -> Message {
    job(queue, body, JobOptions { group: "tenant".into(), ..Default::default() })
}

fn delayed(queue: &str) -> Message {
    let start = Some(Start::After(millis(HOUR)));
    job(queue, "delayed", JobOptions { start, unique_key: "unique".into(), ..Default::default() })
}

fn keyed(queue: &str) -> Message {
    job(queue, "done", JobOptions { idempotency_key: "once".into(), ..Default::default() })
}

fn failure(retry: Retry) -> Action {
    Action::Fail(Complaint { reason: "broken".into(), retry }.into())
}

fn progress() -> Progress {
    Progress { done: 1, total: 2, text: "half".into() }
}

pub fn add(script: &mut Script, queue: &str) {
    script.declare_with(queue, settings());
    let mut run = |job, action| {
        script.publish(vec![job]);
        let held = script.pull(queue, 1);
        script.settle(&held, action);
        held[0].receipt.message
    };
    run(keyed(queue), Action::Complete(Box::new("result".into())));
    run(message(queue, "dead"), failure(Retry::Never));
    run(grouped(queue, "resting"), failure(Retry::After(millis(2 * HOUR))));
    let running = run(message(queue, "running"), Action::Report(progress().into()));
    script.call(|core| core.cancel_job(&caller(), queue, running));
    let properties = Some(Properties { priority: Some(3), ..Default::default() }.into());
    let urgent = Message { properties, ..message(queue, "urgent") };
    let plain = ["first", "cancelled", "last"].map(|body| message(queue, body));
    let cancelled = script.publish(plain.into())[1].id().unwrap();
    script.call(|core| core.cancel_job(&caller(), queue, cancelled));
    script.publish(vec![delayed(queue), grouped(queue, "behind"), urgent]);
}

pub fn check(script: &mut Script, queue: &str) {
    assert_eq!(
        script.server.core.state().queue("/", queue).unwrap().definition.settings,
        settings()
    );
    let [dead] = script.list(queue, Listed::Dead, 9).try_into().unwrap();
    assert_eq!((dead.job.card.ending, dead.notes[0].text()), (Some(Ending::Failed), "broken"));
    let [running] = script.list(queue, Listed::Running, 9).try_into().unwrap();
    assert!(running.job.card.lease.extras.flags.contains(Flags::CANCELLED));
    assert_eq!(running.notes, [Note::Progress(progress())]);
    let [later, resting] = script.list(queue, Listed::Delayed, 9).try_into().unwrap();
    assert_eq!(storage::unpack(later.message.unwrap()), delayed(queue));
    assert_eq!(storage::unpack(resting.message.unwrap()), grouped(queue, "resting"));

    let [Fate::Duplicate(done), twin] = script.publish(vec![keyed(queue), delayed(queue)])[..]
    else {
        panic!("the idempotency key is forgotten")
    };
    assert_eq!(twin, Fate::Duplicate(later.job.id));
    let status = script.call(|core| core.get_job(&caller(), queue, done));
    assert!(matches!(status, JobStatus::Left(finished) if finished.result == b"result"));
    let next = script.pull(queue, 9);
    let bodies = next.iter().map(|delivery| delivery.message.body());
    assert!(bodies.eq(["urgent", "first", "last"].map(str::as_bytes)));
}
