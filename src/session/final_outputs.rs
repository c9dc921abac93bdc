//! The last bytes for connections that have lost the session.

use crate::outbox::Output;

/// Any thread may end a connection, but only its own task can write to it. Its final output waits
/// here until that task notices, while the session may have gone on to another connection.
#[derive(Default)]
pub(super) struct FinalOutputs(Option<Box<ByEpoch>>);

#[derive(Default)]
struct ByEpoch(Vec<(u32, Box<Output>)>);

impl FinalOutputs {
    pub fn put(&mut self, epoch: u32, output: Box<Output>) {
        self.0.get_or_insert_default().0.push((epoch, output));
    }

    pub fn take(&mut self, epoch: u32) -> Option<Box<Output>> {
        let ByEpoch(all) = self.0.as_deref_mut()?;
        let (_, output) = all.swap_remove(all.iter().position(|(owner, _)| *owner == epoch)?);
        self.0.take_if(|all| all.0.is_empty());
        Some(output)
    }
}
