//! From a topic on one side to the topic on the other.

use crate::config::BridgeRule;
use crate::protocol::QoS;
use crate::topic::{self, Step};

pub(super) fn matches(pattern: &str, topic: &[u8]) -> bool {
    matches!(topic::step(pattern.as_bytes(), topic), Step::Match)
}

/// Applies the first rule that matches. It remembers the last topic, which tends to come again.
pub(super) struct Mapper<'a> {
    rules: &'a [BridgeRule],
    source: Vec<u8>,
    target: Vec<u8>,
    qos: Option<QoS>,
}

impl<'a> Mapper<'a> {
    pub fn new(rules: &'a [BridgeRule]) -> Self {
        Self { rules, source: Vec::new(), target: Vec::new(), qos: None }
    }

    pub fn last_topic(&self) -> &[u8] {
        &self.source
    }

    /// The topic on the other side and the rule's QoS, or why there is none.
    #[inline]
    pub fn map(&mut self, topic: &[u8]) -> Result<(&[u8], QoS), &'static str> {
        if topic != self.source {
            topic.clone_into(&mut self.source);
            self.qos = self.rules.iter().find_map(|rule| {
                let rest = topic.strip_prefix(rule.source_prefix.as_bytes())?;
                matches(&rule.pattern, topic).then(|| {
                    rule.target_prefix.as_bytes().clone_into(&mut self.target);
                    self.target.extend_from_slice(rest);
                    rule.qos
                })
            });
        }
        match self.qos {
            None => Err("no rule covers it"),
            Some(_) if !(1..=u16::MAX.into()).contains(&self.target.len()) => {
                Err("its new topic would be empty or over 64 KiB")
            }
            Some(qos) => Ok((&self.target, qos)),
        }
    }
}

/// A topic from the network, short and safe to log.
pub(super) fn quote(topic: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&topic[..topic.len().min(200)]))
}
