//! Noticing a client that has gone silent.

use std::time::Duration;

use crate::clock::Time;
use crate::protocol::{Reason, Violation};

const SILENT: Violation =
    Violation::new(Reason::KeepAliveTimeout, "nothing came within the keep-alive");

/// When a client that sends nothing is to be disconnected, and why.
#[derive(Clone, Copy)]
pub struct Timeout {
    pub at: Time,
    pub cause: &'static Violation,
}

impl Timeout {
    pub const NONE: Self = Self { at: Time::NEVER, cause: &SILENT };

    pub fn or_sooner(self, at: Time, cause: &'static Violation) -> Self {
        if at < self.at { Self { at, cause } } else { self }
    }
}

pub(super) struct KeepAlive {
    /// 0 turns it off.
    seconds: u16,
    last_heard: Time,
}

impl KeepAlive {
    pub fn new(seconds: u16, now: Time) -> Self {
        Self { seconds, last_heard: now }
    }

    pub fn seconds(&self) -> u16 {
        self.seconds
    }

    /// The client has sent something, or the broker is not reading what it sends.
    #[inline]
    pub fn restart(&mut self, now: Time) {
        self.last_heard = now;
    }

    /// When a silent client will have had one and a half periods [MQTT-3.1.2-22].
    #[inline]
    pub fn timeout(&self) -> Timeout {
        let at = match self.seconds {
            0 => Time::NEVER,
            seconds => self.last_heard + Duration::from_millis(1500) * seconds.into(),
        };
        Timeout { at, cause: &SILENT }
    }
}
