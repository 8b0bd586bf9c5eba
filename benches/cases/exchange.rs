//! A producer that publishes to an exchange, over gRPC or AMQP.

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use leveret::{
    api::{Message, PublishRequest, PublishResponse},
    bench::{
        Driver, Producer,
        amqp::{AmqpProducer, Envelope, PERSISTENT},
    },
    client::Client,
    fields::table,
    model::Value,
};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use crate::common::endpoint::{Any, Endpoint};

/// Among AMQP's property flags, in their first byte.
const HAS_HEADERS: u8 = 0x20;

/// What an exchange routes a message by.
pub struct Route {
    key: String,
    headers: Vec<(&'static str, String)>,
    amqp_properties: Vec<u8>,
}

impl Route {
    pub fn new(key: String, headers: Vec<(&'static str, String)>) -> Self {
        let [flags, more_flags, delivery_mode] = PERSISTENT;
        let mut amqp_properties = vec![flags, more_flags];
        if !headers.is_empty() {
            amqp_properties[0] |= HAS_HEADERS;
            let fields =
                headers.iter().map(|(name, text)| ((*name).into(), Value::Text(text.clone())));
            table::write(&fields.collect(), &mut amqp_properties);
        }
        amqp_properties.push(delivery_mode);
        Self { key, headers, amqp_properties }
    }
}

/// Gives each message one of its routes, at random.
pub struct ExchangeProducer {
    exchange: String,
    routes: Rc<[Route]>,
    connection: Connection,
}

enum Connection {
    Grpc(UnboundedSender<PublishRequest>, Box<Streaming<PublishResponse>>),
    Amqp(Box<AmqpProducer>),
}

impl ExchangeProducer {
    pub async fn connect(endpoint: &Endpoint, exchange: &str, routes: Rc<[Route]>) -> Result<Self> {
        let connection = if let Endpoint::Grpc(target) = endpoint {
            let (requests, outbound) = unbounded_channel();
            let mut broker = Client::connect_to(target).await?.broker();
            let call = broker.publish_stream(UnboundedReceiverStream::new(outbound)).await?;
            Connection::Grpc(requests, call.into_inner().into())
        } else if let Any::Amqp(amqp) = endpoint.connect().await? {
            Connection::Amqp(amqp.producer("").await?.into())
        } else {
            bail!("only gRPC and AMQP have exchanges");
        };
        Ok(Self { exchange: exchange.into(), routes, connection })
    }
}

impl Producer for ExchangeProducer {
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>) {
        let Self { exchange, routes, connection } = self;
        let routed = bodies.map(|body| (&routes[fastrand::usize(..routes.len())], body));
        match connection {
            Connection::Grpc(requests, _) => {
                let message = |(route, body): (&Route, Bytes)| {
                    let mut message = Message::to_exchange(exchange, &route.key, body);
                    for (name, text) in &route.headers {
                        message.headers.insert((*name).into(), text.as_str().into());
                    }
                    message
                };
                let messages = routed.map(message).collect();
                // If the stream has ended, its responses say why.
                _ = requests.send(PublishRequest { messages, ..Default::default() });
            }
            Connection::Amqp(producer) => producer.publish_routed(routed.map(|(route, body)| {
                let Route { key: routing_key, amqp_properties: properties, .. } = route;
                (Envelope { exchange, routing_key, properties }, body)
            })),
        }
    }

    async fn confirmed(&mut self) -> Result<()> {
        match &mut self.connection {
            Connection::Grpc(_, responses) => {
                responses.message().await?.map(drop).context("the server ended a stream")
            }
            Connection::Amqp(producer) => producer.confirmed().await,
        }
    }
}
