//! The names of the nodes that carry clients to this broker.

use std::num::NonZeroU16;
use std::sync::Arc;

use parking_lot::RwLock;

/// A name is kept for as long as the broker runs, also once its node has gone.
const MAX_NODES: usize = 4096;

/// Stands for a node's name, in less room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(NonZeroU16);

/// Nothing is locked under its lock.
#[derive(Default)]
pub struct NodeNames(RwLock<Vec<Arc<str>>>);

impl NodeNames {
    /// The same for the same name. `None` if the name is new and there is no room.
    pub fn id(&self, name: &str) -> Option<NodeId> {
        let mut names = self.0.write();
        let index = names.iter().position(|known| **known == *name).unwrap_or(names.len());
        if index == names.len() && index < MAX_NODES {
            names.push(name.into());
        }
        names.get(index).and(NonZeroU16::new(index as u16 + 1)).map(NodeId)
    }

    pub fn name(&self, id: Option<NodeId>) -> Option<Arc<str>> {
        let index = usize::from(id?.0.get()) - 1;
        self.0.read().get(index).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_takes_no_new_name_and_keeps_the_old() {
        let names = NodeNames::default();
        let ids: Vec<_> = (0..MAX_NODES).map(|number| names.id(&number.to_string())).collect();
        assert_eq!(names.id("new"), None);
        assert_eq!(names.id("7"), ids[7]);
        assert_eq!(names.name(ids[MAX_NODES - 1]).as_deref(), Some("4095"));
    }
}
