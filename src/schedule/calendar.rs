//! The times that a cron expression or an interval names. All are whole seconds.

use std::time::Duration;

use croner::{
    Cron,
    errors::CronError,
    parser::{CronParser, FixedTimeRule},
};
use jiff::{ZonedDateTime, tz::TimeZoneDatabase};

use crate::model::{Error, Moment, Timestamp, Timing, limits, short_text};

/// How far a search goes. Unbounded, one for 30 February would go on to the year 5000.
const HORIZON_YEARS: i16 = 10;
/// With the values that each takes.
const FIELDS: [(&str, &str); 6] = [
    ("second", "0 to 59"),
    ("minute", "0 to 59"),
    ("hour", "0 to 23"),
    ("day-of-month", "1 to 31"),
    ("month", "1 to 12 or JAN to DEC"),
    ("day-of-week", "0 to 7 or SUN to SAT"),
];

pub fn check(timing: &Timing, now: Moment) -> Result<(), Error> {
    let is_fit = |interval: &Duration| {
        (limits::SHORTEST_INTERVAL..=limits::LONGEST_TTL).contains(interval)
            && interval.subsec_nanos() == 0
    };
    let sentence = match timing {
        Timing::Every(interval) if is_fit(interval) => return Ok(()),
        Timing::Every(_) => "an interval must be whole seconds, from 1 second to ten years".into(),
        Timing::Cron { expression, zone } => {
            short_text("cron expression", expression)?;
            short_text("time zone", zone)?;
            match Search::new(expression, zone, now).map(|search| search.next()) {
                Ok(Some(_)) => return Ok(()),
                Ok(None) => format!("{expression:?} names no time in the next ten years"),
                Err(sentence) => sentence,
            }
        }
    };
    Err(Error::Invalid(sentence))
}

/// The first run of a schedule that begins at `start`.
pub fn first_after(timing: &Timing, start: Moment) -> Moment {
    next_after(timing, start.whole_second(), start)
}

/// The first run after `time`, or `NEVER`. `known` is a run that is not after `time`.
pub fn next_after(timing: &Timing, known: Moment, time: Moment) -> Moment {
    match timing {
        Timing::Every(interval) => last_until(timing, known, time) + *interval,
        Timing::Cron { expression, zone } => {
            let next = Search::new(expression, zone, time).ok().and_then(|search| search.next());
            next.filter(|next| *next > time).unwrap_or(Moment::NEVER)
        }
    }
}

/// The last run that is not after `time`. `known` is one such.
pub fn last_until(timing: &Timing, known: Moment, time: Moment) -> Moment {
    match timing {
        Timing::Every(interval) => {
            let past = time.since(known).as_nanos() % interval.as_nanos();
            Moment(time.0 - past as u64)
        }
        Timing::Cron { expression, zone } => {
            let last = Search::new(expression, zone, time).ok().and_then(|search| search.last());
            last.filter(|last| (known..=time).contains(last)).unwrap_or(known)
        }
    }
}

/// Made anew each time, so that a schedule at rest holds only its text.
struct Search {
    cron: Cron,
    from: ZonedDateTime,
}

impl Search {
    fn new(expression: &str, zone: &str, from: Moment) -> Result<Self, String> {
        // The zones are built in: the core reads no file, and every machine gives the same answer.
        let found = TimeZoneDatabase::bundled().get(zone).ok().filter(|it| !it.is_unknown());
        let unknown =
            || format!("there is no time zone {zone:?}; give a name such as \"Europe/Berlin\"");
        let zone = found.ok_or_else(unknown)?;
        let from = jiff::Timestamp::from_second(Timestamp::from(from).seconds)
            .expect("a moment ends in the year 2554")
            .to_zoned_datetime(zone);
        let years = format!("{}-{}", from.year() - HORIZON_YEARS, from.year() + HORIZON_YEARS);
        let pattern = match expression.split_whitespace().count() {
            1 if expression.contains('@') => Ok(expression.into()),
            5 => Ok(format!("0 {expression} {years}")),
            6 => Ok(format!("{expression} {years}")),
            count => Err(format!("it has {count} fields, and needs 5, or 6 with seconds first")),
        };
        // By the parser's default, "30 2,14 * * *" would lose a run in spring and gain one in autumn.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = pattern
            .and_then(|pattern| {
                let explain = |error: CronError| {
                    field_at_fault(&parser, &pattern).unwrap_or(error.to_string())
                };
                parser.parse(&pattern).map_err(explain)
            })
            .map_err(|cause| format!("the cron expression {expression:?} is not valid: {cause}"))?;
        Ok(Self { cron, from })
    }

    fn next(&self) -> Option<Moment> {
        self.cron.find_next_occurrence(&self.from, false).ok().map(moment)
    }

    fn last(&self) -> Option<Moment> {
        self.cron.find_previous_occurrence(&self.from, true).ok().map(moment)
    }
}

/// The parser does not say which field it refuses, so each is tried alone.
fn field_at_fault(parser: &CronParser, pattern: &str) -> Option<String> {
    if pattern.trim_start().starts_with('@') {
        return None;
    }
    for (at, (field, (name, values))) in pattern.split_whitespace().zip(FIELDS).enumerate() {
        let mut alone = ["*"; FIELDS.len()];
        alone[at] = field;
        if parser.parse(&alone.join(" ")).is_err() {
            return Some(format!(
                "the {name} field {field:?} is not a value, list, range or step of {values}"
            ));
        }
    }
    None
}

fn moment(time: ZonedDateTime) -> Moment {
    Timestamp { seconds: time.timestamp().as_second(), nanos: 0 }.into()
}
