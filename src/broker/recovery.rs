//! Bringing back sessions, groups, exchanges and retained messages from the store.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::Broker;
use crate::auth::{AclScope, Auth};
use crate::clock::Time;
use crate::config::Config;
use crate::context::Context;
use crate::group::{Group, GroupRecord};
use crate::outbox::Source;
use crate::protocol::{QoS, RetainHandling, SubscriptionOptions, Violation};
use crate::queue::marks::{self, Progress, Started};
use crate::queue::{Entry, RETAINED_QUEUE, STATE_QUEUE, Saved, StateKind};
use crate::session::{ScanRecord, Session, SessionRecord, Stage, SubscriptionRecord, Turn};
use crate::store::{QueueId, RangeSet, Recovered, Store};
use crate::timer::TimerTask;
use crate::topic::Filter;

struct Recovery {
    broker: Arc<Broker>,
    recovered: Recovered,
    now: Time,
    groups: Vec<(Arc<Group>, Started)>,
    sessions: BTreeMap<QueueId, Revived>,
}

/// A session, and what goes into its outbox once all of that is known.
struct Revived {
    session: Arc<Session>,
    deliveries: Vec<(Entry, Progress, Source)>,
    last_packet_id: u16,
    scans: Vec<ScanRecord>,
}

impl Broker {
    /// The broker that `store` holds, which may be nothing yet.
    pub fn open(
        config: Config,
        store: Arc<Store>,
        mut recovered: Recovered,
        now: Time,
    ) -> io::Result<Arc<Self>> {
        let auth = Auth::load(&config.auth).map_err(io::Error::other)?;
        let broker = Self::new(Context::new(config, store.clone()), auth);
        let mut live =
            |queue| recovered.queues.remove(&queue).map(|it| it.live).unwrap_or_default();
        broker.router.retained.recover(&live(RETAINED_QUEUE))?;
        let (mut records, stored) = (Vec::new(), live(STATE_QUEUE));
        let mut unreadable = stored.clone();
        store.read_all(STATE_QUEUE, &stored, |seq, note, record| {
            unreadable.remove(seq);
            records.push((StateKind::from_note(note), seq, Box::<[u8]>::from(record)));
        })?;
        // Subscriptions need their sessions and groups. Of two records for one, the newer counts.
        records.sort_by_key(|&(kind, seq, _)| (kind == Some(StateKind::Subscription), !seq));

        let mut recovery =
            Recovery { broker, recovered, now, groups: Vec::new(), sessions: BTreeMap::new() };
        for (kind, seq, record) in records {
            let mut saved = Saved::recovered(seq, &record);
            if !recovery.restore(kind, &record, &mut saved)? {
                saved.discard(&mut store.journal());
            }
        }
        if !unreadable.is_empty() {
            recovery.rescue_unclaimed_queues(&unreadable)?;
        }
        Ok(recovery.finish())
    }
}

fn unreadable(error: Violation) -> io::Error {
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
            StateKind::Exchange => self.broker.exchanges.recover(record, saved).map_err(unreadable),
            StateKind::Session => {
                self.restore_session(SessionRecord::decode(record).map_err(unreadable)?, saved)
            }
            StateKind::Subscription => Ok(self.restore_subscription(
                SubscriptionRecord::decode(record).map_err(unreadable)?,
                saved,
            )),
        }
    }

    fn restore_group(&mut self, record: &GroupRecord, saved: &mut Saved) -> io::Result<bool> {
        let groups = &self.broker.router.groups;
        if groups.get(&record.name).is_some() {
            return Ok(false);
        }
        self.groups.push(groups.recover(record, std::mem::take(saved), &mut self.recovered)?);
        Ok(true)
    }

    fn restore_session(
        &mut self,
        record: SessionRecord<'_>,
        saved: &mut Saved,
    ) -> io::Result<bool> {
        let session = self.broker.sessions.get_or_create(record.client_id, &self.broker.services);
        let mut state = session.state.lock();
        if std::mem::replace(&mut state.stage, Stage::Begun) != Stage::New {
            return Ok(false);
        }
        (state.expiry_seconds, state.will, state.saved) =
            (record.expiry_seconds, record.will, std::mem::take(saved));
        (state.offline_since, state.user) = (record.offline_since, record.user.map(Arc::from));
        let mut last_packet_id = 0;
        for &(key, value) in
            self.recovered.queues.get(&record.queue).map_or(&[][..], |it| &it.marks)
        {
            if key == marks::NEXT_PACKET_ID {
                last_packet_id = value as u16;
            } else if let Some(id) = marks::received_packet_id(key) {
                state.received.get_or_insert_default().insert(id);
            }
        }
        drop(state);
        session.with(&self.broker.services, self.now, |turn| turn.renew_permissions());
        let started = session.outbox.lock(self.now).backlog.recover(
            record.queue,
            &mut self.recovered,
            Entry::shed,
        )?;
        let deliveries =
            started.into_iter().map(|(entry, progress)| (entry, progress, Source::OWN)).collect();
        self.broker.services.persistent.fetch_add(1, SeqCst);
        self.sessions.insert(
            record.queue,
            Revived { session, deliveries, last_packet_id, scans: Vec::new() },
        );
        Ok(true)
    }

    fn restore_subscription(&mut self, record: SubscriptionRecord<'_>, saved: &mut Saved) -> bool {
        let (Some(revived), Ok(filter)) =
            (self.sessions.get_mut(&record.session), Filter::parse(record.text))
        else {
            return false;
        };
        revived.session.with(&self.broker.services, self.now, |turn| {
            if turn.state.subscriptions.get(record.text).is_some() {
                return false;
            }
            turn.put_subscription(
                (record.text, record.address),
                filter,
                (record.options, record.id),
                false,
            );
            revived.scans.extend(record.scan);
            let subscription = turn.state.subscriptions.get_mut(record.text);
            subscription.map(|subscription| subscription.saved = std::mem::take(saved)).is_some()
        })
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

    fn finish(mut self) -> Arc<Broker> {
        let (broker, now) = (self.broker, self.now);
        for (group, in_flight) in &mut self.groups {
            for (mut entry, progress) in in_flight.drain(..) {
                let Some(revived) = progress.session.and_then(|id| self.sessions.get_mut(&id))
                else {
                    group.recover_orphan(entry, progress, now);
                    continue;
                };
                let source = revived
                    .session
                    .with(&broker.services, now, |turn| turn.adopt_job(group, &mut entry));
                revived.deliveries.push((entry, progress, source));
            }
        }
        self.groups.iter().for_each(|(group, _)| group.end_recovery(now));
        broker.router.reconfigure_groups(now);
        // Queues that had only spilled, and those of sessions that were half way through ending.
        self.recovered
            .queues
            .keys()
            .for_each(|&queue| broker.context.store.journal().delete_queue(queue));

        for (queue, Revived { session, deliveries, last_packet_id, scans }) in self.sessions {
            session.with(&broker.services, now, |turn| {
                turn.outbox().restore(deliveries, last_packet_id, now);
                turn.restore_scans(scans);
                // When the crash came is not known, and a timer must not fire early.
                if turn.state.offline_since == Time::NEVER {
                    turn.state.offline_since = now;
                    turn.save();
                }
                // Damage has cost it its queue, and its records have to name the new one.
                if session.outbox.admission.durable_id() != Some(queue) {
                    turn.save();
                    let texts =
                        Vec::from_iter(turn.state.subscriptions.iter().map(|it| it.text.clone()));
                    texts.iter().for_each(|text| turn.save_subscription(text));
                }
                turn.run_timers();
            });
        }
        broker.storage_watch.on_timer(now);
        broker
    }
}

impl Turn<'_> {
    /// Gives a QoS 2 job that was in flight back to this session's place in the group.
    fn adopt_job(&mut self, group: &Arc<Group>, entry: &mut Entry) -> Source {
        const UNSUBSCRIBED: SubscriptionOptions = SubscriptionOptions {
            qos: QoS::ExactlyOnce,
            no_local: false,
            retain_as_published: false,
            retain_handling: RetainHandling::Never,
        };
        let existing = self.state.memberships.iter().find(|(_, it)| Arc::ptr_eq(&it.group, group));
        let source = existing.map(|(index, _)| Source(index as u32)).unwrap_or_else(|| {
            self.add_membership((UNSUBSCRIBED, 0), AclScope::Nothing, |spec, _| {
                (group.clone(), group.recover_leaving_member(spec))
            })
        });
        group.recover_job(self.state.memberships[source.0 as usize].member, entry);
        source
    }
}
