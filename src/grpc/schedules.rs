//! The `Schedules` service: messages that are published at set times.

use tonic::Request;

use super::{
    Service,
    call::{Call, Reply},
    convert::schedule,
    generated::schedules_server::Schedules,
    pages::{page, position},
};
use crate::{
    api::*,
    broker::{Caller, Core},
    model::{Error, Fate},
};

const NEXT_RUNS: usize = 5;

fn status(core: &Core, caller: &Caller, name: &str) -> Result<Option<ScheduleStatus>, Error> {
    Ok(Some(schedule::status(core.find_schedule(caller, name)?, NEXT_RUNS, core.now().moment())))
}

#[tonic::async_trait]
impl Schedules for Service {
    async fn put_schedule(
        &self,
        request: Request<PutScheduleRequest>,
    ) -> Reply<PutScheduleResponse> {
        let (call, request) = Call::of(request)?;
        let plan = schedule::plan(request.schedule.unwrap_or_default(), self.broker.limits())?;
        let put = self.broker.call(|core| {
            let created = core.put_schedule(&call.caller, &plan)?;
            Ok(PutScheduleResponse { created, status: status(core, &call.caller, &plan.name)? })
        });
        Ok(put.await?.into())
    }

    async fn get_schedule(
        &self,
        request: Request<GetScheduleRequest>,
    ) -> Reply<GetScheduleResponse> {
        self.run(request, |core, caller, request| {
            Ok(GetScheduleResponse { status: status(core, caller, &request.name)? })
        })
        .await
    }

    async fn list_schedules(
        &self,
        request: Request<ListSchedulesRequest>,
    ) -> Reply<ListSchedulesResponse> {
        self.run(request, |core, caller, request| {
            let after: String = position(&request.page_token)?.unwrap_or_default();
            let statuses = (core.visible_schedules(caller, &after)?)
                .map(|scheduled| schedule::status(scheduled, 1, core.now().moment()));
            let (statuses, next_page_token) = page(statuses, request.page_size, |status| {
                status.schedule.as_ref().map(|it| it.name.clone()).unwrap_or_default()
            });
            Ok(ListSchedulesResponse { statuses, next_page_token })
        })
        .await
    }

    async fn pause_schedule(
        &self,
        request: Request<PauseScheduleRequest>,
    ) -> Reply<PauseScheduleResponse> {
        self.run(request, |core, caller, request| {
            core.pause_schedule(caller, &request.name, true).map(|()| PauseScheduleResponse {})
        })
        .await
    }

    async fn resume_schedule(
        &self,
        request: Request<ResumeScheduleRequest>,
    ) -> Reply<ResumeScheduleResponse> {
        self.run(request, |core, caller, request| {
            core.pause_schedule(caller, &request.name, false).map(|()| ResumeScheduleResponse {})
        })
        .await
    }

    async fn run_schedule(
        &self,
        request: Request<RunScheduleRequest>,
    ) -> Reply<RunScheduleResponse> {
        self.run(request, |core, caller, request| {
            let fate = core.run_schedule(caller, &request.name)?;
            let overlapped = matches!(fate, Fate::Duplicate(_));
            Ok(RunScheduleResponse { id: fate.id().unwrap_or_default().0, overlapped })
        })
        .await
    }

    async fn delete_schedule(
        &self,
        request: Request<DeleteScheduleRequest>,
    ) -> Reply<DeleteScheduleResponse> {
        self.run(request, |core, caller, request| {
            core.delete_schedule(caller, &request.name).map(|()| DeleteScheduleResponse {})
        })
        .await
    }
}
