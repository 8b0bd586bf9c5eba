//! Numbered bodies. Each follows from its number, so it can be checked with no copy kept.

use std::sync::LazyLock;

use bytes::{BufMut, Bytes};

const NUMBER_BYTES: usize = size_of::<u64>();
const NOISE_BYTES: usize = 8 << 20;

static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut noise = vec![0; 2 * NOISE_BYTES];
    fastrand::Rng::with_seed(0).fill(&mut noise);
    noise
});

/// Bodies of this many bytes.
#[derive(Clone, Copy)]
pub struct Bodies(pub usize);

impl Bodies {
    pub fn body(self, number: u64) -> Bytes {
        let mut body = Vec::with_capacity(self.0);
        body.put_u64_le(number);
        body.put_slice(self.filling(number));
        body.into()
    }

    /// `None` unless it is one of these bodies, byte for byte.
    pub fn number_of(self, body: &[u8]) -> Option<u64> {
        let (number, filling) = body.split_first_chunk()?;
        Some(u64::from_le_bytes(*number)).filter(|&number| filling == self.filling(number))
    }

    fn filling(self, number: u64) -> &'static [u8] {
        &NOISE[(number as usize).wrapping_mul(self.0) % NOISE_BYTES..][..self.0 - NUMBER_BYTES]
    }
}
