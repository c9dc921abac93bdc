//! A link's first stream. After the greeting it carries signals of one byte.

use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Interval, MissedTickBehavior, interval};

use super::Channel;
use crate::config::Cluster;

pub(super) const BEAT_INTERVAL: Duration = Duration::from_millis(500);

/// An end ignores those that it does not know.
#[derive(Clone, Copy)]
pub(super) enum Signal {
    /// Keeps an idle link from falling silent.
    Beat = 0,
    /// From the leader: a client works in a loop, so batches should not wait.
    Hurry = 1,
}

/// After this, the other end counts as dead.
pub(super) fn max_silence(cluster: &Cluster) -> Duration {
    3 * cluster.election_timeout.max(Duration::from_secs(1))
}

pub(super) fn ticks() -> Interval {
    let mut ticks = interval(BEAT_INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

pub(super) struct Pulse {
    channel: Channel,
    ticks: Interval,
}

impl Pulse {
    pub fn new(channel: Channel) -> Self {
        Self { channel, ticks: ticks() }
    }

    /// Beats, and tells of a hurry. `Ready` once the other end has ended the stream.
    pub fn poll(&mut self, task: &mut Context<'_>, on_hurry: impl FnOnce()) -> Poll<()> {
        while self.ticks.poll_tick(task).is_ready() {
            self.send(Signal::Beat, task);
        }
        let end = self.channel.poll_collect(task);
        if self.channel.unread().contains(&(Signal::Hurry as u8)) {
            on_hurry();
        }
        self.channel.consume(self.channel.unread().len());
        end.map(drop)
    }

    /// A signal for which there is no room is left out.
    pub fn send(&mut self, signal: Signal, task: &mut Context<'_>) {
        if let Poll::Ready(Ok(_)) = self.channel.poll_credit(task) {
            _ = self.channel.send(Bytes::copy_from_slice(&[signal as u8]));
        }
    }

    /// The link is to get no more clients.
    pub fn end(mut self) {
        self.channel.finish();
    }
}
