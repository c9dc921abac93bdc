//! The large topics, properties and payloads of one output, which it shares with other holders.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::budget::Budget;
use crate::message::{Message, Pool};
use crate::protocol::Part;

pub(super) struct SharedPart {
    /// Where it belongs in the output's own bytes.
    pub offset: usize,
    pub message: Message,
    pub part: Part,
}

impl SharedPart {
    pub fn bytes(&self) -> &[u8] {
        let content = self.message.content();
        match self.part {
            Part::Topic => content.topic(),
            Part::Properties => content.properties(),
            Part::Payload => content.payload(),
        }
    }
}

/// They stay charged until they are written or dropped, which the connection's task does without
/// the outbox's lock.
#[derive(Default)]
pub(super) struct SharedParts {
    all: VecDeque<SharedPart>,
    /// How many at the front are charged, and to what.
    charged: usize,
    budget: Option<Arc<Budget>>,
}

impl SharedParts {
    #[inline]
    pub fn all(&self) -> &VecDeque<SharedPart> {
        &self.all
    }

    pub fn push(&mut self, part: SharedPart) {
        self.all.push_back(part);
    }

    /// Charges those that were pushed since the last call.
    #[inline]
    pub fn charge(&mut self, budget: &Arc<Budget>) {
        if self.charged < self.all.len() {
            let bytes =
                self.all.range(self.charged..).map(|it| it.message.hold(Pool::Output)).sum();
            self.budget.get_or_insert_with(|| budget.clone()).add(bytes);
            self.charged = self.all.len();
        }
    }

    pub fn pop(&mut self) {
        if let Some(SharedPart { message, .. }) = self.all.pop_front()
            && let Some(budget) = self.budget.as_ref().filter(|_| self.charged > 0)
        {
            budget.add(message.let_go(Pool::Output));
            self.charged -= 1;
        }
    }
}

impl Drop for SharedParts {
    #[inline]
    fn drop(&mut self) {
        (0..self.charged).for_each(|_| self.pop());
    }
}
