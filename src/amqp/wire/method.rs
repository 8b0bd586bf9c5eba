//! The methods that are off the hot path. `amq-protocol` codes them, but for their tables.

use amq_protocol::{
    frame::WriteContext,
    protocol::{
        AMQPClass, access, basic, channel, confirm, connection, exchange, gen_class, parse_class,
        queue, tx,
    },
};

use super::{Fields, FrameKind, echo, put_frame};
use crate::{
    amqp::fault::{Code, Fault},
    fields::table,
    model::{Error, Table},
};

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct MethodId {
    pub class: u16,
    pub method: u16,
}

impl MethodId {
    pub const TUNE: Self = Self::new(10, 30);
    pub const OPEN: Self = Self::new(10, 40);
    pub const CLOSE: Self = Self::new(10, 50);
    pub const CLOSE_OK: Self = Self::new(10, 51);
    pub const CHANNEL_CLOSE: Self = Self::new(20, 40);
    pub const CHANNEL_CLOSE_OK: Self = Self::new(20, 41);
    pub const QOS: Self = Self::new(60, 10);
    pub const PUBLISH: Self = Self::new(60, 40);
    pub const DELIVER: Self = Self::new(60, 60);
    pub const ACK: Self = Self::new(60, 80);

    const fn new(class: u16, method: u16) -> Self {
        Self { class, method }
    }

    /// The method in a method frame's payload.
    #[inline]
    pub fn of(payload: &[u8]) -> Self {
        let &[a, b, c, d] = payload.first_chunk().unwrap_or(&[0; 4]);
        Self::new(u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d]))
    }

    pub fn bytes(self) -> [u8; 4] {
        (u32::from(self.class) << 16 | u32::from(self.method)).to_be_bytes()
    }

    pub fn undecodable(self) -> Fault {
        let Self { class, method } = self;
        let why = format!(
            "cannot decode method {class}.{method}: it is unknown or malformed, or has a name that \
             is not UTF-8"
        );
        Code::FrameError.because(why).during(self)
    }

    /// Where the method's table starts, if it has one.
    fn table_offset(self, payload: &[u8]) -> Option<usize> {
        // The bytes before the names, the names, and the bytes of flags after them.
        let (fixed, names, flags) = match (self.class, self.method) {
            (connection::CLASS_ID, connection::Start::METHOD_ID) => (6, 0, 0),
            (connection::CLASS_ID, connection::StartOk::METHOD_ID) => (4, 0, 0),
            (exchange::CLASS_ID, exchange::Declare::METHOD_ID) => (6, 2, 1),
            (exchange::CLASS_ID, exchange::Bind::METHOD_ID) => (6, 3, 1),
            (exchange::CLASS_ID, exchange::Unbind::METHOD_ID) => (6, 3, 1),
            (queue::CLASS_ID, queue::Declare::METHOD_ID) => (6, 1, 1),
            (queue::CLASS_ID, queue::Bind::METHOD_ID) => (6, 3, 1),
            (queue::CLASS_ID, queue::Unbind::METHOD_ID) => (6, 3, 0),
            (basic::CLASS_ID, basic::Consume::METHOD_ID) => (6, 2, 1),
            _ => return None,
        };
        let mut fields = Fields(payload.get(fixed..)?);
        for _ in 0..names {
            fields.short_string()?;
        }
        Some(payload.len() - fields.0.get(flags..)?.len())
    }
}

/// A method with its table. The table inside `method` is always empty.
#[derive(Debug, Clone, PartialEq)]
pub struct Command {
    pub id: MethodId,
    pub method: AMQPClass,
    pub table: Table,
}

const EMPTY_TABLE: [u8; 4] = [0; 4];

impl Command {
    pub fn parse(payload: &[u8]) -> Result<Self, Fault> {
        let id = MethodId::of(payload);
        let (table, spliced);
        let payload = match id.table_offset(payload) {
            Some(offset) => {
                let (before, mut rest) = payload.split_at(offset);
                let unreadable = |error: Error| Code::FrameError.because(error.to_string());
                table = table::read(&mut rest).map_err(|error| unreadable(error).during(id))?;
                spliced = [before, &EMPTY_TABLE, rest].concat();
                &spliced
            }
            None => {
                table = Table::new();
                payload
            }
        };
        let Ok(([], method)) = parse_class(payload) else { return Err(id.undecodable()) };
        // The library skips this field, which RabbitMQ refuses.
        if id == MethodId::QOS
            && let Some(size @ 1..) = Fields(&payload[4..]).array().map(u32::from_be_bytes)
        {
            return Err(Code::NotImplemented
                .because(format!("prefetch_size!=0 ({size})"))
                .during(id));
        }
        Ok(Self { id, method, table })
    }
}

/// Any method, from its own struct.
pub struct Method(pub AMQPClass);

macro_rules! methods {
    ($($module:ident in $class:ident: $($name:ident)+;)+) => {$($(
        impl From<$module::$name> for Method {
            fn from(method: $module::$name) -> Self {
                Self(AMQPClass::$class($module::AMQPMethod::$name(method)))
            }
        }
    )+)+};
}

methods! {
    connection in Connection: Start StartOk Tune TuneOk Open OpenOk Close CloseOk Blocked Unblocked
        UpdateSecretOk;
    channel in Channel: Open OpenOk FlowOk Close CloseOk;
    access in Access: RequestOk;
    exchange in Exchange: Declare DeclareOk DeleteOk BindOk UnbindOk;
    queue in Queue: Declare DeclareOk Bind BindOk UnbindOk Purge PurgeOk Delete DeleteOk;
    basic in Basic: Qos QosOk Consume ConsumeOk Cancel CancelOk Return Get GetOk GetEmpty Nack
        RecoverOk;
    tx in Tx: Select SelectOk Commit CommitOk RollbackOk;
    confirm in Confirm: Select SelectOk;
}

pub fn put_method(out: &mut Vec<u8>, channel: u16, method: impl Into<Method>) {
    let Method(method) = method.into();
    put_frame(out, FrameKind::Method, channel, |out| {
        let start = out.len();
        out.extend(MethodId::new(method.get_amqp_class_id(), method.get_amqp_method_id()).bytes());
        if !echo::put_fields(out, &method) {
            out.truncate(start);
            let written = gen_class(&method)(WriteContext::from(std::mem::take(out)));
            *out = written.expect("no text in it comes from a peer").write;
        }
    });
}

/// Appends a method, with `table` in place of its own, which must be empty.
pub fn put_method_with(out: &mut Vec<u8>, channel: u16, method: impl Into<Method>, table: &Table) {
    let mut frame = Vec::new();
    put_method(&mut frame, channel, method);
    let payload = &frame[super::frame::HEAD_BYTES..frame.len() - 1];
    let offset = MethodId::of(payload).table_offset(payload).expect("the method has a table");
    put_frame(out, FrameKind::Method, channel, |out| {
        out.extend_from_slice(&payload[..offset]);
        table::write(table, out);
        out.extend_from_slice(&payload[offset + EMPTY_TABLE.len()..]);
    });
}
