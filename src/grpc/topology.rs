//! The `Topology` service: queues, exchanges, bindings, policies and virtual hosts.

use tonic::Request;

use super::{
    Service,
    call::Reply,
    convert::{catalog, given, policy::tier},
    generated::topology_server::Topology,
    pages::{page, position},
};
use crate::{
    api::{self, *},
    broker::{BindingFilter, NewQueue},
    model::{self, Destination, Resource},
};

fn names(settings: Vec<&str>) -> Vec<String> {
    settings.into_iter().map(Into::into).collect()
}

#[tonic::async_trait]
impl Topology for Service {
    async fn declare_queue(
        &self,
        request: Request<DeclareQueueRequest>,
    ) -> Reply<DeclareQueueResponse> {
        self.run(request, |core, caller, request| {
            let declared = core.declare_queue(caller, &NewQueue::try_from(request.clone())?)?;
            Ok(DeclareQueueResponse {
                name: declared.current.definition.name.clone(),
                created: declared.created,
                queue: Some(declared.current.into()),
                differing_settings: names(declared.differences),
            })
        })
        .await
    }

    async fn get_queue(&self, request: Request<GetQueueRequest>) -> Reply<GetQueueResponse> {
        self.run(request, |core, caller, request| {
            core.permit_look(caller, Resource::Queue, &request.name)?;
            let info = core.queue_info(core.state().queue(&caller.vhost, &request.name)?);
            Ok(GetQueueResponse { queue: Some(info.into()) })
        })
        .await
    }

    async fn list_queues(&self, request: Request<ListQueuesRequest>) -> Reply<ListQueuesResponse> {
        self.run(request, |core, caller, request| {
            let after: Option<String> = position(&request.page_token)?;
            let rights = core.rights(caller)?;
            let ids = core.state().router(&caller.vhost)?.queues(after.as_deref());
            let queues = ids
                .filter(|(name, _)| rights.sees(Resource::Queue, name))
                .filter_map(|(_, id)| Some(Queue::from(core.queue_info(core.state().slot(id)?))));
            let (queues, next_page_token) =
                page(queues, request.page_size, |queue| queue.name.clone());
            Ok(ListQueuesResponse { queues, next_page_token })
        })
        .await
    }

    async fn update_queue(
        &self,
        request: Request<UpdateQueueRequest>,
    ) -> Reply<UpdateQueueResponse> {
        self.run(request, |core, caller, request| {
            let info = core.update_queue(
                caller,
                &request.name,
                &catalog::settings(request.settings.clone())?,
                &request.unset,
            )?;
            Ok(UpdateQueueResponse { queue: Some(info.into()) })
        })
        .await
    }

    async fn purge_queue(&self, request: Request<PurgeQueueRequest>) -> Reply<PurgeQueueResponse> {
        self.run(request, |core, caller, request| {
            Ok(PurgeQueueResponse { purged: core.purge_queue(caller, &request.name)? })
        })
        .await
    }

    async fn delete_queue(
        &self,
        request: Request<DeleteQueueRequest>,
    ) -> Reply<DeleteQueueResponse> {
        self.run(request, |core, caller, request| {
            let deleted =
                core.delete_queue(caller, &request.name, request.if_unused, request.if_empty)?;
            Ok(DeleteQueueResponse { deleted })
        })
        .await
    }

    async fn declare_exchange(
        &self,
        request: Request<DeclareExchangeRequest>,
    ) -> Reply<DeclareExchangeResponse> {
        self.run(request, |core, caller, request| {
            let declared = core.declare_exchange(caller, &request.clone().try_into()?)?;
            Ok(DeclareExchangeResponse {
                created: declared.created,
                exchange: Some(catalog::exchange(core, caller, &declared.current)),
                differing_settings: names(declared.differences),
            })
        })
        .await
    }

    async fn get_exchange(
        &self,
        request: Request<GetExchangeRequest>,
    ) -> Reply<GetExchangeResponse> {
        self.run(request, |core, caller, request| {
            core.permit_look(caller, Resource::Exchange, &request.name)?;
            let exchange = core.state().exchange(&caller.vhost, &request.name)?;
            Ok(GetExchangeResponse { exchange: Some(catalog::exchange(core, caller, exchange)) })
        })
        .await
    }

    async fn list_exchanges(
        &self,
        request: Request<ListExchangesRequest>,
    ) -> Reply<ListExchangesResponse> {
        self.run(request, |core, caller, request| {
            let after: Option<String> = position(&request.page_token)?;
            let rights = core.rights(caller)?;
            let exchanges = core.state().router(&caller.vhost)?.exchanges(after.as_deref());
            let exchanges = exchanges
                .filter(|it| rights.sees(Resource::Exchange, &it.name))
                .map(|exchange| catalog::exchange(core, caller, exchange));
            let (exchanges, next_page_token) =
                page(exchanges, request.page_size, |exchange| exchange.name.clone());
            Ok(ListExchangesResponse { exchanges, next_page_token })
        })
        .await
    }

    async fn delete_exchange(
        &self,
        request: Request<DeleteExchangeRequest>,
    ) -> Reply<DeleteExchangeResponse> {
        self.run(request, |core, caller, request| {
            core.delete_exchange(caller, &request.name, request.if_unused)
                .map(|()| DeleteExchangeResponse {})
        })
        .await
    }

    async fn bind(&self, request: Request<BindRequest>) -> Reply<BindResponse> {
        self.run(request, |core, caller, request| {
            core.bind(caller, &request.clone().try_into()?).map(|()| BindResponse {})
        })
        .await
    }

    async fn unbind(&self, request: Request<UnbindRequest>) -> Reply<UnbindResponse> {
        self.run(request, |core, caller, request| {
            Ok(UnbindResponse { removed: core.unbind(caller, &request.clone().try_into()?)? })
        })
        .await
    }

    async fn list_bindings(
        &self,
        request: Request<ListBindingsRequest>,
    ) -> Reply<ListBindingsResponse> {
        self.run(request, |core, caller, request| {
            let after = position::<api::Binding>(&request.page_token)?
                .map(model::Binding::try_from)
                .transpose()?;
            let destination = given(request.queue.clone()).map(Destination::Queue);
            let filter = BindingFilter { source: given(request.exchange.clone()), destination };
            let bindings = core.visible_bindings(caller, &filter, after.as_ref())?;
            let (bindings, next_page_token) =
                page(bindings.cloned().map(api::Binding::from), request.page_size, Clone::clone);
            Ok(ListBindingsResponse { bindings, next_page_token })
        })
        .await
    }

    async fn set_policy(&self, request: Request<SetPolicyRequest>) -> Reply<SetPolicyResponse> {
        self.run(request, |core, caller, request| {
            let policy = model::Policy::try_from(request.policy.clone().unwrap_or_default())?;
            let created = core.set_policy(caller, &policy)?;
            Ok(SetPolicyResponse { created, notes: policy.notes() })
        })
        .await
    }

    async fn list_policies(
        &self,
        request: Request<ListPoliciesRequest>,
    ) -> Reply<ListPoliciesResponse> {
        self.run(request, |core, caller, request| {
            let after: Policy = position(&request.page_token)?.unwrap_or_default();
            let after = (tier(after.is_operator), &after.name);
            let mut rest: Vec<_> =
                core.policies(caller)?.filter(|it| (it.tier, &it.name) > after).collect();
            rest.sort_unstable_by_key(|it| (it.tier, &it.name));
            let rest = rest.into_iter().cloned().map(Policy::from);
            let (policies, next_page_token) = page(rest, request.page_size, |last| Policy {
                name: last.name.clone(),
                is_operator: last.is_operator,
                ..Default::default()
            });
            Ok(ListPoliciesResponse { policies, next_page_token })
        })
        .await
    }

    async fn delete_policy(
        &self,
        request: Request<DeletePolicyRequest>,
    ) -> Reply<DeletePolicyResponse> {
        self.run(request, |core, caller, request| {
            core.delete_policy(caller, tier(request.is_operator), &request.name)?;
            Ok(DeletePolicyResponse {})
        })
        .await
    }

    async fn declare_virtual_host(
        &self,
        request: Request<DeclareVirtualHostRequest>,
    ) -> Reply<DeclareVirtualHostResponse> {
        self.run(request, |core, caller, request| {
            Ok(DeclareVirtualHostResponse {
                created: core.declare_vhost(&caller.login, &request.name)?,
            })
        })
        .await
    }

    async fn list_virtual_hosts(
        &self,
        request: Request<ListVirtualHostsRequest>,
    ) -> Reply<ListVirtualHostsResponse> {
        self.run(request, |core, caller, request| {
            let after: Option<String> = position(&request.page_token)?;
            let (names, next_page_token) = page(
                core.visible_vhosts(&caller.login, after.as_deref())?.cloned(),
                request.page_size,
                Clone::clone,
            );
            Ok(ListVirtualHostsResponse { names, next_page_token })
        })
        .await
    }

    async fn delete_virtual_host(
        &self,
        request: Request<DeleteVirtualHostRequest>,
    ) -> Reply<DeleteVirtualHostResponse> {
        self.run(request, |core, caller, request| {
            core.delete_vhost(&caller.login, &request.name).map(|()| DeleteVirtualHostResponse {})
        })
        .await
    }
}
