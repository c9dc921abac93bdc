//! A seed's configuration file.

use std::time::Duration;

use fastrand::Rng;

use crate::support::seconds;

pub const GROUPS: [&str; 2] = ["workers", "audit"];
pub const ACK_TIMEOUT: Duration = seconds(10);
pub const LINGER: Duration = seconds(8);
pub const HOLD_TIMEOUT: Duration = seconds(3);
const STRATEGIES: [&str; 5] = ["least_loaded", "round_robin", "random", "hash", "sticky"];
/// A quarter of it is the store's reserve.
pub const AMPLE_STORE: u64 = 2 << 20;

pub struct Settings {
    pub groups: [GroupSettings; 2],
    /// Whether queues may have small limits.
    pub is_tight: bool,
    /// Whether the store or its disk may fill up.
    pub may_fill: bool,
    pub max_size: u64,
    /// `None` while the limits are lifted.
    session_overflow: Option<&'static str>,
}

pub struct GroupSettings {
    pub strategy: &'static str,
    pub prefetch: Option<usize>,
    pub is_kept: bool,
    pub is_durable: bool,
    /// Every wait is as long as the first, so that all events fall on whole seconds.
    pub retry_delay: Duration,
    pub retries_refusals: bool,
    /// It may then stop collecting while it lingers.
    pub may_lack_room: bool,
    max_attempts: u16,
    max_backlog: Option<usize>,
}

impl Settings {
    pub fn new(random: &mut Rng) -> Self {
        let mut group = || GroupSettings {
            strategy: STRATEGIES[random.usize(..STRATEGIES.len())],
            prefetch: None,
            is_kept: random.bool(),
            is_durable: true,
            retry_delay: seconds([0, 2, 4][random.usize(..3)]),
            retries_refusals: random.u8(..3) == 0,
            may_lack_room: false,
            max_attempts: random.u16(3..6),
            max_backlog: None,
        };
        let mut settings = Self {
            groups: [group(), group()],
            is_tight: random.u8(..3) == 0,
            may_fill: random.u8(..3) == 0,
            max_size: AMPLE_STORE,
            session_overflow: None,
        };
        settings.vary(random);
        settings
    }

    pub fn vary(&mut self, random: &mut Rng) {
        let may_lack_room = self.may_lack_room();
        for group in &mut self.groups {
            group.may_lack_room = may_lack_room;
            group.prefetch = random.bool().then(|| random.usize(1..6));
            group.is_kept ^= random.u8(..4) == 0;
            group.is_durable = random.u8(..6) > 0;
            group.max_backlog = (self.is_tight && random.bool()).then(|| random.usize(500..4000));
        }
        let overflow = [None, Some("refuse"), Some("end_session")][random.usize(..3)];
        self.session_overflow = overflow.filter(|_| self.is_tight);
    }

    pub fn lift_limits(&mut self) {
        (self.max_size, self.session_overflow) = (AMPLE_STORE, None);
        self.groups.iter_mut().for_each(|group| group.max_backlog = None);
    }

    /// Whether a publish may ever be held or refused, or a will find no room.
    pub fn may_lack_room(&self) -> bool {
        self.is_tight || self.may_fill
    }

    pub fn file(&self) -> String {
        let (hold, ack) = (HOLD_TIMEOUT.as_secs(), ACK_TIMEOUT.as_secs());
        let mut file = format!("storage.max_size = '{}B'\n[limits]\n", self.max_size);
        file += &format!("hold_timeout = '{hold}s'\n");
        file += &match self.session_overflow {
            Some(overflow) => format!(
                "max_retained_size = '2kB'\n[sessions]\nmax_backlog = '3kB'\noverflow = '{overflow}'\n"
            ),
            None => "[sessions]\nmax_backlog = '1GB'\n".into(),
        };
        for (name, group) in GROUPS.iter().zip(&self.groups) {
            let (linger, delay) = (LINGER.as_secs(), group.retry_delay.as_secs());
            let refusal = if group.retries_refusals { "retry" } else { "dead_letter" };
            file += &format!(
                "[[group]]\nname = '{name}'\nfilter = 'jobs/#'\nkeep = {}\nstrategy = '{}'\n\
                 ack_timeout = '{ack}s'\nlinger = '{linger}s'\nmax_attempts = {}\ndurable = {}\n\
                 retry_delay = '{delay}s'\nmax_retry_delay = '{delay}s'\non_refusal = '{refusal}'\n",
                group.is_kept, group.strategy, group.max_attempts, group.is_durable
            );
            file.extend(group.prefetch.map(|count| format!("prefetch = {count}\n")));
            file.extend(group.max_backlog.map(|bytes| format!("max_backlog = '{bytes}B'\n")));
        }
        file
    }
}
