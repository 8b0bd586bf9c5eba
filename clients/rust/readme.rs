use std::time::Duration;

use leveret::client::{Client, Error};

#[tokio::main]
async fn main() -> Result<(), Error> {
    let client = Client::new()?; // LEVERET_URL, or http://127.0.0.1:50051
    client.declare_queue("emails").await?;
    let job = client.enqueue("emails", "ann@example.com").keep_outcome().await?;

    // Ok acks the job. An error or a panic fails it.
    let work = client.work("emails", |job| async move { Ok(format!("sent to {}", job.text())) });
    let worker = work.concurrency(8).start();
    let result = client.wait(&job, Duration::from_secs(30)).await?;
    println!("{}", String::from_utf8_lossy(&result));
    worker.stop().await
}
