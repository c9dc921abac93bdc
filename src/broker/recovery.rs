//! Bringing back sessions, groups, exchanges and retained messages from the store.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::access::Found;
use super::{AdminTokens, Broker};
use crate::auth::Auth;
use crate::clock::{Clock, Time};
use crate::config::Config;
use crate::context::Context;
use crate::group::{Group, GroupRecord, ReaderRecord};
use crate::protocol::Violation;
use crate::queue::marks::Started;
use crate::queue::{RETAINED_QUEUE, STATE_QUEUE, Saved, StateKind};
use crate::session::{
    Restoring, SessionRecord, SubscriptionRecord, WillRecord, publish_stored_will,
};
use crate::shared_bodies::SHARED_QUEUE;
use crate::store::{QueueId, RangeSet, Recovered, Store};
use crate::timer::TimerTask;

/// Hands each stored record to its owner, and deletes what no owner claims. It runs before any
/// other thread has the broker.
struct Recovery {
    broker: Arc<Broker>,
    recovered: Recovered,
    now: Time,
    groups: Vec<(Arc<Group>, Started)>,
    groups_by_backlog: BTreeMap<QueueId, Arc<Group>>,
    sessions: BTreeMap<QueueId, Restoring>,
    /// Records, newest first. They wait until their subscribers are back.
    wills: Vec<(Box<[u8]>, Saved)>,
}

impl Broker {
    /// The broker that `store` holds, which may be nothing yet.
    pub fn open(
        config: Config,
        store: Arc<Store>,
        mut recovered: Recovered,
        clock: impl Into<Clock>,
    ) -> io::Result<Arc<Self>> {
        let clock = clock.into();
        let now = clock.started_at();
        let Found { users, bans, tokens } = Found::read(&store, &mut recovered)?;
        let auth = Auth::load(&config.auth).and_then(|auth| auth.with_users(users.into()));
        let (auth, tokens) =
            (auth.map_err(io::Error::other)?, AdminTokens::new(store.clone(), tokens));
        let broker = Self::new(Context::new(config, store.clone(), clock), auth, tokens);
        broker.bans().recover(bans, now);
        broker.schedule.recover(&mut recovered, now);
        broker.services.presence.recover(&recovered);
        let mut live =
            |queue| recovered.queues.remove(&queue).map(|it| it.live).unwrap_or_default();
        broker.router.retained.recover(&live(RETAINED_QUEUE))?;
        let _until_claimed = broker.context.shared_bodies.recover(&live(SHARED_QUEUE));
        let (mut records, stored) = (Vec::new(), live(STATE_QUEUE));
        let mut unreadable = stored.clone();
        store.read_all(STATE_QUEUE, &stored, |seq, note, record| {
            unreadable.remove(seq);
            records.push((StateKind::from_note(note), seq, Box::<[u8]>::from(record)));
        })?;
        // Readers need their groups, and subscriptions need all the rest. Of two records for one,
        // the newer counts.
        records.sort_by_key(|&(kind, seq, _)| {
            (kind == Some(StateKind::Subscription), kind == Some(StateKind::Reader), !seq)
        });

        let (groups, groups_by_backlog, sessions, wills) = Default::default();
        let mut recovery =
            Recovery { broker, recovered, now, groups, groups_by_backlog, sessions, wills };
        for (kind, seq, record) in records {
            let mut saved = Saved::recovered(seq, &record);
            if !recovery.restore(kind, &record, &mut saved)? {
                saved.discard(&mut store.journal());
            }
        }
        if !unreadable.is_empty() {
            recovery.rescue_unclaimed_queues(&unreadable)?;
        }
        recovery.finish()
    }
}

pub(super) fn unreadable(error: Violation) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("a stored record is unreadable: {}", error.detail),
    )
}

impl Recovery {
    /// Takes `saved` and returns true, unless the record is outdated or its owner is gone.
    fn restore(
        &mut self,
        kind: Option<StateKind>,
        record: &[u8],
        saved: &mut Saved,
    ) -> io::Result<bool> {
        match kind.ok_or(Violation::malformed("its kind is unknown")).map_err(unreadable)? {
            StateKind::Group => {
                self.restore_group(&GroupRecord::decode(record).map_err(unreadable)?, saved)
            }
            StateKind::Reader => {
                let record = ReaderRecord::decode(record).map_err(unreadable)?;
                let group = self.groups_by_backlog.get(&record.backlog);
                Ok(group.is_some_and(|group| group.recover_reader(record, saved, self.now)))
            }
            StateKind::Exchange => self.broker.exchanges.recover(record, saved).map_err(unreadable),
            StateKind::Memo => self.broker.memos.recover(record, saved).map_err(unreadable),
            StateKind::Session => {
                self.restore_session(SessionRecord::decode(record).map_err(unreadable)?, saved)
            }
            StateKind::Will => {
                self.wills.push((record.into(), std::mem::take(saved)));
                Ok(true)
            }
            StateKind::Subscription => {
                let record = SubscriptionRecord::decode(record).map_err(unreadable)?;
                let session = self.sessions.get_mut(&record.session);
                Ok(session.is_some_and(|session| session.add_subscription(&record, saved)))
            }
        }
    }

    fn restore_group(&mut self, record: &GroupRecord, saved: &mut Saved) -> io::Result<bool> {
        let groups = &self.broker.router.groups;
        if groups.get(&record.name).is_some() {
            return Ok(false);
        }
        let (group, in_flight) =
            groups.recover(record, std::mem::take(saved), &mut self.recovered)?;
        self.groups_by_backlog.extend(group.admission.store_id().map(|id| (id, group.clone())));
        self.groups.push((group, in_flight));
        Ok(true)
    }

    fn restore_session(
        &mut self,
        record: SessionRecord<'_>,
        saved: &mut Saved,
    ) -> io::Result<bool> {
        let session = self.broker.sessions.get_or_create(record.client_id, &self.broker.services);
        let (queue, services) = (record.queue, &self.broker.services);
        let restoring =
            Restoring::begin(session, record, saved, &mut self.recovered, services, self.now)?;
        Ok(restoring.map(|restoring| self.sessions.insert(queue, restoring)).is_some())
    }

    /// With records lost to damage, a queue that no one claims may be all that is left of a session
    /// or a group. Each becomes a group of its own, for an operator to drain or remove.
    fn rescue_unclaimed_queues(&mut self, lost_records: &RangeSet) -> io::Result<()> {
        tracing::error!(
            count = lost_records.len(),
            "sessions, subscriptions or declarations were lost to damage"
        );
        let unclaimed = self.recovered.queues.iter().filter(|(_, queue)| !queue.live.is_empty());
        for (id, messages) in
            unclaimed.map(|(&id, queue)| (id, queue.live.len())).collect::<Vec<_>>()
        {
            let record = GroupRecord::for_unclaimed(id);
            tracing::error!(group = ?record.name, messages, "a backlog has lost its owner, and is now this group");
            self.restore_group(&record, &mut Saved::default())?;
        }
        let mut journal = self.broker.context.store.journal();
        lost_records.ranges().for_each(|seqs| journal.release_range(STATE_QUEUE, seqs, 0));
        Ok(())
    }

    fn finish(mut self) -> io::Result<Arc<Broker>> {
        let (broker, now) = (self.broker, self.now);
        for (group, in_flight) in &mut self.groups {
            for (entry, progress) in in_flight.drain(..) {
                match progress.session.and_then(|id| self.sessions.get_mut(&id)) {
                    Some(session) => session.add_job(group, entry, progress),
                    None => group.recover_orphan(entry, progress, now),
                }
            }
        }
        self.groups.iter().for_each(|(group, _)| group.end_recovery(now));
        broker.router.reconfigure_groups(now);
        // Queues that had only spilled, and those of sessions that were half way through ending.
        self.recovered
            .queues
            .keys()
            .for_each(|&queue| broker.context.store.journal().delete_queue(queue));

        self.sessions.into_values().for_each(Restoring::finish);
        broker.services.presence.announce_start(now);
        for (record, mut saved) in self.wills.into_iter().rev() {
            let record = WillRecord::decode(&record).map_err(unreadable)?;
            publish_stored_will(record, &broker.services, now);
            saved.discard(&mut broker.context.store.journal());
        }
        broker.storage_watch.on_timer(now);
        broker.key_watch.on_timer(now);
        Ok(broker)
    }
}
