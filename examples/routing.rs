//! A direct exchange sorts log lines by severity: errors go to one queue, and everything to another.
//!
//! Start `leveret serve`, then `cargo run --example routing`.

use leveret::{
    api::{ExchangeType, Message},
    client::Client,
};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::from_env().await?;
    client.declare_exchange("logs", ExchangeType::Direct).await?;

    client.declare_queue("alerts").await?;
    client.bind("logs", "alerts", "error").await?;
    client.declare_queue("archive").await?;
    for severity in ["info", "warning", "error"] {
        client.bind("logs", "archive", severity).await?;
    }

    for (severity, line) in
        [("info", "started"), ("warning", "the disk is slow"), ("error", "the disk is gone")]
    {
        client.publish(Message::to_exchange("logs", severity, line)).await?;
    }

    for queue in ["alerts", "archive"] {
        let deliveries = client.pull(queue, 10).await?;
        for delivery in &deliveries {
            println!("{queue}: {}", delivery.text());
        }
        client.ack(&deliveries).await?;
    }
    Ok(())
}
