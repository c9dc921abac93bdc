//! Messages that an operator has counted, and may go on to delete or replay.
//!
//! More can arrive between the question and the answer. A change that names a selection leaves
//! those alone.

use std::any::Any;
use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;

use super::error::ApiError;
use super::model::Selected;
use crate::clock::Time;

const MAX_COUNT: usize = 16;
const LIFETIME: Duration = Duration::from_secs(600);

/// Oldest first.
#[derive(Default)]
pub struct Selections(Mutex<VecDeque<Selection>>);

struct Selection {
    id: String,
    expires_at: Time,
    /// Each kind of list has its own way to say which messages.
    messages: Box<dyn Any + Send>,
}

impl Selections {
    pub fn add(&self, messages: impl Any + Send, count: u64, now: Time) -> Selected {
        let id = format!("{:016x}", fastrand::u64(..));
        let mut all = self.0.lock();
        if all.len() == MAX_COUNT {
            all.pop_front();
        }
        let (expires_at, messages) = (now + LIFETIME, Box::new(messages));
        all.push_back(Selection { id: id.clone(), expires_at, messages });
        Selected { selection: id, count }
    }

    /// A selection serves for one change.
    pub fn take<T: Any>(&self, id: &str) -> Result<T, ApiError> {
        let mut all = self.0.lock();
        let index = all.iter().position(|it| it.id == id && it.messages.is::<T>());
        let messages = index.and_then(|index| all.remove(index)?.messages.downcast().ok());
        messages.map(|it| *it).ok_or_else(|| {
            ApiError::conflict("the selection has been used or has expired; make a new one")
        })
    }

    pub fn expire(&self, now: Time) {
        self.0.lock().retain(|selection| selection.expires_at > now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selection_is_lost_to_use_to_age_and_to_newer_ones() {
        let selections = Selections::default();
        let add = |number: usize| selections.add(number, 0, Time(number as u64)).selection;
        let ids: Vec<_> = (0..=MAX_COUNT).map(add).collect();
        let take = |index: usize| selections.take::<usize>(&ids[index]).ok();
        assert_eq!([take(0), take(1), take(1)], [None, Some(1), None]);
        selections.expire(Time(2) + LIFETIME);
        assert!(selections.take::<String>(&ids[3]).is_err());
        assert_eq!([take(2), take(3)], [None, Some(3)]);
    }
}
