//! Tells, from memory, that a table does not have a digest. It is a blocked Bloom filter.
//!
//! A digest is uniform already, so its own bits pick the block and the bits in it.

use bincode::{Decode, Encode};

use crate::model::index::Key;

const BLOCK_BYTES: usize = 64;
/// About one absent key in 2,500 then costs a read.
const BITS_FOR_A_KEY: usize = 20;

#[derive(Default, Encode, Decode)]
pub struct Filter(Vec<u8>);

impl Filter {
    pub fn for_keys(count: u64) -> Self {
        let blocks = (count as usize * BITS_FOR_A_KEY).div_ceil(8 * BLOCK_BYTES);
        Self(vec![0; blocks * BLOCK_BYTES])
    }

    /// It must have been made for at least one key.
    pub fn add(&mut self, key: Key) {
        self.bits(key).for_each(|bit| self.0[bit / 8] |= 1 << (bit % 8));
    }

    pub fn may_have(&self, key: Key) -> bool {
        !self.0.is_empty() && self.bits(key).all(|bit| self.0[bit / 8] & 1 << (bit % 8) != 0)
    }

    /// One in each eighth of a block.
    fn bits(&self, key: Key) -> impl Iterator<Item = usize> + use<> {
        let block = (key.major ^ key.queue.0) % (self.0.len() / BLOCK_BYTES) as u64;
        (0..8).map(move |word| {
            (block * 8 * BLOCK_BYTES as u64 + 64 * word + (key.minor >> (1 + 6 * word)) % 64)
                as usize
        })
    }
}
