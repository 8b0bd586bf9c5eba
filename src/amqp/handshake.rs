//! From the protocol header to `connection.open`: who the client is, and what was agreed.

use amq_protocol::protocol::{
    AMQPClass,
    connection::{self, AMQPMethod as Connection},
};

use super::{
    Service,
    fault::{Code, Fault},
    link::{Link, Output},
    pulse,
    wire::{self, Command, Frame, FrameKind, MethodId, PROTOCOL_HEADER},
};
use crate::{
    auth::Origin,
    fields::table,
    model::{Error, Login, Table, Value, limits::KIB, lookup},
};

const FRAME_MAX: u32 = Frame::LARGEST as u32;
/// The specification's minimum, and the default of older `amqplib`.
const FRAME_MIN: u32 = 4 * KIB as u32;
/// Before tuning. RabbitMQ allows this much, for logins that are long tokens.
const FIRST_FRAME_MAX: usize = 8 * KIB;
/// What clients of AMQP 0-9 send. They differ in nothing else.
const OLDER_HEADER: [u8; 8] = *b"AMQP\x01\x01\0\x09";
const CAPABILITIES: [&str; 9] = [
    "publisher_confirms",
    "exchange_exchange_bindings",
    "basic.nack",
    "consumer_cancel_notify",
    "connection.blocked",
    "consumer_priorities",
    "authentication_failure_close",
    "per_consumer_qos",
    "direct_reply_to",
];

#[derive(Debug, Clone, Copy)]
pub struct Terms {
    pub channel_max: u16,
    pub frame_max: usize,
    pub heartbeat_seconds: u16,
    pub wants_cancel_notices: bool,
    pub wants_blocked_notices: bool,
}

pub struct Agreed {
    pub terms: Terms,
    pub login: Login,
    pub vhost: String,
    /// What the client says of itself.
    pub client: Table,
}

/// A handshake fails with a fault to tell the client, or with none if it could not be told.
pub type Failure = Option<Fault>;

pub struct Handshake<'a> {
    pub link: &'a mut Link,
    pub output: &'a mut Output,
}

impl Handshake<'_> {
    /// Leaves `connection.open` unanswered.
    pub async fn run(mut self, service: &Service) -> Result<Agreed, Failure> {
        self.expect_header().await?;
        self.start();
        let (Connection::StartOk(response), client) = self.next(FIRST_FRAME_MAX).await? else {
            return Err(out_of_turn("starting"));
        };
        let (user, password) = credentials(&response)?;
        let origin = Origin::direct(self.link.socket.peer().ip());
        let login = service.logins.login(&user, &password, &origin).await.map_err(|error| {
            service.complain(self.link.socket.peer(), &error);
            let why = format!(
                "Login was refused using authentication mechanism {}. For details see the broker \
                 logfile.",
                response.mechanism
            );
            is_capable(&client, "authentication_failure_close")
                .then(|| Code::AccessRefused.because(why))
        })?;

        let channel_max = service.broker.limits().channels;
        let (frame_max, heartbeat) = (FRAME_MAX, pulse::OFFERED_SECONDS);
        self.output.method(0, connection::Tune { channel_max, frame_max, heartbeat });
        let (Connection::TuneOk(tuned), _) = self.next(FIRST_FRAME_MAX).await? else {
            return Err(out_of_turn("tuning"));
        };
        let terms = Terms {
            frame_max: agree("frame_max", tuned.frame_max, FRAME_MIN, FRAME_MAX)? as usize,
            channel_max: agree("channel_max", tuned.channel_max.into(), 1, channel_max.into())?
                as u16,
            heartbeat_seconds: tuned.heartbeat,
            wants_cancel_notices: is_capable(&client, "consumer_cancel_notify"),
            wants_blocked_notices: is_capable(&client, "connection.blocked"),
        };
        let (Connection::Open(open), _) = self.next(terms.frame_max).await? else {
            return Err(out_of_turn("opening"));
        };
        // Only now, as in RabbitMQ: clients report an earlier refusal as a wrong password.
        self.link.socket.seat().log_in().map_err(|limit| {
            Code::NotAllowed
                .because(Error::TooManyConnections(limit).to_string())
                .during(MethodId::OPEN)
        })?;
        Ok(Agreed { terms, login, vhost: open.virtual_host.into(), client })
    }

    /// Any other protocol is answered with the header of this one, as the specification asks.
    async fn expect_header(&mut self) -> Result<(), Failure> {
        loop {
            let unread = self.link.input.unread();
            let start = &unread[..unread.len().min(PROTOCOL_HEADER.len())];
            if !PROTOCOL_HEADER.starts_with(start) && !OLDER_HEADER.starts_with(start) {
                self.output.bytes().extend(PROTOCOL_HEADER);
                return Err(None);
            }
            if start.len() == PROTOCOL_HEADER.len() {
                self.link.input.advance(PROTOCOL_HEADER.len());
                return Ok(());
            }
            self.receive().await?;
        }
    }

    fn start(&mut self) {
        let text = |name: &str, text: &str| (name.into(), Value::Text(text.into()));
        let capabilities = CAPABILITIES.map(|name| (name.into(), Value::Bool(true)));
        let properties = vec![
            ("capabilities".into(), Value::Table(capabilities.into())),
            text("platform", "Rust"),
            text("product", "Leveret"),
            text("version", env!("CARGO_PKG_VERSION")),
        ];
        let start = connection::Start {
            version_major: 0,
            version_minor: 9,
            mechanisms: "PLAIN AMQPLAIN".into(),
            locales: "en_US".into(),
            ..Default::default()
        };
        wire::put_method_with(self.output.bytes(), 0, start, &properties);
    }

    async fn next(&mut self, frame_max: usize) -> Result<(Connection, Table), Failure> {
        loop {
            let Some(frame) = self.link.input.frame(frame_max)? else {
                self.receive().await?;
                continue;
            };
            let command = match (frame.kind, frame.channel) {
                (FrameKind::Heartbeat, 0) => None,
                (FrameKind::Method, 0) => Some(Command::parse(frame.payload)?),
                _ => return Err(Some(frame.unexpected())),
            };
            self.link.input.advance(frame.size());
            match command {
                Some(Command { method: AMQPClass::Connection(Connection::Close(_)), .. }) => {
                    self.output.method(0, connection::CloseOk {});
                    return Err(None);
                }
                Some(Command { method: AMQPClass::Connection(method), table, .. }) => {
                    return Ok((method, table));
                }
                Some(_) => return Err(out_of_turn("starting")),
                None => tokio::task::consume_budget().await,
            }
        }
    }

    async fn receive(&mut self) -> Result<(), Failure> {
        if self.link.input.has_ended {
            return Err(None);
        }
        self.link.transfer(self.output, true).await;
        Ok(())
    }
}

fn out_of_turn(state: &str) -> Failure {
    Some(Code::ChannelError.because(format!("unexpected method in connection state {state}")))
}

fn is_capable(client: &Table, capability: &str) -> bool {
    matches!(lookup(client, "capabilities"), Some(Value::Table(capabilities))
        if lookup(capabilities, capability) == Some(&Value::Bool(true)))
}

/// The user's name and password.
fn credentials(start: &connection::StartOk) -> Result<(String, Vec<u8>), Fault> {
    let (mechanism, response) = (start.mechanism.as_str(), start.response.as_bytes());
    let found = match mechanism {
        "PLAIN" => plain(response),
        "AMQPLAIN" => amqplain(response),
        _ => {
            let why = format!("unknown authentication mechanism '{mechanism}'");
            return Err(Code::CommandInvalid.because(why));
        }
    };
    // The response has a password in it, so the text does not repeat it.
    found.ok_or_else(|| Code::SyntaxError.because(format!("the {mechanism} response is invalid")))
}

/// An identity to act as, which is ignored, then the name and the password, with NULs between.
fn plain(response: &[u8]) -> Option<(String, Vec<u8>)> {
    let mut parts = response.splitn(3, |byte| *byte == 0).skip(1);
    Some((String::from_utf8(parts.next()?.into()).ok()?, parts.next()?.into()))
}

/// A table without its length.
fn amqplain(response: &[u8]) -> Option<(String, Vec<u8>)> {
    let sized = [&(response.len() as u32).to_be_bytes(), response].concat();
    let fields = table::read(&mut &sized[..]).ok()?;
    match (lookup(&fields, "LOGIN")?, lookup(&fields, "PASSWORD")?) {
        (Value::Text(user), Value::Text(password)) => Some((user.clone(), password.clone().into())),
        (Value::Text(user), Value::Bytes(password)) => Some((user.clone(), password.clone())),
        _ => None,
    }
}

/// Zero leaves the limit to the server.
fn agree(field: &str, wanted: u32, least: u32, most: u32) -> Result<u32, Fault> {
    let (side, bound, allowed) = match wanted {
        0 => return Ok(most),
        _ if wanted < least => ("lower", "minimum", least),
        _ if wanted > most => ("higher", "maximum", most),
        _ => return Ok(wanted),
    };
    let why = format!(
        "negotiated {field} = {wanted} is {side} than the {bound} allowed value ({allowed})"
    );
    Err(Code::NotAllowed.because(why).during(MethodId::TUNE))
}
