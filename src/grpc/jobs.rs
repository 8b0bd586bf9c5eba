//! The `Jobs` service: looking at jobs, waiting for them, cancelling and retrying.

use prost::Message;
use tonic::Request;

use super::{
    Service,
    call::{Call, Reply},
    convert::{duration, given, job},
    generated::jobs_server::Jobs,
    pages,
};
use crate::{
    api::*,
    broker::{Broker, JobPage, JobStatus, Listed, Remedy, Treatment, Watch},
    model::{self, Error, MessageId, Moment, limits},
};

const BODY_BYTES: u32 = limits::MIB as u32;
const LISTED_BODY_BYTES: u32 = limits::KIB as u32;

/// Where a page of jobs ended.
#[derive(Message)]
struct Position {
    #[prost(uint64, tag = 1)]
    due: u64,
    #[prost(uint64, tag = 2)]
    id: u64,
}

/// A caller that goes away must not stay in the core's memory until its job ends.
struct Watching<'a> {
    watch: Watch,
    broker: &'a Broker,
}

impl Drop for Watching<'_> {
    fn drop(&mut self) {
        self.watch.ended.close();
        self.broker.tell(|core| core.unwatch(self.watch.job));
    }
}

#[tonic::async_trait]
impl Jobs for Service {
    async fn get_job(&self, request: Request<GetJobRequest>) -> Reply<GetJobResponse> {
        let (call, GetJobRequest { queue, id, max_body_bytes }) = Call::of(request)?;
        let status =
            self.broker.call(|core| core.get_job(&call.caller, &queue, MessageId(id))).await?;
        let job = job::status(MessageId(id), status, max_body_bytes.unwrap_or(BODY_BYTES));
        Ok(GetJobResponse { job: Some(job) }.into())
    }

    async fn wait_job(&self, request: Request<WaitJobRequest>) -> Reply<WaitJobResponse> {
        let (call, WaitJobRequest { queue, id, wait }) = Call::of(request)?;
        let (_open, id) = (call.count_as_stream()?, MessageId(id));
        let wait = duration("wait", wait)?.unwrap_or(limits::LONGEST_DELAY);
        let mut patience = std::pin::pin!(tokio::time::sleep(wait.min(limits::LONGEST_DELAY)));
        let (mut ending, mut is_late) = (None, false);
        let status = loop {
            let mut watching = None;
            let looked = self.broker.call(|core| {
                let (status, watch) = core.watch_job(&call.caller, &queue, id)?;
                watching = watch.map(|watch| Watching { watch, broker: &self.broker });
                Ok(status)
            });
            let status = match (looked.await, ending.take()) {
                (Err(Error::JobNotFound { .. }), Some(finished)) => {
                    JobStatus::Left(Box::new(finished))
                }
                (status, _) => status?,
            };
            let Some(watching) = watching.as_mut().filter(|_| !is_late) else { break status };
            tokio::select! {
                ended = &mut watching.watch.ended => ending = ended.ok().flatten(),
                () = &mut patience => is_late = true,
                () = self.broker.stopping() => return Err(Error::ShuttingDown.into()),
            }
        };
        Ok(WaitJobResponse { job: Some(job::status(id, status, 0)) }.into())
    }

    async fn list_jobs(&self, request: Request<ListJobsRequest>) -> Reply<ListJobsResponse> {
        let (call, request) = Call::of(request)?;
        let listed = match request.state() {
            JobState::Waiting => Listed::Waiting,
            JobState::Delayed => Listed::Delayed,
            JobState::Running => Listed::Running,
            JobState::Dead => Listed::Dead,
            _ => {
                let sentence = "give the state to list: waiting, delayed, running or dead";
                return Err(Error::Invalid(sentence.into()).into());
            }
        };
        let Position { due, id } = pages::position(&request.page_token)?.unwrap_or_default();
        let next = Some((Moment(due), MessageId(id)));
        let size = pages::size(request.page_size);
        let mut page = JobPage { jobs: Vec::new(), next, size };
        self.broker
            .call(|core| core.list_jobs(&call.caller, &request.queue, listed, &mut page))
            .await?;

        let (mut jobs, mut bytes) = (Vec::new(), 0);
        for info in page.jobs {
            if bytes >= pages::PAGE_BYTES {
                page.next = Some(info.position());
                break;
            }
            let job = job::in_queue(info, request.max_body_bytes.unwrap_or(LISTED_BODY_BYTES));
            bytes += job.encoded_len();
            jobs.push(job);
        }
        let token = page.next.map(|(due, id)| pages::token(&Position { due: due.0, id: id.0 }));
        Ok(ListJobsResponse { jobs, next_page_token: token.unwrap_or_default() }.into())
    }

    async fn count_jobs(&self, request: Request<CountJobsRequest>) -> Reply<CountJobsResponse> {
        self.run(request, |core, caller, request| {
            let (info, since) = core.count_jobs(caller, &request.queue)?;
            Ok(CountJobsResponse {
                waiting: info.waiting,
                delayed: info.delayed,
                running: info.held,
                dead: info.dead,
                oldest_waiting: since.and_then(|it| core.now().moment().since(it).try_into().ok()),
            })
        })
        .await
    }

    async fn cancel_job(&self, request: Request<CancelJobRequest>) -> Reply<CancelJobResponse> {
        self.run(request, |core, caller, request| {
            let (place, ending) = core.cancel_job(caller, &request.queue, MessageId(request.id))?;
            let state = JobState::from(model::JobState::of(place, ending));
            Ok(CancelJobResponse { state: state.into() })
        })
        .await
    }

    async fn retry_jobs(&self, request: Request<RetryJobsRequest>) -> Reply<RetryJobsResponse> {
        let (call, RetryJobsRequest { queue, ids, all, to_queue }) = Call::of(request)?;
        let remedy = given(to_queue).map_or(Remedy::Retry, Remedy::MoveTo);
        let Treatment { done, skipped, not_found, is_full, .. } =
            self.treat(&call, &queue, remedy, ids, all).await?;
        let not_found = not_found.into_iter().map(|id| id.0).collect();
        Ok(RetryJobsResponse { retried: done, skipped, not_found, queue_full: is_full }.into())
    }

    async fn delete_jobs(&self, request: Request<DeleteJobsRequest>) -> Reply<DeleteJobsResponse> {
        let (call, DeleteJobsRequest { queue, ids, all }) = Call::of(request)?;
        let Treatment { done, not_found, .. } =
            self.treat(&call, &queue, Remedy::Delete, ids, all).await?;
        let not_found = not_found.into_iter().map(|id| id.0).collect();
        Ok(DeleteJobsResponse { deleted: done, not_found }.into())
    }
}

impl Service {
    async fn treat(
        &self,
        call: &Call,
        queue: &str,
        remedy: Remedy,
        ids: Vec<u64>,
        all: bool,
    ) -> Result<Treatment, Error> {
        let treatment = Treatment::of(ids.into_iter().map(MessageId).collect(), all)?;
        self.broker.treat_dead(&call.caller, queue, &remedy, treatment).await
    }
}
