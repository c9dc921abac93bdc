//! The codec against a second one, rmqtt-codec, and against bytes that no codec would write.

mod bad_input;
mod cases;
mod decoding;
mod encoding;

use bytes::BytesMut;
use rmqtt_codec::{v3, v5};
use tokio_util::codec::{Decoder, Encoder};

use super::{Connect, Frame, Packet, Publish, Version, Violation};

/// A packet as the second codec sees it.
#[derive(Clone, Debug, PartialEq)]
enum Theirs {
    V3(v3::Packet),
    V5(v5::Packet),
}

impl Theirs {
    fn encode(self) -> Vec<u8> {
        let mut out = BytesMut::new();
        match self {
            Self::V3(packet) => v3::Codec::default().encode(packet, &mut out).unwrap(),
            Self::V5(packet) => v5::Codec::default().encode(packet, &mut out).unwrap(),
        }
        // The second codec writes MQTT 3.1's name with 3.1.1's level.
        if out[0] == Connect::FIRST_BYTE
            && let Some(name) = memchr::memmem::find(&out, b"MQIsdp\x04")
        {
            out[name + 6] = 3;
        }
        out.into()
    }

    /// `bytes` must be exactly one packet.
    fn decode(bytes: &[u8], version: Version) -> Self {
        let mut rest = BytesMut::from(bytes);
        let packet = match version {
            Version::V5 => Self::V5(v5::Codec::default().decode(&mut rest).unwrap().unwrap().0),
            _ => Self::V3(v3::Codec::default().decode(&mut rest).unwrap().unwrap().0),
        };
        assert!(rest.is_empty(), "bytes follow the packet");
        packet
    }
}

/// Any packet from a client, as divvy sees it.
#[derive(Debug)]
enum Ours<'a> {
    Connect(Connect<'a>),
    Publish(Publish<'a>),
    Other(Packet<'a>),
}

impl<'a> Ours<'a> {
    fn decode(frame: Frame<'a>, version: Version) -> Result<Self, Violation> {
        match frame.first_byte {
            Connect::FIRST_BYTE => Connect::decode(frame).map(Self::Connect),
            _ if frame.is_publish() => Publish::decode(frame, version, b"").map(Self::Publish),
            _ => Packet::decode(frame, version).map(Self::Other),
        }
    }
}

/// `bytes` must be exactly one packet.
fn whole_frame(bytes: &[u8]) -> Frame<'_> {
    let (frame, rest) = Frame::split(bytes).unwrap().unwrap();
    assert!(rest.is_empty(), "bytes follow the packet");
    frame
}
