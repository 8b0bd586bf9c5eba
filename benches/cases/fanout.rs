//! Fan-out to 100 queues: the rate, and how often each body is written to disk.

use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
    time::{Duration, Instant},
};

use amq_protocol::protocol::{exchange, queue};
use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use leveret::{
    api::ExchangeType,
    bench::{Consumer, Driver, Preset, Producer, Workload, drive},
    client::Client,
};
use rustc_hash::FxHashMap;
use tokio::sync::Notify;

use crate::{
    common::{
        endpoint::{Any, AnyDriver, Endpoint},
        figures::Figure::{self, Ratio},
        gauges::written_bytes,
        system::Setup,
    },
    exchange::{ExchangeProducer, Route},
    load::{custom, new_name, new_queue},
    trial::{Goal::*, Trial},
};

const QUEUES: u32 = 100;
/// In messages. The producer pauses at two windows that some consumer has yet to see.
const WINDOW: u32 = 200;
/// Bounds the window for large bodies, which a peer may write once for each queue.
const WINDOW_BYTES: usize = 400 << 10;
/// The records of a smaller body's copies would outweigh it, and hide how often it is written.
const LARGE_BYTES: usize = 10 << 10;

pub async fn run(trial: &mut Trial) -> Result<()> {
    let running = trial.system.start(Setup::Plain)?;
    let (endpoint, pipeline) = (&running.endpoint, Preset::Pipeline.workload());
    let base = endpoint.connect().await?;
    for size in trial.sizes(pipeline.body_bytes) {
        let (exchange, mut queues) = (new_name(), Vec::new());
        for _ in 0..QUEUES {
            queues.push(new_queue(&base).await?);
        }
        bind(endpoint, &base, &exchange, &queues).await?;
        let window = WINDOW.min((WINDOW_BYTES / size.bytes) as u32);
        let (batch, consumers, prefetch) = (window / 4, QUEUES, window);
        let workload = Workload { window, batch, consumers, prefetch, ..size.of(pipeline) };
        let copies = Rc::new(Copies::default());
        let driver = custom(
            &base,
            async |_| {
                let routes = [Route::new(String::new(), Vec::new())].into();
                let producer = ExchangeProducer::connect(endpoint, &exchange, routes).await?;
                Ok(Source { producer, copies: copies.clone(), most_unfinished: 2 * window })
            },
            async |queue, prefetch| {
                let consumer = base.consumer(queue, prefetch).await?;
                Ok(Sink { consumer, copies: copies.clone(), last_stamp: 0 })
            },
        );
        let before = written_bytes(running.process())?;
        let report = drive(&driver, &queues, workload, size.duration).await?;
        let written = written_bytes(running.process())? - before;

        // Over the whole run, since a peer may finish a whole window at a time, and seldom.
        let rate = Figure::rate(report.messages, copies.time.get());
        let reading = trial.record(format!("to {QUEUES} queues, {size}"), rate);
        reading.goal(size.goal(RatioAtLeast(20.0)));
        let times = written as f64 / (report.messages as f64 * size.bytes as f64);
        let reading = trial.record(format!("written for each body, {size}"), Ratio(times));
        reading.goal((size.bytes >= LARGE_BYTES).then_some(AtMost(Ratio(1.5))));
    }
    Ok(())
}

async fn bind(
    endpoint: &Endpoint,
    driver: &AnyDriver,
    name: &str,
    queues: &[String],
) -> Result<()> {
    match (endpoint, driver) {
        (Endpoint::Grpc(target), _) => {
            let client = Client::connect_to(target).await?;
            client.declare_exchange(name, ExchangeType::Fanout).await?;
            try_join_all(queues.iter().map(|queue| client.bind(name, queue, ""))).await?;
        }
        (_, Any::Amqp(amqp)) => {
            let mut client = amqp.open().await?;
            let (exchange, kind) = (name.into(), "fanout".into());
            client
                .call(exchange::Declare { exchange, kind, durable: true, ..Default::default() })
                .await?;
            for queue in queues {
                let (queue, exchange) = (queue.as_str().into(), name.into());
                client.call(queue::Bind { queue, exchange, ..Default::default() }).await?;
            }
        }
        _ => bail!("only gRPC and AMQP have exchanges"),
    }
    Ok(())
}

#[derive(Default)]
struct Copies {
    /// How many consumers have seen each message, by its two ends.
    seen: RefCell<FxHashMap<(u64, u64), u32>>,
    unfinished: Cell<u32>,
    finished: Notify,
    first_sent: OnceCell<Instant>,
    /// From then until a message was last finished.
    time: Cell<Duration>,
}

impl Copies {
    fn start(&self) -> Instant {
        *self.first_sent.get_or_init(Instant::now)
    }
}

struct Source {
    producer: ExchangeProducer,
    copies: Rc<Copies>,
    most_unfinished: u32,
}

impl Producer for Source {
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>) {
        self.copies.start();
        self.producer.publish(bodies.inspect(|_| self.copies.unfinished.update(|it| it + 1)));
    }

    async fn confirmed(&mut self) -> Result<()> {
        while self.copies.unfinished.get() > self.most_unfinished {
            self.copies.finished.notified().await;
        }
        self.producer.confirmed().await
    }
}

/// Shows a body to the generator only if it is the last of its copies.
struct Sink<C> {
    consumer: C,
    copies: Rc<Copies>,
    last_stamp: u64,
}

impl<C: Consumer> Consumer for Sink<C> {
    async fn consume(&mut self, mut see: impl FnMut(&[u8])) -> Result<()> {
        let mut is_in_order = true;
        let count = |body: &[u8]| {
            let (stamp, ending) = (number(body.first_chunk()), number(body.last_chunk()));
            is_in_order &= std::mem::replace(&mut self.last_stamp, stamp) < stamp;
            let mut seen = self.copies.seen.borrow_mut();
            let copies = seen.entry((stamp, ending)).or_default();
            *copies += 1;
            if *copies == QUEUES {
                seen.remove(&(stamp, ending));
                self.copies.unfinished.update(|it| it - 1);
                self.copies.time.set(self.copies.start().elapsed());
                self.copies.finished.notify_one();
                see(body);
            }
        };
        self.consumer.consume(count).await?;
        ensure!(is_in_order, "a queue delivered a message twice, or out of order");
        Ok(())
    }
}

fn number(bytes: Option<&[u8; 8]>) -> u64 {
    bytes.copied().map_or(0, u64::from_le_bytes)
}
