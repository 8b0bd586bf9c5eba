//! A topic exchange matches keys against patterns: `*` is one word, and `#` is zero or more.
//!
//! Start `leveret serve`, then `cargo run --example topics`.

use leveret::{
    api::{ExchangeType, Message},
    client::Client,
};

const QUEUES: [(&str, &str); 4] =
    [("errors", "#.error"), ("orders", "order.*"), ("two-words", "*.*"), ("lazy", "lazy.#")];

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::from_env().await?;
    client.declare_exchange("events", ExchangeType::Topic).await?;
    for (queue, pattern) in QUEUES {
        client.declare_queue(queue).await?;
        client.bind("events", queue, pattern).await?;
    }

    for key in ["order.created", "order.error", "order.eu.error", "lazy", "lazy.brown.fox"] {
        client.publish(Message::to_exchange("events", key, key)).await?;
    }

    for (queue, pattern) in QUEUES {
        let deliveries = client.pull(queue, 10).await?;
        let keys: Vec<_> = deliveries.iter().map(|delivery| delivery.text()).collect();
        println!("{pattern} matched {}", keys.join(", "));
        client.ack(&deliveries).await?;
    }
    Ok(())
}
