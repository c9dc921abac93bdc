//! The large payloads of one output, which it shares with other holders.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::budget::Budget;
use crate::message::{Message, Pool};

/// Each payload, and the offset in the output's bytes at which it belongs. They stay charged until
/// they are written or dropped, which the connection's task does without the outbox's lock.
#[derive(Default)]
pub(super) struct Payloads {
    all: VecDeque<(usize, Message)>,
    /// How many at the front are charged, and to what.
    charged: usize,
    budget: Option<Arc<Budget>>,
}

impl Payloads {
    #[inline]
    pub fn all(&self) -> &VecDeque<(usize, Message)> {
        &self.all
    }

    pub fn push(&mut self, offset: usize, message: Message) {
        self.all.push_back((offset, message));
    }

    /// Charges those that were pushed since the last call.
    #[inline]
    pub fn charge(&mut self, budget: &Arc<Budget>) {
        if self.charged < self.all.len() {
            let bytes = self.all.range(self.charged..).map(|(_, it)| it.hold(Pool::Output)).sum();
            self.budget.get_or_insert_with(|| budget.clone()).add(bytes);
            self.charged = self.all.len();
        }
    }

    pub fn pop(&mut self) {
        if let Some((_, message)) = self.all.pop_front()
            && let Some(budget) = self.budget.as_ref().filter(|_| self.charged > 0)
        {
            budget.add(message.let_go(Pool::Output));
            self.charged -= 1;
        }
    }
}

impl Drop for Payloads {
    #[inline]
    fn drop(&mut self) {
        (0..self.charged).for_each(|_| self.pop());
    }
}
