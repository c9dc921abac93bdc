//! Bytes that were read, as packets.

use super::ClientError;
use crate::protocol::{Frame, Reason, Response, Version, Violation};

const READ_SIZE: usize = 64 << 10;
/// A PUBLISH up to its packet id: the fixed header, the longest topic and the id.
const MAX_HEAD_SIZE: usize = 5 + 2 + u16::MAX as usize + 2;
const TOO_LARGE: Violation =
    Violation::new(Reason::PacketTooLarge, "a packet is over the size limit");

/// Holds at most one unfinished packet and one read.
pub struct Incoming {
    version: Version,
    max_packet_size: usize,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    oversized: Option<Oversized>,
    /// SUBACK and UNSUBACK packets taken so far.
    pub(super) replies: u64,
}

/// A PUBLISH that is over the size limit. All but its head is dropped as it comes.
pub struct Oversized {
    head: Vec<u8>,
    bytes_to_come: usize,
}

impl Oversized {
    /// The packet, cut off somewhere after its packet id.
    pub fn frame(&self) -> Frame<'_> {
        let length_width = 1 + self.head[1..].iter().take_while(|&&byte| byte >= 0x80).count();
        Frame { first_byte: self.head[0], body: &self.head[1 + length_width..] }
    }
}

impl Incoming {
    pub(super) fn new(version: Version, max_packet_size: usize) -> Self {
        Self {
            version,
            max_packet_size,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            oversized: None,
            replies: 0,
        }
    }

    /// A DISCONNECT is an error.
    #[inline]
    pub fn next_packet(&mut self) -> Result<Option<Response<'_>>, ClientError> {
        let version = self.version;
        match self.next_frame()?.map(|frame| Response::decode(frame, version)).transpose()? {
            Some(Response::Disconnect(verdict)) => Err(ClientError::Disconnected(verdict)),
            packet => Ok(packet),
        }
    }

    /// The next packet undecoded, for a caller that handles decoding errors itself.
    #[inline]
    pub fn next_frame(&mut self) -> Result<Option<Frame<'_>>, Violation> {
        if let Some(Oversized { bytes_to_come: 0, .. }) = self.oversized {
            return Err(TOO_LARGE);
        }
        let input = &self.buffer[self.start..self.end];
        let Some((frame, rest)) = Frame::split_as(input, self.version)? else { return Ok(None) };
        if input.len() - rest.len() > self.max_packet_size {
            return Ok(None);
        }
        self.start = self.end - rest.len();
        self.replies += u64::from(matches!(frame.first_byte, 0x90 | 0xB0));
        Ok(Some(frame))
    }

    /// Call this after each transfer to skip an oversized PUBLISH. Otherwise `next_frame` fails.
    pub fn take_oversized(&mut self) -> Option<Oversized> {
        self.oversized.take_if(|it| it.bytes_to_come == 0)
    }

    /// Whether all that was read has been taken.
    pub(super) fn is_empty(&self) -> bool {
        self.start == self.end && self.oversized.is_none()
    }

    pub(super) fn has_packet(&mut self) -> Result<bool, Violation> {
        let input = &self.buffer[self.start..self.end];
        let oversized = match &mut self.oversized {
            Some(oversized) => oversized,
            none => match Frame::claimed_size(input)? {
                Some(size) if size > self.max_packet_size => {
                    if !(Frame { first_byte: input[0], body: &[] }).is_publish() {
                        return Err(TOO_LARGE);
                    }
                    none.insert(Oversized { head: Vec::new(), bytes_to_come: size })
                }
                size => return Ok(size.is_some_and(|size| size <= input.len())),
            },
        };
        let count = oversized.bytes_to_come.min(input.len());
        oversized.head.extend(&input[..count.min(MAX_HEAD_SIZE - oversized.head.len())]);
        oversized.bytes_to_come -= count;
        self.start += count;
        Ok(oversized.bytes_to_come == 0)
    }

    /// Where the next read goes. It grows with what has come, not with what a packet claims.
    pub(super) fn room(&mut self) -> &mut [u8] {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            self.buffer.truncate(self.end + READ_SIZE);
            self.buffer.shrink_to(self.end + 4 * READ_SIZE);
        }
        self.buffer.resize(self.end + READ_SIZE, 0);
        &mut self.buffer[self.end..]
    }

    pub(super) fn fill(&mut self, count: usize) {
        self.end += count;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_oversized_publish_is_skipped_in_its_turn_wherever_reads_end() {
        let large = [&[0x32, 0x80, 0x01, 0, 1, b't', 0, 7][..], &[0xD0; 123]].concat();
        let stream = [&[0xD0, 0][..], &large, &large, &[0xD0, 0]].concat();
        for read_size in 1..=stream.len() {
            let (mut incoming, mut seen) = (Incoming::new(Version::V311, 130), Vec::new());
            for read in stream.chunks(read_size) {
                incoming.room()[..read.len()].copy_from_slice(read);
                incoming.fill(read.len());
                while incoming.has_packet().unwrap() {
                    if let Some(oversized) = incoming.take_oversized() {
                        assert!(oversized.frame().body.starts_with(&[0, 1, b't', 0, 7]));
                        seen.push(oversized.frame().first_byte);
                    }
                    while let Some(frame) = incoming.next_frame().unwrap() {
                        seen.push(frame.first_byte);
                    }
                }
            }
            assert_eq!(seen, [0xD0, 0x32, 0x32, 0xD0], "reads of {read_size}");
        }
    }
}
