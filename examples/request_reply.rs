//! A caller names a queue for the replies, and a correlation id ties each reply to its request.
//!
//! Start `leveret serve`, then `cargo run --example request_reply`.

use anyhow::Result;
use leveret::{
    api::{Message, Properties, Subscribe},
    client::Client,
};

const WORDS: [&str; 2] = ["hare", "leveret"];

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::from_env().await?;
    client.declare_queue("shout").await?;
    tokio::try_join!(serve(&client), call(&client))?;
    Ok(())
}

async fn call(client: &Client) -> Result<()> {
    let mut replies = client.subscribe(Subscribe::ephemeral(&[])).await?;
    for (number, word) in WORDS.into_iter().enumerate() {
        let request = Message::to_queue("shout", word).with_properties(Properties {
            reply_to: replies.queue().into(),
            correlation_id: number.to_string(),
            ..Properties::default()
        });
        client.publish(request).await?;
    }
    for _ in WORDS {
        let reply = replies.next().await?;
        let number: usize = reply.properties().correlation_id.parse()?;
        println!("{} -> {}", WORDS[number], reply.text());
        replies.ack(&reply);
    }
    Ok(replies.close().await?)
}

async fn serve(client: &Client) -> Result<()> {
    let mut requests = client.subscribe(Subscribe::to_queue("shout")).await?;
    for _ in WORDS {
        let request = requests.next().await?;
        let Properties { reply_to, correlation_id, .. } = request.properties();
        let reply = Message::to_queue(&reply_to, request.text().to_uppercase())
            .with_properties(Properties { correlation_id, ..Properties::default() });
        // The reply comes before the ack, so a crash between them cannot lose the request.
        client.publish(reply).await?;
        requests.ack(&request);
    }
    Ok(requests.close().await?)
}
