//! Groups that found no room in an outbox, in the order in which they get to try again.

use std::collections::VecDeque;

use super::{Source, State};
use crate::collections::Set;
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
    departures: usize,
}

impl State {
    pub fn wait(&mut self, source: Source, need: Need) {
        let waiters = self.waiters.get_or_insert_default();
        match need {
            Need::Buffer => waiters.for_buffer.push_back(source),
            Need::Window => waiters.for_window.push_back(source),
        }
    }

    /// A source that has gone may stay in line, which is harmless. So that its successors do not pile
    /// up behind it, repeats are weeded out now and then.
    pub fn stop_waiting(&mut self, source: Source) {
        let Some(waiters) = &mut self.waiters else { return };
        waiters.departures += 1;
        if 2 * waiters.departures >= waiters.for_buffer.len() + waiters.for_window.len() {
            waiters.departures = 0;
            for line in [&mut waiters.for_buffer, &mut waiters.for_window] {
                let mut seen = Set::default();
                line.retain(|&waiter| waiter != source && seen.insert(waiter.0));
            }
        }
    }

    /// The next waiter whose need is met.
    pub fn next_waiter(&mut self) -> Option<(Source, Need)> {
        self.waiters.take_if(|all| all.for_buffer.is_empty() && all.for_window.is_empty());
        self.waiters.as_ref()?;
        let lack = self.job_lacks(QoS::AtLeastOnce);
        let waiters = self.waiters.as_mut().filter(|_| lack != Some(Need::Buffer))?;
        match lack.is_none().then(|| waiters.for_window.pop_front()).flatten() {
            Some(source) => Some((source, Need::Window)),
            None => waiters.for_buffer.pop_front().map(|source| (source, Need::Buffer)),
        }
    }
}
