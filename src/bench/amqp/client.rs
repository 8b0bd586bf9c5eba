//! Just enough of an AMQP client: one channel, on the server's own frame code. A general client
//! would spend more on each message than the server does, and be what is measured.

use amq_protocol::{
    protocol::{AMQPClass, channel, connection},
    uri::AMQPUri,
};
use anyhow::{Context, Result, bail, ensure};
use tokio::net::TcpStream;

use crate::amqp::{
    link::{Link, Output},
    wire::{Command, Frame, FrameKind, Method, PROTOCOL_HEADER},
};

pub const CHANNEL: u16 = 1;

pub struct Client {
    link: Link<TcpStream>,
    pub output: Output,
    pub frame_max: usize,
}

impl Client {
    pub async fn connect(uri: &AMQPUri) -> Result<Self> {
        let (host, port) = (uri.authority.host.trim_matches(['[', ']']), uri.authority.port);
        let socket = TcpStream::connect((host, port)).await;
        let socket = socket.with_context(|| format!("cannot connect to {host}:{port}"))?;
        socket.set_nodelay(true)?;
        let mut client =
            Self { link: Link::new(socket), output: Output::default(), frame_max: 128 << 10 };
        client.output.bytes().extend(PROTOCOL_HEADER);
        client.reply().await.with_context(|| format!("{host}:{port} does not speak AMQP 0-9-1"))?;

        let user = &uri.authority.userinfo;
        let login = connection::StartOk {
            mechanism: "PLAIN".into(),
            response: format!("\0{}\0{}", user.username, user.password).into(),
            locale: "en_US".into(),
            ..Default::default()
        };
        client.output.method(0, login);
        let tune = client.reply().await.context("the login was refused")?;
        let AMQPClass::Connection(connection::AMQPMethod::Tune(tune)) = tune else {
            bail!("the server sent {tune:?} in place of connection.tune");
        };
        let tuned =
            tune.negotiate(&connection::TuneOk { frame_max: 128 << 10, ..Default::default() });
        client.frame_max = tuned.frame_max as usize;
        client.output.method(0, connection::TuneOk { heartbeat: 0, ..tuned });
        let virtual_host = amq_protocol::types::ShortString::truncated(&uri.vhost);
        client.output.method(0, connection::Open { virtual_host });
        client.reply().await?;
        client.call(channel::Open {}).await?;
        Ok(client)
    }

    pub async fn call(&mut self, method: impl Into<Method>) -> Result<AMQPClass> {
        self.output.method(CHANNEL, method);
        self.reply().await
    }

    pub async fn reply(&mut self) -> Result<AMQPClass> {
        loop {
            if let Some(frame) = self.link.input.frame(self.frame_max)? {
                let method = method(&frame);
                self.link.input.advance(frame.size());
                return method;
            }
            self.transfer().await?;
        }
    }

    /// Shows `each` every frame that has arrived.
    pub fn frames(&mut self, mut each: impl FnMut(Frame, &mut Output) -> Result<()>) -> Result<()> {
        while let Some(frame) = self.link.input.frame(self.frame_max)? {
            each(frame, &mut self.output)?;
            self.link.input.advance(frame.size());
        }
        Ok(())
    }

    /// Waits until something has been written or read.
    pub async fn transfer(&mut self) -> Result<()> {
        ensure!(!self.link.input.has_ended, "the server hung up");
        self.link.transfer(&mut self.output, true).await;
        Ok(())
    }
}

/// The frame's method, unless it closes something.
pub fn method(frame: &Frame) -> Result<AMQPClass> {
    ensure!(frame.kind == FrameKind::Method, "the server sent a stray {:?} frame", frame.kind);
    match Command::parse(frame.payload)?.method {
        AMQPClass::Connection(connection::AMQPMethod::Close(connection::Close {
            reply_text,
            ..
        }))
        | AMQPClass::Channel(channel::AMQPMethod::Close(channel::Close { reply_text, .. })) => {
            bail!("the server refused: {reply_text}")
        }
        method => Ok(method),
    }
}
