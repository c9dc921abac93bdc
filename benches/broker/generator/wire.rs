//! The packets that only a client writes or reads. The rest come from divvy's own codec.

use anyhow::{Result, ensure};
use divvy_mqtt::protocol::{
    AddedProperties, Frame, QoS, Reader, Version, put_binary, qos_from_bits,
};

use super::Feature;

pub const CONNACK: u8 = 0x20;
pub const SUBACK: u8 = 0x90;
pub const UNSUBACK: u8 = 0xB0;
pub const DISCONNECT: [u8; 2] = [0xE0, 0];

const SUBSCRIPTION_ID: u8 = 0x0B;
const SESSION_EXPIRY: u8 = 0x11;
const RECEIVE_MAXIMUM: u8 = 0x21;
const TOPIC_ALIAS_MAXIMUM: u8 = 0x22;
const TOPIC_ALIAS: u8 = 0x23;
const USER_PROPERTY: u8 = 0x26;

/// Keep-alive and session expiry, longer than any run.
const HOUR_SECONDS: u16 = 3600;
/// The identifier of every subscription that has one.
pub const SUBSCRIPTION_ID_VALUE: u8 = 7;

pub struct Login {
    pub user: String,
    pub password: String,
}

impl Login {
    pub fn new(number: usize) -> Self {
        Self { user: format!("user-{number}"), password: format!("secret-{number}") }
    }
}

pub struct Connect<'a> {
    pub version: Version,
    pub client_id: &'a str,
    pub persistent: bool,
    pub feature: Option<Feature>,
    pub login: Option<Login>,
}

impl Connect<'_> {
    pub fn encode(&self, out: &mut Vec<u8>) {
        // Stated, so that no broker puts a limit of its own in its place.
        let window = if self.feature == Some(Feature::OneAtATime) { 1 } else { u16::MAX };
        let mut properties = vec![RECEIVE_MAXIMUM];
        properties.extend(window.to_be_bytes());
        if self.persistent {
            properties.push(SESSION_EXPIRY);
            properties.extend(u32::from(HOUR_SECONDS).to_be_bytes());
        }
        if self.feature == Some(Feature::TopicAliases) {
            properties.extend([TOPIC_ALIAS_MAXIMUM, 0, u8::MAX]);
        }
        let clean_start = if self.persistent { 0 } else { 0x02 };
        let has_login = if self.login.is_some() { 0xC0 } else { 0 };
        put_short_packet(out, 0x10, |out| {
            put_binary(out, b"MQTT");
            out.extend([if self.version == Version::V5 { 5 } else { 4 }, clean_start | has_login]);
            out.extend(HOUR_SECONDS.to_be_bytes());
            put_properties(out, self.version, &properties);
            put_binary(out, self.client_id.as_bytes());
            if let Some(Login { user, password }) = &self.login {
                put_binary(out, user.as_bytes());
                put_binary(out, password.as_bytes());
            }
        });
    }
}

pub enum Change {
    Subscribe { qos: QoS, feature: Option<Feature> },
    Unsubscribe,
}

impl Change {
    pub fn encode(&self, version: Version, packet_id: u16, filter: &str, out: &mut Vec<u8>) {
        let (first_byte, options, feature) = match *self {
            Self::Subscribe { qos, feature } => (0x82, Some(qos as u8), feature),
            Self::Unsubscribe => (0xA2, None, None),
        };
        let mut properties = AddedProperties::default();
        match feature {
            Some(Feature::SubscriptionIds) => {
                properties.subscription_id(SUBSCRIPTION_ID_VALUE.into())
            }
            Some(Feature::ExplicitAnswers) => properties.user_property("divvy-ack", "explicit"),
            _ => {}
        }
        put_short_packet(out, first_byte, |out| {
            out.extend(packet_id.to_be_bytes());
            put_properties(out, version, properties.bytes());
            put_binary(out, filter.as_bytes());
            out.extend(options);
        });
    }
}

/// The answer `done`, at QoS 1.
pub fn put_done(out: &mut Vec<u8>, token: &[u8], packet_id: u16) {
    let levels: [&[u8]; 3] = [b"$job/", token, b"/done"];
    put_short_packet(out, 0x32, |out| {
        out.extend((levels.iter().map(|it| it.len()).sum::<usize>() as u16).to_be_bytes());
        levels.iter().for_each(|part| out.extend_from_slice(part));
        out.extend(packet_id.to_be_bytes());
        out.push(0);
    });
}

fn put_short_packet(out: &mut Vec<u8>, first_byte: u8, put_body: impl FnOnce(&mut Vec<u8>)) {
    out.extend([first_byte, 0]);
    let start = out.len();
    put_body(out);
    let length = out.len() - start;
    assert!(length < 0x80, "the length must fit one byte");
    out[start - 1] = length as u8;
}

fn put_properties(out: &mut Vec<u8>, version: Version, properties: &[u8]) {
    if version == Version::V5 {
        out.push(properties.len() as u8);
        out.extend_from_slice(properties);
    }
}

/// The properties that the generator looks at, of any packet from a broker.
#[derive(Default)]
pub struct Properties<'a> {
    pub token: Option<&'a [u8]>,
    pub receive_maximum: Option<u16>,
    pub topic_alias: Option<u16>,
    pub subscription_id: Option<usize>,
    pub user_property_count: usize,
}

impl<'a> Properties<'a> {
    fn decode(packet: &mut Reader<'a>, version: Version) -> Result<Self> {
        let length = if version == Version::V5 { packet.varint()? } else { 0 };
        let (mut block, mut properties) = (Reader::new(packet.bytes(length)?), Self::default());
        while !block.is_empty() {
            match block.u8()? {
                RECEIVE_MAXIMUM => properties.receive_maximum = Some(block.u16()?),
                TOPIC_ALIAS => properties.topic_alias = Some(block.u16()?),
                SUBSCRIPTION_ID => properties.subscription_id = Some(block.varint()?),
                USER_PROPERTY => {
                    if let (b"divvy-job", token) = (block.binary()?, block.binary()?) {
                        properties.token = Some(token);
                    }
                    properties.user_property_count += 1;
                }
                // The others are skipped, by their types in section 2.2.2.2.
                0x01 | 0x24 | 0x25 | 0x28..=0x2A => _ = block.u8()?,
                0x13 | 0x22 => _ = block.u16()?,
                0x02 | 0x11 | 0x27 => _ = block.u32()?,
                _ => _ = block.binary()?,
            }
        }
        Ok(properties)
    }
}

/// The properties of a CONNACK that accepts the client.
pub fn decode_connack(body: &[u8], version: Version) -> Result<Properties<'_>> {
    let mut reader = Reader::new(body);
    let (_flags, reason) = (reader.u8()?, reader.u8()?);
    ensure!(reason == 0, "a client was refused with {reason:#04X}");
    Properties::decode(&mut reader, version)
}

pub struct Delivery<'a> {
    pub qos: QoS,
    pub packet_id: u16,
    pub topic: &'a [u8],
    pub properties: Properties<'a>,
    pub payload: &'a [u8],
}

impl<'a> Delivery<'a> {
    pub fn decode(frame: Frame<'a>, version: Version) -> Result<Self> {
        let (mut reader, qos) = (Reader::new(frame.body), qos_from_bits(frame.first_byte >> 1)?);
        Ok(Self {
            qos,
            topic: reader.binary()?,
            packet_id: if qos == QoS::AtMostOnce { 0 } else { reader.packet_id()? },
            properties: Properties::decode(&mut reader, version)?,
            payload: reader.rest(),
        })
    }
}
