//! Who is connected. Each front end says what it knows when that changes, so a list asks nobody.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::SystemTime,
};

use parking_lot::{Mutex, MutexGuard};

use super::Broker;
use crate::model::{Login, OwnerId, Table};

/// Closes a connection, with an operator's reason.
type Eviction = Box<dyn FnOnce(String) + Send>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Amqp,
    Grpc,
}

#[derive(Debug, Clone, Copy)]
pub struct Endpoint {
    pub protocol: Protocol,
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub is_tls: bool,
}

#[derive(Debug, Default, Clone)]
pub struct ClientFacts {
    /// A user and a virtual host: over gRPC, those of the latest call.
    pub entered: Option<(Login, String)>,
    /// What it says of itself.
    pub properties: Arc<Table>,
    pub heartbeat_seconds: u16,
    pub channel_max: u16,
    pub frame_max: usize,
    pub is_blocked: bool,
    pub channels: BTreeMap<u16, ChannelFacts>,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct ChannelFacts {
    pub prefetch: u16,
    pub confirms: bool,
    pub is_transactional: bool,
    pub consumers: usize,
    pub unacked: usize,
    pub unconfirmed: u32,
}

pub struct Client {
    pub owner: OwnerId,
    pub endpoint: Endpoint,
    pub connected_at: SystemTime,
    facts: Mutex<ClientFacts>,
    eviction: Mutex<Option<Eviction>>,
}

impl Client {
    pub fn facts(&self) -> MutexGuard<'_, ClientFacts> {
        self.facts.lock()
    }

    pub fn evict(&self, reason: &str) {
        if let Some(eviction) = self.eviction.lock().take() {
            eviction(reason.into());
        }
    }
}

#[derive(Default)]
pub struct Clients(Mutex<BTreeMap<OwnerId, Arc<Client>>>);

impl Clients {
    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<Client>> {
        self.0.lock().values().cloned().collect()
    }

    pub fn get(&self, owner: OwnerId) -> Option<Arc<Client>> {
        self.0.lock().get(&owner).cloned()
    }
}

/// Stands for a connection. Its exclusive queues are deleted when it is dropped.
pub struct Session {
    pub client: Arc<Client>,
    broker: Broker,
}

impl Broker {
    /// No session has the default owner, which is for callers that can own nothing.
    pub fn session(
        &self,
        endpoint: Endpoint,
        evict: impl FnOnce(String) + Send + 'static,
    ) -> Session {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let client = Arc::new(Client {
            owner: OwnerId(NEXT.fetch_add(1, Ordering::Relaxed)),
            endpoint,
            connected_at: SystemTime::now(),
            facts: Mutex::default(),
            eviction: Mutex::new(Some(Box::new(evict))),
        });
        self.clients().0.lock().insert(client.owner, Arc::clone(&client));
        Session { client, broker: self.clone() }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.broker.tell(|core| core.disconnect(self.client.owner));
        self.broker.clients().0.lock().remove(&self.client.owner);
    }
}
