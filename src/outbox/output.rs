//! Bytes on their way to one socket.

use std::io::IoSlice;

use bytes::Buf;

use super::payloads::Payloads;
use crate::message::Message;
use crate::store::Ticket;

/// Whole packets. Small payloads are copied in; large ones are shared and written vectored.
#[derive(Default)]
pub struct Output {
    pub(super) bytes: Vec<u8>,
    pub(super) shared: Payloads,
    shared_bytes_left: usize,
    bytes_written: usize,
    /// How much of the first shared payload has been written.
    payload_written: usize,
    pub(super) gate: Ticket,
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

    /// `None` if it shares a payload.
    pub(super) fn into_bytes(self) -> Option<Vec<u8>> {
        self.shared.all().is_empty().then_some(self.bytes)
    }

    pub(super) fn share_payload(&mut self, message: Message) {
        self.shared_bytes_left += message.content().payload().len();
        self.shared.push(self.bytes.len(), message);
    }

    /// What is left to write, in order.
    fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        let (mut start, mut skip) = (self.bytes_written, self.payload_written);
        let payloads =
            self.shared.all().iter().map(|(at, message)| (*at, message.content().payload()));
        let pairs = payloads.chain([(self.bytes.len(), &[][..])]).flat_map(move |(at, payload)| {
            let pair = [&self.bytes[start..at], &payload[skip..]];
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
        while let Some((at, message)) = self.shared.all().front() {
            let of_bytes = count.min(at - self.bytes_written);
            let payload_left = message.content().payload().len() - self.payload_written;
            let of_payload = (count - of_bytes).min(payload_left);
            self.bytes_written += of_bytes;
            self.payload_written += of_payload;
            self.shared_bytes_left -= of_payload;
            count -= of_bytes + of_payload;
            if of_payload < payload_left {
                return;
            }
            self.shared.pop();
            self.payload_written = 0;
        }
        self.bytes_written += count;
    }
}
