//! Valkey as a durable queue: a stream with one consumer group, synced before every reply.

use std::{net::SocketAddr, process::Command};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesOrdered};
use leveret::bench::{Consumer, Driver, Producer};
use redis::{
    AsyncConnectionConfig, Client, IntoConnectionInfo, RedisResult, Value,
    aio::MultiplexedConnection, cmd, io::tcp::TcpSettings,
};
use tempfile::TempDir;

use crate::support::process::{Port, Process, scratch_folder};

const GROUP: &str = "g";

pub struct ValkeyServer {
    pub process: Process,
    pub port: Port,
    _folder: TempDir,
}

impl ValkeyServer {
    pub fn start() -> Self {
        let (port, folder) = (Port::reserve(), scratch_folder());
        let mut command = Command::new("valkey-server");
        command.args(["--bind", "127.0.0.1", "--port", &port.addr().port().to_string()]);
        // The append-only file holds everything, so snapshots would only cost it time.
        command.args(["--appendonly", "yes", "--appendfsync", "always", "--save", ""]);
        command.arg("--dir").arg(folder.path());
        let log = folder.path().join("log");
        let mut process = Process::spawn(command, &log);
        process.wait_until_ready(|| port.accepts());
        Self { process, port, _folder: folder }
    }
}

pub struct Valkey {
    client: Client,
    control: MultiplexedConnection,
}

impl Valkey {
    pub async fn connect(addr: SocketAddr) -> Result<Self> {
        let server = format!("redis://{addr}").into_connection_info()?;
        let client =
            Client::open(server.set_tcp_settings(TcpSettings::default().set_nodelay(true)))?;
        Ok(Self { control: open(&client).await?, client })
    }
}

async fn open(client: &Client) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new().set_response_timeout(None);
    client.get_multiplexed_async_connection_with_config(&config).await
}

impl Driver for Valkey {
    type Producer = ValkeyProducer;
    type Consumer = ValkeyConsumer;

    async fn create_queue(&self, queue: &str) -> Result<()> {
        let arguments = ["CREATE", queue, GROUP, "0", "MKSTREAM"];
        Ok(cmd("XGROUP").arg(&arguments).exec_async(&mut self.control.clone()).await?)
    }

    async fn delete_queue(&self, queue: &str) -> Result<()> {
        Ok(cmd("DEL").arg(queue).exec_async(&mut self.control.clone()).await?)
    }

    async fn is_empty(&self, queue: &str) -> Result<bool> {
        Ok(cmd("XLEN").arg(queue).query_async::<u64>(&mut self.control.clone()).await? == 0)
    }

    async fn producer(&self, queue: &str) -> Result<ValkeyProducer> {
        let connection = open(&self.client).await?;
        Ok(ValkeyProducer { connection, stream: queue.into(), unconfirmed: FuturesOrdered::new() })
    }

    async fn consumer(&self, queue: &str, prefetch: u32) -> Result<ValkeyConsumer> {
        let mut connection = open(&self.client).await?;
        let name = cmd("CLIENT").arg("ID").query_async(&mut connection).await?;
        Ok(ValkeyConsumer { connection, stream: queue.into(), name, prefetch, unacked: Vec::new() })
    }
}

pub struct ValkeyProducer {
    connection: MultiplexedConnection,
    stream: String,
    unconfirmed: FuturesOrdered<LocalBoxFuture<'static, RedisResult<()>>>,
}

impl Producer for ValkeyProducer {
    /// Each batch is one pipeline of `XADD`s, and all the batches of a window are in flight at once.
    fn publish(&mut self, bodies: impl Iterator<Item = Bytes>) {
        let mut adds = redis::Pipeline::with_capacity(bodies.size_hint().0);
        for body in bodies {
            adds.cmd("XADD").arg(&self.stream).arg("*").arg("b").arg(&body[..]);
        }
        let mut connection = self.connection.clone();
        let replies = async move { adds.exec_async(&mut connection).await };
        self.unconfirmed.push_back(replies.boxed_local());
    }

    async fn confirmed(&mut self) -> Result<()> {
        Ok(self.unconfirmed.next().await.context("nothing is unconfirmed")??)
    }
}

pub struct ValkeyConsumer {
    connection: MultiplexedConnection,
    stream: String,
    name: u64,
    prefetch: u32,
    unacked: Vec<Vec<u8>>,
}

impl Consumer for ValkeyConsumer {
    /// Acks and removes the last read in the same round trip, and so the same sync, as the next.
    async fn consume(&mut self, mut see: impl FnMut(&[u8])) -> Result<()> {
        let mut commands = redis::pipe();
        if !self.unacked.is_empty() {
            commands.cmd("XACK").arg(&self.stream).arg(GROUP).arg(&self.unacked);
            commands.cmd("XDEL").arg(&self.stream).arg(&self.unacked);
        }
        commands.cmd("XREADGROUP").arg("GROUP").arg(GROUP).arg(self.name);
        commands.arg("COUNT").arg(self.prefetch).arg("BLOCK").arg(0);
        commands.arg("STREAMS").arg(&self.stream).arg(">");
        let mut replies: Vec<Value> = commands.query_async(&mut self.connection).await?;

        let read = replies.pop().context("no reply")?;
        let all = Value::Int(self.unacked.len() as i64);
        ensure!(replies.iter().all(|count| *count == all), "an ack was not applied: {replies:?}");
        self.unacked.clear();
        let [stream] = items(read)?;
        let [_name, Value::Array(entries)] = items(stream)? else { bail!("a read has no entries") };
        for entry in entries {
            let [Value::BulkString(id), fields] = items(entry)? else {
                bail!("an entry has no id")
            };
            let [_name, Value::BulkString(body)] = items(fields)? else { bail!("no body") };
            see(&body);
            self.unacked.push(id);
        }
        Ok(())
    }
}

fn items<const N: usize>(reply: Value) -> Result<[Value; N]> {
    let Value::Array(items) = reply else { bail!("expected an array, not {reply:?}") };
    items.try_into().ok().with_context(|| format!("expected an array of {N}"))
}
