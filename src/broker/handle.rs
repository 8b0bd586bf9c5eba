//! The broker as front ends see it: run a command, wait until its answer may be given.

use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Poll},
};

use tokio::sync::{mpsc, watch};

use super::{
    clients::Clients,
    connections::{Caller, Event, Mailbox, Mark},
    engine::{Answer, Core, Halt, Remedy, Treatment},
    threads::Shared,
};
use crate::model::{ConsumerId, Error, MailboxId, limits::Limits};

/// A stream tells the core what it has sent in steps of this, to take the lock less often.
const REPORT_BYTES: u64 = 512 << 10;

#[derive(Clone)]
pub struct Broker {
    shared: Arc<Shared>,
    stopping: watch::Sender<bool>,
    clients: Arc<Clients>,
}

impl Broker {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, stopping: watch::Sender::new(false), clients: Arc::default() }
    }

    pub fn limits(&self) -> &Limits {
        &self.shared.limits
    }

    /// Runs a command, and returns its result once the device has the state that it saw.
    pub async fn call<T>(
        &self,
        command: impl FnMut(&mut Core) -> Result<T, Halt>,
    ) -> Result<T, Error> {
        self.confirm(self.submit(command).await).await
    }

    /// Runs a command, again after each time that it is parked. The answer is not yet safe to give.
    pub async fn submit<T>(
        &self,
        mut command: impl FnMut(&mut Core) -> Result<T, Halt>,
    ) -> Answer<T> {
        let mut claim = None;
        loop {
            // Subscribing under the lock misses no progress that is made after the command parks.
            let ran = self.shared.with(|core, now| {
                core.run(now, &mut command).ok_or_else(|| {
                    claim = Some(core.claim(claim.take()));
                    self.shared.progress.subscribe()
                })
            });
            match ran {
                Ok(answer) => return answer,
                Err(mut progress) => _ = progress.changed().await,
            }
        }
    }

    pub async fn confirm<T>(&self, answer: Answer<T>) -> Result<T, Error> {
        self.reach(answer.after).await?;
        answer.result
    }

    /// Returns once the device has this commit. After a fault of the disk, it never will.
    pub async fn reach(&self, mark: Mark) -> Result<(), Error> {
        if self.shared.durable.wait_for(mark).await { Ok(()) } else { Err(Error::OutcomeUnknown) }
    }

    /// Returns once the device has all that has been done so far.
    pub async fn catch_up(&self) -> Result<(), Error> {
        self.call(|_| Ok(())).await
    }

    pub fn clients(&self) -> &Clients {
        &self.clients
    }

    /// The last commit that the device has. An answer whose mark is not above it can be given.
    pub fn durable(&self) -> Mark {
        self.shared.durable.mark()
    }

    pub fn inbox(&self) -> Inbox {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let (sender, events) = mpsc::unbounded_channel();
        let mailbox = Mailbox { id: MailboxId(LAST.fetch_add(1, Ordering::Relaxed)), sender };
        Inbox { mailbox, events, broker: self.clone(), unreported: 0 }
    }

    /// Adds the consumer that `open` makes, with an inbox of its own.
    pub async fn subscribe(
        &self,
        mut open: impl FnMut(&mut Core, &Mailbox) -> Result<ConsumerId, Halt>,
    ) -> Result<(ConsumerId, Inbox), Error> {
        let inbox = self.inbox();
        let answer = self.submit(|core| open(core, &inbox.mailbox)).await;
        // A consumer's events are held back for it, so only a refusal must wait here.
        match answer.result {
            Ok(id) => Ok((id, inbox)),
            Err(_) => Ok((self.confirm(answer).await?, inbox)),
        }
    }

    /// Retries, moves or deletes dead jobs, a few at a time.
    pub async fn treat_dead(
        &self,
        caller: &Caller,
        queue: &str,
        remedy: &Remedy,
        mut treatment: Treatment,
    ) -> Result<Treatment, Error> {
        while !self.call(|core| core.treat_dead(caller, queue, remedy, &mut treatment)).await? {
            tokio::task::yield_now().await;
        }
        Ok(treatment)
    }

    /// Refuses new commands, and ends every consumer. What was accepted is still confirmed.
    pub fn begin_stopping(&self) {
        self.shared.with(|core, _| core.stop());
        self.stopping.send_replace(true);
    }

    pub async fn stopping(&self) {
        _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }

    /// Returns when the threads have ended: after a stop, or on a fault of the disk.
    pub async fn halted(&self) {
        _ = self.shared.halted.subscribe().wait_for(|halted| *halted).await;
    }

    /// For news that needs no answer, and so cannot be parked or refused.
    pub fn tell(&self, news: impl FnOnce(&mut Core)) {
        self.shared.with(|core, now| {
            _ = core.run(now, |core| {
                news(core.unanswered());
                Ok(())
            });
        });
    }
}

/// Where the events of some consumers arrive. Dropping it breaks them.
pub struct Inbox {
    pub mailbox: Mailbox,
    events: mpsc::UnboundedReceiver<(ConsumerId, Event)>,
    broker: Broker,
    unreported: u64,
}

impl Inbox {
    /// It is safe to cancel.
    pub async fn next_event(&mut self) -> (ConsumerId, Event) {
        poll_fn(|context| self.poll_event(context)).await
    }

    /// Poll only when the client can be sent more: taking a delivery makes room for another.
    pub fn poll_event(&mut self, context: &mut Context) -> Poll<(ConsumerId, Event)> {
        let next = std::task::ready!(self.events.poll_recv(context));
        let (id, event) = next.expect("the inbox has a sender of its own");
        if let Event::Delivered { deliveries, .. } = &event {
            self.unreported +=
                deliveries.iter().map(|one| u64::from(one.message.size.weight)).sum::<u64>();
            if self.unreported >= REPORT_BYTES {
                let sent = std::mem::take(&mut self.unreported);
                self.broker.tell(|core| core.sent(self.mailbox.id, sent));
            }
        }
        Poll::Ready((id, event))
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.events.close();
        let mut unsent = Vec::new();
        while let Ok((_, event)) = self.events.try_recv() {
            if let Event::Delivered { deliveries, .. } = event {
                unsent.extend(deliveries);
            }
        }
        self.broker.tell(|core| core.close_mailbox(self.mailbox.id, unsent));
    }
}
