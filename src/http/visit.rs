//! A request from someone who has logged in, and the commands that it runs.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::{header, request::Parts};

use super::{Arrival, Service, refusal::Refusal};
use crate::{
    broker::{Caller, Core, Halt},
    model::{Error, Login, OwnerId},
};

/// How many items a list takes from the core at a time, so that no confirm waits long for it.
pub const STEP: usize = 256;

#[derive(Clone)]
pub struct Visit {
    pub(super) service: Arc<Service>,
    pub login: Login,
    pub is_tls: bool,
}

impl Arrival {
    pub(super) fn of(request: &Parts) -> Self {
        request.extensions.get::<Self>().expect("the guard has added it").clone()
    }

    pub(super) fn visit(self, login: Login) -> Visit {
        Visit { service: self.service, login, is_tls: self.is_tls }
    }
}

/// It needs a password or the console's session, and a tag that allows management.
impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let arrival = Arrival::of(request);
        let Service { logins, sessions, broker, .. } = &*arrival.service;
        let login = match sessions.find(&arrival, &request.headers).await {
            Some(login) => login,
            None if request.headers.contains_key(header::AUTHORIZATION) => {
                logins.login_request(request, arrival.peer).await?
            }
            None => return Err(Error::CredentialsNeeded.into()),
        };
        broker.submit(|core| Ok(core.permit_manager(&login)?)).await.result?;
        Ok(arrival.visit(login))
    }
}

impl Visit {
    pub fn caller(&self, vhost: &str) -> Caller {
        Caller { vhost: vhost.into(), owner: OwnerId::default(), login: self.login.clone() }
    }

    /// Runs a command in a virtual host, and returns once the device has the state that it saw.
    pub async fn call<T>(
        &self,
        vhost: &str,
        mut command: impl FnMut(&mut Core, &Caller) -> Result<T, Halt>,
    ) -> Result<T, Error> {
        let caller = self.caller(vhost);
        self.service.broker.call(|core| command(core, &caller)).await
    }

    /// The same for a command on the whole server.
    pub async fn call_server<T>(
        &self,
        mut command: impl FnMut(&mut Core, &Login) -> Result<T, Halt>,
    ) -> Result<T, Error> {
        self.service.broker.call(|core| command(core, &self.login)).await
    }

    /// For figures, which promise nothing, and are needed most when the disk does not answer.
    pub async fn glance<T>(
        &self,
        mut command: impl FnMut(&mut Core, &Login) -> Result<T, Halt>,
    ) -> Result<T, Error> {
        self.service.broker.submit(|core| command(core, &self.login)).await.result
    }

    /// Lists one virtual host, or each that the user knows of. `step` returns the next [`STEP`]
    /// items after the last one, or fewer at the end.
    pub async fn walk<T>(
        &self,
        vhost: Option<&str>,
        step: impl Fn(&Core, &Caller, Option<&T>) -> Result<Vec<T>, Error>,
    ) -> Result<Vec<T>, Error> {
        let vhosts = self.glance(|core, login| match vhost {
            Some(vhost) => Ok(vec![vhost.into()]),
            None => Ok(core.visible_vhosts(login, None)?.cloned().collect::<Vec<String>>()),
        });
        let mut all = Vec::new();
        for caller in vhosts.await?.iter().map(|vhost| self.caller(vhost)) {
            let first = all.len();
            loop {
                let some = self.glance(|core, _| Ok(step(core, &caller, all[first..].last())?));
                let some = match some.await {
                    // It was deleted meanwhile, or has nothing of this kind for this user.
                    Err(Error::VirtualHostNotFound(_) | Error::VirtualHostDenied { .. })
                        if vhost.is_none() =>
                    {
                        break;
                    }
                    some => some?,
                };
                let is_last = some.len() < STEP;
                all.extend(some);
                tokio::task::yield_now().await;
                if is_last {
                    break;
                }
            }
        }
        Ok(all)
    }
}
