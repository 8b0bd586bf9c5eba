//! The sizes that storage works in. The simulation shrinks them, to do in a second what takes a day.

const KIB: u64 = 1024;
const MIB: u64 = 1024 * KIB;

/// Large reads and writes go in pieces, so that a commit never queues long behind one.
pub const PIECE_BYTES: u64 = MIB;

#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    pub segment_bytes: u64,
    /// The log that brings on a checkpoint. A start replays at most three times this.
    pub checkpoint_bytes: u64,
    /// Publishers wait while this much is not yet on its way to the disk.
    pub unwritten_bytes: u64,
    /// For recent messages, and about half as much again for those that were read back.
    pub cache_bytes: u64,
    /// Reading one message back reads at most this much of its neighbours.
    pub read_unit_bytes: u64,
    /// The changes to the index that bring on a checkpoint. Publishers wait at twice as many.
    pub index_entries: usize,
    pub page_bytes: usize,
    pub cached_pages: usize,
    /// The space that publishing leaves for consuming, checkpoints and compaction.
    pub reserve_bytes: u64,
    pub ballast_bytes: u64,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            segment_bytes: 16 * MIB,
            checkpoint_bytes: 48 * MIB,
            unwritten_bytes: 4 * MIB,
            cache_bytes: 8 * MIB,
            read_unit_bytes: 16 * KIB,
            index_entries: 150_000,
            page_bytes: 8 * KIB as usize,
            cached_pages: 512,
            reserve_bytes: 48 * MIB,
            ballast_bytes: 8 * MIB,
        }
    }
}
