//! A channel's delivery tags, and the receipts that they stand for.

use std::collections::VecDeque;

use super::{
    fault::{Code, Fault},
    wire::Ack,
};
use crate::model::Receipt;

#[derive(Default)]
pub struct Unacked {
    last_tag: u64,
    /// By rising tag. One that is settled out of turn leaves a gap, so that no ack moves the rest.
    held: VecDeque<(u64, Option<Receipt>)>,
    gaps: usize,
}

impl Unacked {
    /// The next tag. A delivery that needs no ack has no receipt here.
    pub fn issue(&mut self, receipt: Option<Receipt>) -> u64 {
        self.last_tag += 1;
        if receipt.is_some() {
            self.held.push_back((self.last_tag, receipt));
        }
        self.last_tag
    }

    pub fn count(&self) -> usize {
        self.held.len() - self.gaps
    }

    /// Hands over what an ack, nack or reject covers.
    #[inline]
    pub fn take(&mut self, ack: Ack, mut each: impl FnMut(u64, Receipt)) -> Result<(), Fault> {
        let covered = match ack {
            Ack { tag: 0, multiple: true } => 0..self.held.len(),
            Ack { tag, multiple } => {
                let unknown = || format!("unknown delivery tag {tag}");
                let at =
                    self.find(tag).ok_or_else(|| Code::PreconditionFailed.because(unknown()))?;
                if multiple { 0..at + 1 } else { at..at + 1 }
            }
        };
        for (tag, receipt) in self.held.range_mut(covered) {
            if let Some(receipt) = receipt.take() {
                each(*tag, receipt);
                self.gaps += 1;
            }
        }
        while self.held.pop_front_if(|(_, receipt)| receipt.is_none()).is_some() {
            self.gaps -= 1;
        }
        if self.gaps > self.held.len() / 2 {
            self.close_gaps();
        }
        Ok(())
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Receipt> + use<> {
        self.gaps = 0;
        std::mem::take(&mut self.held).into_iter().filter_map(|(_, receipt)| receipt)
    }

    /// Undoes [`Unacked::take`], for a rollback.
    pub fn put_back(&mut self, taken: impl Iterator<Item = (u64, Receipt)>) {
        self.close_gaps();
        self.held.extend(taken.map(|(tag, receipt)| (tag, Some(receipt))));
        self.held.make_contiguous().sort();
    }

    pub fn shrink(&mut self) {
        self.held.shrink_to_fit();
    }

    fn find(&self, tag: u64) -> Option<usize> {
        let at = match self.held.front() {
            Some((oldest, _)) if *oldest == tag => 0,
            _ => self.held.binary_search_by_key(&tag, |(tag, _)| *tag).ok()?,
        };
        self.held[at].1.map(|_| at)
    }

    fn close_gaps(&mut self) {
        self.held.retain(|(_, receipt)| receipt.is_some());
        self.gaps = 0;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::model::MessageId;

    #[test]
    fn tags_are_settled_as_a_set_would_have_it_and_gaps_take_bounded_room() {
        let receipt = |tag| Receipt {
            queue: Default::default(),
            message: MessageId(tag),
            serial: Default::default(),
        };
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut unacked, mut model, mut last) = (Unacked::default(), BTreeSet::new(), 0);
        for _ in 0..20_000 {
            last += 1;
            let needs_ack = rng.u8(..10) > 0;
            assert_eq!(unacked.issue(needs_ack.then(|| receipt(last))), last);
            model.extend(needs_ack.then_some(last));

            let tag = (last + 1).saturating_sub(rng.u64(..6)).max(1);
            let (ack, mut taken) = (Ack { tag, multiple: rng.u8(..200) == 0 }, Vec::new());
            let result = unacked.take(ack, |tag, receipt| taken.push((tag, receipt)));
            assert_eq!(result.is_ok(), model.contains(&tag));
            let covered = model.range(if ack.multiple { 0 } else { tag }..=tag);
            let covered = covered.filter(|_| result.is_ok()).map(|&tag| (tag, receipt(tag)));
            assert_eq!(taken, Vec::from_iter(covered));
            if rng.u8(..50) == 0 {
                unacked.put_back(taken.into_iter());
            } else {
                taken.iter().for_each(|(tag, _)| _ = model.remove(tag));
            }
            assert!(unacked.held.len() <= 2 * model.len());
        }
        assert!(unacked.take_all().eq(model.into_iter().map(receipt)));
    }
}
