//! Changes to how a running group behaves: new settings, and being declared or not.

use super::keys::Keys;
use super::picker::Picker;
use super::{Dealer, Group, State};
use crate::clock::Time;
use crate::config::{GroupSettings, Strategy};
use crate::queue::Limit;

impl Dealer {
    pub(super) fn new(strategy: &Strategy) -> Self {
        match strategy {
            Strategy::Hash(key) => Self::ByKey(Box::new(Keys::new(key.clone()))),
            other => Self::ByTurn(Box::new(Picker::new(other.clone(), fastrand::u64(..)))),
        }
    }
}

pub(super) fn backlog_limit(settings: &GroupSettings) -> Limit {
    Limit { max_bytes: settings.max_backlog.unwrap_or(u64::MAX), overflow: settings.overflow }
}

impl Group {
    /// Takes up what the configuration now says. Returns whether the group collects messages,
    /// or `None` if it had already ended.
    pub fn reconfigure(&self, now: Time) -> Option<bool> {
        self.change_if_alive(now, |state| {
            let config = state.context.config();
            state.apply(
                config.group_settings(&self.name.share_name, &self.name.filter).clone(),
                now,
            );
        })
    }

    /// Keeps the group, durably, whatever the configuration says. Returns like `reconfigure`.
    pub fn declare(&self, now: Time) -> Option<bool> {
        self.change_if_alive(now, |state| state.is_declared = true)
    }

    /// Undoes `declare`, and deletes all that the group holds. Returns like `reconfigure`.
    pub fn remove(&self, now: Time) -> Option<bool> {
        self.change_if_alive(now, |state| {
            (state.is_declared, state.is_paused, state.replays_left) = (false, false, 0);
            state.purge();
            state.dead.purge();
        })
    }

    fn change_if_alive(&self, now: Time, change: impl FnOnce(&mut State)) -> Option<bool> {
        self.change(now, |state| {
            if state.is_retired {
                return None;
            }
            let before = (state.is_declared, state.is_paused, state.linger_until);
            change(state);
            if state.is_kept() {
                state.linger_until = Time::NEVER;
                state.make_durable(now);
            }
            state.end_durability_if_unneeded();
            if before != (state.is_declared, state.is_paused, state.linger_until) {
                state.save_again();
            }
            Some(state.collects())
        })
    }
}

impl State {
    pub(super) fn is_kept(&self) -> bool {
        self.settings.keep || self.is_declared
    }

    #[inline]
    pub(super) fn collects(&self) -> bool {
        self.subscribed > 0 || self.is_kept()
    }

    fn apply(&mut self, settings: GroupSettings, now: Time) {
        if settings == self.settings {
            return;
        }
        if settings.strategy != self.settings.strategy {
            self.unpark_all();
            self.dealer = Dealer::new(&settings.strategy);
        }
        self.backlog.set_limit(backlog_limit(&settings));
        for index in self.members.iter().map(|(index, _)| index).collect::<Vec<_>>() {
            let member = &mut self.members[index];
            member.credit.set_limits(member.peer.receive_maximum, settings.prefetch);
            member.next_timeout = now;
            self.refresh(index, now);
        }
        (self.settings, self.members_due) = (settings, now);
    }
}
