//! Short ways to set up queues and jobs, and to call the `Jobs` service.

use std::time::{Duration, SystemTime};

use leveret::api::{jobs_client::JobsClient, settlement::Action, value::Kind};
use tonic::{Status, service::interceptor::InterceptedService, transport::Channel};

use crate::support::client::*;

/// Queue settings, with only these given.
#[macro_export]
macro_rules! settings {
    ($($field:ident: $value:expr),* $(,)?) => {
        QueueSettings { $($field: $value.into(),)* ..Default::default() }
    };
}

/// A message for a queue, with these job options.
#[macro_export]
macro_rules! job {
    ($queue:expr, $body:expr, $($field:ident: $value:expr),* $(,)?) => {{
        let options = JobOptions { $($field: $value.into(),)* ..Default::default() };
        Message { job: Some(options.into()), ..message($queue, $body) }
    }};
}

pub const DROP_HEAD: i32 = Overflow::DropHead as i32;
pub const REJECT_DLX: i32 = Overflow::RejectPublishDlx as i32;

/// A new server with the queue "jobs".
pub async fn start_with(settings: QueueSettings) -> (Server, Client) {
    let (server, client) = start().await;
    client.declare_with("jobs", settings).await;
    (server, client)
}

pub fn dead_letters_to(queue: &str, settings: QueueSettings) -> QueueSettings {
    let (dead_letter_exchange, dead_letter_routing_key) = (Some(String::new()), Some(queue.into()));
    QueueSettings { dead_letter_exchange, dead_letter_routing_key, ..settings }
}

pub fn after(delay_millis: u64) -> job_options::Start {
    job_options::Start::Delay(millis(delay_millis).unwrap())
}

pub fn with_header(mut message: Message, name: &str, value: Value) -> Message {
    message.headers.insert(name.into(), value);
    message
}

pub fn with_properties(message: Message, properties: Properties) -> Message {
    Message { properties: Some(properties.into()), ..message }
}

pub fn number(number: i64) -> Value {
    typed(Kind::IntValue(number))
}

pub fn list(texts: &[&str]) -> Value {
    typed(Kind::ListValue(ValueList { values: texts.iter().map(|it| text(it)).collect() }))
}

pub fn header<'a>(delivery: &'a Delivery, name: &str) -> Option<&'a Value> {
    delivery.message.as_ref().unwrap().headers.get(name)
}

/// Each entry of `x-death`, as "queue reason count".
pub fn deaths(delivery: &Delivery) -> Vec<String> {
    let Some(Kind::ListValue(deaths)) = &header(delivery, "x-death").unwrap().kind else {
        panic!()
    };
    let describe = |death: &Value| {
        let Some(Kind::TableValue(death)) = &death.kind else { panic!("{death:?}") };
        let word = |name| match death.fields[name].kind.as_ref().unwrap() {
            Kind::StringValue(text) => text.clone(),
            Kind::IntValue(number) => number.to_string(),
            other => panic!("{other:?}"),
        };
        ["queue", "reason", "count"].map(word).join(" ")
    };
    deaths.values.iter().map(describe).collect()
}

fn settlement(delivery: &Delivery, action: Action) -> Settlement {
    Settlement { receipt: delivery.receipt.clone(), action: Some(action) }
}

pub fn complete(delivery: &Delivery, result: &str) -> Settlement {
    settlement(delivery, Action::Ack(Ack { result: Some(result.to_owned().into()) }))
}

pub fn fail_with(delivery: &Delivery, reason: &str, retry: Option<fail::Retry>) -> Settlement {
    settlement(delivery, Action::Fail(Fail { reason: reason.into(), retry }))
}

pub fn give_up(delivery: &Delivery) -> Settlement {
    fail_with(delivery, "hopeless", Some(fail::Retry::NoRetry(true)))
}

pub fn retry_after(delivery: &Delivery, wait_millis: u64) -> Settlement {
    fail_with(delivery, "later", millis(wait_millis).map(fail::Retry::RetryAfter))
}

pub fn report(delivery: &Delivery, done: u64, text: &str) -> Settlement {
    settlement(delivery, Action::Progress(Progress { done, total: 100, text: text.into() }))
}

pub fn reasons(job: &Job) -> Vec<&str> {
    job.errors.iter().map(|error| error.reason.as_str()).collect()
}

pub fn time(time: Option<prost_types::Timestamp>) -> SystemTime {
    time.unwrap().try_into().unwrap()
}

pub fn between(
    from: Option<prost_types::Timestamp>,
    to: Option<prost_types::Timestamp>,
) -> Duration {
    time(to).duration_since(time(from)).unwrap()
}

#[track_caller]
pub fn assert_full<T: std::fmt::Debug>(result: Result<T, Status>) {
    assert_refused(result, Code::ResourceExhausted, "QUEUE_FULL");
}

#[track_caller]
pub fn assert_no_job<T: std::fmt::Debug>(result: Result<T, Status>) {
    assert_refused(result, Code::NotFound, "JOB_NOT_FOUND");
}

impl Client {
    pub fn job_service(&self) -> JobsClient<InterceptedService<Channel, Metadata>> {
        JobsClient::with_interceptor(self.channel.clone(), self.metadata.clone())
    }

    pub async fn try_declare_with(
        &self,
        name: &str,
        settings: QueueSettings,
    ) -> Result<(), Status> {
        let request = DeclareQueueRequest { settings: Some(settings), ..queue(name) };
        self.try_declare(request).await.map(drop)
    }

    pub async fn declare_with(&self, name: &str, settings: QueueSettings) {
        self.try_declare_with(name, settings).await.unwrap();
    }

    pub async fn try_update(
        &self,
        name: &str,
        settings: QueueSettings,
        unset: &[&str],
    ) -> Result<(), Status> {
        let unset = unset.iter().map(|name| name.to_string()).collect();
        let request = UpdateQueueRequest { name: name.into(), settings: Some(settings), unset };
        self.topology().update_queue(request).await.map(drop)
    }

    pub async fn update(&self, name: &str, settings: QueueSettings) {
        self.try_update(name, settings, &[]).await.unwrap();
    }

    pub async fn add(&self, message: Message) -> u64 {
        self.publish([message]).await.unwrap()[0]
    }

    pub async fn request(&self, request: PublishRequest) -> Result<PublishResponse, Status> {
        Ok(self.broker().publish(request).await?.into_inner())
    }

    /// What can be delivered at once, under a lease that outlasts the test.
    pub async fn take(&self, queue: &str, max_messages: u32) -> Vec<Delivery> {
        let request =
            PullRequest { max_messages, wait: None, lease: millis(FOR_EVER), ..long_poll(queue) };
        self.try_pull(request).await.unwrap().deliveries
    }

    /// Waits for this many, and acks each as it comes.
    pub async fn work(&self, queue: &str, count: usize) -> Vec<Delivery> {
        let mut done = Vec::new();
        while done.len() < count {
            let request = PullRequest {
                max_messages: (count - done.len()).min(10_000) as u32,
                ..long_poll(queue)
            };
            let deliveries = self.try_pull(request).await.unwrap().deliveries;
            self.apply(deliveries.iter().map(ack)).await;
            done.extend(deliveries);
        }
        done
    }

    pub async fn apply(&self, all: impl IntoIterator<Item = Settlement>) {
        assert!(self.settle(all).await.iter().all(|outcome| *outcome == Applied));
    }

    /// Publishes these to "jobs", and fails each for good.
    pub async fn bury(&self, messages: impl Into<Vec<Message>>) -> Vec<u64> {
        let (ids, mut buried) = (self.publish(messages).await.unwrap(), 0);
        while buried < ids.len() {
            let deliveries = self.take("jobs", 10_000).await;
            self.apply(deliveries.iter().map(give_up)).await;
            buried += deliveries.len();
        }
        until("they are dead", async || {
            self.look("jobs", ids[ids.len() - 1]).await.state() == JobState::Dead
        })
        .await;
        ids
    }

    pub async fn try_look(&self, queue: &str, id: u64) -> Result<Job, Status> {
        let request = GetJobRequest { queue: queue.into(), id, max_body_bytes: None };
        Ok(self.job_service().get_job(request).await?.into_inner().job.unwrap())
    }

    pub async fn look(&self, queue: &str, id: u64) -> Job {
        self.try_look(queue, id).await.unwrap()
    }

    pub async fn wait_for(&self, queue: &str, id: u64, wait_millis: u64) -> Result<Job, Status> {
        let request = WaitJobRequest { queue: queue.into(), id, wait: millis(wait_millis) };
        Ok(self.job_service().wait_job(request).await?.into_inner().job.unwrap())
    }

    pub async fn cancel(&self, queue: &str, id: u64) -> Result<JobState, Status> {
        let request = CancelJobRequest { queue: queue.into(), id };
        Ok(self.job_service().cancel_job(request).await?.into_inner().state())
    }

    pub async fn try_count(&self, queue: &str) -> Result<CountJobsResponse, Status> {
        Ok(self
            .job_service()
            .count_jobs(CountJobsRequest { queue: queue.into() })
            .await?
            .into_inner())
    }

    /// How many are waiting, delayed, running and dead.
    pub async fn states(&self, queue: &str) -> [u64; 4] {
        let counts = self.try_count(queue).await.unwrap();
        [counts.waiting, counts.delayed, counts.running, counts.dead]
    }

    pub async fn until_states(&self, queue: &str, states: [u64; 4]) {
        until(&format!("{queue} has {states:?}"), async || self.states(queue).await == states)
            .await;
    }

    pub async fn discards(&self, queue: &str) -> Discards {
        self.get(queue).await.unwrap().discards.unwrap()
    }

    /// Every job in one state, fetched this many to a page.
    pub async fn browse(
        &self,
        queue: &str,
        state: JobState,
        page_size: u32,
    ) -> Result<Vec<Job>, Status> {
        let mut request = ListJobsRequest {
            queue: queue.into(),
            state: state.into(),
            page_size,
            ..Default::default()
        };
        let mut all = Vec::new();
        loop {
            let page = self.job_service().list_jobs(request.clone()).await?.into_inner();
            assert!(page.jobs.len() <= page_size as usize);
            all.extend(page.jobs);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return Ok(all);
            }
        }
    }

    /// With no ids it is all of them, here and in the next.
    pub async fn retry(
        &self,
        queue: &str,
        ids: &[u64],
        to: &str,
    ) -> Result<RetryJobsResponse, Status> {
        let request = RetryJobsRequest {
            queue: queue.into(),
            ids: ids.into(),
            all: ids.is_empty(),
            to_queue: to.into(),
        };
        Ok(self.job_service().retry_jobs(request).await?.into_inner())
    }

    pub async fn delete_dead(
        &self,
        queue: &str,
        ids: &[u64],
    ) -> Result<DeleteJobsResponse, Status> {
        let request =
            DeleteJobsRequest { queue: queue.into(), ids: ids.into(), all: ids.is_empty() };
        Ok(self.job_service().delete_jobs(request).await?.into_inner())
    }

    /// Binds each to "amq.fanout".
    pub async fn fan_out_to(&self, queues: &[&str]) {
        for queue in queues {
            self.declare(queue).await;
            self.bind("amq.fanout", "", queue).await;
        }
    }
}

pub fn to_all(message: Message) -> Message {
    Message { exchange: "amq.fanout".into(), ..message }
}
