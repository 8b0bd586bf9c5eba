//! Message bodies: random bytes behind a stamp, which is both the send time and an identity.

use std::hash::BuildHasher;

use bytes::{BufMut, Bytes};
use rustc_hash::FxBuildHasher;

pub const STAMP_BYTES: usize = size_of::<u64>();

/// Bodies repeat their filling only after this many bytes, which is past a compressor's reach.
const NOISE_BYTES: usize = 8 << 20;

pub struct Bodies {
    size: usize,
    noise: Vec<u8>,
    position: usize,
    last_stamp: u64,
}

impl Bodies {
    pub fn new(size: usize) -> Self {
        let mut noise = vec![0; NOISE_BYTES + size];
        fastrand::fill(&mut noise);
        Self { size, noise, position: 0, last_stamp: 0 }
    }

    /// Makes `count` bodies in one allocation. Their stamps are a nanosecond apart, from `now`.
    pub fn make(&mut self, count: u32, now: u64) -> impl Iterator<Item = Bytes> + use<> {
        let size = self.size;
        let mut all = Vec::with_capacity(count as usize * size);
        for _ in 0..count {
            self.last_stamp = now.max(self.last_stamp + 1);
            all.put_u64_le(self.last_stamp);
            all.put_slice(&self.noise[self.position..][..size - STAMP_BYTES]);
            self.position = (self.position + size) % NOISE_BYTES;
        }
        let mut all = Bytes::from(all);
        (0..count).map(move |_| all.split_to(size))
    }
}

/// The nanoseconds from the start of the run to when the body was sent.
pub fn stamp(body: &[u8]) -> u64 {
    body.first_chunk().copied().map_or(0, u64::from_le_bytes)
}

/// A collection of bodies, in any order. It reads only their lengths and ends, to stay cheap.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Digest {
    pub count: u64,
    sum: u64,
}

impl Digest {
    pub fn add(&mut self, body: &[u8]) {
        let ending = body.last_chunk().copied().map(u64::from_le_bytes);
        self.count += 1;
        self.sum = self.sum.wrapping_add(FxBuildHasher.hash_one((stamp(body), body.len(), ending)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_ignores_order_but_notices_a_duplicate_in_place_of_a_loss() {
        let bodies: Vec<_> = Bodies::new(64).make(3, 0).collect();
        let digest = |order: [usize; 3]| {
            let mut digest = Digest::default();
            order.into_iter().for_each(|index| digest.add(&bodies[index]));
            digest
        };
        assert_eq!(digest([0, 1, 2]), digest([2, 0, 1]));
        assert_ne!(digest([0, 1, 2]), digest([1, 1, 1]));
    }
}
