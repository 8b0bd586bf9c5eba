//! The fields of one JSON object, with errors that name the field and never repeat its value.

use std::time::Duration;

use serde_json::{Map, Number, Value as Json};

use super::values;
use crate::model::{Error, Table};

/// A field that is null counts as left out.
#[derive(Clone, Copy)]
pub struct Entry<'a>(pub &'a Map<String, Json>);

pub fn invalid<T>(sentence: impl Into<String>) -> Result<T, Error> {
    Err(Error::Invalid(sentence.into()))
}

/// Tools send `"5"` as readily as `5`.
fn numeric(json: &Json) -> Option<Number> {
    json.as_number().cloned().or_else(|| json.as_str()?.parse().ok())
}

impl<'a> Entry<'a> {
    pub fn of(json: &'a Json) -> Result<Self, Error> {
        json.as_object().map_or_else(|| invalid("it must be a JSON object"), |it| Ok(Self(it)))
    }

    pub fn get(self, key: &str) -> Option<&'a Json> {
        self.0.get(key).filter(|json| !json.is_null())
    }

    pub fn required(self, key: &str) -> Result<&'a str, Error> {
        self.text(key)?.map_or_else(|| invalid(format!("{key:?} is missing")), Ok)
    }

    pub fn text(self, key: &str) -> Result<Option<&'a str>, Error> {
        self.typed(key, "text", Json::as_str)
    }

    /// Empty if it is left out.
    pub fn string(self, key: &str) -> Result<String, Error> {
        Ok(self.text(key)?.unwrap_or_default().into())
    }

    pub fn flag(self, key: &str, default: bool) -> Result<bool, Error> {
        Ok(self.typed(key, "true or false", Json::as_bool)?.unwrap_or(default))
    }

    pub fn number<T: TryFrom<i64>>(self, key: &str) -> Result<Option<T>, Error> {
        self.typed(key, "a whole number, within its range", |json| {
            numeric(json)?.as_i64()?.try_into().ok()
        })
    }

    pub fn millis(self, key: &str) -> Result<Option<Duration>, Error> {
        let millis = |json: &Json| Duration::try_from_secs_f64(numeric(json)?.as_f64()? / 1e3).ok();
        let whole = |json: &Json| numeric(json)?.as_u64().map(Duration::from_millis);
        self.typed(key, "a number of milliseconds", |json| whole(json).or_else(|| millis(json)))
    }

    /// Erlang writes an empty object as `[]`.
    pub fn object(self, key: &str) -> Result<Option<Self>, Error> {
        if self.get(key).and_then(Json::as_array).is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        self.typed(key, "a JSON object", |json| json.as_object().map(Self))
    }

    pub fn table(self, key: &str) -> Result<Table, Error> {
        values::read(&format!("{key:?}"), self.get(key).unwrap_or(&Json::Null))
    }

    /// A list, or one text with commas.
    pub fn tags(self) -> Result<Option<Vec<String>>, Error> {
        let tags =
            self.typed("tags", "a list of names, or text with commas", |json| match json {
                Json::String(text) => Some(text.split(',').collect::<Vec<_>>()),
                list => list.as_array()?.iter().map(Json::as_str).collect(),
            })?;
        let tidy = |tags: Vec<&str>| {
            tags.into_iter().map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()
        };
        Ok(tags.map(tidy))
    }

    fn typed<T>(
        self,
        key: &str,
        wanted: &str,
        read: impl Fn(&'a Json) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let wrong = || Error::Invalid(format!("{key:?} must be {wanted}"));
        self.get(key).map(|json| read(json).ok_or_else(wrong)).transpose()
    }
}

pub fn millis(time: Duration) -> Json {
    if time.subsec_nanos().is_multiple_of(1_000_000) {
        Json::from(time.as_millis() as u64)
    } else {
        Json::from(time.as_secs_f64() * 1e3)
    }
}

/// The object without the fields that are unset.
pub fn given(mut json: Json) -> Json {
    let is_set = |value: &Json| !value.is_null() && value != "" && *value != false;
    if let Json::Object(fields) = &mut json {
        fields.retain(|_, value| is_set(value));
    }
    json
}
