//! Groups that found no room in an outbox, in the order in which they get to try again.

use std::collections::VecDeque;

use super::Source;
use crate::collections::Set;

/// What has to happen before an outbox can take a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// The socket must take some bytes.
    Buffer,
    /// The client must acknowledge something. Receive Maximum covers all of its subscriptions.
    Window,
}

#[derive(Default)]
pub(super) struct Waiters(Option<Box<Lines>>);

#[derive(Default)]
struct Lines {
    for_buffer: VecDeque<Source>,
    for_window: VecDeque<Source>,
    /// Memberships that have ended since the lines were last cleaned.
    departures: usize,
}

impl Waiters {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn push(&mut self, source: Source, need: Need) {
        let lines = self.0.get_or_insert_default();
        match need {
            Need::Buffer => lines.for_buffer.push_back(source),
            Need::Window => lines.for_window.push_back(source),
        }
    }

    /// A membership that has ended may stay in line, which is harmless. But new ones reuse its
    /// `Source`, so repeats are removed now and then, or the lines could grow without limit.
    pub fn remove(&mut self, source: Source) {
        let Some(lines) = &mut self.0 else { return };
        lines.departures += 1;
        if 2 * lines.departures >= lines.for_buffer.len() + lines.for_window.len() {
            lines.departures = 0;
            for line in [&mut lines.for_buffer, &mut lines.for_window] {
                let mut seen = Set::default();
                line.retain(|&waiter| waiter != source && seen.insert(waiter.0));
            }
        }
    }

    /// The next waiter whose need is met, given what the outbox still `lacks`.
    pub fn pop(&mut self, lacks: Option<Need>) -> Option<(Source, Need)> {
        self.0.take_if(|lines| lines.for_buffer.is_empty() && lines.for_window.is_empty());
        let lines = self.0.as_mut().filter(|_| lacks != Some(Need::Buffer))?;
        match lacks.is_none().then(|| lines.for_window.pop_front()).flatten() {
            Some(source) => Some((source, Need::Window)),
            None => lines.for_buffer.pop_front().map(|source| (source, Need::Buffer)),
        }
    }
}
