//! A group in the store: making it durable, and bringing it back after a restart.

use std::convert::identity;
use std::io;

use super::member::Member;
use super::{Group, GroupName, MemberId, MemberSpec, State};
use crate::clock::Time;
use crate::protocol::{QoS, Reader, Violation, put_binary};
use crate::queue::marks::{Progress, Started};
use crate::queue::{self, Cause, Entry, Saved, StateKind};
use crate::store::{QueueId, Recovered};

/// docs/storage.md describes the stored form.
pub struct GroupRecord {
    pub name: GroupName,
    backlog: QueueId,
    dead: QueueId,
    linger_until: Time,
    flags: u8,
}

const DECLARED: u8 = 0x01;
const PAUSED: u8 = 0x02;

impl GroupRecord {
    /// A declared group whose backlog is this queue.
    pub fn for_unclaimed(backlog: QueueId) -> Self {
        let name = GroupName::new("$queue", &format!("$recovered/{}", backlog.0));
        Self { name, backlog, dead: QueueId::default(), linger_until: Time::NEVER, flags: DECLARED }
    }

    fn encode(&self) -> Vec<u8> {
        let mut record =
            [self.backlog.0, self.dead.0, self.linger_until.0].map(u64::to_be_bytes).concat();
        record.push(self.flags);
        put_binary(&mut record, self.name.share_name.as_bytes());
        put_binary(&mut record, self.name.filter.as_bytes());
        record
    }

    pub fn decode(record: &[u8]) -> Result<Self, Violation> {
        let mut reader = Reader::new(record);
        Ok(Self {
            backlog: QueueId(reader.u64()?),
            dead: QueueId(reader.u64()?),
            linger_until: Time(reader.u64()?),
            flags: reader.u8()?,
            name: GroupName::new(reader.string()?, reader.string()?),
        })
    }
}

impl State {
    /// Stores all that the group holds, oldest first.
    pub(super) fn make_durable(&mut self, now: Time) {
        if self.backlog.admission().is_durable() {
            return;
        }
        self.store_taken(now);
        self.backlog.make_durable();
        self.dead.make_durable();
        self.save();
    }

    /// Stores what has left the backlog and could come back to it.
    pub(super) fn store_taken(&mut self, now: Time) {
        for (_, member) in self.members.iter().filter(|(_, member)| member.in_flight > 0) {
            member.spec.outbox.lock(now).store_jobs(member.spec.source, &self.backlog);
        }
        self.parked.entries_mut().for_each(|entry| self.backlog.store(entry));
    }

    /// What is stored stays, and so the group's record and its dead letters do too.
    pub(super) fn end_durability_if_unneeded(&mut self) {
        if self.persistent == 0 && !self.is_kept() {
            self.backlog.end_durability();
        }
    }

    pub(super) fn save_again(&mut self) {
        if self.saved.exists() {
            self.save();
        }
    }

    fn save(&mut self) {
        let (backlog, dead) =
            (self.backlog.admission().store_id(), self.dead.admission().store_id());
        let Some((backlog, dead)) = backlog.zip(dead) else { return };
        let (name, linger_until) = (self.name.clone(), self.linger_until);
        let flags =
            if self.is_declared { DECLARED } else { 0 } | if self.is_paused { PAUSED } else { 0 };
        let record = GroupRecord { name, backlog, dead, linger_until, flags }.encode();
        self.saved.replace(StateKind::Group, &record, &mut self.context.store.journal());
    }
}

impl Group {
    /// Takes the group's queues out of `recovered`. Returns its QoS 2 jobs that were in flight.
    /// The group does not end before [`Group::end_recovery`].
    pub(super) fn recover(
        &self,
        record: &GroupRecord,
        saved: Saved,
        recovered: &mut Recovered,
    ) -> io::Result<Started> {
        let state = &mut *self.state.lock();
        (state.saved, state.linger_until, state.subscribed) = (saved, record.linger_until, 1);
        (state.is_declared, state.is_paused) =
            (record.flags & DECLARED != 0, record.flags & PAUSED != 0);
        state.dead.recover(record.dead, recovered, identity)?;
        let started = state.backlog.recover(record.backlog, recovered, identity)?;
        // A queue that was missing has been made anew.
        let queues = [&state.backlog, &state.dead].map(|queue| queue.admission().store_id());
        if queues != [Some(record.backlog), Some(record.dead)] {
            state.save();
        }
        let (in_flight, returned): (Vec<_>, _) =
            started.into_iter().partition(|(_, progress)| progress.packet_id != 0);
        returned.into_iter().rev().for_each(|(entry, _)| state.backlog.push_front(entry));
        Ok(in_flight)
    }

    pub fn end_recovery(&self, now: Time) {
        self.change(now, |state| {
            state.subscribed -= 1;
            state.members.iter_mut().for_each(|(_, member)| member.set_online(false, now));
            state.end_durability_if_unneeded();
        });
    }

    /// A member for a session that had unsubscribed and still has jobs to answer for.
    pub fn recover_leaving_member(&self, spec: MemberSpec) -> MemberId {
        MemberId(self.state.lock().members.insert(Member { is_leaving: true, ..Member::new(spec) }))
    }

    /// Notes that a member has this QoS 2 job in flight, and sets the options for sending it again.
    pub fn recover_job(&self, MemberId(index): MemberId, entry: &mut Entry) {
        let state = &mut *self.state.lock();
        let (member, attempt) = (&mut state.members[index], entry.options.attempt);
        entry.options = member.options(entry.content());
        (entry.options.qos, entry.options.attempt) = (QoS::ExactlyOnce, attempt);
        member.in_flight += 1;
        state.in_flight += 1;
        if let Some(keys) = state.dealer.keys() {
            keys.sent(keys.key_of(entry.content()), index, QoS::ExactlyOnce);
        }
    }

    /// A QoS 2 job whose member's session did not outlast the restart [MQTT-4.8.2-5].
    pub fn recover_orphan(&self, entry: Entry, progress: Progress, now: Time) {
        let state = &mut *self.state.lock();
        if progress.is_received {
            queue::release(&state.context.store, [&entry]);
        } else {
            state.bury(entry, Cause::SessionEnded, None, now);
        }
    }
}
