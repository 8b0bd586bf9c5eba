//! `leveret bench`, and the load generator's own checks.

use std::{process::Output, time::Duration};

use anyhow::Result;
use leveret::bench::{self, Driver, Grpc, Preset};
use rustix::process::Signal;

use crate::{
    client::*,
    support::{
        leveret,
        process::{Process, scratch_folder},
    },
};

fn run(server: &Server, arguments: &[&str]) -> Output {
    let mut command = leveret();
    command.args(["bench", "--url", &server.url(), "--seconds", "0.2"]);
    command.args(arguments).output().unwrap()
}

async fn queue_names(client: &Client) -> Vec<String> {
    let listed = client.topology().list_queues(ListQueuesRequest::default()).await.unwrap();
    listed.into_inner().queues.into_iter().map(|queue| queue.name).collect()
}

#[tokio::test]
async fn every_workload_moves_messages_and_leaves_only_the_queues_that_were_there() {
    let (server, client) = start_with_jobs(&["mine"]).await;
    for workload in ["pipeline", "large", "queues", "jobs", "single"] {
        let output = run(&server, &[workload, "--json", "--prefetch", "7"]);
        assert!(output.status.success(), "{output:?}");
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let figure = |name: &str| report[name].as_f64().unwrap();
        assert_eq!(report["workload"]["prefetch"], 7);
        assert!(figure("messages") > 0.0, "{report}");
        assert_eq!(
            figure("rate"),
            figure("confirmed_per_second").min(figure("consumed_per_second"))
        );
    }
    assert_eq!(queue_names(&client).await, ["jobs"]);
    assert_eq!(client.counts("jobs").await, (1, 0));
}

#[tokio::test]
async fn the_bench_shows_a_table_or_the_sentence_of_a_refusal() {
    let server = Server::start_with(&["--max-body-bytes", "1KiB"]);
    let table = String::from_utf8(run(&server, &["single"]).stdout).unwrap();
    let parts = ["messages a second", "P99", "confirm", "end to end"];
    assert!(parts.iter().all(|part| table.contains(part)), "{table}");

    let refused = run(&server, &["single", "--body-bytes", "2KiB"]);
    let sentence = String::from_utf8(refused.stderr).unwrap();
    assert!(!refused.status.success() && sentence.contains("limit of 1024"), "{sentence}");
    assert_eq!(queue_names(&Client::to(&server).await).await, [""; 0]);
}

#[tokio::test]
async fn an_interrupted_bench_removes_its_queues() {
    let ((server, client), folder) = (start().await, scratch_folder());
    let mut command = leveret();
    command.args(["bench", "single", "--url", &server.url(), "--seconds", "60"]);
    let mut process = Process::spawn(command, &folder.path().join("log"));
    until("its queue is there", async || !queue_names(&client).await.is_empty()).await;
    process.signal(Signal::INT);
    assert_eq!(process.wait().code(), Some(1));
    assert_eq!(queue_names(&client).await, [""; 0]);
}

/// A real driver, or one of its consumers, that cuts a byte off each body.
struct Cutting<T>(T);

impl<D: Driver> Driver for Cutting<D> {
    type Producer = D::Producer;
    type Consumer = Cutting<D::Consumer>;

    async fn create_queue(&self, queue: &str) -> Result<()> {
        self.0.create_queue(queue).await
    }

    async fn delete_queue(&self, queue: &str) -> Result<()> {
        self.0.delete_queue(queue).await
    }

    async fn is_empty(&self, queue: &str) -> Result<bool> {
        self.0.is_empty(queue).await
    }

    async fn producer(&self, queue: &str) -> Result<Self::Producer> {
        self.0.producer(queue).await
    }

    async fn consumer(&self, queue: &str, prefetch: u32) -> Result<Self::Consumer> {
        self.0.consumer(queue, prefetch).await.map(Cutting)
    }
}

impl<C: bench::Consumer> bench::Consumer for Cutting<C> {
    async fn consume(&mut self, mut see: impl FnMut(&[u8])) -> Result<()> {
        self.0.consume(|body| see(&body[..body.len() - 1])).await
    }
}

#[test]
fn a_run_that_consumes_something_else_than_it_published_has_no_result() {
    let server = Server::start();
    let connect = async { Grpc::connect(&server.url()).await.map(Cutting) };
    let result = bench::measure(connect, Preset::Single.workload(), Duration::from_millis(100));
    assert!(result.unwrap_err().to_string().contains("consumed are not"));
}
