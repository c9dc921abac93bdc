//! The little that a standby follows of MQTT: enough to end a connection in the leader's place.

use smallvec::SmallVec;

use crate::protocol::reply::{self, Peer};
use crate::protocol::{Connect, Frame, Reason, Version, Violation};

const DISCONNECT: u8 = 0xE0;
/// A CONNECT has named its version by now.
const MAX_HEAD_BYTES: usize = 16;
const LEAD_HAS_MOVED: Violation = Violation::new(Reason::ServerShuttingDown, "");

/// Where the packets of one connection begin and end.
#[derive(Default)]
pub(super) struct Packets {
    /// The start of what the client has sent.
    head: SmallVec<[u8; MAX_HEAD_BYTES]>,
    /// How much is left to write of the packets that have been begun.
    unwritten: usize,
    /// The first byte of the last of those.
    last_begun: Option<u8>,
}

impl Packets {
    pub fn note_input(&mut self, input: &[u8]) {
        let room = MAX_HEAD_BYTES - self.head.len();
        self.head.extend_from_slice(&input[..input.len().min(room)]);
    }

    /// Whether the client has begun to speak, and more input might still tell its version.
    pub fn awaits_version(&self) -> bool {
        self.version().is_none() && (1..MAX_HEAD_BYTES).contains(&self.head.len())
    }

    fn version(&self) -> Option<Version> {
        Connect::version(&self.head).filter(|_| self.head[0] == Connect::FIRST_BYTE)
    }

    /// Between packets: begins all those whose fixed header is in `output`, and returns their size.
    pub fn begin(&mut self, output: &[u8]) -> Option<usize> {
        if self.unwritten > 0 {
            return None;
        }
        while let Some(rest) = output.get(self.unwritten..)
            && let Ok(Some(size)) = Frame::claimed_size(rest)
        {
            (self.unwritten, self.last_begun) = (self.unwritten + size, Some(rest[0]));
        }
        (self.unwritten > 0).then_some(self.unwritten)
    }

    /// The part of `output` that belongs to the packets which have been begun.
    pub fn begun<'a>(&self, output: &'a [u8]) -> &'a [u8] {
        &output[..output.len().min(self.unwritten)]
    }

    pub fn note_written(&mut self, count: usize) {
        self.unwritten -= count;
    }

    /// What to tell a client that the leader can no longer serve. Nothing in the middle of a packet.
    pub fn farewell(&self, unavailable: &'static str) -> Vec<u8> {
        let mut packet = Vec::new();
        let Some(peer) = self.version().map(Peer::new).filter(|_| self.unwritten == 0) else {
            return packet;
        };
        // That leaves out the reason string, which might exceed the size that its CONNECT has set.
        let terse = Peer { max_packet_size: 0, ..peer };
        match self.last_begun {
            None => {
                let cause = Violation::new(Reason::ServerUnavailable, unavailable);
                reply::refusal(&mut packet, peer, cause);
            }
            Some(DISCONNECT) => {}
            Some(_) => reply::disconnect(&mut packet, terse, LEAD_HAS_MOVED),
        }
        packet
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The farewell after the client's `input`, and the leader's `output` in pieces of `step` bytes.
    fn farewell_after(input: &[u8], output: &[u8], step: usize) -> Vec<u8> {
        let (mut packets, mut unread, mut written) =
            (Packets::default(), Vec::<u8>::new(), Vec::new());
        input.chunks(step).for_each(|piece| packets.note_input(piece));
        for piece in output.chunks(step) {
            unread.extend(piece);
            loop {
                packets.begin(&unread);
                let count @ 1.. = packets.begun(&unread).len() else { break };
                written.extend(unread.drain(..count));
                packets.note_written(count);
            }
        }
        assert_eq!([written, unread].concat(), output);
        packets.farewell("no")
    }

    #[test]
    fn a_farewell_fits_what_the_client_has_been_told_wherever_the_bytes_are_cut() {
        let (v5, v3) = (b"\x10\x0d\0\x04MQTT\x05\x02\0\0\0\0\0", b"\x10\x0c\0\x04MQTT\x04\x02");
        let publish = [&b"\x30\x80\x01"[..], &[0xE0; 128]].concat();
        let served = [&b"\x20\x03\0\0\0"[..], &publish].concat();
        for step in 1..=served.len() {
            assert_eq!(farewell_after(v5, &served, step), [0xE0, 2, 0x8B, 0]);
            assert_eq!(farewell_after(v5, &served[..100], step), b"");
            assert_eq!(farewell_after(v5, &[&served[..], b"\xE0\0"].concat(), step), b"");
            assert_eq!(farewell_after(v5, &[], step)[2..4], [0, 0x88]);
            assert_eq!(farewell_after(v3, &[], step), [0x20, 2, 0, 3]);
            assert_eq!(farewell_after(v3, b"\x20\x02\0\0", step), b"");
            assert_eq!(farewell_after(b"GET / HTTP/1.1\r\n\r\n", &[], step), b"");
        }
    }
}
