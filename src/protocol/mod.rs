//! Bytes to packets and back, strictly. No I/O.
//!
//! Decoded packets borrow from the bytes that were read.

mod ack;
mod connect;
pub mod describe;
mod packet;
mod properties;
mod publish;
pub mod reply;
pub mod request;
mod response;
mod subscribe;
mod violation;
mod wire;

pub use ack::{Ack, AckKind, AckReason};
pub use connect::{Connect, Disconnect, Will};
pub use mqttbytes::QoS;
pub use packet::{Frame, Packet};
pub use properties::{
    AddedProperties, claims_utf8, content_type, correlation_data, response_topic, user_properties,
    user_property, without_user_properties,
};
pub use publish::{Part, Publish, PublishHeader, check_topic_name};
pub use response::{Response, ServerLimits, Verdict};
pub use subscribe::{RetainHandling, Subscribe, SubscriptionOptions, Unsubscribe};
pub use violation::{Reason, Violation};
pub use wire::{MAX_PACKET_SIZE, Reader, check_text, put_binary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V31,
    V311,
    V5,
}

impl Version {
    pub fn name(self) -> &'static str {
        match self {
            Self::V31 => "3.1",
            Self::V311 => "3.1.1",
            Self::V5 => "5.0",
        }
    }
}

/// The QoS that two bits stand for.
pub fn qos_from_bits(bits: u8) -> Result<QoS, Violation> {
    match bits & 3 {
        0 => Ok(QoS::AtMostOnce),
        1 => Ok(QoS::AtLeastOnce),
        2 => Ok(QoS::ExactlyOnce),
        _ => Err(Violation::malformed("QoS 3 does not exist")),
    }
}

/// The QoS of a delivery: the lower of the message's and the subscription's [MQTT-3.8.4-8].
pub fn lower_qos(one: QoS, other: QoS) -> QoS {
    if one < other { one } else { other }
}

#[cfg(test)]
mod tests;
