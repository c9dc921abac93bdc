//! A packet that is still arriving. Its memory follows the bytes received, never the length claimed.

use std::sync::Arc;
use std::time::Duration;

use crate::budget::Charge;
use crate::clock::Time;
use crate::context::Context;
use crate::protocol::{Frame, Reason, Violation};

/// Up to this size a packet is never turned away for what other clients hold.
const SMALL: usize = 64 << 10;
/// How long a larger one may hold its memory without growing.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Whether a connection may go on holding this much input that it cannot serve yet.
pub(super) fn check_room(context: &Context, bytes: usize) -> Result<(), Violation> {
    if bytes > SMALL && context.input_memory.is_spent() {
        let detail = "packets being received are at limits.max_buffer_memory";
        return Err(Violation::new(Reason::QuotaExceeded, detail));
    }
    Ok(())
}

pub(super) struct Partial {
    context: Arc<Context>,
    bytes: Vec<u8>,
    charge: Charge,
    grown_at: Time,
}

impl Partial {
    pub fn new(context: Arc<Context>, start: &[u8], now: Time) -> Box<Self> {
        let mut partial =
            Self { context, bytes: Vec::new(), charge: Charge::default(), grown_at: now };
        partial.extend(start, Frame::claimed_size(start).ok().flatten().unwrap_or(0));
        Box::new(partial)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Takes what belongs to this packet, or one byte while its size is unknown. Returns the rest.
    pub fn top_up<'a>(&mut self, input: &'a [u8], now: Time) -> Result<&'a [u8], Violation> {
        let size = Frame::claimed_size(&self.bytes)?.unwrap_or(self.bytes.len() + 1);
        let (more, rest) = input.split_at(input.len().min(size - self.bytes.len()));
        let is_finished = self.bytes.len() + more.len() == size;
        if !is_finished {
            check_room(&self.context, self.bytes.len())?;
        }
        self.extend(more, size);
        self.grown_at = now;
        Ok(rest)
    }

    fn extend(&mut self, more: &[u8], claimed_size: usize) {
        let needed = self.bytes.len() + more.len();
        if needed > self.bytes.capacity() {
            // Halves of the whole, so that the last step does not copy nearly all of it again.
            let whole = claimed_size.max(needed);
            let capacity = whole >> (whole / needed).ilog2();
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        self.bytes.extend_from_slice(more);
        self.context.input_memory.set(&mut self.charge, needed);
    }

    pub fn deadline(&self) -> Time {
        if self.bytes.len() > SMALL { self.grown_at + STALL_TIMEOUT } else { Time::NEVER }
    }

    /// The broker has not been reading, so the client is not to blame.
    pub fn excuse(&mut self, now: Time) {
        self.grown_at = now;
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        self.context.input_memory.set(&mut self.charge, 0);
    }
}
