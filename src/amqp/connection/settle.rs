//! Hands settlements to the broker, and makes those that no client sends.

use super::Connection;
use crate::{
    amqp::fault::{Code, Fault},
    model::{Action, Settlement},
};

impl Connection {
    /// Empties `settlements`. One that comes too late, as for a deleted queue, is harmless.
    pub(super) async fn settle(&mut self, settlements: &mut Vec<Settlement>) {
        if !settlements.is_empty() {
            let mut outcomes = Vec::with_capacity(settlements.len());
            let answer = self
                .broker
                .submit(|core| core.unanswered().settle_own(settlements, &mut outcomes))
                .await;
            self.owed.note(answer.after);
            settlements.clear();
        }
    }

    /// Acks the deliveries that need no ack and have been written, along with the rest of its own.
    pub(super) async fn settle_own(&mut self) {
        let written = self.output.written();
        while let Some((_, receipt)) = self.unwritten.pop_front_if(|(end, _)| *end <= written) {
            self.own_settlements.push(Settlement { receipt, action: Action::Ack });
        }
        if !self.own_settlements.is_empty() {
            let mut settlements = std::mem::take(&mut self.own_settlements);
            self.settle(&mut settlements).await;
            self.own_settlements = settlements;
        }
    }

    /// The last step: nothing more will be written.
    pub async fn give_back_unwritten(&mut self) {
        self.turn_all_back();
        self.settle_own().await;
        let release = |(_, receipt)| Settlement { receipt, action: Action::Release };
        self.own_settlements.extend(self.unwritten.drain(..).map(release));
        self.settle_own().await;
    }

    pub(super) async fn recover(&mut self, number: u16, requeue: bool) -> Result<(), Fault> {
        if !requeue {
            return Err(Code::NotImplemented.because("requeue=false"));
        }
        let held = self.channel(number).unacked.take_all();
        self.tell(|core| core.give_back(held, &Action::Requeue)).await;
        Ok(())
    }
}
