//! Shares out the limit on open files, so that connections never take what storage needs.

use std::sync::Arc;

use anyhow::ensure;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::Seats;

/// sled keeps about 80 files open, and the log and the index a few dozen.
const STORAGE_FILES: usize = 160;
const FEWEST_FILES: usize = STORAGE_FILES + 40;
const MOST_HTTP_SEATS: usize = 256;
const LARGEST_LOBBY: usize = 64;
const LISTENERS: usize = 3;

#[derive(Clone)]
pub struct Capacity {
    /// For gRPC and AMQP together.
    pub clients: Arc<Seats>,
    /// Apart from those, so that a full server can still be probed and looked at.
    http: Arc<Seats>,
    /// How many connections without a seat each listener keeps open, to tell them so.
    pub(super) lobby: usize,
}

impl Capacity {
    /// Raises the limit on open files, which is usually only 1,024.
    pub fn claim(connections: usize) -> anyhow::Result<Self> {
        let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
        if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
            tracing::debug!("cannot raise the limit on open files: {error}");
        }
        let files = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |it| it as usize);
        let advice = "raise it with ulimit -n, or LimitNOFILE in systemd";
        ensure!(
            files >= FEWEST_FILES,
            "the limit on open files is {files}, and the server needs {FEWEST_FILES}; {advice}"
        );
        let spare = files - STORAGE_FILES;
        let http = (spare / 8).min(MOST_HTTP_SEATS);
        let lobby = (spare / 16).min(LARGEST_LOBBY);
        let fitting = spare - http - LISTENERS * lobby;
        if fitting < connections {
            tracing::info!(
                "the limit of {files} open files allows only {fitting} connections; for more, {advice}"
            );
        }
        Ok(Self { clients: Seats::new(connections.min(fitting)), http: Seats::new(http), lobby })
    }

    pub(super) fn seats_of(&self, listener: &str) -> &Arc<Seats> {
        if listener == "http" { &self.http } else { &self.clients }
    }
}
