//! Schedules through power cuts, a full disk and a wall clock that is set.

use std::time::Duration;

use fastrand::Rng;
use leveret::{
    broker::Scheduled,
    model::{Action, Error, Missed, Now, Plan, Template, Timestamp, Timing, Uptime, Value},
    storage::{self, Envelope, StorageError},
};

use crate::{
    clients::caller,
    disk::{Fault, SimDisk},
    for_seeds,
    script::{Script, message},
    server::{LIMITS, Server},
};

const START: i64 = 1_800_000_000;

fn every(seconds: u64) -> Timing {
    Timing::Every(Duration::from_secs(seconds))
}

/// It publishes to the queue of its own name.
fn plan(name: &str, timing: Timing, missed: Missed, allows_overlap: bool) -> Plan {
    let message = Template::new(message(name, &"x".repeat(200)), &LIMITS).unwrap();
    Plan { name: name.into(), timing, missed, allows_overlap, allows_unroutable: false, message }
}

fn start(disk: &SimDisk, plans: &[Plan]) -> Script {
    let now = Now { wall: Timestamp { seconds: START, nanos: 0 }, uptime: Uptime::default() };
    let mut script = Script { server: Server::start(disk, 1, now).unwrap().0, now };
    for plan in plans {
        script.declare(&plan.name, true);
        script.call(|core| core.put_schedule(&caller(), plan));
    }
    script
}

fn pass(now: &mut Now, millis: u64) {
    let time = Duration::from_millis(millis);
    now.uptime = now.uptime + time;
    now.wall = Timestamp::after_epoch(Duration::from_nanos(now.wall.unix_nanos()) + time);
}

/// Lets this many seconds pass, with the server running.
fn live(script: &mut Script, seconds: u64) {
    for _ in 0..10 * seconds {
        pass(&mut script.now, 100);
        script.settle_threads();
    }
}

fn look(script: &Script, name: &str) -> Scheduled {
    script.server.core.find_schedule(&caller(), name).unwrap().clone()
}

/// Empties the queue, and returns the second that each run was due for, counted from the start.
fn take_runs(script: &mut Script, queue: &str) -> Vec<i64> {
    let mut runs = Vec::new();
    loop {
        let deliveries = script.pull(queue, 100);
        if deliveries.is_empty() {
            return runs;
        }
        for delivery in &deliveries {
            match Envelope::of(&delivery.message).properties.header("x-schedule-due") {
                Some(Value::Timestamp(due)) => runs.push(due.seconds - START),
                other => panic!("{other:?}"),
            }
        }
        script.settle(&deliveries, Action::Ack);
    }
}

/// Recovers, and runs the threads in any order until the disk fails.
fn live_until_fault(disk: &SimDisk, now: &mut Now, random: &mut Rng) -> storage::Result<()> {
    let mut server = Server::start(disk, random.u64(..), *now)?.0;
    loop {
        match random.u8(..40) {
            0 => pass(now, random.u64(..1_500)),
            1..5 => _ = server.step_keeper(*now)?,
            5..10 => _ = server.step_reader(*now, random.bool())?,
            _ => _ = server.step_announcer() || server.step_writer(*now)?,
        }
    }
}

#[test]
fn each_run_is_published_exactly_once_through_power_cuts() {
    for_seeds(0..30, |seed| {
        let (disk, random) = (SimDisk::default(), &mut Rng::with_seed(seed));
        let cron = Timing::Cron { expression: "*/3 * * * * *".into(), zone: "Asia/Tokyo".into() };
        let plans = [
            plan("all", every(1), Missed::RunAll, true),
            plan("cron", cron, Missed::RunAll, true),
            plan("once", every(2), Missed::RunOnce, true),
            plan("alone", every(1), Missed::RunOnce, false),
        ];
        let mut now = start(&disk, &plans).now;
        let mut latest = now.wall;
        for _ in 0..15 {
            let fault = if random.u8(..4) == 0 { Fault::Error } else { Fault::Stop };
            let step = disk.media().steps + random.u64(1..150);
            disk.media().fault = Some((step, fault));
            let error = live_until_fault(&disk, &mut now, random).unwrap_err();
            assert!(matches!(error, StorageError::Io { .. }), "{error}");
            disk.media().stopped = false;
            if random.u8(..4) > 0 {
                disk.media().lose_power(random);
            }
            latest = latest.max(now.wall);
            now.wall.seconds += random.i64(-10..15);
        }
        disk.media().fault = None;
        now.wall.seconds = latest.seconds + 2;
        let script = &mut Script { server: Server::start(&disk, 1, now).unwrap().0, now };
        live(script, 5);
        for plan in &plans {
            script.call(|core| core.pause_schedule(&caller(), &plan.name, true));
        }

        let end = Timestamp::from(look(script, "all").schedule.next).seconds - START;
        assert!(end > latest.seconds - START);
        assert_eq!(take_runs(script, "all"), Vec::from_iter(1..end));
        let end = Timestamp::from(look(script, "cron").schedule.next).seconds - START;
        assert!(end > latest.seconds - START);
        assert_eq!(take_runs(script, "cron"), Vec::from_iter((3..end).step_by(3)));
        let once = take_runs(script, "once");
        assert!(once.is_sorted_by(|a, b| a < b) && once.iter().all(|due| due % 2 == 0), "{once:?}");
        assert_eq!(once.len() as u64, look(script, "once").schedule.past.published);
        assert_eq!(take_runs(script, "alone").len(), 1);
    });
}

#[test]
fn a_clock_set_forward_misses_runs_and_one_set_back_repeats_none() {
    let rules = [("once", Missed::RunOnce), ("skip", Missed::Skip), ("all", Missed::RunAll)];
    let plans = rules.map(|(name, missed)| plan(name, every(100), missed, true));
    let script = &mut start(&SimDisk::default(), &plans);
    let mut after_setting = |seconds: i64| {
        script.now.wall.seconds = START + seconds;
        live(script, 2);
        let runs = rules.map(|(name, _)| take_runs(script, name));
        (runs, look(script, "skip").problem(script.now.moment()).is_some())
    };
    assert_eq!(after_setting(380), ([vec![300], vec![], vec![100, 200, 300]], false));
    assert_eq!(after_setting(199), ([vec![], vec![], vec![]], true));
    assert_eq!(after_setting(399), ([vec![400], vec![400], vec![400]], false));
}

#[test]
fn runs_that_may_neither_overlap_nor_be_missed_take_turns() {
    let script = &mut start(&SimDisk::default(), &[plan("q", every(1), Missed::RunAll, false)]);
    live(script, 10);
    for due in 1..5 {
        assert_eq!(take_runs(script, "q"), [due]);
        live(script, 2);
    }
}

#[test]
fn a_run_stays_due_while_the_disk_is_full() {
    let disk = SimDisk::default();
    let script = &mut start(&disk, &[plan("q", every(10), Missed::RunAll, true)]);
    let used = disk.media().used();
    disk.media().capacity = Some(used);
    script.rest();
    let mut seconds = 0;
    while look(script, "q").obstacle != Some(Error::DiskFull) {
        assert!(seconds < 10_000, "the disk never filled");
        live(script, 10);
        seconds += 10;
    }
    live(script, 30);
    disk.media().capacity = None;
    live(script, 5);
    assert_eq!(look(script, "q").obstacle, None);
    assert_eq!(take_runs(script, "q"), Vec::from_iter((10..=seconds + 30).step_by(10)));
}

#[test]
fn many_schedules_write_nothing_while_idle_and_all_run_when_their_keys_are_on_disk() {
    let (disk, hourly) = (SimDisk::default(), plan("q", every(3_600), Missed::RunOnce, false));
    let script = &mut start(&disk, &[]);
    script.declare("q", true);
    let names = Vec::from_iter((0..300).map(|number| format!("schedule {number}")));
    for name in &names {
        let plan = Plan { name: name.clone(), ..hourly.clone() };
        script.call(|core| core.put_schedule(&caller(), &plan));
    }
    for hour in 1..=2 {
        live(script, 60);
        let steps = disk.media().steps;
        live(script, 3_500);
        assert_eq!(disk.media().steps, steps);
        live(script, 45);
        for past in names.iter().map(|name| look(script, name).schedule.past) {
            assert_eq!((past.published, past.overlapped), (1, hour - 1));
        }
    }
}
