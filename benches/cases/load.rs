//! The load generator on a new queue, with the usual producers and consumers or a case's own.

use std::time::Duration;

use anyhow::Result;
use leveret::bench::{Consumer, Driver, Producer, Workload, drive};

use crate::common::{
    endpoint::AnyDriver,
    figures::Figure::{self, PerSecond},
};

pub fn new_name() -> String {
    format!("bench-{:08x}", fastrand::u32(..))
}

pub async fn new_queue(driver: &impl Driver) -> Result<String> {
    let queue = new_name();
    driver.create_queue(&queue).await?;
    Ok(queue)
}

pub async fn rate(driver: &impl Driver, workload: Workload, duration: Duration) -> Result<Figure> {
    let queues = [new_queue(driver).await?];
    Ok(PerSecond(drive(driver, &queues, workload, duration).await?.rate))
}

/// `base`, with other ways to make a producer and a consumer.
pub fn custom<P: Producer, C: Consumer>(
    base: &AnyDriver,
    producer: impl AsyncFn(&str) -> Result<P>,
    consumer: impl AsyncFn(&str, u32) -> Result<C>,
) -> impl Driver {
    Custom { base, producer, consumer }
}

struct Custom<'a, MakeProducer, MakeConsumer> {
    base: &'a AnyDriver,
    producer: MakeProducer,
    consumer: MakeConsumer,
}

impl<P: Producer, C: Consumer, MakeProducer, MakeConsumer> Driver
    for Custom<'_, MakeProducer, MakeConsumer>
where
    MakeProducer: AsyncFn(&str) -> Result<P>,
    MakeConsumer: AsyncFn(&str, u32) -> Result<C>,
{
    type Producer = P;
    type Consumer = C;

    async fn create_queue(&self, queue: &str) -> Result<()> {
        self.base.create_queue(queue).await
    }

    async fn delete_queue(&self, queue: &str) -> Result<()> {
        self.base.delete_queue(queue).await
    }

    async fn is_empty(&self, queue: &str) -> Result<bool> {
        self.base.is_empty(queue).await
    }

    async fn producer(&self, queue: &str) -> Result<P> {
        (self.producer)(queue).await
    }

    async fn consumer(&self, queue: &str, prefetch: u32) -> Result<C> {
        (self.consumer)(queue, prefetch).await
    }
}
