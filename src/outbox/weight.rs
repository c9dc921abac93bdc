//! What the deliveries in flight to one client take.

use super::Delivery;
use crate::message::Pool;

/// The window's limit keeps every sum far below 2 GiB.
pub(super) struct Weight {
    bytes: u32,
    /// How much less than `bytes` the client is charged, because messages are pooled or not kept.
    discount: i32,
    /// What the budget has yet to be told of pooled messages.
    unsettled: i32,
}

fn discount(size: usize) -> i32 {
    size as i32 - size_of::<Delivery>() as i32
}

impl Weight {
    pub const NONE: Self = Self { bytes: 0, discount: 0, unsettled: 0 };

    pub fn is_settled(&self) -> bool {
        self.unsettled == 0
    }

    /// What counts against the window.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes as usize
    }

    /// What the client itself is charged.
    #[inline]
    pub fn own_memory(&self) -> usize {
        self.bytes.wrapping_add_signed(-self.discount) as usize
    }

    #[inline]
    pub fn take_unsettled(&mut self) -> isize {
        std::mem::take(&mut self.unsettled) as isize
    }

    #[inline(always)]
    pub fn add(&mut self, delivery: &Delivery) {
        if let Some(size) = delivery.unkept_size() {
            self.bytes += size;
            self.discount += discount(size as usize);
        }
        let Some(entry) = &delivery.entry else { return };
        self.bytes += entry.size() as u32;
        if entry.message.is_pooled() {
            self.discount += discount(entry.content().size());
            self.unsettled += entry.message.hold(Pool::Output) as i32;
        }
    }

    #[inline(always)]
    pub fn subtract(&mut self, delivery: &Delivery) {
        if let Some(size) = delivery.unkept_size() {
            self.bytes -= size;
            self.discount -= discount(size as usize);
        }
        let Some(entry) = &delivery.entry else { return };
        self.bytes -= entry.size() as u32;
        if entry.message.is_pooled() {
            self.discount -= discount(entry.content().size());
            self.unsettled += entry.message.let_go(Pool::Output) as i32;
        }
    }
}
