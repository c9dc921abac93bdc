//! How journalled work reaches the log: at once, or in a cluster by way of the stream.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::committer::Committer;
use super::journal::JournalBuffer;
use super::replica::Pipeline;
use super::volume::Volume;
use crate::clock::Time;

/// The one part of the store that knows whether it is in a cluster.
///
/// Alone, a commit is one step: the committer writes what the journal has. In a cluster it is two:
/// the pipeline takes that for the stream, and the committer writes what the stream has confirmed.
pub struct CommitPath {
    committer: Committer,
    /// Only in a cluster.
    pipeline: Option<Arc<Pipeline>>,
    buffer: Arc<JournalBuffer>,
    volume: Arc<Volume>,
}

impl CommitPath {
    pub fn new(
        committer: Committer,
        pipeline: Option<Arc<Pipeline>>,
        buffer: Arc<JournalBuffer>,
        volume: Arc<Volume>,
    ) -> Self {
        Self { committer, pipeline, buffer, volume }
    }

    /// Where the path ends, either way.
    #[inline]
    pub fn committer(&self) -> &Committer {
        &self.committer
    }

    /// Blocks until the first step can take more.
    pub fn wait_for_room(&self) {
        self.pipeline.iter().for_each(|pipeline| pipeline.wait_for_room());
    }

    /// The first step. If that writes to the log, its outcome goes through `after_write`.
    pub fn commit(
        &self,
        after_write: impl FnOnce(io::Result<()>) -> io::Result<()>,
    ) -> io::Result<()> {
        match &self.pipeline {
            None => after_write(self.committer.commit()),
            Some(pipeline) => pipeline.offer(&self.buffer, &self.volume),
        }
    }

    pub fn has_second_step(&self) -> bool {
        self.pipeline.is_some()
    }

    /// Blocks until the second step has work. Returns false if it never will.
    pub fn wait_for_confirmed(&self) -> bool {
        self.pipeline.as_ref().is_some_and(|pipeline| pipeline.wait_for_confirmed())
    }

    /// The second step, if there is one. Its outcome goes through `after_write`.
    pub fn write_confirmed(
        &self,
        after_write: impl FnOnce(io::Result<()>) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(pipeline) = &self.pipeline else { return Ok(()) };
        after_write(pipeline.write(&self.committer, &self.buffer, &self.volume))
    }

    /// Whether another node may lead the cluster by `now`, or this one is a damaged node of it.
    #[inline]
    pub fn is_in_doubt(&self, now: Time) -> bool {
        self.pipeline.as_ref().is_some_and(|it| !it.has_lease(now) || self.volume.has_damage())
    }

    /// How long the slower step has been at its oldest commit.
    pub fn delay(&self, now: Instant) -> Duration {
        let in_stream = self.pipeline.as_ref().map(|pipeline| pipeline.delay(now));
        self.committer.delay(now).max(in_stream.unwrap_or_default())
    }

    /// Frees the buffers that only make a busy store faster.
    pub fn trim(&self) {
        self.committer.trim();
        self.pipeline.iter().for_each(|pipeline| pipeline.trim());
    }

    /// Ends all waiting for either step.
    pub fn close(&self) {
        self.pipeline.iter().for_each(|pipeline| pipeline.close());
    }
}
