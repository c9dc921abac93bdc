//! What the standards ask of every packet that a server sends. The client checks each one it reads.

use super::*;

const CONNACK_REASONS: &[u8] = &[
    0, 0x80, 0x81, 0x82, 0x83, 0x84, 0x85, 0x86, 0x87, 0x88, 0x89, 0x8A, 0x8C, 0x90, 0x95, 0x97,
    0x99, 0x9A, 0x9B, 0x9C, 0x9D, 0x9F,
];
const RECEIPT_REASONS: &[u8] = &[0, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99];
const RELEASE_REASONS: &[u8] = &[0, 0x92];
const SUBACK_REASONS: &[u8] = &[0, 1, 2, 0x80, 0x83, 0x87, 0x8F, 0x91, 0x97, 0x9E, 0xA1, 0xA2];
const UNSUBACK_REASONS: &[u8] = &[0, 0x11, 0x80, 0x83, 0x87, 0x8F, 0x91];

#[track_caller]
pub fn check(version: Version, packet: &Packet) {
    let require = |holds: bool, clauses| assert!(holds, "{packet:?} breaks {clauses}");
    let are_among = |reasons: &[u8], known: &[u8]| reasons.iter().all(|it| known.contains(it));
    match packet {
        Packet::ConnAck { session_present, reason, properties } => {
            require(*reason == 0 || !session_present, "[MQTT-3.2.2-6], [MQTT3-3.2.2-4]");
            let known = if version == V5 { CONNACK_REASONS } else { &[0, 1, 2, 3, 4, 5] };
            require(known.contains(reason), "[MQTT-3.2.2-8]");
            require(find!(properties, AuthenticationMethod).is_none(), "[MQTT-4.12.0-6]");
        }
        Packet::Publish(Message { qos: 0, duplicate, .. }) => {
            require(!duplicate, "[MQTT-4.3.1-1], [MQTT3-4.3.1-1]");
        }
        Packet::Publish(message) => require(message.id != 0, "[MQTT-2.2.1-4], [MQTT3-2.3.1-1]"),
        Packet::Step { step: Step::PubAck | Step::PubRec, reason, .. } => {
            require(RECEIPT_REASONS.contains(reason), "[MQTT-3.4.2-1], [MQTT-3.5.2-1]");
        }
        Packet::Step { reason, .. } => {
            require(RELEASE_REASONS.contains(reason), "[MQTT-3.6.2-1], [MQTT-3.7.2-1]");
        }
        Packet::SubAck { reasons, .. } => {
            let known = if version == V5 { SUBACK_REASONS } else { &SUBACK_REASONS[..4] };
            require(are_among(reasons, known), "[MQTT-3.9.3-2], [MQTT3-3.9.3-2]");
        }
        Packet::UnsubAck { reasons, .. } => {
            let known = if version == V5 { UNSUBACK_REASONS } else { &[] };
            require(are_among(reasons, known), "[MQTT-3.11.3-2]");
        }
        Packet::Disconnect { reason, properties } => {
            let is_known =
                matches!(reason, 0 | 0x80..=0x83 | 0x87 | 0x89 | 0x8B..=0x90 | 0x93..=0xA2);
            require(is_known, "[MQTT-3.14.2-1]");
            require(find!(properties, SessionExpiry).is_none(), "[MQTT-3.14.2-2]");
        }
        Packet::PingResp => {}
    }
}
