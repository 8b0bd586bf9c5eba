//! Fetching the whole of a paged list.

use anyhow::Result;

use crate::model::limits;

pub const PAGE_SIZE: u32 = limits::PAGE_ITEMS as u32;

/// `fetch` takes a page's token, and returns that page's items and the next token.
pub async fn all_pages<T>(
    mut fetch: impl AsyncFnMut(String) -> Result<(Vec<T>, String)>,
) -> Result<Vec<T>> {
    let (mut items, mut token) = fetch(String::new()).await?;
    while !token.is_empty() {
        let (page, next) = fetch(token).await?;
        items.extend(page);
        token = next;
    }
    Ok(items)
}
