//! Input that has arrived whole, and waits for a later turn.

use std::sync::Arc;

use crate::budget::Charge;
use crate::context::Context;

/// Bytes that are taken from the front. They count as input memory until all are dropped.
pub struct Unread {
    context: Arc<Context>,
    bytes: Vec<u8>,
    taken: usize,
    charge: Charge,
}

impl Unread {
    pub fn new(context: &Arc<Context>, bytes: &[u8]) -> Self {
        let (context, charge) = (context.clone(), Charge::default());
        let mut unread = Self { context, bytes: Vec::new(), taken: 0, charge };
        unread.extend(bytes);
        unread
    }

    pub fn extend(&mut self, more: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.taken));
        self.bytes.extend_from_slice(more);
        self.context.input_memory.set(&mut self.charge, self.bytes.len());
    }

    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    /// Takes all but the last `length` bytes, or puts back what was taken.
    pub fn set_rest(&mut self, length: usize) {
        self.taken = self.bytes.len() - length;
    }

    /// Puts back all that was taken since it last grew.
    pub fn rewind(&mut self) {
        self.taken = 0;
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        self.context.input_memory.set(&mut self.charge, 0);
    }
}
