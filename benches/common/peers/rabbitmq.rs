//! A private RabbitMQ node with its default settings. It needs `rabbitmq-server` and `epmd`.

use std::{fs, process::Command};

use anyhow::Result;
use tempfile::TempDir;

use crate::support::process::{Port, Process, scratch_folder};

/// A node's folder and its ports, all on loopback.
pub struct Node {
    /// Erlang's name server. Left to itself, Erlang starts one that outlives the benchmark.
    _epmd: Process,
    epmd: Port,
    pub amqp: Port,
    distribution: Port,
    folder: TempDir,
}

impl Node {
    pub fn prepare() -> Result<Self> {
        let ([epmd, amqp, distribution], folder) =
            ([(); 3].map(|()| Port::reserve()), scratch_folder());
        let settings = format!("listeners.tcp.1 = {}\n", amqp.addr());
        fs::write(folder.path().join("rabbitmq.conf"), settings)?;
        let mut command = Command::new("epmd");
        command.args(["-address", "127.0.0.1", "-port", &epmd.addr().port().to_string()]);
        let mut process = Process::spawn(command, &folder.path().join("epmd.log"));
        process.wait_until_ready(|| epmd.accepts());
        Ok(Self { _epmd: process, epmd, amqp, distribution, folder })
    }

    pub fn spawn(&self) -> Process {
        let folder = self.folder.path();
        let mut command = Command::new("rabbitmq-server");
        command
            // With these two the script becomes the server, so that a kill reaches it.
            .env("RABBITMQ_ALLOW_INPUT", "true")
            .arg("-noinput")
            .env("HOME", folder)
            .env("ERL_CRASH_DUMP", folder.join("crash.dump"))
            .env("ERL_EPMD_ADDRESS", "127.0.0.1")
            .env("ERL_EPMD_PORT", self.epmd.addr().port().to_string())
            .env("ERL_AFLAGS", "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}")
            .env("RABBITMQ_NODENAME", "bench@localhost")
            .env("RABBITMQ_DIST_PORT", self.distribution.addr().port().to_string())
            .env("RABBITMQ_CONF_ENV_FILE", folder.join("rabbitmq-env.conf"))
            .env("RABBITMQ_CONFIG_FILE", folder.join("rabbitmq.conf"))
            .env("RABBITMQ_CONFIG_FILES", folder.join("conf.d"))
            .env("RABBITMQ_ADVANCED_CONFIG_FILE", folder.join("advanced.config"))
            .env("RABBITMQ_ENABLED_PLUGINS_FILE", folder.join("enabled_plugins"))
            .env("RABBITMQ_MNESIA_BASE", folder.join("data"))
            .env("RABBITMQ_LOG_BASE", folder.join("logs"));
        Process::spawn(command, &folder.join("log"))
    }
}
