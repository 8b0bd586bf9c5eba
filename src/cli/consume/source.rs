//! Where `consume` gets its messages.
//!
//! On a stream every ack draws the next message, which would be marked as redelivered if nobody
//! wanted it. So a fixed count is pulled instead, and never asks for more than it still needs.

use std::{future, mem, pin::Pin, time::Duration};

use anyhow::Result;
use futures_util::future::MaybeDone;
use tokio::{
    join, select,
    task::{self, JoinHandle},
    time::sleep,
};

use super::{ConsumeArgs, Stop};
use crate::{
    api::{
        Ack, Delivery, Extend, Oversized, PullRequest, PullResponse, Release, SettleRequest,
        Subscribe, settlement::Action,
    },
    cli::answer,
    client::{Client, Subscription},
    model::limits::MIB,
};

const PREFETCH_BYTES: u64 = 32 * MIB as u64;
const PULL_LEASE: Duration = Duration::from_secs(30);
/// Short, because a signal waits for the pull to end: cancelling one could strand its messages.
const PULL_WAIT: Duration = Duration::from_millis(500);

pub struct Source {
    way: Way,
    /// The batch that is being written out.
    held: Vec<Delivery>,
}

enum Way {
    Stream(Box<Subscription>),
    Pulls(Box<Pulls>),
}

struct Pulls {
    client: Client,
    request: PullRequest,
    remaining: u64,
    looks_ahead: bool,
    /// Their acks go out beside the next pull, so that both share one sync.
    written: Vec<Delivery>,
    /// The server works on the next batch while this one is written out.
    next: MaybeDone<JoinHandle<Step>>,
}

/// What came of the acks for one batch, and of the pull beside them.
type Step = (Result<()>, Result<PullResponse>);

impl Source {
    pub async fn open(client: &Client, args: &ConsumeArgs) -> Result<Self> {
        let max_response_bytes = args.max_response_bytes.unwrap_or(Client::MAX_RESPONSE_BYTES);
        let way = if let Some(remaining) = args.count {
            let request = PullRequest {
                queue: args.queue.clone(),
                max_messages: args.prefetch.max(2) / 2,
                wait: None,
                lease: Some(PULL_LEASE.try_into()?),
                max_response_bytes,
            };
            let client = client.clone();
            let looks_ahead = args.prefetch > 1;
            let (written, next) = (Vec::new(), MaybeDone::Gone);
            Way::Pulls(Box::new(Pulls { client, request, remaining, looks_ahead, written, next }))
        } else {
            let subscribe = Subscribe {
                prefetch: args.prefetch,
                prefetch_bytes: PREFETCH_BYTES,
                max_response_bytes,
                priority: args.priority,
                exclusive: args.exclusive,
                ..Subscribe::to_queue(&args.queue)
            };
            Way::Stream(Box::new(client.subscribe(subscribe).await?))
        };
        Ok(Self { way, held: Vec::new() })
    }

    pub fn held(&self) -> &[Delivery] {
        &self.held
    }

    /// Holds the next batch, which may be empty, and returns the messages that were too large.
    pub async fn take(&mut self, stop: &Stop) -> Result<Vec<Oversized>> {
        let oversized;
        match &mut self.way {
            Way::Stream(subscription) => {
                (self.held, oversized) = select! {
                    batch = subscription.next_batch() => batch?,
                    () = stop.clone() => Default::default(),
                };
            }
            Way::Pulls(pulls) => {
                if matches!(pulls.next, MaybeDone::Gone) {
                    pulls.begin_step(PULL_WAIT);
                }
                let (acked, pulled) = pulls.end_step().await?.expect("one has begun");
                // Held first, so that `close` gives them back if the acks failed.
                PullResponse { deliveries: self.held, oversized } = pulled?;
                pulls.remaining = pulls.remaining.saturating_sub(self.held.len() as u64);
                acked?;
                if pulls.remaining == 0 {
                    pulls.client.ack(&mem::take(&mut pulls.written)).await?;
                } else if pulls.looks_ahead && !self.held.is_empty() {
                    // It must not wait, since the queue may have no more until these are acked.
                    pulls.begin_step(Duration::ZERO);
                    task::yield_now().await;
                }
            }
        }
        Ok(oversized)
    }

    /// Keeps the batches held however slow the reader is. Returns only if that fails.
    pub async fn keep_holding(&mut self) -> anyhow::Error {
        let Way::Pulls(pulls) = &mut self.way else { return future::pending().await };
        loop {
            sleep(PULL_LEASE / 3).await;
            if !matches!(pulls.next, MaybeDone::Gone) {
                (&mut pulls.next).await;
            }
            let next = match &pulls.next {
                MaybeDone::Done(Ok((_, Ok(pulled)))) => &pulled.deliveries[..],
                _ => &[],
            };
            let (held, extend) = ([&self.held, next].concat(), Action::Extend(Extend::default()));
            if let Err(error) = pulls.client.settle(&held, extend).await {
                return error.into();
            }
        }
    }

    pub fn ack(&mut self) {
        let written = mem::take(&mut self.held);
        match &mut self.way {
            Way::Stream(subscription) => {
                subscription.settle(SettleRequest::all(&written, Action::Ack(Ack::default())));
            }
            Way::Pulls(pulls) => pulls.written = written,
        }
    }

    /// Gives back what is held, and waits until every ack is on disk.
    pub async fn close(self) -> Result<()> {
        match self.way {
            Way::Stream(subscription) => Ok(subscription.close().await?),
            Way::Pulls(mut pulls) => {
                let (acked, pulled) =
                    pulls.end_step().await?.unwrap_or((Ok(()), Ok(Default::default())));
                let unwritten = [self.held, pulled.unwrap_or_default().deliveries].concat();
                pulls.client.ack(&pulls.written).await?;
                pulls.client.settle(&unwritten, Action::Release(Release {})).await?;
                acked
            }
        }
    }
}

impl Pulls {
    fn begin_step(&mut self, wait: Duration) {
        let max_messages = self.remaining.min(self.request.max_messages.into()) as u32;
        let request =
            PullRequest { max_messages, wait: wait.try_into().ok(), ..self.request.clone() };
        let (client, written) = (self.client.clone(), mem::take(&mut self.written));
        self.next = MaybeDone::Future(tokio::spawn(async move {
            let mut broker = client.broker();
            let (acked, pulled) = join!(client.ack(&written), answer(broker.pull(request)));
            (acked.map_err(Into::into), pulled)
        }));
    }

    /// `None` if none has begun.
    async fn end_step(&mut self) -> Result<Option<Step>> {
        if !matches!(self.next, MaybeDone::Gone) {
            (&mut self.next).await;
        }
        Ok(Pin::new(&mut self.next).take_output().transpose()?)
    }
}
