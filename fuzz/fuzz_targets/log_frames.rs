//! The log's frames and records, with sound checksums around any content.

#![no_main]

use leveret::storage::probe::count_items;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [replayed, found] = count_items(bytes.split(|byte| *byte == b'|'), bytes);
    assert!(found >= replayed, "the search for frames passed over a sound one");
});
