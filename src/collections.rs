//! Hash tables for keys that clients choose.

use std::hash::{BuildHasher, BuildHasherDefault, Hash};

use hashbrown::HashTable;

/// Seeded at random once per process, so a table spends no memory on a seed of its own.
pub type Seeded = BuildHasherDefault<ahash::AHasher>;
pub type Map<K, V> = std::collections::HashMap<K, V, Seeded>;
pub type Set<K> = std::collections::HashSet<K, Seeded>;

/// A value that holds its own key.
pub trait Keyed {
    type Key<'a>: Hash + Copy
    where
        Self: 'a;

    fn key(&self) -> Self::Key<'_>;
    fn has_key(&self, key: Self::Key<'_>) -> bool;
}

fn hash(key: impl Hash) -> u64 {
    Seeded::default().hash_one(key)
}

/// A set that needs no table for one value. Most trie levels have one child, most filters one
/// subscriber, and most clients one subscription.
#[derive(Default)]
pub enum SmallSet<T> {
    #[default]
    Empty,
    One(T),
    Many(Box<HashTable<T>>),
}

impl<T: Keyed> SmallSet<T> {
    pub fn len(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::One(_) => 1,
            Self::Many(table) => table.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    #[inline]
    pub fn get(&self, key: T::Key<'_>) -> Option<&T> {
        match self {
            Self::Empty => None,
            Self::One(value) => value.has_key(key).then_some(value),
            Self::Many(table) => table.find(hash(key), |value| value.has_key(key)),
        }
    }

    /// The value that most likely has this key. No value is looked into.
    #[inline]
    pub fn guess(&self, key: T::Key<'_>) -> Option<&T> {
        match self {
            Self::Empty => None,
            Self::One(value) => Some(value),
            Self::Many(table) => table.find(hash(key), |_| true),
        }
    }

    pub fn get_mut(&mut self, key: T::Key<'_>) -> Option<&mut T> {
        match self {
            Self::Empty => None,
            Self::One(value) => value.has_key(key).then_some(value),
            Self::Many(table) => table.find_mut(hash(key), |value| value.has_key(key)),
        }
    }

    /// Adds a value, in place of the one with the same key, which is returned.
    pub fn insert(&mut self, value: T) -> Option<T> {
        if let Some(old) = self.get_mut(value.key()) {
            return Some(std::mem::replace(old, value));
        }
        let add = |table: &mut HashTable<T>, value: T| {
            table.insert_unique(hash(value.key()), value, |value| hash(value.key()));
        };
        *self = match std::mem::take(self) {
            Self::Empty => Self::One(value),
            Self::One(first) => {
                let mut table = Box::default();
                add(&mut table, first);
                add(&mut table, value);
                Self::Many(table)
            }
            Self::Many(mut table) => {
                add(&mut table, value);
                Self::Many(table)
            }
        };
        None
    }

    pub fn remove(&mut self, key: T::Key<'_>) -> Option<T> {
        let Self::Many(table) = self else {
            self.get(key)?;
            return std::mem::take(self).into_values().next();
        };
        let (value, _) = table.find_entry(hash(key), |value| value.has_key(key)).ok()?.remove();
        if table.is_empty() {
            *self = Self::Empty;
        } else if table.len() < table.capacity() / 8 {
            table.shrink_to_fit(|value| hash(value.key()));
        }
        Some(value)
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let (one, many) = match self {
            Self::Empty => (None, None),
            Self::One(value) => (Some(value), None),
            Self::Many(table) => (None, Some(table.iter())),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        let (one, many) = match self {
            Self::Empty => (None, None),
            Self::One(value) => (Some(value), None),
            Self::Many(table) => (None, Some(*table)),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }
}
