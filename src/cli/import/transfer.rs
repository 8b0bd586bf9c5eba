//! Moves one queue's messages. One batch is being stored while the next arrives, and the source
//! gets an ack only for what the target has confirmed.
//!
//! The source is never given credit for more than is wanted. What it delivers and gets back would
//! count as redelivered, and a quorum queue drops a message after too many such returns.

use std::{mem, time::Duration};

use amq_protocol::{
    protocol::{AMQPClass, basic, queue},
    types::ShortString,
};
use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use futures_util::future::{Fuse, FusedFuture, FutureExt};
use indicatif::ProgressBar;
use tokio::time::{self, Instant};

use super::{
    source,
    target::{self, Stored},
};
use crate::{
    amqp::{
        assembly::Assembly,
        client::{self as amqp, CHANNEL},
        wire::{Ack, Frame, FrameKind, Publish},
    },
    api::ImportedMessage,
    cli::stop::Stop,
    client::{self, Client},
    model::limits::{Limits, MIB},
};

/// The most messages that are unacked at the source, and so the most that a crash can double.
const WINDOW: u64 = 4_000;
/// The same for `basic.get`, whose answers the source does not hold back for a slow reader.
const GET_WINDOW: u64 = 200;
/// With this much for the next batch, the source is not read.
const BATCH_BYTES: usize = 4 * MIB;
/// After so long without a delivery, the source is asked whether anything is left.
const QUIET_TIME: Duration = Duration::from_millis(200);
const STALL_TIME: Duration = Duration::from_secs(10);
const CONSUMER_TAG: &str = "leveret-import";

pub enum Failure {
    /// It may have missed the last acks.
    Source(anyhow::Error),
    Target(client::Error),
    /// It has messages, and delivers none.
    Stalled,
}

#[derive(Default)]
pub struct Transferred {
    /// Confirmed by the target, duplicates included.
    pub confirmed: u64,
    pub duplicates: u64,
    pub failure: Option<Failure>,
}

pub struct Transfer<'a> {
    pub source: &'a mut amqp::Client,
    pub target: &'a Client,
    pub queue: &'a str,
    pub wanted: u64,
    /// Otherwise each message is asked for. That is slower, but an auto-delete queue would go,
    /// with all that is left in it, when its consumer does.
    pub may_consume: bool,
    pub stop: &'a Stop,
    pub bar: &'a ProgressBar,
}

impl Transfer<'_> {
    /// The channel must be new. Its last acks are still to be sent when this returns.
    pub async fn run(mut self) -> Transferred {
        let mut done = Transferred::default();
        let mut arrivals = Arrivals::default();
        let window = self.wanted.min(WINDOW);
        let mut acked = 0;
        let mut is_cancelling = false;
        let mut storing = std::pin::pin!(Fuse::terminated());
        let mut progress_at = Instant::now();
        if self.may_consume {
            self.subscribe(window);
            arrivals.awaited = 1;
        }
        loop {
            let has_enough = arrivals.count >= self.wanted || arrivals.is_dry;
            let must_stop = has_enough || self.stop.peek().is_some();
            // After a failure the channel is closed instead. A cancel would have a quorum queue
            // take back what is on its way first, and so put that ahead of what is held here.
            if must_stop
                && done.failure.is_none()
                && !mem::replace(&mut is_cancelling, true)
                && self.may_consume
            {
                let consumer_tag = CONSUMER_TAG.into();
                self.source.output.method(CHANNEL, basic::Cancel { consumer_tag, nowait: false });
            }
            let is_over = is_cancelling || done.failure.is_some();
            if !self.may_consume && !is_over {
                self.ask_up_to(self.wanted.min(done.confirmed + GET_WINDOW), &mut arrivals);
            }
            // Each ack is credit for another delivery, until the consumer is cancelled.
            let most = if self.may_consume && !is_over { self.wanted - window } else { u64::MAX };
            if done.confirmed.min(most) > acked {
                acked = done.confirmed.min(most);
                Ack { tag: acked, multiple: true }.put(self.source.output.bytes(), CHANNEL);
            }
            if storing.is_terminated() {
                if done.failure.is_some() || (is_cancelling && arrivals.is_drained()) {
                    return done;
                }
                if !arrivals.batch.is_empty() {
                    storing.set(target::store(self.target, self.queue, arrivals.take()).fuse());
                }
            }
            let is_idle = storing.is_terminated() && !is_cancelling;
            tokio::select! {
                stored = &mut storing, if !storing.is_terminated() => {
                    self.bar.inc(stored.count);
                    done.add(stored);
                    progress_at = Instant::now();
                }
                read = arrivals.read(self.source), if done.failure.is_none() => match read {
                    Ok(true) => progress_at = Instant::now(),
                    Ok(false) => {}
                    Err(error) => done.failure = Some(Failure::Source(error)),
                },
                () = time::sleep(QUIET_TIME), if is_idle && !arrivals.assembly.is_under_way() => {
                    if progress_at.elapsed() > STALL_TIME {
                        done.failure = Some(Failure::Stalled);
                    }
                    self.source.output.method(CHANNEL, source::question(self.queue));
                }
                () = self.stop.clone(), if !is_over => {}
            }
        }
    }

    fn ask_up_to(&mut self, total: u64, arrivals: &mut Arrivals) {
        while arrivals.count + arrivals.awaited + u64::from(arrivals.assembly.is_under_way())
            < total
        {
            let queue = ShortString::truncated(self.queue);
            self.source.output.method(CHANNEL, basic::Get { queue, no_ack: false });
            arrivals.awaited += 1;
        }
    }

    fn subscribe(&mut self, window: u64) {
        let queue = ShortString::truncated(self.queue);
        let consumer_tag = CONSUMER_TAG.into();
        let output = &mut self.source.output;
        output.method(CHANNEL, basic::Qos { prefetch_count: window as u16, global: false });
        output.method(CHANNEL, basic::Consume { queue, consumer_tag, ..Default::default() });
    }
}

impl Transferred {
    fn add(&mut self, stored: Stored) {
        self.confirmed += stored.count;
        self.duplicates += stored.duplicates;
        self.failure = self.failure.take().or(stored.failure.map(Failure::Target));
    }
}

/// What the source has sent.
#[derive(Default)]
struct Arrivals {
    assembly: Assembly,
    batch: Vec<ImportedMessage>,
    batch_bytes: usize,
    /// Whole messages so far, which is also the last one's delivery tag.
    count: u64,
    /// Nothing waits there any more: it has expired, or others have taken it.
    is_dry: bool,
    /// The answers that are still to come: one for each `basic.get`, or the consumer's `cancel-ok`.
    awaited: u64,
}

impl Arrivals {
    fn is_drained(&self) -> bool {
        self.awaited == 0 && !self.assembly.is_under_way() && self.batch.is_empty()
    }

    fn take(&mut self) -> Vec<ImportedMessage> {
        self.batch_bytes = 0;
        mem::take(&mut self.batch)
    }

    /// Returns whether any part of a message has come. It is safe to cancel.
    async fn read(&mut self, source: &mut amqp::Client) -> Result<bool> {
        source.transfer(self.batch_bytes < BATCH_BYTES).await?;
        let mut has_content = false;
        source.frames(|frame, _| {
            has_content |= frame.kind != FrameKind::Method;
            if frame.kind == FrameKind::Method {
                self.take_method(&frame)
            } else {
                self.take_content(&frame)
            }
        })?;
        Ok(has_content)
    }

    fn take_method(&mut self, frame: &Frame) -> Result<()> {
        use basic::AMQPMethod as Basic;
        let method = amqp::method(frame)?;
        if let AMQPClass::Basic(Basic::CancelOk(_) | Basic::GetOk(_) | Basic::GetEmpty(_)) = method
        {
            self.awaited = self.awaited.saturating_sub(1);
        }
        match method {
            AMQPClass::Basic(
                Basic::Deliver(basic::Deliver { delivery_tag, exchange, routing_key, .. })
                | Basic::GetOk(basic::GetOk { delivery_tag, exchange, routing_key, .. }),
            ) => {
                // An ack covers every lower tag, so it must not pass one that was never stored.
                ensure!(delivery_tag == self.count + 1, "the server skipped a delivery");
                let (exchange, routing_key) = (exchange.as_str(), routing_key.as_str());
                self.assembly.begin(Publish {
                    exchange,
                    routing_key,
                    mandatory: false,
                    immediate: false,
                });
            }
            AMQPClass::Basic(Basic::QosOk(_) | Basic::ConsumeOk(_) | Basic::CancelOk(_)) => {}
            AMQPClass::Basic(Basic::GetEmpty(_)) => self.is_dry = true,
            AMQPClass::Queue(queue::AMQPMethod::DeclareOk(it)) => {
                self.is_dry = it.message_count == 0
            }
            other => bail!("the server sent {other:?} to a consumer"),
        }
        Ok(())
    }

    fn take_content(&mut self, frame: &Frame) -> Result<()> {
        let Some(content) = self.assembly.feed(frame, Limits::LARGEST_BODY_BYTES)? else {
            return Ok(());
        };
        self.batch_bytes += content.body.len() + content.properties.len();
        self.batch.push(ImportedMessage {
            exchange: content.exchange.into(),
            routing_key: content.routing_key.into(),
            body: Bytes::copy_from_slice(content.body),
            properties: Bytes::copy_from_slice(content.properties),
        });
        self.count += 1;
        self.assembly.clear();
        Ok(())
    }
}
