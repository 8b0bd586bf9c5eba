//! Looking at a job, waiting for it and cancelling it, each through a restart of the server.

use std::time::Duration;

use bytes::Bytes;
use tokio::time;

use super::{Client, Error, JobRef, background::persist};
use crate::api::{self, CancelJobRequest, GetJobRequest, JobState, WaitJobRequest};

impl Client {
    /// The result of a job that was published with `keep_outcome`, once it has completed.
    pub async fn wait(&self, job: &JobRef, timeout: Duration) -> Result<Bytes, Error> {
        let request = WaitJobRequest { queue: job.queue.clone(), id: job.id, wait: None };
        let call = || async { Ok(self.jobs().wait_job(request.clone()).await?.into_inner()) };
        let late = |_| Error::Timeout(format!("job {} did not end within {timeout:?}", job.id));
        let ended = time::timeout(timeout, persist(Duration::MAX, call)).await.map_err(late)??;
        let ended = ended.job.unwrap_or_default();
        match ended.state() {
            JobState::Completed => Ok(ended.result),
            state => Err(Error::JobFailed {
                state,
                errors: ended.errors.into_iter().map(|error| error.reason).collect(),
            }),
        }
    }

    /// The job as it is now.
    pub async fn get(&self, job: &JobRef) -> Result<api::Job, Error> {
        let request = GetJobRequest { queue: job.queue.clone(), id: job.id, max_body_bytes: None };
        let found = self.call(|| async { self.jobs().get_job(request.clone()).await }).await?;
        Ok(found.job.unwrap_or_default())
    }

    /// Returns the state that the job is left in: running, if its worker has yet to stop it.
    pub async fn cancel(&self, job: &JobRef) -> Result<JobState, Error> {
        let request = CancelJobRequest { queue: job.queue.clone(), id: job.id };
        Ok(self.call(|| async { self.jobs().cancel_job(request.clone()).await }).await?.state())
    }
}
