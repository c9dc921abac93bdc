//! Members come and go, and a group begins and ends with them.

use super::credit::Credit;
use super::member::Member;
use super::{Group, MemberId, MemberSpec, State};
use crate::clock::Time;
use crate::config::GroupSettings;
use crate::outbox::Need;
use crate::protocol::reply::Peer;

/// What came of a member's leaving.
pub struct Departure {
    /// It has no jobs to answer for, so its id is no longer valid.
    pub is_complete: bool,
    /// The group has other members, or is kept.
    pub group_collects: bool,
}

impl Group {
    /// Adds a member, which is offline until told otherwise. `None` if the group has just ended.
    pub(super) fn join(&self, spec: MemberSpec, now: Time) -> Option<MemberId> {
        self.change(now, |state| {
            if state.is_retired {
                return None;
            }
            state.subscribed += 1;
            state.persistent += usize::from(spec.is_persistent);
            if std::mem::replace(&mut state.linger_until, Time::NEVER) != Time::NEVER {
                state.save_again();
            }
            if spec.is_persistent {
                state.make_durable(now);
            }
            let index = state.members.insert(Member::new(spec));
            state.refresh(index, now);
            Some(MemberId(index))
        })
    }

    /// The session has subscribed again, with these options.
    pub fn resubscribe(&self, MemberId(index): MemberId, spec: MemberSpec, now: Time) {
        self.change_member(index, now, |member, _| member.spec = spec);
    }

    /// From now on the member is dealt at most `count` messages.
    pub fn set_count(&self, MemberId(index): MemberId, count: Option<u64>, now: Time) {
        self.change_member(index, now, |member, _| member.still_wanted = count.unwrap_or(u64::MAX));
    }

    /// The member has a new connection, or with `None`, none any more.
    pub fn set_connection(&self, MemberId(index): MemberId, peer: Option<Peer>, now: Time) {
        self.change_member(index, now, |member, settings| {
            member.set_online(peer.is_some(), now);
            if let Some(peer) = peer {
                (member.peer, member.credit) = (peer, Credit::default());
                member.credit.set_limits(peer.receive_maximum, settings.prefetch);
            }
        });
    }

    /// The member's outbox has the room that it was waiting for.
    pub fn resume(&self, MemberId(index): MemberId, need: Need, now: Time) {
        self.change(now, |state| {
            *state.members[index].awaits(need) = false;
            state.refresh(index, now);
        });
    }

    fn change_member(
        &self,
        index: usize,
        now: Time,
        change: impl FnOnce(&mut Member, &GroupSettings),
    ) {
        self.change(now, |state| {
            change(&mut state.members[index], &state.settings);
            state.note_change_of_members(now);
            state.refresh(index, now);
        });
    }

    /// The member gets nothing new. Its jobs in flight stay with it until it answers.
    pub fn leave(&self, MemberId(index): MemberId, now: Time) -> Departure {
        self.change(now, |state| {
            state.members[index].is_leaving = true;
            state.subscribed -= 1;
            state.persistent -= usize::from(state.members[index].spec.is_persistent);
            state.end_durability_if_unneeded();
            state.note_change_of_members(now);
            state.refresh(index, now);
            Departure { is_complete: state.remove_if_done(index), group_collects: state.collects() }
        })
    }
}

impl State {
    pub(super) fn remove_if_done(&mut self, index: usize) -> bool {
        let member = &self.members[index];
        let is_done = member.is_leaving && member.in_flight == 0 && member.overdue == 0;
        if is_done {
            self.members.remove(index);
        }
        is_done
    }

    /// For a group that no longer collects. Returns whether nothing is left of it.
    #[cold]
    pub(super) fn linger_or_retire(&mut self, now: Time) -> bool {
        if self.members.is_empty() && self.waiting() == 0 && self.dead.is_empty() {
            self.retire();
        } else if self.linger_until == Time::NEVER {
            self.linger_until = now + self.settings.linger;
            self.save_again();
        }
        self.is_retired
    }

    fn retire(&mut self) {
        if std::mem::replace(&mut self.is_retired, true) {
            return;
        }
        if self.saved.exists() {
            self.saved.discard(&mut self.context.store.journal());
        }
        self.backlog.destroy();
        self.dead.destroy();
        self.context.timers.cancel(&mut self.timer);
        if let Some(table) = self.table.upgrade() {
            table.remove(&self.name);
        }
    }
}
