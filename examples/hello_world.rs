//! One message through one durable queue.
//!
//! Start `leveret serve`, then `cargo run --example hello_world`.

use leveret::{
    api::{Message, Subscribe},
    client::Client,
};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::from_env().await?;
    client.declare_queue("hello").await?;

    // When this returns, the message is on disk.
    client.publish(Message::to_queue("hello", "Hello, world!")).await?;
    println!("sent: Hello, world!");

    let mut subscription = client.subscribe(Subscribe::to_queue("hello")).await?;
    let delivery = subscription.next().await?;
    println!("received: {}", delivery.text());

    // The message stays in the queue until it is acked.
    subscription.ack(&delivery);
    Ok(subscription.close().await?)
}
