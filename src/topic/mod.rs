//! Topic names, topic filters, and matching one against the other.

mod filter;
mod gaps;
mod level;
mod named;
mod seek;
mod trie;

pub use filter::{Filter, TopicError, check_filter};
pub use gaps::{GAP, MATCH_PREFIX, gapped_pattern, without_prefix};
pub use level::{escape_level, unescape_level};
pub use named::{
    ADDRESS_PREFIX, ASSERT_PREFIX, Declaration, ExchangeType, Named, queue_filter,
    queue_subscription,
};
pub use seek::{Step, fixed_start, step, step_cost};
pub use trie::Trie;

/// Whether a name or filter has more levels than `limit`.
#[inline]
pub fn is_deeper_than(topic: &[u8], limit: usize) -> bool {
    topic.len() >= limit && memchr::memchr_iter(b'/', topic).count() >= limit
}

/// The first level, and the levels after it if there are any.
#[inline]
fn split_level(topic: &[u8]) -> (&[u8], Option<&[u8]>) {
    match topic.iter().position(|&byte| byte == b'/') {
        Some(slash) => (&topic[..slash], Some(&topic[slash + 1..])),
        None => (topic, None),
    }
}

/// A filter that starts with a wildcard does not match these [MQTT-4.7.2-1].
fn is_reserved(topic: &[u8]) -> bool {
    topic.starts_with(b"$")
}

#[cfg(test)]
mod tests;

pub const ANSWER_PREFIX: &str = "$job/";

/// Whether the topic is one of those where workers answer for their jobs.
#[inline]
pub fn is_answer(topic: &[u8]) -> bool {
    topic.starts_with(ANSWER_PREFIX.as_bytes())
}
