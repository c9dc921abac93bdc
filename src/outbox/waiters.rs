//! Groups that found no room in an outbox, in the order in which they get to try again.

use std::collections::VecDeque;

use super::{Source, State};
use crate::protocol::QoS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// The socket must take some bytes.
    Buffer,
    /// The client must acknowledge something. Receive Maximum covers all of its subscriptions.
    Window,
}

#[derive(Default)]
pub(super) struct Waiters {
    for_buffer: VecDeque<Source>,
    for_window: VecDeque<Source>,
}

impl State {
    pub fn wait(&mut self, source: Source, need: Need) {
        let waiters = self.waiters.get_or_insert_default();
        match need {
            Need::Buffer => waiters.for_buffer.push_back(source),
            Need::Window => waiters.for_window.push_back(source),
        }
    }

    pub fn stop_waiting(&mut self, source: Source) {
        if let Some(waiters) = &mut self.waiters {
            waiters.for_buffer.retain(|&waiter| waiter != source);
            waiters.for_window.retain(|&waiter| waiter != source);
        }
    }

    /// The next waiter whose need is met.
    pub fn next_waiter(&mut self) -> Option<(Source, Need)> {
        self.waiters.take_if(|all| all.for_buffer.is_empty() && all.for_window.is_empty());
        self.waiters.as_ref()?;
        let lack = self.lacks(QoS::AtLeastOnce);
        let waiters = self.waiters.as_mut().filter(|_| lack != Some(Need::Buffer))?;
        match lack.is_none().then(|| waiters.for_window.pop_front()).flatten() {
            Some(source) => Some((source, Need::Window)),
            None => waiters.for_buffer.pop_front().map(|source| (source, Need::Buffer)),
        }
    }
}
