//! Bytes on their way to one socket.

use std::io::IoSlice;

use bytes::Buf;

use super::shared_parts::{SharedPart, SharedParts};
use super::stored::Progress;
use crate::message::{Content, LARGE_SIZE, Message};
use crate::protocol::{Frame, Part, PublishHeader};
use crate::store::Ticket;

/// Whole packets. The small parts of a message are copied in; large ones are shared and written vectored.
#[derive(Default)]
pub struct Output {
    pub(super) bytes: Vec<u8>,
    pub(super) shared: SharedParts,
    shared_bytes_left: usize,
    bytes_written: usize,
    /// How much of the first shared part has been written.
    part_written: usize,
    pub(super) gate: Ticket,
    /// What the store has yet to be told of its packets. That is done before the outbox is unlocked.
    pub(super) unsaved: Vec<Progress>,
}

impl Output {
    pub fn from_bytes(bytes: Vec<u8>) -> Box<Self> {
        Box::new(Self { bytes, ..Self::default() })
    }

    /// None of it may be written before the store has synced this far. `Client` sees to that.
    #[inline]
    pub(crate) fn gate(&self) -> Ticket {
        self.gate
    }

    /// `None` if it shares a part.
    pub(super) fn into_bytes(self) -> Option<Vec<u8>> {
        self.shared.all().is_empty().then_some(self.bytes)
    }

    /// `share` gives the message that the header and the content are of.
    #[inline(always)]
    pub(super) fn write_publish(
        &mut self,
        header: PublishHeader<'_>,
        content: Content<'_>,
        share: impl FnOnce() -> Message,
    ) {
        const { assert!(LARGE_SIZE.is_power_of_two()) };
        if header.topic.len() | header.properties.len() | header.payload_size >= LARGE_SIZE {
            self.write_large_publish(header, &share());
        } else if !header.encode_around(content.bytes(), &mut self.bytes) {
            header.encode(&mut self.bytes);
            self.bytes.extend_from_slice(content.payload());
        }
    }

    #[inline(never)]
    fn write_large_publish(&mut self, header: PublishHeader<'_>, message: &Message) {
        let mut put = |out: &mut Vec<u8>, part, bytes: &[u8]| {
            if bytes.len() < LARGE_SIZE {
                return out.extend_from_slice(bytes);
            }
            self.shared_bytes_left += bytes.len();
            self.shared.push(SharedPart { offset: out.len(), message: message.clone(), part });
        };
        header.encode_with(&mut self.bytes, &mut put);
        put(&mut self.bytes, Part::Payload, message.content().payload());
    }

    /// Shows `visit` each packet, or at least its first `most` bytes.
    pub fn for_each_packet(&self, most: usize, mut visit: impl FnMut(&[u8])) {
        // The start of a packet that lies in several chunks, and what is passed over of its end.
        let (mut start, mut skip) = (Vec::new(), 0);
        for mut chunk in self.chunks() {
            while !chunk.is_empty() {
                let size = |bytes: &[u8]| Frame::claimed_size(bytes).ok().flatten();
                let taken = if skip > 0 {
                    let taken = chunk.len().min(skip);
                    skip -= taken;
                    taken
                } else if start.is_empty()
                    && let Some(packet) = size(chunk).and_then(|size| chunk.get(..size))
                {
                    visit(packet);
                    packet.len()
                } else {
                    let wanted = size(&start).map_or(1, |size| size.min(most) - start.len());
                    let taken = chunk.len().min(wanted);
                    start.extend_from_slice(&chunk[..taken]);
                    if let Some(size) = size(&start).filter(|&size| size.min(most) == start.len()) {
                        visit(&start);
                        skip = size - start.len();
                        start.clear();
                    }
                    taken
                };
                chunk = &chunk[taken..];
            }
        }
    }

    /// What is left to write, in order.
    fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        let (mut start, mut skip) = (self.bytes_written, self.part_written);
        let parts = self.shared.all().iter().map(|part| (part.offset, part.bytes()));
        let pairs = parts.chain([(self.bytes.len(), &[][..])]).flat_map(move |(at, part)| {
            let pair = [&self.bytes[start..at], &part[skip..]];
            (start, skip) = (at, 0);
            pair
        });
        pairs.filter(|chunk| !chunk.is_empty())
    }
}

impl Buf for Output {
    #[inline]
    fn remaining(&self) -> usize {
        self.bytes.len() - self.bytes_written + self.shared_bytes_left
    }

    fn chunk(&self) -> &[u8] {
        self.chunks().next().unwrap_or_default()
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        slices
            .iter_mut()
            .zip(self.chunks())
            .map(|(slice, chunk)| *slice = IoSlice::new(chunk))
            .count()
    }

    fn advance(&mut self, mut count: usize) {
        while let Some(part) = self.shared.all().front() {
            let of_bytes = count.min(part.offset - self.bytes_written);
            let part_left = part.bytes().len() - self.part_written;
            let of_part = (count - of_bytes).min(part_left);
            self.bytes_written += of_bytes;
            self.part_written += of_part;
            self.shared_bytes_left -= of_part;
            count -= of_bytes + of_part;
            if of_part < part_left {
                return;
            }
            self.shared.pop();
            self.part_written = 0;
        }
        self.bytes_written += count;
    }
}
