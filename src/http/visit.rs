//! A request from someone who has logged in, and the commands that it runs.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::{header, request::Parts};

use super::{Arrival, Service, refusal::Refusal};
use crate::{
    broker::{Caller, Core, Halt},
    model::{Error, Login, OwnerId},
};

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
        // One that finds no seat is still answered, if that takes only a few seconds.
        _ = self.seat.log_in();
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
}
