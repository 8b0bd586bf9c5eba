//! The server inside a test, as users embed it.

use std::{net::TcpStream, time::Duration};

use leveret::{
    client::{Client, ErrorKind},
    server::Embedded,
};
use tokio::sync::mpsc;

const PATIENCE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn a_job_outlives_a_crash() -> anyhow::Result<()> {
    let mut server = Embedded::start()?;
    let client = Client::with_url(&server.url())?;
    client.declare_queue("jobs").await?;
    let job = client.enqueue("jobs", "resize photo 7").keep_outcome().await?;

    server.restart()?;

    let worker = client.work("jobs", |job| async move { Ok(job.body().clone()) }).start();
    assert_eq!(client.wait(&job, Duration::from_secs(60)).await?, "resize photo 7");
    Ok(worker.stop().await?)
}

#[tokio::test]
async fn a_running_job_is_finished_as_the_same_attempt_after_many_kills() -> anyhow::Result<()> {
    let mut server = Embedded::start()?;
    let client = Client::with_url(&server.url())?;
    client.declare_queue("jobs").await?;
    let job = client.enqueue("jobs", "").keep_outcome().await?;
    let (started, mut starts) = mpsc::unbounded_channel();
    let work = client.work("jobs", move |job| {
        let (gate, opened) = tokio::sync::oneshot::channel::<()>();
        started.send(gate).unwrap();
        async move { Ok(opened.await.map(|()| job.attempt().to_string())?) }
    });
    let (worker, gate) = (work.start(), starts.recv().await.unwrap());
    for _ in 0..5 {
        server.restart()?;
        client.get(&job).await?;
    }
    gate.send(()).unwrap();
    assert_eq!(client.wait(&job, PATIENCE).await?, "1");
    Ok(worker.stop().await?)
}

#[test]
fn a_kill_closes_every_port_and_a_drop_removes_the_folder() -> anyhow::Result<()> {
    let mut server = Embedded::start()?;
    let urls = [server.url(), server.amqp_url()].map(|url| url::Url::parse(&url).unwrap());
    let are_open = || {
        urls.each_ref().map(|url| TcpStream::connect(("127.0.0.1", url.port().unwrap())).is_ok())
    };
    assert_eq!(are_open(), [true; 2]);
    assert!(server.start_again().is_err());
    server.kill()?;
    assert_eq!(are_open(), [false; 2]);
    server.start_again()?;
    assert_eq!(are_open(), [true; 2]);

    let folder = server.data_dir().to_owned();
    drop(server);
    assert!(!folder.exists());
    Ok(())
}

#[tokio::test]
async fn two_servers_share_nothing() -> anyhow::Result<()> {
    let (first, second) = (Embedded::start()?, Embedded::start()?);
    Client::with_url(&first.url())?.declare_queue("jobs").await?;
    let refusal = Client::with_url(&second.url())?.enqueue("jobs", "").await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::NotFound);
    Ok(())
}
