//! A fanout exchange gives every subscriber its own copy of each message.
//!
//! Start `leveret serve`, then `cargo run --example publish_subscribe`.

use leveret::{
    api::{ExchangeType, Message, Subscribe},
    client::Client,
};

const NEWS: [&str; 2] = ["the shop is open", "the shop is closed"];

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::from_env().await?;
    client.declare_exchange("news", ExchangeType::Fanout).await?;

    // Each gets a queue of its own, which is deleted when the subscription ends.
    let ada = client.subscribe(Subscribe::ephemeral(&[("news", "")])).await?;
    let bob = client.subscribe(Subscribe::ephemeral(&[("news", "")])).await?;

    for item in NEWS {
        client.publish(Message::to_exchange("news", "", item)).await?;
    }

    for (name, mut subscription) in [("Ada", ada), ("Bob", bob)] {
        for _ in NEWS {
            let delivery = subscription.next().await?;
            println!("{name} heard: {}", delivery.text());
            subscription.ack(&delivery);
        }
        subscription.close().await?;
    }
    Ok(())
}
