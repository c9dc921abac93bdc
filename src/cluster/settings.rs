//! How a node behaves.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use super::Profile;
use crate::store;

#[derive(Clone, Debug)]
pub struct Settings {
    pub profile: Profile,
    pub store: store::Options,
    /// After this long without a record of the leader, a standby challenges it. The leader then has
    /// as long again to append.
    pub election_timeout: Duration,
    /// A leader that cannot commit for this long steps down.
    pub give_up: Duration,
    /// How often a standby that has caught up reads.
    pub poll: Duration,
    /// The stream is trimmed once it exceeds both this and twice the live data.
    pub trim_above: u64,
    /// The most that a record holds besides its header.
    pub record_bytes: usize,
    /// Whether a single broker's data in the folder is to start the cluster.
    pub seed: bool,
    /// Whether a standby starts its store's threads. If not, the driver does their work.
    pub threads: bool,
    /// Tells this run of the node from all others. It also names a cluster that the node founds.
    pub incarnation: u64,
}

impl Settings {
    pub fn new(profile: Profile) -> Self {
        Self {
            profile,
            store: store::Options::default(),
            election_timeout: Duration::from_secs(1),
            give_up: Duration::from_secs(15),
            poll: Duration::from_millis(25),
            trim_above: 1 << 30,
            record_bytes: 1 << 20,
            seed: false,
            threads: true,
            // `RandomState` is keyed by the operating system.
            incarnation: RandomState::new().hash_one(0),
        }
    }

    /// The leader appends at least this often.
    pub(super) fn heartbeat(&self) -> Duration {
        self.election_timeout / 4
    }

    /// For how long after a record was sent no standby can claim, less a margin for their clocks.
    pub(super) fn lease(&self) -> Duration {
        2 * self.election_timeout * 7 / 8
    }

    /// How long a leader waits for an answer. It has to get past a lost one within a challenge.
    pub(super) fn append_timeout(&self) -> Duration {
        self.election_timeout / 2
    }
}
