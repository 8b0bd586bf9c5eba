//! Lists, a page at a time.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use prost::Message;

use crate::model::{Error, limits};

/// A page ends early at this size, to stay well under what stock clients accept.
pub const PAGE_BYTES: usize = limits::MIB;

/// One page of `items`, and the token for the next. A token is the position of the last item.
pub fn page<T: Message, P: Message>(
    items: impl Iterator<Item = T>,
    page_size: u32,
    position: impl Fn(&T) -> P,
) -> (Vec<T>, String) {
    let size = size(page_size);
    let (mut page, mut bytes) = (Vec::new(), 0);
    for item in items {
        if let Some(last) = page.last().filter(|_| page.len() == size || bytes >= PAGE_BYTES) {
            let token = token(&position(last));
            return (page, token);
        }
        bytes += item.encoded_len();
        page.push(item);
    }
    (page, String::new())
}

pub fn size(asked: u32) -> usize {
    match asked as usize {
        0 => limits::DEFAULT_PAGE_ITEMS,
        size => size.min(limits::PAGE_ITEMS),
    }
}

/// With its length in front, even the default exchange's empty name makes a token.
pub fn token(position: &impl Message) -> String {
    BASE64.encode(position.encode_length_delimited_to_vec())
}

pub fn position<P: Message + Default>(token: &str) -> Result<Option<P>, Error> {
    if token.is_empty() {
        return Ok(None);
    }
    let position =
        BASE64.decode(token).ok().and_then(|bytes| P::decode_length_delimited(&*bytes).ok());
    position
        .map(Some)
        .ok_or_else(|| Error::Invalid("the page token is not one that this list gave".into()))
}
