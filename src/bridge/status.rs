//! What an operator sees of a bridge.

use std::fmt::Display;
use std::time::Duration;

use parking_lot::Mutex;

use crate::clock::Time;
use crate::config::Bridge;

/// Something that goes wrong with every message or attempt is logged this often.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkState {
    /// The first attempt is under way.
    Connecting,
    Connected,
    /// It has been lost, or could not be made. The bridge keeps trying.
    Disconnected,
}

/// The counts are since the bridge was started or changed.
#[derive(Clone, Debug)]
pub struct BridgeReport {
    pub name: String,
    pub url: String,
    pub state: LinkState,
    pub since: Time,
    pub last_error: Option<(Time, String)>,
    pub connections: u64,
    /// Messages that the remote broker has accepted, or was sent at QoS 0.
    pub sent: u64,
    /// Messages that were passed on to the local broker.
    pub received: u64,
}

pub(super) struct Status(Mutex<Logged>);

struct Logged {
    report: BridgeReport,
    quiet_until: Time,
}

impl Status {
    pub fn new(settings: &Bridge, now: Time) -> Self {
        let report = BridgeReport {
            name: settings.name.clone(),
            url: settings.url.to_string(),
            state: LinkState::Connecting,
            since: now,
            last_error: None,
            connections: 0,
            sent: 0,
            received: 0,
        };
        Self(Mutex::new(Logged { report, quiet_until: Time::ZERO }))
    }

    pub fn report(&self) -> BridgeReport {
        self.0.lock().report.clone()
    }

    pub fn connected(&self, now: Time) {
        let Logged { report, quiet_until } = &mut *self.0.lock();
        (report.state, report.since, *quiet_until) = (LinkState::Connected, now, Time::ZERO);
        report.connections += 1;
        tracing::info!(bridge = report.name, url = report.url, "a bridge has connected");
    }

    pub fn disconnected(&self, cause: impl Display, now: Time) {
        let mut logged = self.0.lock();
        let Logged { report, quiet_until } = &mut *logged;
        if std::mem::replace(&mut report.state, LinkState::Disconnected) != report.state {
            (report.since, *quiet_until) = (now, Time::ZERO);
        }
        logged.note("a bridge is not connected", cause, now);
    }

    /// For trouble that leaves the link up.
    pub fn complain(&self, cause: impl Display, now: Time) {
        self.0.lock().note("a bridge has a problem", cause, now);
    }

    /// Always logged: it takes several links, and the last error will be the hang-up itself.
    pub fn give_up(&self, topic: impl Display) {
        let bridge = &self.0.lock().report.name;
        tracing::warn!(bridge, %topic, "the remote keeps hanging up on a message: a dead letter");
    }

    pub fn count(&self, sent: u64, received: u64) {
        let report = &mut self.0.lock().report;
        (report.sent, report.received) = (report.sent + sent, report.received + received);
    }
}

impl Logged {
    fn note(&mut self, what: &str, cause: impl Display, now: Time) {
        let cause = cause.to_string();
        if self.quiet_until <= now {
            self.quiet_until = now + LOG_INTERVAL;
            tracing::warn!(bridge = self.report.name, url = self.report.url, cause, "{what}");
        }
        self.report.last_error = Some((now, cause));
    }
}
