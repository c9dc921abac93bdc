//! A client's PUBLISH packets: decoded in place, and offered for routing as one batch.

use smallvec::SmallVec;

use super::offer::{MAX_BATCH, Obstacle, Progress};
use super::{Connection, Turn};
use crate::config::Limits;
use crate::message::{Envelope, Publication, PublisherId};
use crate::metrics::Counter;
use crate::protocol::reply::Peer;
use crate::protocol::{Frame, Publish, Reason, Violation};
use crate::router::Patience;
use crate::topic;

/// The topic names that one connection's aliases may stand for, together.
const MAX_ALIAS_BYTES: usize = 256 << 10;

pub(crate) fn check_depth(topic: &[u8], limits: &Limits) -> Result<(), Violation> {
    if topic::is_deeper_than(topic, limits.max_topic_levels) {
        let detail = "the topic has more levels than limits.max_topic_levels";
        return Err(Violation::new(Reason::TopicNameInvalid, detail));
    }
    Ok(())
}

impl Turn<'_> {
    /// Takes the PUBLISH packets at the front of `input`, and returns the rest.
    pub(crate) fn receive_publishes<'i>(
        &mut self,
        mut input: &'i [u8],
        peer: Peer,
    ) -> Result<&'i [u8], Violation> {
        let (limits, publisher) = (self.limits, PublisherId::of(self.client_id()));
        let Some(connection) = &mut self.state.connection else { return Ok(input) };
        let mut batch = SmallVec::<[Publication<'i>; MAX_BATCH]>::new();
        let mut ids = SmallVec::<[u16; MAX_BATCH]>::new();
        let (mut last_topic, mut decoded) = (&[][..], Ok(()));
        while batch.len() < MAX_BATCH
            && let Ok(Some((frame, rest))) = Frame::split(input)
            && frame.is_publish()
            && input.len() - rest.len() <= connection.granted.max_packet_size as usize
        {
            decoded = Publish::decode(frame, peer.version, last_topic).and_then(|publish| {
                check_depth(publish.topic, limits)?;
                let (qos, retain) = (publish.qos, publish.retain);
                let envelope =
                    Envelope::new(qos, retain, publish.expiry_seconds, publisher, self.now);
                batch.push(match publish.topic_alias {
                    None => publication(envelope, frame, &publish),
                    Some(alias) => {
                        let topic = connection.resolve_alias(alias, publish.topic)?;
                        Publication::new(envelope, topic, &publish.properties, publish.payload)
                    }
                });
                ids.push(publish.packet_id);
                last_topic = publish.topic;
                Ok(())
            });
            if decoded.is_err() {
                break;
            }
            input = rest;
        }
        self.broker.context.metrics.add(Counter::MessagesReceived, batch.len());

        // Nothing overtakes what is being held.
        let Progress { taken, obstacle } = match connection.held {
            Some(_) => Progress { taken: 0, obstacle: None },
            None => self.offer(&batch, &ids, Patience::CanWait),
        };
        if let Some(Obstacle::Violation(violation)) = obstacle {
            return Err(violation);
        }
        if taken < batch.len() {
            self.hold(batch.drain(taken..).zip(ids.drain(taken..)))?;
        }
        decoded.map(|()| input)
    }
}

/// Borrows the packet's bytes, unless a property that is not forwarded stands in the way.
#[inline(always)]
fn publication<'a>(envelope: Envelope, frame: Frame<'a>, publish: &Publish<'a>) -> Publication<'a> {
    let Publish { topic, properties, payload, .. } = publish;
    let bytes = &frame.body[2..];
    if properties.is_empty() || bytes[..bytes.len() - payload.len()].ends_with(properties) {
        Publication::laid_out(envelope, bytes.into(), topic.len(), properties.len(), payload.len())
    } else {
        Publication::new(envelope, topic, properties, payload)
    }
}

impl Connection {
    /// The topic that `alias` stands for, which from now on is `topic` unless that is empty.
    fn resolve_alias(&mut self, alias: u16, topic: &[u8]) -> Result<&[u8], Violation> {
        if alias == 0 || alias > self.granted.topic_alias_maximum {
            let detail = "the topic alias is 0 or over the Topic Alias Maximum";
            return Err(Violation::new(Reason::TopicAliasInvalid, detail));
        }
        let (aliases, index) = (self.topic_aliases.get_or_insert_default(), usize::from(alias) - 1);
        if !topic.is_empty() {
            aliases.topics.resize(aliases.topics.len().max(index + 1), Box::default());
            aliases.bytes += topic.len();
            aliases.bytes -= std::mem::replace(&mut aliases.topics[index], topic.into()).len();
        }
        match aliases.topics.get(index) {
            _ if aliases.bytes > MAX_ALIAS_BYTES => {
                Err(Violation::new(Reason::QuotaExceeded, "the aliased topics are over 256 KiB"))
            }
            Some(topic) if !topic.is_empty() => Ok(topic),
            _ => Err(Violation::forbidden("the topic alias has not been given a topic")),
        }
    }
}

#[derive(Default)]
pub(crate) struct Aliases {
    /// By alias, less one.
    topics: Vec<Box<[u8]>>,
    bytes: usize,
}
