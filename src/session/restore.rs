//! Putting a session together again from what the store holds.

use std::io;
use std::sync::Arc;

use super::inbound::Inbound;
use super::lifetime::{Lifetime, Stage};
use super::{LockedSession, Services, Session, SessionRecord, SubscriptionRecord, WillRecord};
use crate::clock::Time;
use crate::events::Cause;
use crate::group::Group;
use crate::outbox::Source;
use crate::queue::marks::{self, DeliveryMark};
use crate::queue::{Entry, Saved};
use crate::router::RetainedScan;
use crate::store::{QueueId, Recovered};

/// A session during recovery. Its deliveries and scans are in several records and queues, so they
/// are collected here, and put in order once all are known.
pub struct Restoring {
    session: Arc<Session>,
    services: Arc<Services>,
    now: Time,
    /// The queue that its records name.
    queue: QueueId,
    deliveries: Vec<(Entry, DeliveryMark, Source)>,
    last_packet_id: u16,
    /// Each with the last seq of the backlog that comes before it.
    scans: Vec<(u64, RetainedScan)>,
}

impl Restoring {
    /// Takes `saved`, unless the session has been restored from a newer record.
    pub fn begin(
        session: Arc<Session>,
        record: SessionRecord<'_>,
        saved: &mut Saved,
        recovered: &mut Recovered,
        services: &Arc<Services>,
        now: Time,
    ) -> io::Result<Option<Self>> {
        let marks = recovered.queues.get(&record.queue).map_or(&[][..], |queue| &queue.marks);
        let last_packet_id = marks.iter().rfind(|(key, _)| *key == marks::NEXT_PACKET_ID);
        let last_packet_id = last_packet_id.map_or(0, |&(_, id)| id as u16);
        let is_new = session.with(services, now, |LockedSession { env, state, itself }| {
            if state.lifetime.stage() != Stage::New {
                return false;
            }
            let offline_since = record.offline_since.unwrap_or(Time::NEVER);
            state.lifetime = Lifetime::restored(record.expiry_seconds, offline_since, record.will);
            state.lifetime.set_owned_by_password(record.is_owned_by_password);
            if let Some((address, cause)) = record.last_connection {
                env.account().begin_connection(address);
                cause.inspect(|&cause| state.lifetime.go_offline(cause, offline_since));
            }
            (state.inbound, state.saved) = (Inbound::restored(marks), std::mem::take(saved));
            env.account().set_user(record.user.map(Arc::from));
            env.account().set_login_acl(record.login_acl, &services.auth());
            services.owners.add(env.account().user(), itself);
            state.outbound.renew_permissions(env);
            true
        });
        if !is_new {
            return Ok(None);
        }
        let queue = record.queue;
        let started = session.outbox.lock(now).backlog.recover(queue, recovered, Entry::shed)?;
        let deliveries =
            started.into_iter().map(|(entry, progress)| (entry, progress, Source::OWN)).collect();
        services.count_persistent(session.outbox.account.user_id(), 1);
        let (services, scans) = (services.clone(), Vec::new());
        Ok(Some(Self { session, services, now, queue, deliveries, last_packet_id, scans }))
    }

    /// Takes `saved` and returns true, unless the filter has a newer record.
    pub fn add_subscription(&mut self, record: &SubscriptionRecord<'_>, saved: &mut Saved) -> bool {
        let is_added = self.session.with(&self.services, self.now, |session| {
            session.state.outbound.restore_subscription(record, saved, &session.env)
        });
        if let Some(scan) = record.scan.filter(|_| is_added) {
            self.scans.push((scan.last_seq, RetainedScan::resumed(record.text, scan.bookmark)));
        }
        is_added
    }

    /// Takes a group's QoS 2 job that was in flight to this session.
    pub fn add_job(&mut self, group: &Arc<Group>, mut entry: Entry, progress: DeliveryMark) {
        let source = self.session.with(&self.services, self.now, |session| {
            session.state.outbound.restore_job(group, &mut entry, &session.env)
        });
        self.deliveries.push((entry, progress, source));
    }

    pub fn finish(self) {
        self.session.with(&self.services, self.now, |session| {
            session.env.lock_outbox().restore(self.deliveries, self.last_packet_id, self.now);
            session.state.outbound.restore_scans(self.scans, &session.env);
            // When the crash came is not known, and a timer must not fire early.
            if session.state.lifetime.offline_since().is_none() {
                session.state.lifetime.go_offline(Cause::Crash, self.now);
                session.save();
            }
            // Damage has cost it its queue, and its records have to name the new one.
            if session.env.stored_queue() != Some(self.queue) {
                session.save();
                session.state.outbound.save_all(&session.env);
            }
            session.env.tell_store_if_offline(true);
            session.run_timers();
        });
    }
}

/// For a client that was connected at a crash. Its session ended then, so no delay is left.
pub fn publish_stored_will(record: WillRecord<'_>, services: &Arc<Services>, now: Time) {
    // It is in no registry, and only lends the will its client's permissions.
    Session::new(services, record.client_id.into()).with(services, now, |session| {
        session.env.account().set_user(record.user.map(Arc::from));
        session.env.account().set_login_acl(record.login_acl, &services.auth());
        session.env.account().renew_permissions(&services.auth());
        record.will.publish(&session.env);
    });
}
