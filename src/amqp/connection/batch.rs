//! The publishes and acks that one read has brought. They go to the broker together.

use crate::{
    amqp::wire::{Frame, FrameKind},
    broker::{Draft, Publication},
    model::{Action, Fate, Receipt, Settlement},
};

/// Its publishes are from one channel, since an error in one of them voids the rest.
#[derive(Default)]
pub struct Batch {
    pub channel: u16,
    pub draft: Option<Draft>,
    /// About how many bytes of messages are still to come in this read.
    pub expected_bytes: usize,
    /// The finished draft, while a full disk keeps it here.
    pub publication: Option<Publication>,
    pub fates: Vec<Fate>,
    /// The positions of the publishes that are mandatory.
    pub mandatory: Vec<usize>,
    pub settlements: Vec<Settlement>,
    /// The channels that the settlements came on.
    settled_on: Vec<u16>,
    /// The positions of the settlements that came after the publishes, on their channel.
    followers: Vec<usize>,
}

impl Batch {
    /// A publish must not overtake its channel's settlements, which may free its unique key.
    #[inline]
    pub fn has_room_for(&self, frame: &Frame) -> bool {
        frame.kind == FrameKind::Method
            || ((frame.channel == self.channel || self.draft.is_none())
                && !self.settled_on.contains(&frame.channel))
    }

    #[inline]
    pub fn settle(&mut self, channel: u16, receipt: Receipt, action: &Action) {
        if self.draft.is_some() && channel == self.channel {
            self.followers.push(self.settlements.len());
        }
        if !self.settled_on.contains(&channel) {
            self.settled_on.push(channel);
        }
        self.settlements.push(Settlement { receipt, action: action.clone() });
    }

    /// A job must not be acked if publishing its result, before that ack, ended in an error.
    pub fn void_followers(&mut self) {
        for &position in &self.followers {
            self.settlements[position].action = Action::Requeue;
        }
    }

    /// Its settlements have gone to the broker. It gets their emptied list back, for the room.
    pub fn settled(&mut self, emptied: Vec<Settlement>) {
        self.settlements = emptied;
        self.settled_on.clear();
        self.followers.clear();
    }

    /// The connection ends while the disk is full.
    pub fn abandon(&mut self, settlements: &mut Vec<Settlement>) {
        self.void_followers();
        settlements.append(&mut self.settlements);
    }

    pub fn shrink(&mut self) {
        if self.publication.is_none() {
            *self = Self::default();
        }
    }
}
