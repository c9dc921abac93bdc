//! Messages as JSON, however large or binary they are.

use std::io;
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::paging::{PAGE_BYTES, Paging};
use crate::admin::error::ApiError;
use crate::admin::model::{Encoding, Message, Page, Timestamp};
use crate::clock::{Offset, Time};
use crate::message::Content;
use crate::protocol::{content_type, correlation_data, response_topic, user_properties};

const DEFAULT_PAYLOAD_LIMIT: usize = 4096;
const MAX_USER_PROPERTIES: usize = 64;
/// A message is read from the disk whole, and may be huge.
const READ_AT_ONCE: usize = 4;
const MAX_SEARCHED: u64 = 2000;

/// How much of each payload is wanted.
#[derive(Clone, Copy, Deserialize)]
pub struct Excerpt {
    payload_limit: Option<usize>,
}

impl Excerpt {
    pub fn of(self, content: Content<'_>, offset: Offset) -> Message {
        let (envelope, whole) = (content.envelope(), content.payload());
        let limit = self.payload_limit.unwrap_or(DEFAULT_PAYLOAD_LIMIT);
        let (payload, encoding) = encode(whole, limit);
        let correlation_data =
            correlation_data(content.properties()).map(|it| encode(it, usize::MAX));
        Message {
            id: None,
            topic: text(content.topic()),
            qos: envelope.qos as u8,
            received_at: Timestamp::new(envelope.received_at(), offset),
            expires_at: (envelope.expires_at != Time::NEVER)
                .then(|| Timestamp::new(envelope.expires_at, offset)),
            response_topic: response_topic(content.properties()).map(text),
            content_type: content_type(content.properties()).map(text),
            correlation_data: correlation_data.as_ref().map(|(data, _)| data.clone()),
            correlation_data_encoding: correlation_data.map(|(_, encoding)| encoding),
            user_properties: (user_properties(content.properties()).take(MAX_USER_PROPERTIES))
                .map(|(name, value)| (text(name), text(value)))
                .collect(),
            size: whole.len(),
            payload,
            encoding,
            truncated: whole.len() > limit,
            priority: None,
            attempt: None,
            due_at: None,
            dead: None,
        }
    }
}

/// For what was checked to be UTF-8 when it arrived.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn encode(payload: &[u8], limit: usize) -> (String, Encoding) {
    let start = &payload[..payload.len().min(limit)];
    let valid = match str::from_utf8(start) {
        Ok(valid) => Some(valid.as_bytes()),
        // The limit has cut a character in two.
        Err(error) if error.error_len().is_none() && payload.len() > limit => {
            Some(&start[..error.valid_up_to()])
        }
        Err(_) => None,
    };
    match valid.filter(|valid| !valid.contains(&0)) {
        Some(valid) => (text(valid), Encoding::Utf8),
        None => (BASE64_STANDARD.encode(start), Encoding::Base64),
    }
}

impl Message {
    /// What it counts for against [`PAGE_BYTES`].
    pub(super) fn weight(&self) -> usize {
        let properties = self.user_properties.iter().map(|(name, value)| name.len() + value.len());
        let optional = [&self.response_topic, &self.content_type, &self.correlation_data];
        let optional: usize = optional.into_iter().flatten().map(String::len).sum();
        self.topic.len() + optional + self.payload.len() + properties.sum::<usize>()
    }
}

/// Repeats a read of messages that were stored a moment ago until they are on disk. Blocks.
pub fn once_committed<T>(mut read: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for pause in (0..12).map(|attempt| Duration::from_millis(1 << attempt)) {
        match read() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => thread::sleep(pause),
            result => return result,
        }
    }
    read()
}

/// A page of a queue that holds `length` messages. The cursor is a position in it. `read` leaves
/// out those that a search does not find.
pub fn page_of_queue(
    paging: &Paging,
    length: u64,
    read: impl Fn(u64, usize) -> io::Result<Vec<Message>>,
) -> Result<Page<Message>, ApiError> {
    let cursor = paging.cursor.as_deref().map_or(Ok(0), str::parse::<u64>);
    let mut position = cursor.map_err(|_| ApiError::invalid("the cursor must be a number"))?;
    // A search reads on past what does not match, but not for ever.
    let end = length.min(position.saturating_add(MAX_SEARCHED));
    let (mut items, mut weight) = (Vec::new(), 0);
    while position < end && items.len() < paging.limit() && weight < PAGE_BYTES {
        let count = READ_AT_ONCE.min(paging.limit() - items.len());
        let found = once_committed(|| read(position, count))?;
        weight += found.iter().map(Message::weight).sum::<usize>();
        items.extend(found);
        position += count as u64;
    }
    let next = (position < length).then(|| position.to_string());
    Ok(Page { items, total: (!paging.has_search()).then_some(length), next })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters_and_anything_else_is_base64() {
        assert_eq!(encode("aé".as_bytes(), 2), ("a".into(), Encoding::Utf8));
        assert_eq!(encode("aé".as_bytes(), 3), ("aé".into(), Encoding::Utf8));
        assert_eq!(encode(b"a\xC3", 2), ("YcM=".into(), Encoding::Base64));
        assert_eq!(encode(b"\0\0\0\x01", 3), ("AAAA".into(), Encoding::Base64));
    }
}
