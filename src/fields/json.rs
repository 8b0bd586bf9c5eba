//! Field tables as the plain JSON of RabbitMQ's HTTP API and exports.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::{Map, Value as Json};

use crate::model::{Error, Float, Table, Value};

/// Sorted by name. Erlang writes an empty table as `[]`, so that is one too, and so is null.
pub fn read_table(what: &str, json: &Json) -> Result<Table, Error> {
    match json {
        Json::Object(entries) => entries_of(entries),
        Json::Null => Ok(Table::new()),
        Json::Array(items) if items.is_empty() => Ok(Table::new()),
        _ => Err(Error::Invalid(format!("{what} must be a JSON object"))),
    }
}

fn entries_of(entries: &Map<String, Json>) -> Result<Table, Error> {
    entries.iter().map(|(name, json)| Ok((name.clone(), read(json)?))).collect()
}

pub fn read(json: &Json) -> Result<Value, Error> {
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(whole), _) => Value::Int(whole),
            (_, Some(float)) if number.is_f64() => Value::Float(Float(float.to_bits())),
            _ => return Err(Error::Invalid(format!("the whole number {number} is too large"))),
        },
        Json::String(text) => Value::Text(text.clone()),
        Json::Array(items) => Value::List(items.iter().map(read).collect::<Result<_, _>>()?),
        Json::Object(entries) => Value::Table(entries_of(entries)?),
    })
}

pub fn write_table(table: &Table) -> Json {
    Json::Object(table.iter().map(|(name, value)| (name.clone(), write(value))).collect())
}

/// JSON has no times or bytes. As in RabbitMQ, they become seconds and text.
pub fn write(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(Float(bits)) => f64::from_bits(*bits).into(),
        Value::Text(text) => text.as_str().into(),
        Value::Bytes(bytes) => match str::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(_) => format!("Not UTF-8, base64 is: {}", BASE64.encode(bytes)).into(),
        },
        Value::Timestamp(time) => time.seconds.into(),
        Value::List(items) => items.iter().map(write).collect(),
        Value::Table(table) => write_table(table),
    }
}
