//! Writing the packets that only a client sends.
//!
//! The caller knows every string to be under 64 KiB.

use super::connect::{BRIDGE, CLEAN_START, HAS_PASSWORD, HAS_USER_NAME};
use super::properties::*;
use super::wire::{put_binary, put_varint};
use super::{MAX_PACKET_SIZE, SubscriptionOptions, Version};

pub const PING: [u8; 2] = [0xC0, 0];
pub const DISCONNECT: [u8; 2] = [0xE0, 0];

/// The fields of a CONNECT that divvy sends as a client.
/// It is not `Debug`, so that the password cannot end up in a log.
#[derive(Clone)]
pub struct ConnectOptions<'a> {
    /// MQTT 5, or else 3.1.1.
    pub version: Version,
    /// Asks an MQTT 3 broker for No Local and Retain As Published. Not all of them know how.
    pub is_bridge: bool,
    pub client_id: &'a str,
    pub clean_start: bool,
    pub keep_alive_seconds: u16,
    pub user_name: Option<&'a str>,
    pub password: Option<&'a [u8]>,
    /// This field and those below are sent in MQTT 5 only.
    pub session_expiry_seconds: u32,
    pub receive_maximum: u16,
    pub max_packet_size: usize,
}

impl<'a> ConnectOptions<'a> {
    /// An anonymous client with a clean session and no limits.
    pub fn new(version: Version, client_id: &'a str) -> Self {
        Self {
            version,
            is_bridge: false,
            client_id,
            clean_start: true,
            keep_alive_seconds: 60,
            user_name: None,
            password: None,
            session_expiry_seconds: 0,
            receive_maximum: u16::MAX,
            max_packet_size: MAX_PACKET_SIZE,
        }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        let mut body = Vec::new();
        put_binary(&mut body, b"MQTT");
        body.push(if self.version == Version::V5 { 5 } else { 4 | flag(self.is_bridge, BRIDGE) });
        body.push(
            flag(self.clean_start, CLEAN_START)
                | flag(self.user_name.is_some(), HAS_USER_NAME)
                | flag(self.password.is_some(), HAS_PASSWORD),
        );
        body.extend(self.keep_alive_seconds.to_be_bytes());
        put_properties(&mut body, self.version, &self.properties());
        let login = [self.user_name.map(str::as_bytes), self.password].into_iter().flatten();
        for field in [self.client_id.as_bytes()].into_iter().chain(login) {
            put_binary(&mut body, field);
        }
        put_packet(out, 0x10, &body);
    }

    fn properties(&self) -> Vec<u8> {
        let mut block = Vec::new();
        if self.session_expiry_seconds > 0 {
            block.push(SESSION_EXPIRY);
            block.extend(self.session_expiry_seconds.to_be_bytes());
        }
        // Always stated, since some servers take its absence for a small window of their own.
        block.push(RECEIVE_MAXIMUM);
        block.extend(self.receive_maximum.to_be_bytes());
        if self.max_packet_size < MAX_PACKET_SIZE {
            block.push(MAXIMUM_PACKET_SIZE);
            block.extend((self.max_packet_size as u32).to_be_bytes());
        }
        block
    }
}

/// In MQTT 3, only the QoS of `options` is sent.
pub fn subscribe(
    out: &mut Vec<u8>,
    version: Version,
    packet_id: u16,
    filter: &str,
    options: SubscriptionOptions,
) {
    subscribe_with(out, version, packet_id, (filter, options), &AddedProperties::default());
}

/// MQTT 3 leaves the properties out.
pub fn subscribe_with(
    out: &mut Vec<u8>,
    version: Version,
    packet_id: u16,
    (filter, options): (&str, SubscriptionOptions),
    properties: &AddedProperties,
) {
    let mut body = naming_filter(version, packet_id, properties.bytes(), filter);
    body.push(if version == Version::V5 { options.to_byte() } else { options.qos as u8 });
    put_packet(out, 0x82, &body);
}

pub fn unsubscribe(out: &mut Vec<u8>, version: Version, packet_id: u16, filter: &str) {
    put_packet(out, 0xA2, &naming_filter(version, packet_id, &[], filter));
}

fn naming_filter(version: Version, packet_id: u16, properties: &[u8], filter: &str) -> Vec<u8> {
    let mut body = packet_id.to_be_bytes().to_vec();
    put_properties(&mut body, version, properties);
    put_binary(&mut body, filter.as_bytes());
    body
}

fn put_properties(out: &mut Vec<u8>, version: Version, block: &[u8]) {
    if version == Version::V5 {
        put_varint(out, block.len());
        out.extend_from_slice(block);
    }
}

fn put_packet(out: &mut Vec<u8>, first_byte: u8, body: &[u8]) {
    out.push(first_byte);
    put_varint(out, body.len());
    out.extend_from_slice(body);
}
