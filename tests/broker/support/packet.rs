//! The packets that a client writes and reads, in all three protocol versions.

use super::property::Property;
use super::wire::{Field, frame};

/// The discriminant is the protocol level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    V31 = 3,
    V311 = 4,
    V5 = 5,
}

pub const VERSIONS: [Version; 3] = [Version::V31, Version::V311, Version::V5];

/// Subscription options, to combine with a QoS.
pub mod option {
    pub const NO_LOCAL: u8 = 0x04;
    pub const RETAIN_AS_PUBLISHED: u8 = 0x08;
    pub const RETAINED_IF_NEW: u8 = 0x10;
    pub const NO_RETAINED: u8 = 0x20;
}

impl Version {
    pub fn subscribe(self, id: u16, filters: &[(&str, u8)], properties: &[Property]) -> Vec<u8> {
        let mut body = id.bytes();
        self.put_properties(properties, &mut body);
        for (filter, options) in filters {
            filter.to_string().put(&mut body);
            options.put(&mut body);
        }
        frame(0x82, &body)
    }

    pub fn unsubscribe(self, id: u16, filter: &str) -> Vec<u8> {
        self.unsubscribe_all(id, &[filter])
    }

    pub fn unsubscribe_all(self, id: u16, filters: &[&str]) -> Vec<u8> {
        let mut body = id.bytes();
        self.put_properties(&[], &mut body);
        filters.iter().for_each(|filter| filter.to_string().put(&mut body));
        frame(0xA2, &body)
    }

    fn put_properties(self, properties: &[Property], output: &mut Vec<u8>) {
        if self == Self::V5 {
            properties.to_vec().put(output);
        }
    }

    /// Their length is there even if they are not [MQTT-2.2.2-1].
    fn take_properties(self, input: &mut &[u8]) -> Vec<Property> {
        if self == Self::V5 { Field::take(input) } else { Vec::new() }
    }

    /// For the packets that may end before their properties.
    fn take_any_properties(self, input: &mut &[u8]) -> Vec<Property> {
        if input.is_empty() { Vec::new() } else { self.take_properties(input) }
    }
}

#[derive(Clone)]
pub struct Connect {
    pub version: Version,
    pub client_id: String,
    pub clean_start: bool,
    pub keep_alive: u16,
    pub will: Option<Message>,
    /// A user name and a password.
    pub login: Option<[String; 2]>,
    pub properties: Vec<Property>,
}

impl Connect {
    /// MQTT 5, with a clean session and no keep-alive.
    pub fn new(client_id: &str) -> Self {
        Self {
            version: Version::V5,
            client_id: client_id.into(),
            clean_start: true,
            keep_alive: 0,
            will: None,
            login: None,
            properties: Vec::new(),
        }
    }

    /// A session that is resumed, and that outlasts the test.
    pub fn persistent(client_id: &str) -> Self {
        Self { clean_start: false, ..Self::new(client_id) }.with(Property::SessionExpiry(3600))
    }

    pub fn version(self, version: Version) -> Self {
        Self { version, ..self }
    }

    pub fn keep_alive(self, keep_alive: u16) -> Self {
        Self { keep_alive, ..self }
    }

    pub fn login(self, user: &str, password: &str) -> Self {
        Self { login: Some([user, password].map(String::from)), ..self }
    }

    pub fn will(self, will: Message) -> Self {
        Self { will: Some(will), ..self }
    }

    pub fn with(mut self, property: Property) -> Self {
        self.properties.push(property);
        self
    }

    pub fn encode(&self) -> Vec<u8> {
        let will_flags = |will: &Message| 0x04 | will.qos << 3 | u8::from(will.retain) << 5;
        let flags = u8::from(self.clean_start) << 1 | self.will.as_ref().map_or(0, will_flags);
        let protocol = if self.version == Version::V31 { "MQIsdp" } else { "MQTT" };
        let mut body = protocol.to_string().bytes();
        body.extend([self.version as u8, flags | self.login.as_ref().map_or(0, |_| 0xC0)]);
        self.keep_alive.put(&mut body);
        self.version.put_properties(&self.properties, &mut body);
        self.client_id.put(&mut body);
        if let Some(will) = &self.will {
            self.version.put_properties(&will.properties, &mut body);
            will.topic.put(&mut body);
            will.payload.put(&mut body);
        }
        self.login.iter().flatten().for_each(|text| text.put(&mut body));
        frame(0x10, &body)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub topic: String,
    pub payload: Vec<u8>,
    pub qos: u8,
    pub retain: bool,
    pub duplicate: bool,
    pub id: u16,
    pub properties: Vec<Property>,
}

impl Message {
    /// At QoS 1, so that the publisher learns when it has been routed.
    pub fn new(topic: &str, payload: impl Into<Vec<u8>>) -> Self {
        Self { topic: topic.into(), payload: payload.into(), qos: 1, id: 1, ..Self::default() }
    }

    pub fn qos(self, qos: u8) -> Self {
        Self { qos, ..self }
    }

    pub fn retained(self) -> Self {
        Self { retain: true, ..self }
    }

    pub fn with(mut self, property: Property) -> Self {
        self.properties.push(property);
        self
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.payload).unwrap()
    }

    pub fn encode(&self, version: Version) -> Vec<u8> {
        let mut body = self.topic.bytes();
        if self.qos > 0 {
            self.id.put(&mut body);
        }
        version.put_properties(&self.properties, &mut body);
        body.extend(&self.payload);
        frame(0x30 | u8::from(self.duplicate) << 3 | self.qos << 1 | u8::from(self.retain), &body)
    }

    fn decode(version: Version, flags: u8, input: &mut &[u8]) -> Self {
        let qos = flags >> 1 & 3;
        Self {
            qos,
            retain: flags & 1 != 0,
            duplicate: flags & 8 != 0,
            topic: Field::take(input),
            id: if qos > 0 { Field::take(input) } else { 0 },
            properties: version.take_properties(input),
            payload: std::mem::take(input).to_vec(),
        }
    }
}

/// A step of the QoS 1 or 2 exchange. The discriminant is the packet's first byte.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(clippy::enum_variant_names, reason = "these are the standard's names")]
pub enum Step {
    PubAck = 0x40,
    PubRec = 0x50,
    PubRel = 0x62,
    PubComp = 0x70,
}

#[derive(Debug, PartialEq)]
pub enum Packet {
    ConnAck { session_present: bool, reason: u8, properties: Vec<Property> },
    Publish(Message),
    Step { step: Step, id: u16, reason: u8, properties: Vec<Property> },
    SubAck { id: u16, reasons: Vec<u8> },
    UnsubAck { id: u16, reasons: Vec<u8> },
    PingResp,
    Disconnect { reason: u8, properties: Vec<Property> },
}

impl Packet {
    pub fn decode(version: Version, first_byte: u8, mut body: &[u8]) -> Self {
        let input = &mut body;
        let optional_reason = |input: &mut &[u8]| match version {
            Version::V5 => input.split_off_first().map_or(0, |&reason| reason),
            _ => 0,
        };
        let step = |step, input: &mut &[u8]| Self::Step {
            step,
            id: Field::take(input),
            reason: optional_reason(input),
            properties: version.take_any_properties(input),
        };
        let reasons = |input: &mut &[u8]| {
            version.take_properties(input);
            std::mem::take(input).to_vec()
        };
        let packet = match first_byte {
            0x20 => Self::ConnAck {
                session_present: u8::take(input).try_into().expect("flags [MQTT-3.2.2-1]"),
                reason: Field::take(input),
                properties: version.take_properties(input),
            },
            0x30..=0x3F => Self::Publish(Message::decode(version, first_byte, input)),
            0x40 => step(Step::PubAck, input),
            0x50 => step(Step::PubRec, input),
            0x62 => step(Step::PubRel, input),
            0x70 => step(Step::PubComp, input),
            0x90 => Self::SubAck { id: Field::take(input), reasons: reasons(input) },
            0xB0 => Self::UnsubAck { id: Field::take(input), reasons: reasons(input) },
            0xD0 => Self::PingResp,
            0xE0 if version == Version::V5 => Self::Disconnect {
                reason: optional_reason(input),
                properties: version.take_any_properties(input),
            },
            _ => panic!("no {version:?} server may send a packet that starts {first_byte:#04x}"),
        };
        assert!(body.is_empty(), "bytes are left over after {packet:?}");
        packet
    }
}
