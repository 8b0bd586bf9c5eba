//! The other queue servers: how each is started, and its driver unless it speaks AMQP.

pub mod nats;
pub mod rabbitmq;
pub mod valkey;
