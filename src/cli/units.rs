//! Durations, sizes and rates as people write them, and as they are shown.

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use prost_types::{Duration, Timestamp};

use crate::api::Rate;

pub fn parse_duration(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text.trim())
        .map_err(|error| anyhow!("{error}; write a duration as 500ms, 90s, 5m, 1h30m or 7d"))?;
    duration.try_into().context("the duration is too long")
}

pub fn parse_size(text: &str) -> Result<u64> {
    let size = text.trim().parse::<ByteSize>().ok();
    Ok(size.context("write a size as 4096, 100kB or 512MiB")?.as_u64())
}

/// A count, a slash, and a unit or a duration.
pub fn parse_rate(text: &str) -> Result<Rate> {
    let parse = || {
        let (count, period) = text.split_once('/')?;
        let is_unit = period.trim().starts_with(char::is_alphabetic);
        let period =
            parse_duration(&format!("{}{}", if is_unit { "1" } else { "" }, period.trim()));
        Some(Rate { count: count.trim().parse().ok()?, period: Some(period.ok()?) })
    };
    parse().context("write a rate as 10/s, 100/min or 5/30s")
}

pub fn seconds(duration: Duration) -> f64 {
    span(duration).as_secs_f64()
}

/// Exact, and in a form that [`parse_duration`] takes.
pub fn duration_text(duration: Duration) -> String {
    // Months and years are not whole numbers of days.
    const DAY: u64 = 24 * 60 * 60;
    let days = span(duration).as_secs() / DAY;
    let rest = span(duration) - std::time::Duration::from_secs(days * DAY);
    let rest_text = humantime::format_duration(rest).to_string().replace(' ', "");
    match days {
        0 => rest_text,
        _ if rest.is_zero() => format!("{days}d"),
        _ => format!("{days}d{rest_text}"),
    }
}

/// In whole seconds.
pub fn age_text(age: Option<Duration>) -> String {
    age.map(|age| duration_text(Duration { nanos: 0, ..age })).unwrap_or_default()
}

pub fn rate_text(rate: Rate) -> String {
    let period = duration_text(rate.period.unwrap_or_default());
    let unit = [("1s", "s"), ("1m", "min"), ("1h", "h"), ("1d", "day")];
    let unit = unit.iter().find(|(one, _)| *one == period).map_or(&*period, |(_, unit)| unit);
    format!("{}/{unit}", rate.count)
}

/// In UTC and whole seconds.
pub fn time_text(time: Option<Timestamp>) -> String {
    time.map(|time| Timestamp { nanos: 0, ..time }.to_string()).unwrap_or_default()
}

/// For JSON, which keeps every digit.
pub fn exact_time(time: Option<Timestamp>) -> Option<String> {
    time.map(|time| time.to_string())
}

pub fn span(duration: Duration) -> std::time::Duration {
    duration.try_into().unwrap_or_default()
}
