//! Turns encoded properties into the model's [`Properties`], and back.

use super::{Property, RawProperties, flag, put};
use crate::{
    fields::{
        table::{self, Times},
        unsigned,
    },
    model::{Properties, Timestamp, Value},
};

/// An empty text is unset.
fn text(text: &str) -> Option<&[u8]> {
    Some(text.as_bytes()).filter(|text| !text.is_empty())
}

impl RawProperties<'_> {
    /// All but the headers, if there is any.
    pub fn decode(&self) -> Option<Box<Properties>> {
        let text =
            |property| String::from_utf8_lossy(self.get(property).unwrap_or_default()).into();
        let number = |property| self.get(property).map(unsigned);
        let nanos = number(Property::Nanos).unwrap_or(0) as u32;
        let others = !(flag(Property::Headers as usize) | flag(Property::Nanos as usize));
        (self.flags & others != 0).then(|| {
            Box::new(Properties {
                content_type: text(Property::ContentType),
                content_encoding: text(Property::ContentEncoding),
                correlation_id: text(Property::CorrelationId),
                reply_to: text(Property::ReplyTo),
                message_id: text(Property::MessageId),
                timestamp: number(Property::Timestamp)
                    .map(|seconds| Timestamp { seconds: seconds.cast_signed(), nanos }),
                kind: text(Property::Kind),
                user_id: text(Property::UserId),
                app_id: text(Property::AppId),
                cluster_id: text(Property::ClusterId),
                priority: number(Property::Priority).map(|priority| priority as u8),
                delivery_mode: number(Property::DeliveryMode).map(|mode| mode as u8),
                expiration: self.time_to_live().unwrap_or_default(),
            })
        })
    }

    /// Writes headers and properties that are within the limits, for [`RawProperties::stored`].
    pub fn encode(headers: &[(String, Value)], properties: Option<&Properties>, out: &mut Vec<u8>) {
        let none = Properties::default();
        let given = properties.unwrap_or(&none);
        let mut table = Vec::new();
        table::encode(headers, Times::Fine, &mut table);
        let nanos = given.timestamp.map_or(0, |time| time.nanos);
        let is_fine = nanos > 0 || table::check(&table, Times::Seconds).is_err();
        let nanos = nanos.to_be_bytes();
        let seconds = given.timestamp.map(|time| time.seconds.to_be_bytes());
        let expiration =
            given.expiration.map(|time| time.as_nanos().div_ceil(1_000_000).to_string());
        let contents = [
            text(&given.content_type),
            text(&given.content_encoding),
            (!table.is_empty()).then_some(&table),
            given.delivery_mode.as_ref().map(std::slice::from_ref),
            given.priority.as_ref().map(std::slice::from_ref),
            text(&given.correlation_id),
            text(&given.reply_to),
            expiration.as_deref().map(str::as_bytes),
            text(&given.message_id),
            seconds.as_ref().map(|seconds| &seconds[..]),
            text(&given.kind),
            text(&given.user_id),
            text(&given.app_id),
            text(&given.cluster_id),
            is_fine.then_some(&nanos),
        ];
        put(&contents, out);
    }
}
