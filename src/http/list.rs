//! Lists, with RabbitMQ's parameters for searching, sorting, paging and columns.

use std::cmp::Ordering;

use axum::{
    extract::{FromRequestParts, Query},
    response::{IntoResponse, Response},
};
use fancy_regex::RegexBuilder;
use http::{header, request::Parts};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    body::loose,
    refusal::{Refusal, Reply},
};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 500;
const BACKTRACKING_STEPS: usize = 10_000;

/// An item of a list. Only those on the page are turned into JSON.
pub trait Row: Send + 'static {
    fn name(&self) -> &str;
    fn json(&self) -> Value;

    /// What is at `path` in its JSON, where there is a quicker way to that.
    fn sort_key(&self, _path: &str) -> Option<Value> {
        None
    }
}

impl Row for Value {
    fn name(&self) -> &str {
        self["name"].as_str().unwrap_or_default()
    }

    fn json(&self) -> Value {
        self.clone()
    }
}

#[derive(Deserialize)]
pub struct Listing {
    page: Option<usize>,
    page_size: Option<usize>,
    name: Option<String>,
    #[serde(default, deserialize_with = "loose")]
    use_regex: Option<bool>,
    sort: Option<String>,
    #[serde(default, deserialize_with = "loose")]
    sort_reverse: Option<bool>,
    columns: Option<String>,
}

impl<S: Sync> FromRequestParts<S> for Listing {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Reply<Self> {
        let listing = Query::try_from_uri(&request.uri).map(|Query(listing)| listing);
        listing.map_err(|error| Refusal::invalid(error.body_text()))
    }
}

impl Listing {
    /// A long list takes a while, so it is not written on a thread that clients share.
    pub async fn reply(self, rows: Vec<impl Row>) -> Reply<Response> {
        let text = tokio::task::spawn_blocking(move || self.write(rows));
        let text = text.await.expect("a panic ends the process")?;
        Ok(([(header::CONTENT_TYPE, "application/json")], text).into_response())
    }

    /// The columns that were asked for, of one item.
    pub fn columns_of(&self, whole: Value) -> Value {
        let Some(columns) = self.columns.as_ref().filter(|it| !it.is_empty()) else { return whole };
        let mut some = json!({});
        for (path, value) in columns.split(',').filter_map(|it| Some((it, at(&whole, it)?))) {
            *path.split('.').fold(&mut some, |within, name| &mut within[name]) = value.clone();
        }
        some
    }

    fn write<T: Row>(self, rows: Vec<T>) -> Reply<String> {
        let total = rows.len();
        let rows = self.sorted(self.matching(rows)?);
        let text = |rows: &[T]| {
            let each = rows.iter().map(|row| self.columns_of(row.json()).to_string());
            format!("[{}]", each.collect::<Vec<_>>().join(","))
        };
        let Some(page) = self.page else { return Ok(text(&rows)) };
        let size = self.page_size.unwrap_or(DEFAULT_PAGE);
        if page == 0 || !(1..=LARGEST_PAGE).contains(&size) {
            let why = format!("page counts from 1, and page_size goes from 1 to {LARGEST_PAGE}");
            return Err(Refusal::invalid(why));
        }
        let (filtered, pages) = (rows.len(), rows.len().div_ceil(size));
        let Some(items) = rows.chunks(size).nth(page - 1).or((pages == 0).then_some(&[])) else {
            return Err(Refusal::invalid(format!(
                "page {page} is past the last, which is {pages}"
            )));
        };
        let (count, items) = (items.len(), text(items));
        Ok(format!(
            r#"{{"filtered_count":{filtered},"item_count":{count},"items":{items},"page":{page},"page_count":{pages},"page_size":{size},"total_count":{total}}}"#
        ))
    }

    /// As in RabbitMQ, case does not count.
    fn matching<T: Row>(&self, mut rows: Vec<T>) -> Reply<Vec<T>> {
        let Some(wanted) = self.name.as_deref().filter(|it| !it.is_empty()) else {
            return Ok(rows);
        };
        let pattern =
            if self.use_regex == Some(true) { wanted.into() } else { fancy_regex::escape(wanted) };
        let invalid =
            |error| Refusal::invalid(format!("the name is not a usable pattern: {error}"));
        let pattern = RegexBuilder::new(&pattern)
            .case_insensitive(true)
            .backtrack_limit(BACKTRACKING_STEPS)
            .build()
            .map_err(invalid)?;
        let matches = rows.iter().map(|row| pattern.is_match(row.name()));
        let mut matches = matches.collect::<Result<Vec<_>, _>>().map_err(invalid)?.into_iter();
        rows.retain(|_| matches.next() == Some(true));
        Ok(rows)
    }

    /// Equals keep their order.
    fn sorted<T: Row>(&self, mut rows: Vec<T>) -> Vec<T> {
        let is_reversed = self.sort_reverse == Some(true);
        let Some(path) = self.sort.as_deref().filter(|it| !it.is_empty()) else {
            if is_reversed {
                rows.reverse();
            }
            return rows;
        };
        let key = |row: &T| match path {
            "name" => Some(row.name().into()),
            _ => row.sort_key(path).or_else(|| at(&row.json(), path).cloned()),
        };
        let mut keyed: Vec<_> =
            rows.into_iter().map(|row| (key(&row).unwrap_or_default(), Box::new(row))).collect();
        keyed.sort_by(|(a, _), (b, _)| if is_reversed { compare(b, a) } else { compare(a, b) });
        keyed.into_iter().map(|(_, row)| *row).collect()
    }
}

fn at<'a>(whole: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(whole, |within, name| within.get(name))
}

fn compare(a: &Value, b: &Value) -> Ordering {
    let number = |value: &Value| value.as_f64().unwrap_or(f64::NEG_INFINITY);
    (a.as_bool(), a.as_str()).cmp(&(b.as_bool(), b.as_str())).then(number(a).total_cmp(&number(b)))
}
