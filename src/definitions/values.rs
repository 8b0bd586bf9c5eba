//! Field tables that come back from JSON as they were.
//!
//! A headers exchange tells bytes from text, and a time from a number. So a value that JSON has no
//! type for is written as an object with one key, which names the type.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::Value as Json;

use crate::{
    fields::json,
    model::{Error, Float, Table, Timestamp, Value},
};

const BYTES: &str = "leveret:bytes";
const TIME: &str = "leveret:time";
const FLOAT: &str = "leveret:float";

pub fn write(table: &Table) -> Json {
    json::write_table(&convert(table, tagged))
}

pub fn read(what: &str, given: &Json) -> Result<Table, Error> {
    Ok(convert(&json::read_table(what, given)?, untagged))
}

type Conversion = fn(&Value) -> Option<Value>;

fn convert(table: &Table, special: Conversion) -> Table {
    table.iter().map(|(name, value)| (name.clone(), convert_one(value, special))).collect()
}

fn convert_one(value: &Value, special: Conversion) -> Value {
    special(value).unwrap_or_else(|| match value {
        Value::List(items) => {
            Value::List(items.iter().map(|it| convert_one(it, special)).collect())
        }
        Value::Table(table) => Value::Table(convert(table, special)),
        plain => plain.clone(),
    })
}

fn tagged(value: &Value) -> Option<Value> {
    let (tag, text) = match value {
        Value::Bytes(bytes) => (BYTES, BASE64.encode(bytes)),
        Value::Timestamp(Timestamp { seconds, nanos }) => (TIME, format!("{seconds}.{nanos:09}")),
        Value::Float(Float(bits)) if !f64::from_bits(*bits).is_finite() => {
            (FLOAT, f64::from_bits(*bits).to_string())
        }
        _ => return None,
    };
    Some(Value::Table(vec![(tag.into(), Value::Text(text))]))
}

fn untagged(value: &Value) -> Option<Value> {
    let Value::Table(table) = value else { return None };
    let [(tag, Value::Text(text))] = &table[..] else { return None };
    match tag.as_str() {
        BYTES => BASE64.decode(text).ok().map(Value::Bytes),
        TIME => {
            let (seconds, nanos) = text.split_once('.').filter(|(_, nanos)| nanos.len() == 9)?;
            let (seconds, nanos) = (seconds.parse().ok()?, nanos.parse().ok()?);
            Some(Value::Timestamp(Timestamp { seconds, nanos }))
        }
        FLOAT => Some(Value::Float(Float(text.parse::<f64>().ok()?.to_bits()))),
        _ => None,
    }
}
