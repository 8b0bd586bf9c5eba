//! Protobuf for what every message passes through: publishes, deliveries and acks.
//!
//! prost would build a struct of owned parts for each, which costs as much as all else that the
//! server does. So their outer fields are read and written where they lie, and prost gets the rest.

pub mod codec;
pub mod fields;
pub mod request;
pub mod response;
#[cfg(test)]
mod tests;

/// The numbers that `proto/` gives to the fields that are handled here. The tests hold them to it.
pub mod number {
    /// Of a `PublishRequest`, and of an `ImportRequest`.
    pub const MESSAGES: u32 = 1;
    /// Of a `PublishRequest`.
    pub const PUBLISH_SETTLEMENTS: u32 = 4;
    /// Of a `Message`.
    pub const EXCHANGE: u32 = 1;
    pub const ROUTING_KEY: u32 = 2;
    pub const BODY: u32 = 3;
    /// Of a `ConsumeRequest`.
    pub const SETTLE: u32 = 2;
    /// Of a `SettleRequest`.
    pub const SETTLEMENTS: u32 = 1;
    /// Of a `Settlement`, and of a `Delivery`.
    pub const RECEIPT: u32 = 1;
    /// Of a `Settlement`.
    pub const ACK: u32 = 2;
    /// Of a `ConsumeResponse`, and of a `PullResponse`.
    pub const DELIVERIES: u32 = 1;
    /// Of a `Delivery`.
    pub const MESSAGE: u32 = 2;
    pub const ID: u32 = 5;
}
