//! Where a server of any system is, and one type of driver for them all.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Result;
use bytes::Bytes;
use leveret::{
    bench::{
        Amqp, Consumer, Driver, Grpc, Producer, QueueType,
        amqp::{Address, Certificates},
    },
    client::{Options, Target},
};

use super::peers::{nats::Nats, valkey::Valkey};

#[derive(Clone)]
pub enum Endpoint {
    Grpc(Box<Target>),
    Amqp { url: String, authority: Option<PathBuf>, queue_type: QueueType },
    Nats(SocketAddr),
    Valkey(SocketAddr),
}

impl Endpoint {
    pub fn grpc(url: &str) -> Result<Self> {
        Ok(Self::Grpc(Target::new(url, &Options::default())?.into()))
    }

    pub async fn connect(&self) -> Result<AnyDriver> {
        Ok(match self {
            Self::Grpc(target) => Any::Grpc(Grpc::connect_to(Target::clone(target)).await?),
            Self::Amqp { url, authority, queue_type } => {
                let files = Certificates { authority: authority.as_deref(), identity: None };
                Any::Amqp(Amqp::connect_to(Address::parse(url, None, &files)?, *queue_type).await?)
            }
            Self::Nats(address) => Any::Nats(Nats::connect(*address, false).await?),
            Self::Valkey(address) => Any::Valkey(Valkey::connect(*address).await?),
        })
    }
}

/// A driver, a producer or a consumer, of any protocol.
pub enum Any<G, A, N, V> {
    Grpc(G),
    Amqp(A),
    Nats(N),
    Valkey(V),
}

pub type AnyDriver = Any<Grpc, Amqp, Nats, Valkey>;

/// Does the same in each variant. With `wrap`, the result is in a variant of the same name.
macro_rules! each {
    (wrap $any:expr, $it:ident => $body:expr) => {
        match $any {
            Any::Grpc($it) => Any::Grpc($body),
            Any::Amqp($it) => Any::Amqp($body),
            Any::Nats($it) => Any::Nats($body),
            Any::Valkey($it) => Any::Valkey($body),
        }
    };
    ($any:expr, $it:ident => $body:expr) => {
        match $any {
            Any::Grpc($it) => $body,
            Any::Amqp($it) => $body,
            Any::Nats($it) => $body,
            Any::Valkey($it) => $body,
        }
    };
}

impl<G: Driver, A: Driver, N: Driver, V: Driver> Driver for Any<G, A, N, V> {
    type Producer = Any<G::Producer, A::Producer, N::Producer, V::Producer>;
    type Consumer = Any<G::Consumer, A::Consumer, N::Consumer, V::Consumer>;

    async fn create_queue(&self, queue: &str) -> Result<()> {
        each!(self, it => it.create_queue(queue).await)
    }

    async fn delete_queue(&self, queue: &str) -> Result<()> {
        each!(self, it => it.delete_queue(queue).await)
    }

    async fn is_empty(&self, queue: &str) -> Result<bool> {
        each!(self, it => it.is_empty(queue).await)
    }

    async fn producer(&self, queue: &str) -> Result<Self::Producer> {
        Ok(each!(wrap self, it => it.producer(queue).await?))
    }

    async fn consumer(&self, queue: &str, prefetch: u32) -> Result<Self::Consumer> {
        Ok(each!(wrap self, it => it.consumer(queue, prefetch).await?))
    }
}

impl<G: Producer, A: Producer, N: Producer, V: Producer> Producer for Any<G, A, N, V> {
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>) {
        each!(self, it => it.publish(bodies))
    }

    async fn confirmed(&mut self) -> Result<()> {
        each!(self, it => it.confirmed().await)
    }
}

impl<G: Consumer, A: Consumer, N: Consumer, V: Consumer> Consumer for Any<G, A, N, V> {
    async fn consume(&mut self, see: impl FnMut(&[u8])) -> Result<()> {
        each!(self, it => it.consume(see).await)
    }
}
