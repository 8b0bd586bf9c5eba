//! Where `consume` gets its messages.
//!
//! On a stream every ack draws the next message, which would be marked as redelivered if nobody
//! wanted it. So a fixed count is pulled instead, and never asks for more than it still needs.

use std::{future, mem, time::Duration};

use anyhow::Result;
use tokio::{join, select, time::sleep};

use super::{ConsumeArgs, Stop};
use crate::{
    api::{
        Ack, Delivery, Extend, Oversized, PullRequest, Release, SettleRequest, Subscribe,
        settlement::Action,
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
    /// Their acks go out beside the next pull, so that both share one sync.
    written: Vec<Delivery>,
}

impl Source {
    pub async fn open(client: &Client, args: &ConsumeArgs) -> Result<Self> {
        let max_response_bytes = args.max_response_bytes.unwrap_or(Client::MAX_RESPONSE_BYTES);
        let way = if let Some(remaining) = args.count {
            let request = PullRequest {
                queue: args.queue.clone(),
                max_messages: args.prefetch,
                wait: Some(PULL_WAIT.try_into()?),
                lease: Some(PULL_LEASE.try_into()?),
                max_response_bytes,
            };
            let client = client.clone();
            Way::Pulls(Box::new(Pulls { client, request, remaining, written: Vec::new() }))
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
                let written = mem::take(&mut pulls.written);
                let (acked, pulled) = join!(pulls.client.ack(&written), pulls.pull());
                // Held first, so that `close` gives them back if the acks failed.
                (self.held, oversized) = pulled?;
                pulls.remaining = pulls.remaining.saturating_sub(self.held.len() as u64);
                acked?;
            }
        }
        Ok(oversized)
    }

    /// Keeps the batch held however slow the reader is. Returns only if that fails.
    pub async fn keep_holding(&self) -> anyhow::Error {
        let Way::Pulls(pulls) = &self.way else { return future::pending().await };
        loop {
            sleep(PULL_LEASE / 3).await;
            let extend = Action::Extend(Extend::default());
            if let Err(error) = pulls.client.settle(&self.held, extend).await {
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
            Way::Pulls(pulls) => {
                pulls.client.ack(&pulls.written).await?;
                Ok(pulls.client.settle(&self.held, Action::Release(Release {})).await?)
            }
        }
    }
}

impl Pulls {
    async fn pull(&self) -> Result<(Vec<Delivery>, Vec<Oversized>)> {
        let max_messages = self.remaining.min(self.request.max_messages.into()) as u32;
        let request = PullRequest { max_messages, ..self.request.clone() };
        let response = answer(self.client.broker().pull(request)).await?;
        Ok((response.deliveries, response.oversized))
    }
}
