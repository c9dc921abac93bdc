//! Declared exchanges. They only decide what a `$address/` subscription stands for when it is
//! made, so no publish looks at them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use crate::context::Context;
use crate::group::{GroupName, Groups};
use crate::lock::Mutex;
use crate::lock::rank::EXCHANGES;
use crate::protocol::{Reader, Violation, put_binary};
use crate::queue::{Saved, StateKind};
use crate::topic::{Declaration, ExchangeType, queue_filter};

const MAX_EXCHANGES: usize = 100_000;
const MAX_NAME_BYTES: usize = 1024;

/// The exchanges by name, which is one level of a topic. It owns their stored records.
/// Operators and subscribing sessions lock it, and only the store is locked under it.
pub struct Exchanges {
    context: Arc<Context>,
    /// A name cannot be both an exchange and a queue.
    groups: Arc<Groups>,
    declared: Mutex<BTreeMap<Box<str>, (ExchangeType, Saved)>, EXCHANGES>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DeclareError {
    #[error("the name of an exchange takes 1 to {MAX_NAME_BYTES} bytes")]
    BadName,
    #[error("the name is that of a queue")]
    IsQueue,
    #[error("the name is that of a {0} exchange; remove that first")]
    HasOtherType(ExchangeType),
    #[error("there are {MAX_EXCHANGES} exchanges already")]
    TooMany,
}

impl Exchanges {
    pub fn new(context: Arc<Context>, groups: Arc<Groups>) -> Self {
        Self { context, groups, declared: Mutex::default() }
    }

    /// What the name is declared as, if anything.
    pub fn declaration(&self, name: &str) -> Option<Declaration> {
        if self.has_queue(name) {
            return Some(Declaration::Queue);
        }
        self.declared.lock().get(name).map(|&(kind, _)| Declaration::Exchange(kind))
    }

    /// Does nothing if the exchange is there already.
    pub fn declare(&self, name: &str, kind: ExchangeType) -> Result<(), DeclareError> {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(DeclareError::BadName);
        } else if self.has_queue(name) {
            return Err(DeclareError::IsQueue);
        }
        self.add(name, kind)
    }

    fn has_queue(&self, name: &str) -> bool {
        let group = self.groups.get(&GroupName::new("$queue", &queue_filter(name)));
        group.map(|group| group.report()).is_some_and(|it| it.is_declared || it.settings.keep)
    }

    pub fn count(&self) -> usize {
        self.declared.lock().len()
    }

    pub fn all(&self) -> Vec<(Box<str>, ExchangeType)> {
        self.declared.lock().iter().map(|(name, &(kind, _))| (name.clone(), kind)).collect()
    }

    fn add(&self, name: &str, kind: ExchangeType) -> Result<(), DeclareError> {
        let mut declared = self.declared.lock();
        match declared.get(name) {
            Some(&(old, _)) if old == kind => return Ok(()),
            Some(&(old, _)) => return Err(DeclareError::HasOtherType(old)),
            None if declared.len() >= MAX_EXCHANGES => return Err(DeclareError::TooMany),
            None => {}
        }
        let (mut record, mut saved) = (vec![kind as u8], Saved::default());
        put_binary(&mut record, name.as_bytes());
        saved.replace(StateKind::Exchange, &record, &mut self.context.store.journal());
        declared.insert(name.into(), (kind, saved));
        Ok(())
    }

    /// Returns the type that the exchange had, if there was one.
    pub fn remove(&self, name: &str) -> Option<ExchangeType> {
        let mut declared = self.declared.lock();
        let (kind, mut saved) = declared.remove(name)?;
        saved.discard(&mut self.context.store.journal());
        Some(kind)
    }

    /// Takes `saved` and returns true, unless the name has a newer record.
    pub fn recover(&self, record: &[u8], saved: &mut Saved) -> Result<bool, Violation> {
        let mut reader = Reader::new(record);
        let number = reader.u8()?;
        let kind = ExchangeType::ALL.into_iter().find(|&kind| kind as u8 == number);
        let kind = kind.ok_or(Violation::malformed("an exchange's type is unknown"))?;
        let mut declared = self.declared.lock();
        let Entry::Vacant(place) = declared.entry(reader.string()?.into()) else {
            return Ok(false);
        };
        place.insert((kind, std::mem::take(saved)));
        Ok(true)
    }
}
