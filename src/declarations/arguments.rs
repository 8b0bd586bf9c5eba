//! The arguments of queues, exchanges and consumers, as the core's settings. Others are ignored.

use std::time::Duration;

use super::{Ground, Named, Objection};
use crate::{
    broker::Standing,
    model::{ExchangeKind, Lifetime, Overflow, QueueSettings, Table, Value, limits, lookup},
};

pub const QUEUE_TYPE: &str = "x-queue-type";
pub const ALTERNATE_EXCHANGE: &str = "alternate-exchange";
const DEAD_LETTER_EXCHANGE: &str = "x-dead-letter-exchange";

/// The arguments that RabbitMQ knows, by the types of queue that take them.
pub const COMMON: [&str; 9] = [
    "x-expires",
    "x-message-ttl",
    DEAD_LETTER_EXCHANGE,
    "x-dead-letter-routing-key",
    "x-max-length",
    "x-max-length-bytes",
    "x-overflow",
    "x-single-active-consumer",
    "x-queue-leader-locator",
];
pub const CLASSIC_ONLY: [&str; 4] =
    ["x-max-priority", "x-queue-mode", "x-queue-version", "x-queue-master-locator"];
pub const QUORUM_ONLY: [&str; 5] = [
    "x-delivery-limit",
    "x-dead-letter-strategy",
    "x-quorum-initial-group-size",
    "x-max-in-memory-length",
    "x-max-in-memory-bytes",
];
const STREAM_ONLY: [&str; 4] = [
    "x-max-age",
    "x-stream-max-segment-size-bytes",
    "x-stream-filter-size-bytes",
    "x-initial-cluster-size",
];

/// RabbitMQ's name for the type. Widths are not kept, so numbers have the usual one for their size.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "void",
        Value::Bool(_) => "bool",
        Value::Int(number) if i32::try_from(*number).is_ok() => "signedint",
        Value::Int(_) => "long",
        Value::Float(_) => "double",
        Value::Text(_) => "longstr",
        Value::Bytes(_) => "binary",
        Value::Timestamp(_) => "timestamp",
        Value::List(_) => "array",
        Value::Table(_) => "table",
    }
}

#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub table: &'a Table,
    pub of: Named<'a>,
}

impl<'a> Arguments<'a> {
    pub fn is_quorum(self) -> Result<bool, Objection> {
        match self.text(QUEUE_TYPE)? {
            None | Some("classic") => Ok(false),
            Some("quorum") => Ok(true),
            Some("stream") => Err(self.invalid(
                QUEUE_TYPE,
                "\"unsupported queue type 'stream'\": Leveret has classic and quorum queues",
            )),
            Some(other) => {
                Err(self.invalid(QUEUE_TYPE, format!("\"unsupported queue type '{other}'\"")))
            }
        }
    }

    pub fn queue_settings(self, lifetime: Lifetime) -> Result<QueueSettings, Objection> {
        let is_quorum = self.is_quorum()?;
        let mut settings = QueueSettings {
            dead_letter_exchange: self.exchange_name(DEAD_LETTER_EXCHANGE)?,
            expires: self.time("x-expires", 1)?,
            message_ttl: self.time("x-message-ttl", 0)?,
            dead_letter_routing_key: self.text("x-dead-letter-routing-key")?.map(Into::into),
            max_length: self.count("x-max-length")?,
            max_bytes: self.count("x-max-length-bytes")?,
            max_priority: self.max_priority()?,
            overflow: match self.text("x-overflow")? {
                None => None,
                Some("drop-head") => Some(Overflow::DropHead),
                Some("reject-publish") => Some(Overflow::Reject),
                Some("reject-publish-dlx") => Some(Overflow::RejectAndDeadLetter),
                Some(_) => return Err(self.invalid("x-overflow", "invalid_overflow")),
            },
            single_active_consumer: self.flag("x-single-active-consumer")?,
            time_limit: self.time("x-consumer-timeout", 1)?,
            backoff: self.time("x-retry-backoff", 0)?,
            max_backoff: self.time("x-retry-max-backoff", 0)?,
            deduplicate: self.flag("x-message-deduplication")?,
            ..QueueSettings::default()
        };
        if settings.dead_letter_routing_key.is_some() && settings.dead_letter_exchange.is_none() {
            return Err(self.invalid("x-dead-letter-routing-key", "routing_key_but_no_dlx_defined"));
        }
        if settings.has_length_limit() {
            settings.overflow.get_or_insert(Overflow::DropHead);
        }
        self.check_unused()?;
        self.check_fit(is_quorum)?;
        if is_quorum {
            self.check_quorum(lifetime)?;
            let limit =
                self.integer("x-delivery-limit")?.unwrap_or(QueueSettings::QUORUM_REDELIVERIES);
            settings.max_attempts = Some(QueueSettings::attempts_for(limit));
        }
        Ok(settings)
    }

    /// The kind, and whether it delays. The delayed-message plugin has the kind in an argument.
    pub fn exchange_kind(self, kind: &str) -> Result<(ExchangeKind, bool), Objection> {
        use ExchangeKind::{Direct, Fanout, Headers, Topic};
        let delays = kind == "x-delayed-message";
        let kind = if delays { self.text("x-delayed-type")?.unwrap_or_default() } else { kind };
        let known =
            [Direct, Fanout, Topic, Headers].into_iter().find(|known| kind_name(*known) == kind);
        known.map(|kind| (kind, delays)).ok_or_else(|| {
            Ground::Unfit.because(if delays {
                "Invalid argument, 'x-delayed-type' must be an existing exchange type".into()
            } else {
                format!("unknown exchange type '{kind}'")
            })
        })
    }

    pub fn exchange_name(self, key: &str) -> Result<Option<String>, Objection> {
        match lookup(self.table, key) {
            None => Ok(None),
            Some(Value::Text(name)) => Ok(Some(name.clone())),
            Some(other) => Err(Ground::Unfit.because(format!(
                "invalid type '{}' for arg '{key}' in {}",
                type_name(other),
                self.of
            ))),
        }
    }

    pub fn standing(self, exclusive: bool) -> Result<Standing, Objection> {
        let priority = self.integer("x-priority")?.unwrap_or(0);
        let priority = priority.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        Ok(Standing { priority, exclusive, time_limit: self.time("x-consumer-timeout", 1)? })
    }

    /// These choose between RabbitMQ's own mechanisms, so they change nothing here.
    fn check_unused(self) -> Result<(), Objection> {
        if let Some(mode) =
            self.text("x-queue-mode")?.filter(|it| !["default", "lazy"].contains(it))
        {
            return Err(
                self.invalid("x-queue-mode", format!("\"unsupported queue mode '{mode}'\""))
            );
        }
        if let Some(version @ (0 | 3..)) = self.count("x-queue-version")? {
            let why = format!("\"unsupported queue version '{version}'\"");
            return Err(self.invalid("x-queue-version", why));
        }
        match self.text("x-dead-letter-strategy")? {
            None | Some("at-most-once" | "at-least-once") => Ok(()),
            Some(_) => Err(self.invalid("x-dead-letter-strategy", "invalid_dlx_strategy")),
        }
    }

    fn check_fit(self, is_quorum: bool) -> Result<(), Objection> {
        let (kind, foreign) =
            if is_quorum { ("quorum", &CLASSIC_ONLY[..]) } else { ("classic", &QUORUM_ONLY[..]) };
        match foreign.iter().chain(&STREAM_ONLY).find(|key| lookup(self.table, key).is_some()) {
            Some(key) => Err(Ground::Unfit.because(format!(
                "invalid arg '{key}' for {} of queue type rabbit_{kind}_queue",
                self.of
            ))),
            None => Ok(()),
        }
    }

    fn check_quorum(self, lifetime: Lifetime) -> Result<(), Objection> {
        let invalid = |property| format!("invalid property '{property}' for {}", self.of);
        Err(Ground::Unfit.because(match lifetime {
            _ if self.of.name.is_empty() => {
                "Cannot declare a server-named queue for type rabbit_quorum_queue".into()
            }
            Lifetime { auto_delete: true, .. } => invalid("auto-delete"),
            Lifetime { exclusive: true, .. } => invalid("exclusive-owner"),
            Lifetime { durable: false, .. } => invalid("non-durable"),
            _ => return Ok(()),
        }))
    }

    fn max_priority(self) -> Result<Option<u8>, Objection> {
        let too_high =
            |most| self.invalid("x-max-priority", format!("{{max_value_exceeded,{most}}}"));
        let most = self.count("x-max-priority")?;
        most.map(|most| most.try_into().map_err(|_| too_high(most))).transpose()
    }

    fn time(self, key: &str, least_millis: u64) -> Result<Option<Duration>, Objection> {
        match self.count(key)? {
            Some(millis) if millis < least_millis => Err(self.invalid(key, "{value_zero,0}")),
            Some(millis) if Duration::from_millis(millis) > limits::LONGEST_TTL => {
                Err(self.invalid(key, format!("{{value_too_large,{millis}}}")))
            }
            millis => Ok(millis.map(Duration::from_millis)),
        }
    }

    fn count(self, key: &str) -> Result<Option<u64>, Objection> {
        match self.integer(key)? {
            Some(number @ ..0) => Err(self.invalid(key, format!("{{value_negative,{number}}}"))),
            number => Ok(number.map(i64::unsigned_abs)),
        }
    }

    fn integer(self, key: &str) -> Result<Option<i64>, Objection> {
        match lookup(self.table, key) {
            None => Ok(None),
            Some(Value::Int(number)) => Ok(Some(*number)),
            Some(other) => {
                Err(self.invalid(key, format!("\"expected integer, got {}\"", type_name(other))))
            }
        }
    }

    fn text(self, key: &str) -> Result<Option<&'a str>, Objection> {
        match lookup(self.table, key) {
            None => Ok(None),
            Some(Value::Text(text)) => Ok(Some(text)),
            Some(other) => Err(self.unacceptable(key, other)),
        }
    }

    fn flag(self, key: &str) -> Result<Option<bool>, Objection> {
        match lookup(self.table, key) {
            None => Ok(None),
            Some(Value::Bool(flag)) => Ok(Some(*flag)),
            Some(other) => Err(self.unacceptable(key, other)),
        }
    }

    fn unacceptable(self, key: &str, value: &Value) -> Objection {
        self.invalid(key, format!("{{unacceptable_type,{}}}", type_name(value)))
    }

    fn invalid(self, key: &str, why: impl AsRef<str>) -> Objection {
        let (of, why) = (self.of, why.as_ref());
        Ground::Unfit.because(format!("invalid arg '{key}' for {of}: {why}"))
    }
}

pub fn kind_name(kind: ExchangeKind) -> &'static str {
    match kind {
        ExchangeKind::Direct => "direct",
        ExchangeKind::Fanout => "fanout",
        ExchangeKind::Topic => "topic",
        ExchangeKind::Headers => "headers",
    }
}
