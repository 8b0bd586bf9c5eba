//! Which logins are remembered, and which wait to be checked.
//!
//! The attempts on one user name from one source share a lane, and are checked one at a time. So
//! a flood fills only its own lane.

use std::{collections::HashMap, net::IpAddr, sync::Arc};

use hashlink::LruCache;
use tokio::sync::{Mutex, watch};

/// Entries in each of the three memories.
const REMEMBERED: usize = 16 * 1024;
/// Different passwords that may wait in one lane.
const LANE_LENGTH: usize = 4;

/// A keyed hash of a user's name, its stored hash and a password. A new password has a new salt,
/// so nothing that is remembered of the old one can match again.
pub type Proof = [u8; 32];
pub type LaneKey = (IpAddr, Arc<str>);
/// Becomes whether the password is right.
pub type Verdict = watch::Receiver<Option<bool>>;

pub struct Attempts {
    proven: LruCache<Proof, ()>,
    proven_from: LruCache<(Proof, IpAddr), ()>,
    /// Lanes whose last check failed.
    suspect: LruCache<LaneKey, ()>,
    lanes: HashMap<LaneKey, Lane>,
}

#[derive(Default)]
struct Lane {
    turn: Arc<Mutex<()>>,
    checks: Vec<(Proof, Verdict)>,
}

pub enum Standing {
    Remembered,
    /// The same password is being checked already.
    Pending(Verdict),
    /// The caller is to check it when it has the turn, and then call [`Attempts::finish`].
    New {
        turn: Arc<Mutex<()>>,
        verdict: watch::Sender<Option<bool>>,
    },
    LaneFull,
}

impl Attempts {
    pub fn new() -> Self {
        Self {
            proven: LruCache::new(REMEMBERED),
            proven_from: LruCache::new(REMEMBERED),
            suspect: LruCache::new(REMEMBERED),
            lanes: HashMap::new(),
        }
    }

    pub fn begin(&mut self, key: &LaneKey, proof: Proof) -> Standing {
        if self.proven_from.get(&(proof, key.0)).is_some() {
            return Standing::Remembered;
        }
        // A source that is guessing gets no quick yes, or it could take each silence for a no.
        if !self.lanes.contains_key(key) && self.is_proven(&proof) {
            self.proven_from.insert((proof, key.0), ());
            return Standing::Remembered;
        }
        let lane = self.lanes.entry(key.clone()).or_default();
        if let Some((_, verdict)) = lane.checks.iter().find(|(other, _)| *other == proof) {
            return Standing::Pending(verdict.clone());
        }
        if lane.checks.len() == LANE_LENGTH {
            return Standing::LaneFull;
        }
        let (verdict, awaited) = watch::channel(None);
        lane.checks.push((proof, awaited));
        Standing::New { turn: Arc::clone(&lane.turn), verdict }
    }

    pub fn is_proven(&mut self, proof: &Proof) -> bool {
        self.proven.get(proof).is_some()
    }

    pub fn is_suspect(&self, key: &LaneKey) -> bool {
        self.suspect.contains_key(key)
    }

    pub fn finish(&mut self, key: &LaneKey, proof: Proof, is_right: bool) {
        if is_right {
            self.proven.insert(proof, ());
            self.proven_from.insert((proof, key.0), ());
            self.suspect.remove(key);
        } else {
            self.suspect.insert(key.clone(), ());
        }
        let lane = self.lanes.get_mut(key).expect("a lane stays while it has a check");
        lane.checks.retain(|(other, _)| *other != proof);
        if lane.checks.is_empty() {
            self.lanes.remove(key);
        }
        if self.lanes.is_empty() {
            self.lanes.shrink_to_fit();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_that_is_guessing_gets_a_quick_yes_only_for_what_it_has_proven_itself() {
        let [home, guesser, newcomer] =
            [1, 2, 3].map(|host| (IpAddr::from([10, 0, 0, host]), "ann".into()));
        let (right, wrong, mut attempts) = ([1; 32], [2; 32], Attempts::new());
        attempts.begin(&home, right);
        attempts.finish(&home, right, true);
        attempts.begin(&home, wrong);
        attempts.begin(&guesser, wrong);
        assert!(matches!(attempts.begin(&guesser, right), Standing::New { .. }));
        assert!(matches!(attempts.begin(&home, right), Standing::Remembered));
        assert!(matches!(attempts.begin(&newcomer, right), Standing::Remembered));
    }
}
