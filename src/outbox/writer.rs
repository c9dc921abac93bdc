//! Encoding packets for the connection that a session has now.

use std::sync::Arc;
use std::task::Waker;

use bytes::Buf;

use super::pace::Pace;
use super::stored::Progress;
use super::table::DeliveryTable;
use super::{Output, Run};
use crate::budget::Budget;
use crate::clock::Time;
use crate::collections::Map;
use crate::message::{Content, Message};
use crate::protocol::reply::Peer;
use crate::protocol::{AddedProperties, PublishHeader, Version};
use crate::queue::DeliveryOptions;
use crate::store::Ticket;

/// Longer topics get no alias, which bounds what the table holds.
const MAX_ALIASED_TOPIC: usize = 512;
/// The most that a PUBLISH without subscription identifiers is larger than its message.
const MAX_FRAMING: usize = 16;
/// A client that has this many bytes of replies unread is not read from.
const MAX_REPLY_BYTES: u32 = 1 << 20;

/// Collects the bytes for one connection, in the version and within the limits of its client, until
/// the connection's task takes them. It exists only while the session is connected.
pub(super) struct Writer {
    peer: Peer,
    /// An idle connection has none.
    output: Option<Box<Output>>,
    /// Taken by whoever first has something for the connection, so that it is woken once.
    waker: Option<Waker>,
    /// The connection is woken when the outbox is unlocked.
    needs_wake: bool,
    aliases: Option<Box<Aliases>>,
    /// The bytes of its own in the output that the connection took last, and may still be writing.
    taken_bytes: u32,
    /// What the next output starts with, to save growing it step by step.
    capacity_hint: u32,
    /// The part of the output that answers the client's own packets.
    reply_bytes: u32,
    /// Since the metrics last counted them.
    messages_written: u32,
    pub pace: Pace,
}

#[derive(Default)]
struct Aliases(Map<Box<[u8]>, u16>);

/// One PUBLISH to write.
#[derive(Clone, Copy)]
pub(super) struct OutgoingPublish<'a> {
    pub content: Content<'a>,
    pub options: &'a DeliveryOptions,
    pub packet_id: u16,
    pub duplicate: bool,
}

impl<'a> OutgoingPublish<'a> {
    #[inline(always)]
    fn header(&self, version: Version) -> PublishHeader<'a> {
        PublishHeader {
            version,
            qos: self.options.qos(),
            retain: self.options.retain(),
            duplicate: self.duplicate,
            packet_id: self.packet_id,
            topic: self.content.topic(),
            properties: self.content.properties(),
            added_properties: &[],
            payload_size: self.content.payload().len(),
        }
    }

    fn required_properties(&self, now: Time) -> AddedProperties {
        let mut added = AddedProperties::default();
        let expires_at = self.content.envelope().expires_at;
        if expires_at != Time::NEVER {
            // What is left of it [MQTT-3.3.2-6].
            added.message_expiry((expires_at - now).as_micros().div_ceil(1_000_000) as u32);
        }
        self.options.subscription_ids().for_each(|id| added.subscription_id(id));
        added
    }
}

/// Whether the message is within the client's Maximum Packet Size [MQTT-3.1.2-24].
#[inline(always)]
pub fn fits(peer: &Peer, content: Content<'_>, options: &DeliveryOptions) -> bool {
    !options.has_subscription_id() && peer.accepts(content.size() + MAX_FRAMING)
        || fits_exactly(peer, content, options)
}

fn fits_exactly(peer: &Peer, content: Content<'_>, options: &DeliveryOptions) -> bool {
    let publish = OutgoingPublish { content, options, packet_id: 0, duplicate: false };
    let added = publish.required_properties(Time::ZERO);
    let header = PublishHeader { added_properties: added.bytes(), ..publish.header(peer.version) };
    peer.accepts(header.packet_size())
}

impl Writer {
    pub fn new(peer: Peer) -> Self {
        Self {
            peer,
            output: None,
            waker: None,
            needs_wake: false,
            aliases: None,
            taken_bytes: 0,
            capacity_hint: 0,
            reply_bytes: 0,
            messages_written: 0,
            pace: Pace::default(),
        }
    }

    #[inline]
    pub fn peer(&self) -> &Peer {
        &self.peer
    }

    pub fn has_too_many_replies(&self) -> bool {
        self.reply_bytes > MAX_REPLY_BYTES
    }

    pub fn message_count(&self) -> u32 {
        self.messages_written
    }

    pub fn take_message_count(&mut self) -> usize {
        std::mem::take(&mut self.messages_written) as usize
    }

    #[inline]
    pub fn max_in_flight(&self) -> usize {
        DeliveryTable::MAX_COUNT.min(self.peer.receive_maximum.into())
    }

    /// Whether plain subscriptions have to wait for answers. Clients that have no limit in mind may
    /// state the largest one.
    #[inline]
    pub fn is_paced_out(&self) -> bool {
        !self.pace.has_room() && self.peer.receive_maximum == u16::MAX
    }

    #[inline]
    pub fn pending_bytes(&self) -> usize {
        self.output.as_ref().map_or(0, |output| output.remaining())
    }

    /// Leaves out shared parts, which `charge_shared_parts` counts.
    #[inline]
    pub fn memory(&self) -> usize {
        self.output.as_ref().map_or(0, |output| output.bytes.len()) + self.taken_bytes as usize
    }

    #[inline]
    pub fn charge_shared_parts(&mut self, budget: &Arc<Budget>) {
        self.output.iter_mut().for_each(|output| output.shared.charge(budget));
    }

    #[inline]
    fn output(&mut self) -> &mut Output {
        self.output.get_or_insert_with(|| {
            self.needs_wake = true;
            Output::from_bytes(Vec::with_capacity(self.capacity_hint as usize))
        })
    }

    #[inline]
    pub fn reply(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let bytes = &mut self.output().bytes;
        let before = bytes.len();
        write(bytes);
        self.reply_bytes += (bytes.len() - before) as u32;
    }

    /// Holds back all that is not yet taken until the store has synced up to `ticket`.
    pub fn gate(&mut self, ticket: Ticket) {
        let output = self.output();
        output.gate = output.gate.max(ticket);
    }

    /// For a packet that was just written. Many are then stored under one lock of the journal.
    #[inline]
    pub fn note_progress(&mut self, progress: Progress) {
        self.output().unsaved.push(progress);
    }

    #[inline]
    pub fn take_progress(&mut self) -> Option<Vec<Progress>> {
        let output = self.output.as_mut().filter(|output| !output.unsaved.is_empty())?;
        Some(std::mem::take(&mut output.unsaved))
    }

    /// Writes a whole run at QoS 0 with one copy, if nothing sets this client's packets apart.
    #[inline]
    pub fn write_encoded(&mut self, run: Run<'_>, options: &DeliveryOptions, now: Time) -> bool {
        let is_plain = !options.retain()
            && !options.has_subscription_id()
            && self.peer.topic_alias_maximum == 0;
        let packets = is_plain.then(|| run.encoded(self.peer.version, now)).flatten();
        let Some(packets) = packets.filter(|all| self.peer.accepts(all.len())) else {
            return false;
        };
        self.output().bytes.extend_from_slice(packets);
        self.messages_written += run.messages.len() as u32;
        true
    }

    /// Writes a PUBLISH that [`fits`].
    #[inline(always)]
    pub fn write(
        &mut self,
        publish: OutgoingPublish<'_>,
        now: Time,
        share: impl FnOnce() -> Message,
    ) {
        self.write_with(publish, &[], now, share);
    }

    /// Likewise, with more properties, for which the caller has left room.
    #[inline(always)]
    pub fn write_with(
        &mut self,
        publish: OutgoingPublish<'_>,
        more_properties: &[u8],
        now: Time,
        share: impl FnOnce() -> Message,
    ) {
        let OutgoingPublish { content, options, .. } = publish;
        let is_plain = content.envelope().expires_at == Time::NEVER
            && !options.has_subscription_id()
            && options.attempt == 0
            && self.peer.topic_alias_maximum == 0;
        let version = self.peer.version;
        if is_plain || version != Version::V5 {
            let header =
                PublishHeader { added_properties: more_properties, ..publish.header(version) };
            self.output().write_publish(header, content, share);
        } else {
            self.write_with_added_properties(publish, more_properties, now, share);
        }
        self.messages_written += 1;
    }

    /// The attempt and the alias are left out of a packet that they would make too large.
    fn write_with_added_properties(
        &mut self,
        publish: OutgoingPublish<'_>,
        more: &[u8],
        now: Time,
        share: impl FnOnce() -> Message,
    ) {
        const MAX_OPTIONAL: usize = 32;
        let mut header = publish.header(Version::V5);
        let mut added = publish.required_properties(now);
        added.append(more);
        if self.peer.accepts(header.packet_size() + added.bytes().len() + MAX_OPTIONAL) {
            if publish.options.attempt > 0 {
                added.user_property("divvy-attempt", &publish.options.attempt.to_string());
            }
            if let Some((alias, is_known)) = self.alias(header.topic) {
                added.topic_alias(alias);
                header.topic = if is_known { &[] } else { header.topic };
            }
        }
        let header = PublishHeader { added_properties: added.bytes(), ..header };
        self.output().write_publish(header, publish.content, share);
    }

    /// The topic's alias, and whether the client knows it. The first topics get them for good.
    fn alias(&mut self, topic: &[u8]) -> Option<(u16, bool)> {
        if self.peer.topic_alias_maximum == 0 || topic.len() > MAX_ALIASED_TOPIC {
            return None;
        }
        let Aliases(aliases) = &mut **self.aliases.get_or_insert_default();
        if let Some(&alias) = aliases.get(topic) {
            return Some((alias, true));
        }
        (aliases.len() < self.peer.topic_alias_maximum.into()).then(|| {
            let alias = aliases.len() as u16 + 1;
            aliases.insert(topic.into(), alias);
            (alias, false)
        })
    }

    pub fn aliased_topic(&self, alias: u16) -> Option<Box<[u8]>> {
        let mut aliases = self.aliases.as_ref()?.0.iter();
        aliases.find(|(_, known)| **known == alias).map(|(topic, _)| topic.clone())
    }

    /// Has the connection woken even if it has nothing new to write.
    pub fn request_wake(&mut self) {
        self.needs_wake = true;
    }

    /// The waker, if the connection is to be woken.
    #[inline]
    pub fn take_due_waker(&mut self) -> Option<Waker> {
        if std::mem::take(&mut self.needs_wake) { self.waker.take() } else { None }
    }

    pub fn into_waker(self) -> Option<Waker> {
        self.waker
    }

    pub fn set_waker(&mut self, waker: &Waker) {
        self.waker.get_or_insert_with(|| waker.clone());
    }

    /// The caller has written all that it took before.
    pub fn take(&mut self) -> Option<Box<Output>> {
        (self.taken_bytes, self.reply_bytes) = (0, 0);
        self.needs_wake = false;
        let output = self.output.take()?;
        self.taken_bytes = output.bytes.len() as u32;
        self.capacity_hint = output.bytes.len().min(256 << 10).next_power_of_two() as u32;
        Some(output)
    }
}
