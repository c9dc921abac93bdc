//! A packet of either direction as named values, for people to read.
//!
//! It is given only the start of a long packet, and may be given an invalid one, so it tells what it
//! can. It never tells a password or other credentials.

use serde_json::{Map, Value};

use super::properties::{self, *};
use super::{Connect, Reader, Version, Violation};

/// Of a payload, and of each other text.
const MAX_BYTES: usize = 256;
/// Of filters, reason codes or user properties.
const MAX_ITEMS: usize = 32;

const KINDS: [&str; 16] = [
    "RESERVED",
    "CONNECT",
    "CONNACK",
    "PUBLISH",
    "PUBACK",
    "PUBREC",
    "PUBREL",
    "PUBCOMP",
    "SUBSCRIBE",
    "SUBACK",
    "UNSUBSCRIBE",
    "UNSUBACK",
    "PINGREQ",
    "PINGRESP",
    "DISCONNECT",
    "AUTH",
];

#[derive(Debug, Default)]
pub struct Description {
    pub kind: &'static str,
    pub fields: Map<String, Value>,
}

/// How a PUBLISH names its topic.
pub enum Naming<'a> {
    Topic(&'a [u8]),
    Alias(u16),
}

/// `None` unless `start` is that of a PUBLISH.
pub fn naming(start: &[u8], version: Version) -> Option<Naming<'_>> {
    let mut reader = Reader::new(start);
    let first = reader.u8().ok().filter(|first| first >> 4 == 3)?;
    let length = reader.varint().and_then(|_| reader.u16()).ok()?.into();
    if length > 0 {
        return Some(Naming::Topic(&reader.rest()[..reader.rest().len().min(length)]));
    }
    reader.bytes(if first & 6 == 0 { 0 } else { 2 }).ok()?;
    let mut all = properties::each(properties::block(&mut reader, version).ok()?);
    all.find(|&(id, ..)| id == TOPIC_ALIAS).map(|(_, alias, _)| Naming::Alias(alias as u16))
}

impl Description {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, fields: Map::new() }
    }

    pub fn of_packet(start: &[u8], version: Version) -> Self {
        let mut reader = Reader::new(start);
        let first = reader.u8().unwrap_or(0);
        let mut description = Self::new(KINDS[usize::from(first >> 4)]);
        let length = reader.varint().unwrap_or(0);
        let missing = length.saturating_sub(reader.rest().len());
        if description.read(first, reader, missing, version).is_err() {
            description.set(if missing > 0 { "truncated" } else { "malformed" }, true);
        }
        description
    }

    pub fn of_connect(connect: &Connect<'_>) -> Self {
        let mut it = Self::new("CONNECT");
        it.set("protocol", connect.peer.version.name());
        it.set("clean_start", connect.clean_start);
        it.set("keep_alive", connect.keep_alive_seconds);
        it.set("has_password", connect.password.is_some());
        if let Some(user) = connect.user_name {
            it.set_text("user", user.as_bytes());
        }
        if connect.peer.version == Version::V5 {
            it.set("session_expiry", connect.session_expiry_seconds);
            it.set("receive_maximum", connect.peer.receive_maximum);
        }
        if let Some(will) = &connect.will {
            it.set_text("will_topic", will.topic);
            it.set("will_qos", will.qos as u8);
            it.set("will_retain", will.retain);
        }
        it
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.fields.insert(name.into(), value.into());
    }

    pub fn set_text(&mut self, name: &str, bytes: &[u8]) {
        let text = self.text(bytes);
        self.set(name, text);
    }

    fn text(&mut self, bytes: &[u8]) -> String {
        String::from_utf8_lossy(self.cut(bytes)).into()
    }

    fn cut<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        if bytes.len() > MAX_BYTES {
            self.set("truncated", true);
        }
        &bytes[..bytes.len().min(MAX_BYTES)]
    }

    /// As text if it is that, and otherwise in hex under another name.
    fn set_binary(&mut self, name: &str, bytes: &[u8]) {
        let start = self.cut(bytes);
        match str::from_utf8(start) {
            Ok(text) => self.set(name, text),
            // The cut has split a character.
            Err(error) if start.len() < bytes.len() && error.error_len().is_none() => {
                self.set_text(name, &start[..error.valid_up_to()]);
            }
            Err(_) => {
                let hex: String = start.iter().map(|byte| format!("{byte:02x}")).collect();
                self.set(&format!("{name}_hex"), hex);
            }
        }
    }

    fn push(&mut self, name: &str, item: String) {
        match self.fields.entry(name).or_insert(Value::Array(Vec::new())) {
            Value::Array(items) if items.len() < MAX_ITEMS => items.push(item.into()),
            _ => self.set("truncated", true),
        }
    }

    /// `missing` bytes of the packet are not in `reader`.
    fn read(
        &mut self,
        first: u8,
        mut reader: Reader<'_>,
        missing: usize,
        version: Version,
    ) -> Result<(), Violation> {
        let reader = &mut reader;
        match self.kind {
            "CONNACK" => {
                self.set("session_present", reader.u8()? != 0);
                self.read_reason(reader, version)?;
            }
            "PUBLISH" => {
                let qos = first >> 1 & 3;
                self.set("qos", qos);
                let flags = [("retain", 1), ("duplicate", 8)].into_iter();
                flags.filter(|(_, bit)| first & bit != 0).for_each(|(it, _)| self.set(it, true));
                self.set_text("topic", reader.binary()?);
                if qos > 0 {
                    self.set("packet_id", reader.u16()?);
                }
                self.read_properties(reader, version)?;
                self.set("payload_size", reader.rest().len() + missing);
                self.set_binary("payload", reader.rest());
            }
            "PUBACK" | "PUBREC" | "PUBREL" | "PUBCOMP" => {
                self.set("packet_id", reader.u16()?);
                self.read_reason(reader, version)?;
            }
            "SUBSCRIBE" | "SUBACK" | "UNSUBSCRIBE" | "UNSUBACK" => {
                self.set("packet_id", reader.u16()?);
                self.read_properties(reader, version)?;
                while !reader.is_empty() {
                    self.read_item(reader)?;
                }
            }
            "DISCONNECT" => self.read_reason(reader, version)?,
            // A CONNECT or an AUTH may hold credentials, and the others hold nothing.
            _ => {}
        }
        Ok(())
    }

    fn read_item(&mut self, reader: &mut Reader<'_>) -> Result<(), Violation> {
        if self.kind.ends_with("ACK") {
            self.push("reasons", format!("{:#04X}", reader.u8()?));
            return Ok(());
        }
        let filter = self.text(reader.binary()?);
        self.push("filters", filter);
        if self.kind == "SUBSCRIBE" {
            self.push("options", format!("{:#04X}", reader.u8()?));
        }
        Ok(())
    }

    /// And the properties behind it. A packet may end before either.
    fn read_reason(&mut self, reader: &mut Reader<'_>, version: Version) -> Result<(), Violation> {
        if let Ok(reason) = reader.u8() {
            self.set("reason", format!("{reason:#04X}"));
        }
        if reader.is_empty() { Ok(()) } else { self.read_properties(reader, version) }
    }

    fn read_properties(
        &mut self,
        reader: &mut Reader<'_>,
        version: Version,
    ) -> Result<(), Violation> {
        for (id, number, bytes) in properties::each(properties::block(reader, version)?) {
            let mut value = Reader::new(bytes);
            match id {
                PAYLOAD_FORMAT => self.set("payload_format", number),
                MESSAGE_EXPIRY => self.set("message_expiry", number),
                SUBSCRIPTION_ID => self.set("subscription_id", number),
                SESSION_EXPIRY => self.set("session_expiry", number),
                SERVER_KEEP_ALIVE => self.set("keep_alive", number),
                RECEIVE_MAXIMUM => self.set("receive_maximum", number),
                TOPIC_ALIAS_MAXIMUM => self.set("topic_alias_maximum", number),
                TOPIC_ALIAS => self.set("topic_alias", number),
                MAXIMUM_PACKET_SIZE => self.set("max_packet_size", number),
                CONTENT_TYPE => self.set_text("content_type", value.binary()?),
                RESPONSE_TOPIC => self.set_text("response_topic", value.binary()?),
                REASON_STRING => self.set_text("reason_string", value.binary()?),
                CORRELATION_DATA => self.set_binary("correlation_data", value.binary()?),
                USER_PROPERTY => {
                    let (name, value) = (self.text(value.binary()?), self.text(value.binary()?));
                    self.push("user_properties", format!("{name}={value}"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(2000))]

        #[test]
        fn any_bytes_can_be_described(first: u8, body in prop::collection::vec(0..40u8, 0..40)) {
            let packet = [&[first, body.len() as u8][..], &body].concat();
            for end in 0..=packet.len() {
                for version in [Version::V311, Version::V5] {
                    Description::of_packet(&packet[..end], version);
                    naming(&packet[..end], version);
                }
            }
        }
    }
}
