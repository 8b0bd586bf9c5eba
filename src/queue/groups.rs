//! Finds the groups of a lane that can deliver, in the order of their turns.
//!
//! A group has no state of its own. Turns go round the index in the order of the groups' digests,
//! from the one that had the last turn, so ten million groups cost no more memory than ten.

use std::{
    collections::VecDeque,
    ops::{ControlFlow, Range},
};

use super::{Queue, strand::Strand};
use crate::model::{
    Group, Lane, MessageId, RangeSet, Track,
    index::{Key, ReadIndex, stop_if},
};

/// Past this, all are forgotten. That costs only another look.
const MOST_RANGES: usize = 1 << 16;
/// Each search finds twice as many groups as the one before, up to this.
const GROUPS_IN_ONE_SEARCH: usize = 256;

/// Tracks on which nothing can be delivered. Without them, each look would go through
/// every group that is at its cap.
#[derive(Debug, Default, Clone)]
pub struct Blocked(RangeSet<Track>);

impl Blocked {
    pub fn add(&mut self, tracks: Range<Track>) {
        self.make_room();
        self.0.add(tracks);
    }

    pub(super) fn forget(&mut self, track: Track) {
        self.make_room();
        self.0.split_at(track, Track(track.0 + 1));
    }

    pub(super) fn forget_group(&mut self, group: Group, lanes: &[Lane]) {
        if !self.0.is_empty() {
            lanes.iter().for_each(|lane| self.forget(Track::new(lane.priority, group)));
        }
    }

    fn make_room(&mut self) {
        if self.0.ranges().len() >= MOST_RANGES {
            self.0 = RangeSet::default();
        }
    }
}

/// One lap of a lane: the groups after the last one served, the ungrouped, and then the rest.
pub struct Lap {
    after: Range<Track>,
    is_ungrouped_due: bool,
    rest: Range<Track>,
    count: usize,
}

impl Lap {
    pub fn of(lane: &Lane) -> Self {
        let track = |group| Track::new(lane.priority, group);
        let (first, split) = (track(Group::NONE.next()), track(lane.last_group.next()));
        let (after, rest) = match lane.grouped {
            0 => Default::default(),
            _ => (split..track(Group::END), first..split),
        };
        Self { after, is_ungrouped_due: true, rest, count: 1 }
    }

    pub fn is_over(&self) -> bool {
        self.after.is_empty() && !self.is_ungrouped_due && self.rest.is_empty()
    }

    /// Goes some way further. What it finds blocked is added to `blocked`, even if a page is missing.
    pub fn search<I: ReadIndex>(
        &mut self,
        queue: &Queue,
        lane: &Lane,
        cap: Option<u32>,
        index: &I,
        found: &mut VecDeque<Strand>,
        blocked: &mut Vec<Range<Track>>,
    ) -> Result<(), I::Error> {
        if self.after.is_empty() && std::mem::take(&mut self.is_ungrouped_due) {
            found.push_back(Strand::ungrouped(lane));
            return Ok(());
        }
        let tracks = if self.after.is_empty() { &mut self.rest } else { &mut self.after };
        if let Some(end) = queue.blocked.0.end_of(tracks.start) {
            tracks.start = end;
            return Ok(());
        }
        let end =
            queue.blocked.0.next_start(tracks.start).map_or(tracks.end, |at| at.min(tracks.end));
        self.count = (2 * self.count).min(GROUPS_IN_ONE_SEARCH);
        let key = |track| Key::ready(queue.id, track, MessageId(0));
        let (mut is_cut_short, mut is_last_open) = (false, false);
        let scanned = index.scan(key(tracks.start)..key(end), |key, entry| {
            let track = Track(key.major);
            // A group's second entry may be one of millions, so the search goes on from behind it.
            is_cut_short = track < tracks.start;
            if is_cut_short {
                return ControlFlow::Break(());
            }
            if is_last_open && let Some(last) = found.back_mut() {
                last.end_here();
            }
            let (card, next) = (entry.card(key), Track(track.0 + 1));
            is_last_open = cap.is_none_or(|cap| {
                queue.leases.running(track.group()) < cap && (cap > 1 || card.is_some())
            });
            if is_last_open {
                found.push_back(Strand::grouped(track, key.id(), card));
            } else {
                blocked.push(tracks.start..next);
            }
            tracks.start = next;
            is_cut_short = found.len() >= self.count;
            stop_if(is_cut_short)
        });
        if scanned.is_ok() && !is_cut_short {
            // Groups that have emptied leave gaps. Every round would read each of them again, and
            // one that needs more pages than the cache holds would never end.
            if cap.is_some() && found.is_empty() && tracks.start < end {
                blocked.push(tracks.start..end);
            }
            tracks.start = end;
            if is_last_open && let Some(last) = found.back_mut() {
                last.end_here();
            }
        }
        if found.is_empty() { scanned } else { Ok(()) }
    }
}
