//! Why a declaration is refused, in RabbitMQ's words, which programs match on.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ground {
    /// An argument is not valid, or differs from what exists.
    Unfit,
    /// The queue is exclusive.
    Locked,
    /// The name belongs to the server.
    Reserved,
}

impl Ground {
    pub fn because(self, why: impl Into<String>) -> Objection {
        Objection { ground: self, why: why.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Objection {
    pub ground: Ground,
    pub why: String,
}

/// A queue or an exchange, as reply texts name it.
#[derive(Debug, Clone, Copy)]
pub struct Named<'a> {
    kind: &'static str,
    pub name: &'a str,
    vhost: &'a str,
}

impl<'a> Named<'a> {
    pub fn queue(name: &'a str, vhost: &'a str) -> Self {
        Self { kind: "queue", name, vhost }
    }

    pub fn exchange(name: &'a str, vhost: &'a str) -> Self {
        Self { kind: "exchange", name, vhost }
    }

    pub fn locked(self) -> Objection {
        Ground::Locked.because(format!(
            "cannot obtain exclusive access to locked {self}. It could be originally declared on \
             another connection or the exclusive property value does not match that of the \
             original declaration."
        ))
    }

    pub fn reserved(self) -> Objection {
        let Self { kind, name, .. } = self;
        Ground::Reserved.because(match name {
            "" => "operation not permitted on the default exchange".into(),
            _ => format!("{kind} name '{name}' contains reserved prefix 'amq.*'"),
        })
    }
}

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} '{}' in vhost '{}'", self.kind, self.name, self.vhost)
    }
}
