//! Just enough of an AMQP client for `bench` and `import`: one channel, on the server's own frame
//! code. A general client would spend more on each message than the server does, and would not
//! hand over properties as the bytes that they came in.

mod dial;

use std::time::Duration;

use amq_protocol::{
    protocol::{AMQPClass, channel, connection},
    types::ShortString,
};
use anyhow::{Context, Result, bail, ensure};
pub use dial::{Address, Certificates};
use tokio::time::{self, Instant, Interval, MissedTickBehavior};

use super::{
    link::{Link, Output},
    pulse::SILENT_TICKS,
    wire::{self, Command, Frame, FrameKind, HEARTBEAT, Method, MethodId, PROTOCOL_HEADER},
};
use crate::model::{Value, lookup};

pub const CHANNEL: u16 = 1;
const CONNECT_TIME: Duration = Duration::from_secs(20);
const SUCCESS: u16 = 200;

/// The server has closed the channel, or the connection.
#[derive(Debug, thiserror::Error)]
#[error("the server said: {text}")]
pub struct Closed {
    pub code: u16,
    pub text: String,
    pub is_channel: bool,
}

pub struct Client {
    link: Link<dial::Stream>,
    pub output: Output,
    pub frame_max: usize,
    pub is_to_leveret: bool,
    /// Only if the URL asks for heartbeats.
    pulse: Option<Interval>,
    silent_ticks: u32,
}

impl Client {
    pub async fn connect(address: &Address) -> Result<Self> {
        let opened = time::timeout(CONNECT_TIME, Self::open(address)).await;
        let (host, port) = (&address.uri.authority.host, address.uri.authority.port);
        let opened = opened.ok().context("there is no answer").flatten();
        opened.with_context(|| format!("cannot connect to {host}:{port}"))
    }

    async fn open(address: &Address) -> Result<Self> {
        let (uri, link) = (&address.uri, Link::new(address.dial().await?));
        let (output, frame_max) = (Output::default(), Frame::LARGEST);
        let mut client =
            Self { link, output, frame_max, is_to_leveret: false, pulse: None, silent_ticks: 0 };
        client.output.bytes().extend(PROTOCOL_HEADER);
        let start = client.command().await;
        let start = start.context(
            "it does not speak AMQP 0-9-1, or it wants amqps:// or a client certificate",
        )?;
        client.is_to_leveret =
            lookup(&start.table, "product") == Some(&Value::Text("Leveret".into()));

        let user = &uri.authority.userinfo;
        let login = connection::StartOk {
            mechanism: "PLAIN".into(),
            response: format!("\0{}\0{}", user.username, user.password).into(),
            locale: "en_US".into(),
            ..Default::default()
        };
        let capabilities = vec![("authentication_failure_close".into(), Value::Bool(true))];
        let properties = vec![
            ("capabilities".into(), Value::Table(capabilities)),
            ("product".into(), Value::Text("leveret".into())),
        ];
        wire::put_method_with(client.output.bytes(), 0, login, &properties);
        let tune = client.reply().await.context("the login was refused")?;
        let AMQPClass::Connection(connection::AMQPMethod::Tune(tune)) = tune else {
            bail!("the server sent {tune:?} in place of connection.tune");
        };
        let wanted = connection::TuneOk { frame_max: frame_max as u32, ..Default::default() };
        let (tuned, heartbeat) = (tune.negotiate(&wanted), uri.query.heartbeat.unwrap_or(0));
        client.frame_max = tuned.frame_max as usize;
        client.output.method(0, connection::TuneOk { heartbeat, ..tuned });
        client.pulse = (heartbeat > 0).then(|| {
            let period = Duration::from_secs(heartbeat.into()) / 2;
            let mut pulse = time::interval_at(Instant::now() + period, period);
            pulse.set_missed_tick_behavior(MissedTickBehavior::Delay);
            pulse
        });
        client
            .output
            .method(0, connection::Open { virtual_host: ShortString::truncated(&uri.vhost) });
        client.reply().await?;
        client.call(channel::Open {}).await?;
        Ok(client)
    }

    pub async fn call(&mut self, method: impl Into<Method>) -> Result<AMQPClass> {
        self.output.method(CHANNEL, method);
        self.reply().await
    }

    pub async fn reply(&mut self) -> Result<AMQPClass> {
        Ok(self.command().await?.method)
    }

    async fn command(&mut self) -> Result<Command> {
        self.first(|frame, _| command(&frame).map(Some)).await
    }

    /// Closes the channel, which gives back what is not acked, and opens it again. This also
    /// answers a [`Closed`] of the channel, whose frame has stayed unread.
    pub async fn renew_channel(&mut self) -> Result<()> {
        self.output.method(CHANNEL, channel::Close { reply_code: SUCCESS, ..Default::default() });
        self.first(|frame, output| {
            match (frame.kind, MethodId::of(frame.payload)) {
                (FrameKind::Method, MethodId::CHANNEL_CLOSE_OK) => return Ok(Some(())),
                (FrameKind::Method, MethodId::CHANNEL_CLOSE) => {
                    output.method(CHANNEL, channel::CloseOk {})
                }
                (FrameKind::Method, MethodId::CLOSE) => _ = command(&frame)?,
                _ => {}
            }
            Ok(None)
        })
        .await?;
        self.call(channel::Open {}).await.map(drop)
    }

    pub async fn close(mut self) -> Result<()> {
        self.output.method(0, connection::Close { reply_code: SUCCESS, ..Default::default() });
        self.reply().await.map(drop)
    }

    /// Shows `each` every frame that has arrived. The one that it fails on stays unread.
    pub fn frames(&mut self, mut each: impl FnMut(Frame, &mut Output) -> Result<()>) -> Result<()> {
        self.find(|frame, output| each(frame, output).map(|()| None::<()>)).map(drop)
    }

    async fn first<T>(
        &mut self,
        mut each: impl FnMut(Frame, &mut Output) -> Result<Option<T>>,
    ) -> Result<T> {
        loop {
            if let Some(found) = self.find(&mut each)? {
                return Ok(found);
            }
            self.transfer(true).await?;
        }
    }

    fn find<T>(
        &mut self,
        mut each: impl FnMut(Frame, &mut Output) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        while let Some(frame) = self.link.input.frame(self.frame_max)? {
            let is_heartbeat = frame.kind == FrameKind::Heartbeat;
            let found = if is_heartbeat { None } else { each(frame, &mut self.output)? };
            self.link.input.advance(frame.size());
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Waits until something has been written or read. It is safe to cancel.
    pub async fn transfer(&mut self, may_read: bool) -> Result<()> {
        ensure!(!self.link.input.has_ended, "the server hung up");
        let transfer = self.link.transfer(&mut self.output, may_read);
        let Some(pulse) = &mut self.pulse else {
            transfer.await;
            return Ok(());
        };
        tokio::select! {
            moved = transfer => if moved.read {
                self.silent_ticks = 0;
            },
            _ = pulse.tick() => {
                self.output.bytes().extend(HEARTBEAT);
                self.silent_ticks += u32::from(may_read);
            }
        }
        ensure!(self.silent_ticks <= SILENT_TICKS, "the server has missed its heartbeats");
        Ok(())
    }
}

/// The frame's method, unless it closes something.
pub fn method(frame: &Frame) -> Result<AMQPClass> {
    Ok(command(frame)?.method)
}

fn command(frame: &Frame) -> Result<Command> {
    ensure!(frame.kind == FrameKind::Method, "the server sent a stray {:?} frame", frame.kind);
    let command = Command::parse(frame.payload)?;
    let (code, text) = match &command.method {
        AMQPClass::Connection(connection::AMQPMethod::Close(it)) => (it.reply_code, &it.reply_text),
        AMQPClass::Channel(channel::AMQPMethod::Close(it)) => (it.reply_code, &it.reply_text),
        _ => return Ok(command),
    };
    bail!(Closed { code, text: text.to_string(), is_channel: frame.channel != 0 })
}
