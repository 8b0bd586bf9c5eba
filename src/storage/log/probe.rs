//! A way in for `fuzz/`, to the decoders that a checksum otherwise shields.

use bytes::Bytes;

use super::{intact_items, scan};
use crate::storage::format::frame::{Frames, Salt};

/// Frames each of `contents` soundly, and counts the items that a replay finds there, and those that
/// a search finds with `noise` on either side.
pub fn count_items<'a>(contents: impl Iterator<Item = &'a [u8]>, noise: &[u8]) -> [usize; 2] {
    let mut frames = Frames::new(Salt(1));
    contents.filter(|content| !content.is_empty()).for_each(|content| _ = frames.push((), content));
    let (whole, noisy) = (frames.bytes().to_vec(), [noise, frames.bytes(), noise].concat());
    let whole = Bytes::from(whole);
    let replayed = scan::items(&whole, 0, frames.salt).filter_map(|(_, item)| item);
    [replayed.count(), intact_items(&noisy.into(), 0, frames.salt).count()]
}
