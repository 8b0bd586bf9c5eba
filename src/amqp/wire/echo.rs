//! The methods in which the server repeats a client's text. That text may have a NUL in it, which
//! `amq-protocol` reads but refuses to write, so these are written by hand.

use amq_protocol::protocol::{
    AMQPClass as Class, basic::AMQPMethod as Basic, channel, connection, queue,
};
use bytes::BufMut;

use super::put_short_string;

/// Appends the method's fields. Returns `false`, with nothing written, if it is not one of these.
pub fn put_fields(out: &mut Vec<u8>, method: &Class) -> bool {
    match method {
        Class::Connection(connection::AMQPMethod::Close(connection::Close {
            reply_code,
            reply_text,
            class_id,
            method_id,
        }))
        | Class::Channel(channel::AMQPMethod::Close(channel::Close {
            reply_code,
            reply_text,
            class_id,
            method_id,
        })) => {
            out.put_u16(*reply_code);
            put_short_string(out, reply_text.as_str());
            out.put_u16(*class_id);
            out.put_u16(*method_id);
        }
        Class::Queue(queue::AMQPMethod::DeclareOk(it)) => {
            put_short_string(out, it.queue.as_str());
            out.put_u32(it.message_count);
            out.put_u32(it.consumer_count);
        }
        Class::Basic(Basic::ConsumeOk(it)) => put_short_string(out, it.consumer_tag.as_str()),
        Class::Basic(Basic::CancelOk(it)) => put_short_string(out, it.consumer_tag.as_str()),
        Class::Basic(Basic::Cancel(it)) => {
            put_short_string(out, it.consumer_tag.as_str());
            out.push(it.nowait.into());
        }
        Class::Basic(Basic::Return(it)) => {
            out.put_u16(it.reply_code);
            for text in [&it.reply_text, &it.exchange, &it.routing_key] {
                put_short_string(out, text.as_str());
            }
        }
        Class::Basic(Basic::GetOk(it)) => {
            out.put_u64(it.delivery_tag);
            out.push(it.redelivered.into());
            put_short_string(out, it.exchange.as_str());
            put_short_string(out, it.routing_key.as_str());
            out.put_u32(it.message_count);
        }
        _ => return false,
    }
    true
}
