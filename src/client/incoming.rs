//! Bytes that were read, as packets.

use super::ClientError;
use crate::protocol::{Frame, Reason, Response, Version, Violation};

const READ_SIZE: usize = 64 << 10;

/// Holds at most one unfinished packet and one read.
pub struct Incoming {
    version: Version,
    max_packet_size: usize,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl Incoming {
    pub(super) fn new(version: Version, max_packet_size: usize) -> Self {
        Self { version, max_packet_size, buffer: Vec::new(), start: 0, end: 0 }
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

    /// For a caller that has its own way with a packet that does not decode.
    #[inline]
    pub fn next_frame(&mut self) -> Result<Option<Frame<'_>>, Violation> {
        let Some((frame, rest)) = Frame::split(&self.buffer[self.start..self.end])? else {
            return Ok(None);
        };
        self.start = self.end - rest.len();
        Ok(Some(frame))
    }

    pub(super) fn has_packet(&self) -> Result<bool, Violation> {
        match Frame::claimed_size(&self.buffer[self.start..self.end])? {
            Some(size) if size > self.max_packet_size => {
                Err(Violation::new(Reason::PacketTooLarge, "a packet is over the size limit"))
            }
            size => Ok(size.is_some_and(|size| size <= self.end - self.start)),
        }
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
