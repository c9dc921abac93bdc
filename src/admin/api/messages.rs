//! Messages as JSON, however large or binary they are.

use std::io;
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::admin::model::{Encoding, Message, Timestamp};
use crate::clock::{Offset, Time};
use crate::message::Content;
use crate::protocol::{
    claims_utf8, content_type, correlation_data, response_topic, user_properties,
};

const DEFAULT_PAYLOAD_LIMIT: usize = 4096;
/// More are included only if they fit in the payload's limit.
const USER_PROPERTIES: usize = 64;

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
        let all_fit = content.properties().len() <= limit;
        let mut properties = user_properties(content.properties());
        let included = properties.by_ref().take(if all_fit { usize::MAX } else { USER_PROPERTIES });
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
            claims_utf8: claims_utf8(content.properties()),
            user_properties: included.map(|(name, value)| (text(name), text(value))).collect(),
            user_properties_omitted: properties.count(),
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
    /// What it counts for against [`super::paging::PAGE_BYTES`].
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
