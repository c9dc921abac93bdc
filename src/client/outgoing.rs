//! Packets that wait to be written.

use crate::protocol::request::{self, ConnectOptions};
use crate::protocol::{
    Ack, AckKind, AckReason, AddedProperties, Publish, PublishHeader, QoS, SubscriptionOptions,
    Version,
};

/// Enough for one write to fill a socket.
const BATCH_SIZE: usize = 256 << 10;

pub struct Outgoing {
    version: Version,
    buffer: Vec<u8>,
    written: usize,
    /// SUBSCRIBE and UNSUBSCRIBE packets so far.
    pub(super) requests: u64,
}

impl Outgoing {
    pub fn new(version: Version) -> Self {
        Self { version, buffer: Vec::new(), written: 0, requests: 0 }
    }

    /// Nothing is ever refused: a caller bounds the buffer by publishing only while this holds.
    pub fn has_room(&self) -> bool {
        self.buffer.len() < BATCH_SIZE
    }

    pub fn is_empty(&self) -> bool {
        self.unwritten().is_empty()
    }

    /// The size of the packet, to hold against the broker's Maximum Packet Size.
    pub fn size_of(&self, publish: &Publish<'_>) -> usize {
        header(self.version, publish, &added_properties(publish)).packet_size()
    }

    /// MQTT 3 leaves the properties out.
    #[inline]
    pub fn publish(&mut self, publish: &Publish<'_>) {
        self.publish_with_dup(publish, false);
    }

    #[inline]
    pub fn publish_with_dup(&mut self, publish: &Publish<'_>, duplicate: bool) {
        let added = added_properties(publish);
        PublishHeader { duplicate, ..header(self.version, publish, &added) }
            .encode(&mut self.buffer);
        self.buffer.extend_from_slice(publish.payload);
    }

    /// Accepts a PUBLISH: with nothing, PUBACK or PUBREC, by its QoS.
    #[inline]
    pub fn acknowledge(&mut self, qos: QoS, packet_id: u16) {
        let kind = match qos {
            QoS::AtMostOnce => return,
            QoS::AtLeastOnce => AckKind::PubAck,
            QoS::ExactlyOnce => AckKind::PubRec,
        };
        self.ack(Ack::new(kind, packet_id, AckReason::Success));
    }

    #[inline]
    pub fn ack(&mut self, ack: Ack) {
        ack.encode(self.version, &mut self.buffer);
    }

    pub fn subscribe(&mut self, packet_id: u16, filter: &str, options: SubscriptionOptions) {
        self.requests += 1;
        request::subscribe(&mut self.buffer, self.version, packet_id, filter, options);
    }

    pub fn subscribe_with(
        &mut self,
        packet_id: u16,
        wanted: (&str, SubscriptionOptions),
        properties: &AddedProperties,
    ) {
        self.requests += 1;
        request::subscribe_with(&mut self.buffer, self.version, packet_id, wanted, properties);
    }

    pub fn unsubscribe(&mut self, packet_id: u16, filter: &str) {
        self.requests += 1;
        request::unsubscribe(&mut self.buffer, self.version, packet_id, filter);
    }

    pub(crate) fn connect(&mut self, options: &ConnectOptions<'_>) {
        options.encode(&mut self.buffer);
    }

    pub(super) fn put(&mut self, packet: &[u8]) {
        self.buffer.extend_from_slice(packet);
    }

    pub(crate) fn unwritten(&self) -> &[u8] {
        &self.buffer[self.written..]
    }

    pub(crate) fn advance(&mut self, count: usize) {
        self.written += count;
        if self.written >= self.unwritten().len() {
            self.buffer.drain(..std::mem::take(&mut self.written));
            self.buffer.shrink_to(2 * BATCH_SIZE);
        }
    }
}

#[inline]
fn added_properties(publish: &Publish<'_>) -> AddedProperties {
    let mut added = AddedProperties::default();
    if let Some(seconds) = publish.expiry_seconds {
        added.message_expiry(seconds);
    }
    added
}

#[inline]
fn header<'a>(
    version: Version,
    publish: &'a Publish<'_>,
    added: &'a AddedProperties,
) -> PublishHeader<'a> {
    PublishHeader {
        version,
        qos: publish.qos,
        retain: publish.retain,
        duplicate: false,
        packet_id: publish.packet_id,
        topic: publish.topic,
        properties: &publish.properties,
        added_properties: added.bytes(),
        payload_size: publish.payload.len(),
    }
}
