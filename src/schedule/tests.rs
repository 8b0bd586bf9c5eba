//! The clock changes are past ones, since a new zone database can alter those to come.

use std::iter;

use super::*;
use crate::model::Timestamp;

const BERLIN: &str = "Europe/Berlin";
const HOUR: Duration = Duration::from_secs(60 * 60);

fn at(time: &str) -> Moment {
    let time: jiff::Timestamp = time.parse().unwrap();
    Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() as u32 }.into()
}

fn cron(expression: &str, zone: &str) -> Timing {
    Timing::Cron { expression: expression.into(), zone: zone.into() }
}

fn runs(timing: &Timing, start: Moment) -> impl Iterator<Item = Moment> {
    iter::successors(Some(first_after(timing, start)), |run| Some(next_after(timing, *run, *run)))
}

/// `times` are the start, and then each run.
#[track_caller]
fn assert_runs(timing: Timing, times: &str) {
    let times: Vec<_> = times.split_whitespace().map(at).collect();
    assert_eq!(runs(&timing, times[0]).take(times.len() - 1).collect::<Vec<_>>(), times[1..]);
}

#[test]
fn expressions_mean_what_the_manual_says() {
    for (expression, times) in [
        ("0 9 * * mon-fri", "2027-01-04T09:00Z 2027-01-05T09:00Z"),
        ("*/20 * * * * *", "2027-01-02T00:00:20Z 2027-01-02T00:00:40Z"),
        (" @monthly\r\n", "2027-02-01T00:00Z 2027-03-01T00:00Z"),
        ("0 0 L * *", "2027-01-31T00:00Z 2027-02-28T00:00Z"),
        ("0 0 * * FRI#2", "2027-01-08T00:00Z 2027-02-12T00:00Z"),
        ("0 0 * * 7", "2027-01-03T00:00Z"),
        ("0 0 5 * MON", "2027-01-04T00:00Z 2027-01-05T00:00Z 2027-01-11T00:00Z"),
        ("0 0 13 * +FRI", "2027-08-13T00:00Z"),
        ("0 0 29 2 *", "2028-02-29T00:00Z 2032-02-29T00:00Z"),
    ] {
        assert_runs(cron(expression, "UTC"), &format!("2027-01-02T00:00:00.5Z {times}"));
    }
}

#[test]
fn a_fixed_time_in_a_skipped_hour_runs_once_when_that_hour_ends() {
    let start = "2021-03-28T00:00+01:00 2021-03-28T03:00+02:00";
    assert_runs(cron("30 2 * * *", BERLIN), &format!("{start} 2021-03-29T02:30+02:00"));
    assert_runs(cron("30 2,14 * * *", BERLIN), &format!("{start} 2021-03-28T14:30+02:00"));
    assert_runs(cron("0,30 2-3 * * *", BERLIN), &format!("{start} 2021-03-28T03:30+02:00"));
    assert_runs(cron("@daily", "America/Havana"), "2021-03-13T12:00Z 2021-03-14T01:00-04:00");
}

#[test]
fn a_fixed_time_in_a_repeated_hour_runs_the_first_time_only() {
    let start = "2021-10-31T00:00+02:00 2021-10-31T02:30+02:00";
    assert_runs(cron("30 2 * * *", BERLIN), &format!("{start} 2021-11-01T02:30+01:00"));
    assert_runs(cron("30 2,14 * * *", BERLIN), &format!("{start} 2021-10-31T14:30+01:00"));
    assert_runs(cron("30 2 * * *", BERLIN), "2021-10-31T02:10+01:00 2021-11-01T02:30+01:00");
}

#[test]
fn a_wildcard_follows_the_clock_through_both_changes() {
    let hourly = || cron("30 * * * *", BERLIN);
    assert_runs(hourly(), "2021-03-28T01:00+01:00 2021-03-28T01:30+01:00 2021-03-28T03:30+02:00");
    assert_runs(hourly(), "2021-10-31T02:00+02:00 2021-10-31T02:30+02:00 2021-10-31T02:30+01:00");
    assert_runs(cron("*/30 2 * * *", BERLIN), "2021-03-28T00:00+01:00 2021-03-29T02:00+02:00");
}

#[test]
fn an_interval_keeps_its_beat_however_late_a_run_is() {
    let (hourly, due) = (Timing::Every(HOUR), at("2027-01-02T11:20:05Z"));
    assert_eq!(first_after(&hourly, at("2027-01-02T10:20:05.9Z")), due);
    let late = step(&hourly, Missed::RunOnce, due, at("2027-01-02T11:59Z"));
    assert_eq!(late, Step { run: Some(due), missed: None, next: due + HOUR });
}

/// Runs are found backwards after a pause, and must be the ones that would have been found forwards.
#[test]
fn both_directions_agree_around_every_kind_of_clock_change() {
    for (zone, day) in [
        (BERLIN, "2021-03-27"),
        (BERLIN, "2021-10-30"),
        ("America/Havana", "2021-03-13"),
        ("America/Havana", "2021-11-06"),
        ("Australia/Lord_Howe", "2021-04-02"),
        ("Australia/Lord_Howe", "2021-10-01"),
        ("Pacific/Apia", "2011-12-29"),
    ] {
        for expression in ["30 2 * * *", "0,45 0-3 * * *", "@daily", "*/20 * * * *", "15 */2 * * *"]
        {
            let (timing, start) = (cron(expression, zone), at(&format!("{day}T00:00Z")));
            let all: Vec<_> =
                runs(&timing, start).take_while(|it| *it < start + 96 * HOUR).collect();
            assert!(all.len() > 2);
            for pair in all.windows(2) {
                let length = pair[1].0 - pair[0].0;
                for time in
                    [0, 1, length / 3, length / 2, length - 1].map(|it| Moment(pair[0].0 + it))
                {
                    let found = [last_until, next_after].map(|find| find(&timing, all[0], time));
                    assert_eq!(found, pair, "{expression} in {zone} at {time:?}");
                }
            }
        }
    }
}

#[test]
fn missed_runs_are_run_once_skipped_or_all_run() {
    let hour = |count: u32| at("2027-01-02T00:00Z") + count * HOUR;
    for timing in [cron("@hourly", "UTC"), Timing::Every(HOUR)] {
        let step = |missed, now| step(&timing, missed, hour(0), now);
        let latest = Step { run: Some(hour(3)), missed: Some((hour(0), hour(2))), next: hour(4) };
        assert_eq!(step(Missed::RunOnce, hour(3) + HOUR / 2), latest);
        assert_eq!(step(Missed::Skip, hour(3) + GRACE), latest);
        let none = Step { run: None, missed: Some((hour(0), hour(3))), next: hour(4) };
        assert_eq!(step(Missed::Skip, hour(3) + HOUR / 2), none);
        let first = Step { run: Some(hour(0)), missed: None, next: hour(1) };
        assert_eq!(step(Missed::RunAll, hour(3)), first);
    }
}

#[test]
fn catching_up_goes_back_thirty_days_and_always_has_the_latest_run() {
    let (due, now) = (at("2027-01-01T00:00Z"), at("2037-03-31T12:00Z"));
    let daily = step(&cron("@daily", "UTC"), Missed::RunAll, due, now);
    assert_eq!(daily.run, Some(at("2037-03-02T00:00Z")));
    assert_eq!(daily.missed, Some((due, at("2037-03-01T00:00Z"))));
    let yearly = step(&cron("@yearly", "UTC"), Missed::RunAll, due, now);
    assert_eq!((yearly.run, yearly.next), (Some(at("2037-01-01T00:00Z")), at("2038-01-01T00:00Z")));
}

#[test]
fn a_bad_timing_is_refused_with_its_cause() {
    for (timing, cause) in [
        (cron("* * * *", "UTC"), "it has 4 fields"),
        (cron("0 0 0 * * * 2030", "UTC"), "it has 7 fields"),
        (cron("60 * * * *", "UTC"), "the minute field \"60\""),
        (cron("60 * * * * *", "UTC"), "the second field \"60\""),
        (cron("0 */0 * * *", "UTC"), "the hour field \"*/0\""),
        (cron("0 0 32 * *", "UTC"), "the day-of-month field \"32\""),
        (cron("0 0 L JNA *", "UTC"), "the month field \"JNA\""),
        (cron("0 0 0 ? JAN 8", "UTC"), "the day-of-week field \"8\""),
        (cron("@reboot", "UTC"), "is not valid"),
        (cron("0 0 30 2 *", "UTC"), "names no time"),
        (cron("* 2 * 3 0L", BERLIN), "names no time"),
        (cron("@daily", "Mars/Olympus"), "no time zone"),
        (cron("@daily", "Etc/Unknown"), "no time zone"),
        (Timing::Every(Duration::ZERO), "whole seconds"),
        (Timing::Every(Duration::from_millis(1_500)), "whole seconds"),
        (Timing::Every(Duration::MAX), "whole seconds"),
    ] {
        let error = check(&timing, at("2027-01-02T00:00Z")).unwrap_err().to_string();
        assert!(error.contains(cause), "{timing:?}: {error}");
    }
}

#[test]
fn no_expression_trips_a_panic_or_stands_still() {
    let parts = "* * * * * * 0 1 7 31 59 65535 65536 - / , # L W ? + @ é ß MON dec";
    let (parts, random) = (parts.split(' ').collect::<Vec<_>>(), &mut fastrand::Rng::with_seed(1));
    let mut accepted = 0;
    for _ in 0..20_000 {
        let fields = (0..random.u8(5..7)).map(|_| {
            let count = random.usize(..12).saturating_sub(6);
            let field: String = (0..count).map(|_| *random.choice(&parts).unwrap()).collect();
            if field.is_empty() { "*".into() } else { field }
        });
        let timing = cron(&fields.collect::<Vec<_>>().join(" "), BERLIN);
        let now = Moment(random.u64(..u64::MAX / 2));
        if check(&timing, now).is_ok() {
            let due = first_after(&timing, now);
            let later = due + 1_000 * HOUR;
            assert!(due > now && step(&timing, Missed::RunOnce, due, later).next > later);
            accepted += 1;
        }
    }
    assert!(accepted > 500, "{accepted}");
}
