//! Lists, with RabbitMQ's parameters for searching, sorting, paging and columns.

use std::cmp::Reverse;

use axum::{
    Json,
    extract::{FromRequestParts, Query},
    response::{IntoResponse, Response},
};
use fancy_regex::RegexBuilder;
use http::request::Parts;
use serde::{Deserialize, Serialize};
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

use super::{
    body::loose,
    refusal::{Refusal, Reply},
    threads::{aside, share_core},
};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 500;
const BACKTRACKING_STEPS: usize = 10_000;

/// An item of a list. Only those on the page are turned into JSON.
pub trait Row: Send + 'static {
    fn name(&self) -> &str;
    fn json(&self) -> Value;
}

impl Row for Value {
    fn name(&self) -> &str {
        self["name"].as_str().unwrap_or_default()
    }

    fn json(&self) -> Value {
        self.clone()
    }
}

#[derive(Clone, Deserialize)]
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

/// Where a page lies in its list.
#[derive(Serialize)]
pub struct Paging {
    page: usize,
    page_count: usize,
    page_size: usize,
    filtered_count: usize,
    total_count: usize,
}

#[derive(Serialize)]
struct Page<'a> {
    #[serde(flatten)]
    paging: Paging,
    item_count: usize,
    items: &'a [Box<RawValue>],
}

impl<S: Sync> FromRequestParts<S> for Listing {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Reply<Self> {
        let listing = Query::try_from_uri(&request.uri).map(|Query(listing)| listing);
        listing.map_err(|error| Refusal::invalid(error.body_text()))
    }
}

impl Listing {
    pub async fn reply<T: Row>(self, rows: Vec<T>) -> Reply<Response> {
        let key = |row: &T, path: &str| at(&row.json(), path).cloned();
        let (rows, paging) = self.select(rows, T::name, key).await?;
        Ok(self.write(rows, paging).await)
    }

    /// The path of the field to sort by.
    pub fn sort_path(&self) -> Option<&str> {
        self.sort.as_deref().filter(|path| !path.is_empty())
    }

    /// The rows that were asked for, in their order. `key` gives what a row has at a path.
    pub async fn select<T: Send + 'static>(
        &self,
        rows: Vec<T>,
        name: fn(&T) -> &str,
        key: fn(&T, &str) -> Option<Value>,
    ) -> Reply<(Vec<T>, Option<Paging>)> {
        let listing = self.clone();
        aside(move || {
            let total = rows.len();
            let mut rows = listing.matching(rows, name)?;
            match listing.sort_path() {
                Some("name") => listing.sort(&mut rows, |row| name(row).into()),
                Some(path) => listing.sort(&mut rows, |row| key(row, path).unwrap_or_default()),
                None if listing.is_reversed() => rows.reverse(),
                None => {}
            }
            let paging = listing.page.map(|page| listing.keep_page(page, &mut rows, total));
            Ok((rows, paging.transpose()?))
        })
        .await
    }

    pub async fn write(self, rows: Vec<impl Row>, paging: Option<Paging>) -> Response {
        aside(move || {
            // Each is text at once, since a tree of them all is many times its size.
            let text = |row| to_raw_value(&self.columns_of(Row::json(row))).expect("it is JSON");
            let items = &Vec::from_iter(rows.iter().inspect(|_| share_core()).map(text));
            match paging {
                Some(paging) => {
                    Json(Page { paging, item_count: items.len(), items }).into_response()
                }
                None => Json(items).into_response(),
            }
        })
        .await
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

    fn keep_page<T>(&self, page: usize, rows: &mut Vec<T>, total_count: usize) -> Reply<Paging> {
        let page_size = self.page_size.unwrap_or(DEFAULT_PAGE);
        if page == 0 || !(1..=LARGEST_PAGE).contains(&page_size) {
            let why = format!("page counts from 1, and page_size goes from 1 to {LARGEST_PAGE}");
            return Err(Refusal::invalid(why));
        }
        let filtered_count = rows.len();
        let page_count = filtered_count.div_ceil(page_size);
        if page <= page_count {
            *rows = rows.drain((page - 1) * page_size..).take(page_size).collect();
        } else if page_count > 0 {
            let why = format!("page {page} is past the last, which is {page_count}");
            return Err(Refusal::invalid(why));
        }
        Ok(Paging { page, page_count, page_size, filtered_count, total_count })
    }

    /// As in RabbitMQ, case does not count.
    fn matching<T>(&self, rows: Vec<T>, name: fn(&T) -> &str) -> Reply<Vec<T>> {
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
        let mut found = Vec::with_capacity(rows.len());
        for row in rows {
            share_core();
            if pattern.is_match(name(&row)).map_err(invalid)? {
                found.push(row);
            }
        }
        Ok(found)
    }

    /// Equals keep their order.
    fn sort<T>(&self, rows: &mut [T], key: impl Fn(&T) -> Value) {
        let ranked = |row: &T| {
            share_core();
            rank(key(row))
        };
        if self.is_reversed() {
            rows.sort_by_cached_key(|row| Reverse(ranked(row)));
        } else {
            rows.sort_by_cached_key(ranked);
        }
    }

    fn is_reversed(&self) -> bool {
        self.sort_reverse == Some(true)
    }
}

fn at<'a>(whole: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(whole, |within, name| within.get(name))
}

/// What is missing comes first. Numbers are told apart to a thousandth, which is finer than a rate.
fn rank(value: Value) -> (Option<bool>, Option<i128>, Option<String>) {
    let thousandths = value.as_f64().map(|number| (number * 1e3) as i128);
    (value.as_bool(), thousandths, value.as_str().map(String::from))
}
