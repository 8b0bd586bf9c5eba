//! A blocking AMQP client that sends what it is told to, and shows what comes back, in order.

use std::{
    io::{ErrorKind, Read, Write},
    net::TcpStream,
};

pub use amq_protocol::protocol::{
    AMQPClass, basic, channel, confirm, connection, exchange, queue, tx,
};
pub use leveret::amqp::wire::{self, Ack, FrameKind, Method};
use leveret::{
    amqp::wire::{Command, ContentHeader, Frame, PROTOCOL_HEADER, Publish},
    model::{Table, Value},
};

use super::{Server, process::PATIENCE};

pub const FRAME_MAX: usize = 128 * 1024;
pub const NO_PROPERTIES: &[u8] = &[0, 0];

pub struct Peer {
    pub socket: TcpStream,
    input: Vec<u8>,
    taken: usize,
    frame_max: usize,
    pub heartbeats: usize,
}

/// A method, with its content if it has any.
#[derive(Debug)]
pub struct Received {
    pub channel: u16,
    pub method: AMQPClass,
    pub properties: Vec<u8>,
    pub body: Vec<u8>,
}

impl Received {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    /// The tag of a delivery.
    pub fn tag(&self) -> u64 {
        match &self.method {
            AMQPClass::Basic(basic::AMQPMethod::Deliver(it)) => it.delivery_tag,
            AMQPClass::Basic(basic::AMQPMethod::GetOk(it)) => it.delivery_tag,
            other => panic!("{other:?} is no delivery"),
        }
    }

    /// The last message that a confirm covers.
    pub fn confirmed(&self) -> Option<u64> {
        match &self.method {
            AMQPClass::Basic(basic::AMQPMethod::Ack(ack)) => Some(ack.delivery_tag),
            _ => None,
        }
    }

    /// The code and the text, if it closes its channel or the connection.
    pub fn closing(&self) -> Option<(u16, &str)> {
        match &self.method {
            AMQPClass::Connection(connection::AMQPMethod::Close(it)) => {
                Some((it.reply_code, it.reply_text.as_str()))
            }
            AMQPClass::Channel(channel::AMQPMethod::Close(it)) => {
                Some((it.reply_code, it.reply_text.as_str()))
            }
            _ => None,
        }
    }
}

pub fn frame(kind: FrameKind, channel: u16, payload: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    wire::put_frame(&mut out, kind, channel, |out| out.extend(payload));
    out
}

pub fn method(channel: u16, method: impl Into<Method>) -> Vec<u8> {
    let mut out = Vec::new();
    wire::put_method(&mut out, channel, method);
    out
}

pub fn ack(channel: u16, tag: u64) -> Vec<u8> {
    let mut out = Vec::new();
    Ack { tag, multiple: false }.put(&mut out, channel);
    out
}

/// A `basic.publish` without its content.
pub fn publish_method(channel: u16, exchange: &str, routing_key: &str, mandatory: bool) -> Vec<u8> {
    let mut out = Vec::new();
    Publish { exchange, routing_key, mandatory, immediate: false }.put(&mut out, channel);
    out
}

pub fn content_header(channel: u16, body_bytes: u64, properties: &[u8]) -> Vec<u8> {
    let payload = [&[0, 60, 0, 0], &body_bytes.to_be_bytes()[..], properties].concat();
    frame(FrameKind::Header, channel, &payload)
}

pub fn content(channel: u16, properties: &[u8], body: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    wire::put_content(&mut out, channel, FRAME_MAX, |out| out.extend(properties), body);
    out
}

/// The frames of a message for the default exchange.
pub fn message(channel: u16, queue: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [publish_method(channel, "", queue, false), content(channel, NO_PROPERTIES, body.as_ref())]
        .concat()
}

pub fn guest() -> connection::StartOk {
    let (mechanism, response) = ("PLAIN".into(), "\0guest\0guest".into());
    connection::StartOk { mechanism, response, ..Default::default() }
}

/// A new server with the durable queue "jobs", and a connection with channel 1 open.
pub fn start_with_jobs() -> (Server, Peer) {
    let server = Server::start();
    let mut peer = Peer::to(&server);
    peer.declare("jobs");
    (server, peer)
}

impl Peer {
    /// Nothing has been said yet.
    pub fn dial(server: &Server) -> Self {
        let socket = TcpStream::connect(server.amqp_addr()).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        Self { socket, input: Vec::new(), taken: 0, frame_max: FRAME_MAX, heartbeats: 0 }
    }

    /// `connection.start` has come.
    pub fn started(server: &Server) -> Self {
        let mut peer = Self::dial(server);
        peer.send(&PROTOCOL_HEADER);
        peer.next();
        peer
    }

    /// Channel 1 is open.
    pub fn to(server: &Server) -> Self {
        Self::tuned(server, connection::TuneOk::default())
    }

    pub fn tuned(server: &Server, tuning: connection::TuneOk) -> Self {
        let mut peer = Self::started(server);
        let wanted = ["connection.blocked", "consumer_cancel_notify"];
        let wanted = wanted.map(|name| (name.into(), Value::Bool(true)));
        let client = vec![("capabilities".into(), Value::Table(wanted.into()))];
        peer.call_with(0, guest(), &client);
        if tuning.frame_max > 0 {
            peer.frame_max = tuning.frame_max as usize;
        }
        peer.send(&method(0, tuning));
        peer.call(0, connection::Open { virtual_host: "/".into() });
        peer.call(1, channel::Open {});
        peer
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.socket.write_all(bytes).unwrap();
    }

    /// The reply, which must not be a refusal.
    pub fn call(&mut self, channel: u16, request: impl Into<Method>) -> Received {
        self.send(&method(channel, request));
        self.reply()
    }

    pub fn call_with(&mut self, channel: u16, request: impl Into<Method>, table: &Table) {
        let mut out = Vec::new();
        wire::put_method_with(&mut out, channel, request, table);
        self.send(&out);
        self.reply();
    }

    pub fn reply(&mut self) -> Received {
        let reply = self.next();
        assert_eq!(reply.closing(), None);
        reply
    }

    pub fn next(&mut self) -> Received {
        self.try_next().expect("the server hung up")
    }

    /// `None` if the server hangs up first.
    pub fn try_next(&mut self) -> Option<Received> {
        use basic::AMQPMethod::{Deliver, GetOk, Return};
        let (channel, payload) = self.frame(FrameKind::Method)?;
        let method = Command::parse(&payload).unwrap().method;
        let (mut properties, mut body) = (Vec::new(), Vec::new());
        if matches!(method, AMQPClass::Basic(Deliver(_) | GetOk(_) | Return(_))) {
            let (_, header) = self.frame(FrameKind::Header)?;
            let header = ContentHeader::parse(&header).unwrap();
            properties = header.properties.into();
            while (body.len() as u64) < header.body_bytes {
                body.extend(self.frame(FrameKind::Body)?.1);
            }
        }
        Some(Received { channel, method, properties, body })
    }

    /// The next frame, which must be of this kind. Heartbeats are counted on the way to it.
    pub fn frame(&mut self, kind: FrameKind) -> Option<(u16, Vec<u8>)> {
        loop {
            let Some(frame) = Frame::parse(&self.input[self.taken..], self.frame_max).unwrap()
            else {
                self.fill()?;
                continue;
            };
            assert!(frame.size() <= self.frame_max);
            self.taken += frame.size();
            self.heartbeats += usize::from(frame.kind == FrameKind::Heartbeat);
            if frame.kind == kind {
                return Some((frame.channel, frame.payload.into()));
            }
            assert_eq!(frame.kind, FrameKind::Heartbeat);
        }
    }

    fn fill(&mut self) -> Option<()> {
        self.input.drain(..std::mem::take(&mut self.taken));
        let mut buffer = [0; 16 * 1024];
        match self.socket.read(&mut buffer) {
            Ok(0) => None,
            Err(error) if error.kind() == ErrorKind::ConnectionReset => None,
            read => {
                self.input.extend(&buffer[..read.unwrap()]);
                Some(())
            }
        }
    }

    /// The next method closes this channel (0 is the connection) with this code and text.
    #[track_caller]
    pub fn assert_closed(&mut self, channel: u16, code: u16, text: &str) {
        let received = self.next();
        let (found_code, found) = received.closing().unwrap_or_else(|| panic!("{received:?}"));
        assert_eq!((received.channel, found_code), (channel, code), "{found}");
        assert!(found.contains(text), "{found}");
        if channel == 0 {
            self.send(&method(0, connection::CloseOk {}));
            assert!(self.try_next().is_none());
        } else {
            self.send(&method(channel, channel::CloseOk {}));
        }
    }

    pub fn declare(&mut self, queue: &str) {
        self.call(1, queue::Declare { queue: queue.into(), durable: true, ..Default::default() });
    }

    /// How many messages wait.
    pub fn count(&mut self, queue: &str) -> u32 {
        let passive = queue::Declare { queue: queue.into(), passive: true, ..Default::default() };
        match self.call(1, passive).method {
            AMQPClass::Queue(queue::AMQPMethod::DeclareOk(found)) => found.message_count,
            other => panic!("{other:?}"),
        }
    }

    pub fn consume(&mut self, queue: &str, no_ack: bool) {
        let (queue, consumer_tag) = (queue.into(), queue.into());
        self.call(1, basic::Consume { queue, consumer_tag, no_ack, ..Default::default() });
    }

    pub fn get(&mut self, queue: &str) -> Option<Received> {
        let reply = self.call(1, basic::Get { queue: queue.into(), no_ack: false });
        matches!(reply.method, AMQPClass::Basic(basic::AMQPMethod::GetOk(_))).then_some(reply)
    }

    /// Takes every message that waits, and acks none.
    pub fn texts(&mut self, queue: &str) -> Vec<String> {
        std::iter::from_fn(|| self.get(queue)).map(|got| got.text().to_owned()).collect()
    }

    pub fn until_confirmed(&mut self, count: u64) {
        while self.reply().confirmed().expect("a confirm") < count {}
    }
}
