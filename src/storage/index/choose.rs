//! Chooses the tables that a checkpoint merges.

use std::sync::Arc;

use super::{
    memtable::Memtable,
    table::{PageInfo, Table},
};
use crate::model::Moment;

pub fn is_half_expired(tables: &[Arc<Table>], now: Moment) -> bool {
    let expired: u64 = tables.iter().map(|table| table.footer.expired(now)).sum();
    let pages = tables.iter().filter_map(|table| table.footer.pages.last());
    2 * expired > pages.map(|last| last.bytes.end).sum()
}

/// How many of the newest tables to merge with the frozen layer. A table joins when it is no more
/// than twice what is above it, so each entry is rewritten a logarithmic number of times; all of
/// them join when half of the index is dead. None joins unless the disk has `room` for the result.
pub fn tables_to_merge(frozen: &Memtable, tables: &[Arc<Table>], room: u64, now: Moment) -> usize {
    let mut entries = frozen.entries.len() as u64;
    // The mark of a removal is dead, and so is the entry that it hides.
    let mut dead = 2 * frozen.entries.values().filter(|slot| slot.entry.is_none()).count() as u64;
    let mut needed_bytes = frozen.bytes();
    let (mut affordable, mut small_enough) = (0, 0);
    let sound = tables.iter().take_while(|table| table.damaged.lock().is_empty());
    for (depth, table) in sound.enumerate() {
        let footer = &table.footer;
        let is_hidden = |page: &PageInfo| {
            let newer = tables[..depth].iter().map(|newer| &newer.footer.hidden);
            let mut ranges = std::iter::once(&frozen.hidden).chain(newer);
            ranges.any(|hidden| hidden.end_of(page.first) > Some(page.last))
        };
        let (mut hidden_pages, mut shown_bytes) = (0, 0);
        for page in &footer.pages {
            if is_hidden(page) {
                hidden_pages += 1;
            } else {
                shown_bytes += page.bytes.end - page.bytes.start;
            }
        }
        let live_bytes = shown_bytes.saturating_sub(footer.expired(now));
        // With the filter and the list of pages.
        needed_bytes += live_bytes + live_bytes / 8;
        if needed_bytes <= room {
            affordable = depth + 1;
            if small_enough == depth && footer.entries <= 2 * entries.max(1) {
                small_enough += 1;
            }
        }
        entries += footer.entries;
        dead += footer.entries * hidden_pages / footer.pages.len().max(1) as u64;
        dead += 2 * footer.removals;
    }
    if 2 * dead >= entries || is_half_expired(tables, now) { affordable } else { small_enough }
}
