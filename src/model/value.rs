//! Typed values, as in message headers and binding arguments.

use super::{Error, Limit, Timestamp, limits};

/// Named values, in the order that they were given.
pub type Table = Vec<(String, Value)>;

pub fn lookup<'a>(table: &'a Table, name: &str) -> Option<&'a Value> {
    table.iter().find(|(other, _)| other == name).map(|(_, value)| value)
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(Float),
    Text(String),
    Bytes(Vec<u8>),
    Timestamp(Timestamp),
    List(Vec<Value>),
    Table(Table),
}

/// An `f64` as its bits, so that values can be compared, sorted and hashed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Float(pub u64);

/// More than any protocol spends on the tags and lengths around one value, or one name.
pub const FRAMING_BYTES: usize = 12;

impl Value {
    pub(super) fn has_time_before_1970(&self) -> bool {
        match self {
            Self::Timestamp(time) => time.seconds < 0,
            Self::List(items) => items.iter().any(Self::has_time_before_1970),
            Self::Table(table) => table.iter().any(|(_, value)| value.has_time_before_1970()),
            _ => false,
        }
    }

    fn weight(&self, depth: usize) -> Result<usize, Error> {
        let content = match self {
            Self::Null | Self::Bool(_) => 0,
            Self::Int(_) | Self::Float(_) => 8,
            Self::Timestamp(_) => 16,
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(items) => {
                Limit::Nesting.check(depth + 1, limits::NESTING)?;
                items.iter().map(|item| item.weight(depth + 1)).sum::<Result<_, _>>()?
            }
            Self::Table(table) => nested_weight(table, depth + 1)?,
        };
        Ok(FRAMING_BYTES + content)
    }
}

/// An upper bound on the table's size in any encoding, or the limit that it breaks.
pub fn table_weight(table: &[(String, Value)]) -> Result<usize, Error> {
    let weight = nested_weight(table, 0)?;
    Limit::Headers.check(weight, limits::HEADER_BYTES)?;
    Ok(weight)
}

fn nested_weight(table: &[(String, Value)], depth: usize) -> Result<usize, Error> {
    Limit::Nesting.check(depth, limits::NESTING)?;
    table.iter().try_fold(0, |sum, (name, value)| {
        Limit::Name("header name").check(name.len(), limits::NAME_BYTES)?;
        Ok(sum + FRAMING_BYTES + name.len() + value.weight(depth)?)
    })
}
