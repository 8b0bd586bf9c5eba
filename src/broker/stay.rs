//! For a front end whose connections log in once, and stay in one virtual host.

use super::{Broker, Caller, engine::Revocation};
use crate::model::Error;

/// A user's time in a virtual host.
pub struct Stay {
    revocation: Revocation,
    broker: Broker,
}

impl Broker {
    /// Fails unless the caller may enter its virtual host.
    pub async fn enter(&self, caller: &Caller) -> Result<Stay, Error> {
        let revocation = self.call(|core| core.enter(caller)).await?;
        Ok(Stay { revocation, broker: self.clone() })
    }
}

impl Stay {
    /// Returns when the user, its permission or the virtual host is deleted. It can be cancelled.
    pub async fn revoked(&mut self) -> Error {
        let why = self.revocation.wait_for(Option::is_some).await.ok().and_then(|why| why.clone());
        // As with any news, the deletion must be on disk first.
        self.broker.catch_up().await.err().or(why).unwrap_or(Error::ShuttingDown)
    }
}
