//! When a session begins and expires, and when its will is published.

use std::sync::Weak;

use super::Env;
use super::will::Will;
use crate::clock::Time;
use crate::events::Cause;
use crate::timer::{Timer, TimerTask};

/// A session's stage, and the two delays that run while it has no connection: that of its will, and
/// its own expiry. One timer serves both, and the pending tasks that no connection is there to do.
#[derive(Default)]
pub(super) struct Lifetime {
    stage: Stage,
    /// Its user logged in with a password, so the session is abandoned once that user is deleted.
    is_owned_by_password: bool,
    /// How long the session outlives its connection. `u32::MAX` is for ever.
    expiry_seconds: u32,
    /// When the last connection ended. `NEVER` while there is one.
    offline_since: Time,
    /// Why it ended, if that is known.
    left_because: Option<Cause>,
    will: Option<Box<Will>>,
    timer: Timer,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stage {
    /// It is in the registry, but no CONNECT has been accepted for it yet.
    #[default]
    New,
    Begun,
    /// Its subscriptions are being ended. It keeps its client id until that is done.
    Ending,
    /// It has left the registry. Whoever still finds it must look again.
    Ended,
}

impl Lifetime {
    pub fn restored(expiry_seconds: u32, offline_since: Time, will: Option<Will>) -> Self {
        let (will, timer) = (will.map(Box::new), Timer::default());
        Self {
            stage: Stage::Begun,
            is_owned_by_password: false,
            expiry_seconds,
            offline_since,
            left_because: None,
            will,
            timer,
        }
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    pub fn is_owned_by_password(&self) -> bool {
        self.is_owned_by_password
    }

    pub fn set_owned_by_password(&mut self, is_owned_by_password: bool) {
        self.is_owned_by_password = is_owned_by_password;
    }

    pub fn expiry_seconds(&self) -> u32 {
        self.expiry_seconds
    }

    pub fn set_expiry_seconds(&mut self, seconds: u32) {
        self.expiry_seconds = seconds;
    }

    pub fn offline_since(&self) -> Option<Time> {
        Some(self.offline_since).filter(|&since| since != Time::NEVER)
    }

    pub fn will(&self) -> Option<&Will> {
        self.will.as_deref()
    }

    pub fn discard_will(&mut self) {
        self.will = None;
    }

    /// This also cancels a will that is waiting out its delay [MQTT-3.1.3-9].
    pub fn go_online(&mut self, expiry_seconds: u32, will: Option<Will>, env: &Env<'_>) {
        env.context().timers.cancel(&mut self.timer);
        *self = Self::restored(expiry_seconds, Time::NEVER, will);
    }

    pub fn go_offline(&mut self, cause: Cause, now: Time) {
        (self.left_because, self.offline_since) = (Some(cause), now);
    }

    pub fn left_because(&self) -> Option<Cause> {
        self.left_because
    }

    pub fn expires_at(&self) -> Time {
        match self.expiry_seconds {
            u32::MAX => Time::NEVER,
            seconds => self.offline_since.after_seconds(seconds),
        }
    }

    pub fn will_due(&self) -> Time {
        self.will().map_or(Time::NEVER, |will| self.offline_since.after_seconds(will.delay_seconds))
    }

    pub fn publish_will(&mut self, env: &Env<'_>) {
        if let Some(will) = self.will.take() {
            will.publish(env);
        }
    }

    /// Has `task` run when the will is due or the session expires, whichever comes first, or at once
    /// if the session `has_pending_tasks`.
    pub fn set_timer(
        &mut self,
        task: &Weak<impl TimerTask + 'static>,
        has_pending_tasks: bool,
        env: &Env<'_>,
    ) {
        let timers = &env.context().timers;
        let due = if has_pending_tasks { env.now } else { self.expires_at().min(self.will_due()) };
        timers.cancel(&mut self.timer);
        timers.schedule(&mut self.timer, due, task);
    }

    /// Returns false if it had ended already.
    pub fn end(&mut self, env: &Env<'_>) -> bool {
        if matches!(self.stage, Stage::Ending | Stage::Ended) {
            return false;
        }
        self.stage = Stage::Ending;
        // A will does not outwait its session [MQTT-3.1.2-8].
        self.publish_will(env);
        true
    }

    pub fn finish_ending(&mut self, env: &Env<'_>) {
        self.stage = Stage::Ended;
        env.context().timers.cancel(&mut self.timer);
    }
}
