//! The numbers that stand for users' keys and group names in the index.

use sha2::{Digest as _, Sha256};

/// Stands for a key in the index: 128 bits of its SHA-256, so nobody can make two keys collide.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest(pub u64, pub u64);

impl Digest {
    /// Each part has at most 255 bytes, but for the last.
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update([part.len() as u8]);
            hash.update(part);
        }
        let hash = hash.finalize();
        let word = |at: usize| u64::from_be_bytes(hash.as_chunks().0[at]);
        // The index keeps the last position of each range for itself, and zero means "none".
        Self(word(0) >> 1, word(1) >> 1 | 1)
    }

    pub fn is_none(self) -> bool {
        self.1 == 0
    }

    /// This key, within the scope of another.
    #[must_use]
    pub fn within(self, scope: Self) -> Self {
        Self(self.0 ^ scope.0, self.1 ^ scope.1 | 1)
    }
}

/// 56 bits of the digest of a group's name. Two groups that shared them would share turns and a cap.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group(pub u64);

impl Group {
    pub const NONE: Self = Self(0);
    /// Above every group.
    pub const END: Self = Self((1 << 56) - 1);

    pub fn named(name: &str) -> Self {
        if name.is_empty() {
            return Self::NONE;
        }
        Self(1 + Digest::of(&[name.as_bytes()]).0 % (Self::END.0 - 1))
    }

    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}
