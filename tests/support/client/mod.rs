//! Short ways to call the API. They use the generated clients with their default settings.

mod requests;
mod streams;
mod users;

use std::fmt::Debug;

pub use leveret::api::{SettleOutcome::*, *};
use leveret::api::{
    access_client::AccessClient, admin_client::AdminClient, broker_client::BrokerClient,
    schedules_client::SchedulesClient, topology_client::TopologyClient,
};
pub use requests::*;
pub use streams::*;
pub use tonic::Code;
use tonic::{
    Request, Status,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};
use tonic_types::StatusExt;
pub use users::*;

pub use crate::support::Server;
use crate::support::process::{PATIENCE, POLL_INTERVAL};

/// One connection.
#[derive(Clone)]
pub struct Client {
    pub channel: Channel,
    pub metadata: Metadata,
}

#[derive(Clone, Default)]
pub struct Metadata(Vec<(&'static str, String)>);

impl Interceptor for Metadata {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        for (key, value) in &self.0 {
            request.metadata_mut().insert(*key, value.parse().unwrap());
        }
        Ok(request)
    }
}

/// A new server, and a connection to it.
pub async fn start() -> (Server, Client) {
    let server = Server::start();
    let client = Client::to(&server).await;
    (server, client)
}

/// A new server whose durable queue "jobs" holds these bodies, and a connection to it.
pub async fn start_with_jobs(bodies: &[&str]) -> (Server, Client) {
    let (server, client) = start().await;
    client.try_declare(retrying("jobs", 0)).await.unwrap();
    if !bodies.is_empty() {
        client.send("jobs", bodies).await;
    }
    (server, client)
}

/// Kills the server, starts it again, and connects to it.
pub async fn crash(server: &mut Server) -> Client {
    server.crash_and_restart();
    Client::to(server).await
}

impl Client {
    pub async fn to(server: &Server) -> Self {
        Self::connect(Endpoint::new(server.url()).unwrap()).await
    }

    pub async fn connect(endpoint: Endpoint) -> Self {
        let channel = endpoint.timeout(PATIENCE).connect().await.unwrap();
        Self { channel, metadata: Metadata::default() }
    }

    /// The same connection, with one more piece of metadata on each call.
    pub fn with(&self, key: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.metadata.0.push((key, value.to_owned()));
        client
    }

    pub fn broker(&self) -> BrokerClient<InterceptedService<Channel, Metadata>> {
        BrokerClient::with_interceptor(self.channel.clone(), self.metadata.clone())
    }

    pub fn access(&self) -> AccessClient<InterceptedService<Channel, Metadata>> {
        AccessClient::with_interceptor(self.channel.clone(), self.metadata.clone())
    }

    pub fn admin(&self) -> AdminClient<InterceptedService<Channel, Metadata>> {
        AdminClient::with_interceptor(self.channel.clone(), self.metadata.clone())
    }

    pub fn schedules(&self) -> SchedulesClient<InterceptedService<Channel, Metadata>> {
        SchedulesClient::with_interceptor(self.channel.clone(), self.metadata.clone())
    }

    pub fn topology(&self) -> TopologyClient<InterceptedService<Channel, Metadata>> {
        TopologyClient::with_interceptor(self.channel.clone(), self.metadata.clone())
    }

    pub async fn try_declare(
        &self,
        request: DeclareQueueRequest,
    ) -> Result<DeclareQueueResponse, Status> {
        Ok(self.topology().declare_queue(request).await?.into_inner())
    }

    pub async fn declare(&self, name: &str) {
        self.try_declare(queue(name)).await.unwrap();
    }

    pub async fn try_declare_exchange(
        &self,
        request: DeclareExchangeRequest,
    ) -> Result<DeclareExchangeResponse, Status> {
        Ok(self.topology().declare_exchange(request).await?.into_inner())
    }

    pub async fn bind(&self, exchange: &str, key: &str, queue: &str) {
        self.topology().bind(binding(exchange, key, queue)).await.unwrap();
    }

    pub async fn get(&self, name: &str) -> Result<Queue, Status> {
        let response = self.topology().get_queue(GetQueueRequest { name: name.into() }).await?;
        Ok(response.into_inner().queue.unwrap())
    }

    /// Returns how many messages went with the queue.
    pub async fn delete(&self, name: &str) -> Result<u64, Status> {
        let request = DeleteQueueRequest { name: name.into(), ..Default::default() };
        Ok(self.topology().delete_queue(request).await?.into_inner().deleted)
    }

    /// Returns how many messages were removed.
    pub async fn purge(&self, name: &str) -> Result<u64, Status> {
        let request = PurgeQueueRequest { name: name.into() };
        Ok(self.topology().purge_queue(request).await?.into_inner().purged)
    }

    /// The messages that are waiting or delayed, and those that are held.
    pub async fn counts(&self, queue: &str) -> (u64, u64) {
        let queue = self.get(queue).await.unwrap();
        (queue.waiting + queue.delayed, queue.held)
    }

    pub async fn until_counts(&self, queue: &str, counts: (u64, u64)) {
        let what = format!("{queue} has {counts:?} waiting and held");
        until(&what, async || self.counts(queue).await == counts).await;
    }

    pub async fn until_no_consumer(&self, queue: &str) {
        until("the consumer is gone", async || self.get(queue).await.unwrap().consumers == 0).await;
    }

    pub async fn until_gone(&self, queue: &str) {
        until("the queue is gone", async || self.get(queue).await.is_err()).await;
        self.assert_no_queue(queue).await;
    }

    pub async fn assert_no_queue(&self, queue: &str) {
        assert_refused(self.get(queue).await, Code::NotFound, "QUEUE_NOT_FOUND");
    }

    /// Publishes in one request, and returns the ids.
    pub async fn publish(&self, messages: impl Into<Vec<Message>>) -> Result<Vec<u64>, Status> {
        Ok(self.broker().publish(batch(messages)).await?.into_inner().ids)
    }

    pub async fn send(&self, queue: &str, bodies: &[&str]) -> Vec<u64> {
        let messages: Vec<_> = bodies.iter().map(|body| message(queue, body)).collect();
        self.publish(messages).await.unwrap()
    }

    pub async fn try_pull(&self, request: PullRequest) -> Result<PullResponse, Status> {
        Ok(self.broker().pull(request).await?.into_inner())
    }

    /// Waits for one delivery, under a lease that outlasts the test.
    pub async fn pull(&self, queue: &str) -> Delivery {
        self.pull_for(queue, FOR_EVER).await
    }

    pub async fn pull_for(&self, queue: &str, lease_millis: u64) -> Delivery {
        let request = PullRequest { lease: millis(lease_millis), ..long_poll(queue) };
        let [delivery] = self.try_pull(request).await.unwrap().deliveries.try_into().unwrap();
        delivery
    }

    /// Returns once the server's own clock has moved on, so that any shorter lease has lapsed.
    pub async fn let_time_pass(&self, time_millis: u64) {
        self.declare("clock").await;
        let request = PullRequest { wait: millis(time_millis), ..long_poll("clock") };
        self.try_pull(request).await.unwrap();
    }

    /// Pulls and acks every waiting message.
    pub async fn drain(&self, queue: &str) -> Vec<Delivery> {
        let mut drained = Vec::new();
        while self.counts(queue).await.0 > 0 {
            let request = PullRequest { max_messages: 10_000, ..long_poll(queue) };
            let deliveries = self.try_pull(request).await.unwrap().deliveries;
            let outcomes = self.settle(deliveries.iter().map(ack)).await;
            assert_eq!(outcomes, vec![Applied; deliveries.len()]);
            drained.extend(deliveries);
        }
        drained
    }

    pub async fn settle(&self, all: impl IntoIterator<Item = Settlement>) -> Vec<SettleOutcome> {
        let request = SettleRequest { settlements: all.into_iter().collect() };
        self.broker().settle(request).await.unwrap().into_inner().outcomes().collect()
    }
}

pub async fn until(what: &str, mut has_happened: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !has_happened().await {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    patiently(what, polling).await;
}

pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(PATIENCE, future).await;
    result.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}

/// Checks an error's code and reason, and returns its sentence.
#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, Status>, code: Code, reason: &str) -> String {
    let status = result.unwrap_err();
    let Some(info) = status.get_details_error_info() else { panic!("no reason in {status:?}") };
    let found = (status.code(), info.reason.as_str(), info.domain.as_str());
    assert_eq!(found, (code, reason, "leveret"), "{}", status.message());
    status.message().to_owned()
}

#[track_caller]
pub fn assert_invalid<T: Debug>(result: Result<T, Status>) {
    assert_refused(result, Code::InvalidArgument, "INVALID_REQUEST");
}

#[track_caller]
pub fn assert_unroutable<T: Debug>(result: Result<T, Status>) {
    assert_refused(result, Code::NotFound, "UNROUTABLE");
}
