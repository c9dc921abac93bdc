//! The topic aliases that a client has set on this connection.

use crate::protocol::{Reason, Violation};

/// The topic names that one connection's aliases may stand for, together.
const MAX_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct TopicAliases(Option<Box<Table>>);

#[derive(Default)]
struct Table {
    /// By alias, less one. An empty one has not been set.
    topics: Vec<Box<[u8]>>,
    bytes: usize,
}

impl TopicAliases {
    pub fn get(&self, alias: u16) -> Option<&[u8]> {
        self.0.as_ref()?.topics.get(usize::from(alias).checked_sub(1)?).map(|topic| &**topic)
    }

    /// The topic that `alias` stands for, which from now on is `topic` unless that is empty.
    pub fn resolve(&mut self, alias: u16, topic: &[u8], maximum: u16) -> Result<&[u8], Violation> {
        if alias == 0 || alias > maximum {
            let detail = "the topic alias is 0 or over the Topic Alias Maximum";
            return Err(Violation::new(Reason::TopicAliasInvalid, detail));
        }
        let (table, index) = (self.0.get_or_insert_default(), usize::from(alias) - 1);
        if !topic.is_empty() {
            table.topics.resize(table.topics.len().max(index + 1), Box::default());
            table.bytes += topic.len();
            table.bytes -= std::mem::replace(&mut table.topics[index], topic.into()).len();
        }
        match table.topics.get(index) {
            _ if table.bytes > MAX_BYTES => {
                Err(Violation::new(Reason::QuotaExceeded, "the aliased topics are over 256 KiB"))
            }
            Some(topic) if !topic.is_empty() => Ok(topic),
            _ => Err(Violation::forbidden("the topic alias has not been given a topic")),
        }
    }
}
