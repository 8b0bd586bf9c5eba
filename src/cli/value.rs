//! Typed header values: read from arguments, and printed as JSON.

use std::{collections::BTreeMap, str::FromStr};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use prost_types::Timestamp;
use serde_json::{Value as Json, json};

use crate::api::{Value, ValueList, ValueTable, value::Kind};

pub const SYNTAX: &str = "NAME[:TYPE]=VALUE";

pub type Table = BTreeMap<String, Value>;

/// One header, written as [`SYNTAX`].
#[derive(Clone)]
pub struct Field(String, Value);

impl FromStr for Field {
    type Err = anyhow::Error;

    fn from_str(argument: &str) -> Result<Self> {
        let (label, text) = argument.split_once('=').context("write it as NAME=VALUE")?;
        let (name, type_name) = label.rsplit_once(':').unwrap_or((label, "text"));
        let kind = match type_name {
            "text" => Kind::StringValue(text.into()),
            "int" => Kind::IntValue(text.parse()?),
            "float" => Kind::DoubleValue(text.parse()?),
            "bool" => Kind::BoolValue(text.parse()?),
            "bytes" => Kind::BytesValue(BASE64.decode(text).context("it is not base64")?.into()),
            "time" => Kind::TimestampValue(parse_time(text)?),
            "json" => return Ok(Self(name.into(), from_json(serde_json::from_str(text)?)?)),
            _ => bail!(
                "the type {type_name:?} is not one of text, int, float, bool, bytes, time and json; \
                 if it is part of the name, write {label}:text="
            ),
        };
        Ok(Self(name.into(), Value { kind: Some(kind) }))
    }
}

pub fn table(fields: Vec<Field>) -> Result<Table> {
    let mut table = Table::new();
    for Field(name, value) in fields {
        ensure!(!table.contains_key(&name), "the header {name:?} is given twice");
        table.insert(name, value);
    }
    Ok(table)
}

pub fn parse_time(text: &str) -> Result<Timestamp> {
    let time: jiff::Timestamp = text.parse().context("write a time as 2030-01-31T12:00:00Z")?;
    Ok(std::time::SystemTime::try_from(time)?.into())
}

pub fn from_json(json: Json) -> Result<Value> {
    let kind = match json {
        Json::Null => return Ok(Value { kind: None }),
        Json::Bool(truth) => Kind::BoolValue(truth),
        Json::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() => Kind::DoubleValue(float),
            _ => Kind::IntValue(number.as_i64().context("a whole number is too large")?),
        },
        Json::String(text) => Kind::StringValue(text),
        Json::Array(items) => {
            let values = items.into_iter().map(from_json).collect::<Result<_>>()?;
            Kind::ListValue(ValueList { values })
        }
        Json::Object(entries) => {
            let fields = entries.into_iter().map(|(name, json)| Ok((name, from_json(json)?)));
            Kind::TableValue(ValueTable { fields: fields.collect::<Result<_>>()? })
        }
    };
    Ok(Value { kind: Some(kind) })
}

/// A value that JSON has no type for is an object that names the type.
pub fn json(value: &Value) -> Json {
    match &value.kind {
        None => Json::Null,
        Some(Kind::StringValue(text)) => json!(text),
        Some(Kind::IntValue(int)) => json!(int),
        Some(Kind::DoubleValue(float)) if float.is_finite() => json!(float),
        Some(Kind::DoubleValue(float)) => json!({ "float": float.to_string() }),
        Some(Kind::BoolValue(truth)) => json!(truth),
        Some(Kind::BytesValue(bytes)) => json!({ "bytes": BASE64.encode(bytes) }),
        Some(Kind::TimestampValue(time)) => json!({ "time": time.to_string() }),
        Some(Kind::ListValue(list)) => list.values.iter().map(json).collect(),
        Some(Kind::TableValue(table)) => table_json(&table.fields),
    }
}

pub fn table_json(table: &Table) -> Json {
    table.iter().map(|(name, value)| (name.as_str(), json(value))).collect()
}
