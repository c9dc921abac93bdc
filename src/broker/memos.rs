//! What internal clients remember from one run to the next, such as a bridge's client id.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use crate::lock::Mutex;
use crate::lock::rank::MEMOS;
use crate::protocol::{Reader, Violation, put_binary};
use crate::queue::{Saved, StateKind};
use crate::store::Store;

/// A few bytes under each client's name. It owns their stored records.
pub struct Memos {
    store: Arc<Store>,
    by_name: Mutex<BTreeMap<String, (Vec<u8>, Saved)>, MEMOS>,
}

impl Memos {
    pub(super) fn new(store: Arc<Store>) -> Self {
        Self { store, by_name: Mutex::default() }
    }

    pub fn names(&self) -> Vec<String> {
        self.by_name.lock().keys().cloned().collect()
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        self.by_name.lock().get(name).map(|(memo, _)| memo.clone())
    }

    /// Stores nothing if the memo is as it was.
    pub fn set(&self, name: &str, memo: Vec<u8>) {
        let mut by_name = self.by_name.lock();
        let (current, saved) = by_name.entry(name.into()).or_default();
        if *current != memo {
            let mut record = Vec::new();
            put_binary(&mut record, name.as_bytes());
            record.extend_from_slice(&memo);
            saved.replace(StateKind::Memo, &record, &mut self.store.journal());
            *current = memo;
        }
    }

    /// Takes `saved` and returns true, unless the name has a newer record.
    pub(super) fn recover(&self, record: &[u8], saved: &mut Saved) -> Result<bool, Violation> {
        let name = Reader::new(record).string()?;
        let memo = &record[size_of::<u16>() + name.len()..];
        let mut by_name = self.by_name.lock();
        let Entry::Vacant(place) = by_name.entry(name.into()) else { return Ok(false) };
        place.insert((memo.into(), std::mem::take(saved)));
        Ok(true)
    }
}
