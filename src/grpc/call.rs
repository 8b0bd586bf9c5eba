//! Who is calling, and how many streams they have open.

use std::sync::Arc;

use percent_encoding::percent_decode;
use tokio::sync::OwnedSemaphorePermit;
use tonic::{Request, Response, Status, metadata::MetadataMap};

use super::{Service, connection::Peer};
use crate::{
    api::VHOST_METADATA,
    broker::{Caller, Core, Halt},
    model::{DEFAULT_VHOST, Error, Limit, Value, limits},
};

pub type Reply<T> = Result<Response<T>, Status>;

impl Service {
    /// For a call that is one command.
    pub(super) async fn run<R: Send + Sync, T: Send>(
        &self,
        request: Request<R>,
        command: impl Fn(&mut Core, &Caller, &R) -> Result<T, Halt> + Send,
    ) -> Reply<T> {
        let (call, request) = Call::of(request)?;
        let (caller, request) = (&call.caller, &request);
        Ok(self.broker.call(move |core| command(core, caller, request)).await?.into())
    }
}

pub struct Call {
    pub caller: Caller,
    /// Keeps the session alive, so that it cannot end before a call that makes it a queue.
    peer: Arc<Peer>,
}

impl Call {
    pub fn of<T>(request: Request<T>) -> Result<(Self, T), Error> {
        let (metadata, mut extensions, message) = request.into_parts();
        let peer = extensions.remove::<Arc<Peer>>().expect("every connection has a peer");
        let login = extensions.remove().expect("the gate has logged the call in");
        let vhost = match metadata.get(VHOST_METADATA) {
            None => DEFAULT_VHOST.into(),
            Some(name) => percent_decode(name.as_encoded_bytes())
                .decode_utf8()
                .map_err(|_| {
                    Error::Invalid(format!("{VHOST_METADATA} is not percent-encoded UTF-8"))
                })?
                .into(),
        };
        let call = Self { caller: Caller { vhost, owner: peer.session.client.owner, login }, peer };
        call.report(&metadata);
        Ok((call, message))
    }

    /// Says whose connection it is, for those who list connections.
    fn report(&self, metadata: &MetadataMap) {
        let (Caller { login, vhost, .. }, mut facts) =
            (&self.caller, self.peer.session.client.facts());
        if facts.entered.as_ref().is_none_or(|(user, within)| (user, within) != (login, vhost)) {
            let agent = metadata.get("user-agent").and_then(|agent| agent.to_str().ok());
            let product = agent.map(|agent| ("product".into(), Value::Text(agent.into())));
            facts.properties = Vec::from_iter(product).into();
            facts.entered = Some((login.clone(), vhost.clone()));
        }
    }

    /// Counts the call as an open stream until the permit is dropped.
    pub fn count_as_stream(&self) -> Result<OwnedSemaphorePermit, Error> {
        let (allowed, limit) = (limits::STREAMS, Limit::Streams);
        let permit = Arc::clone(&self.peer.streams).try_acquire_owned();
        permit.map_err(|_| Error::OverLimit { limit, found: allowed + 1, allowed })
    }
}
