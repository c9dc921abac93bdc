//! Fills a data folder with what mosquitto.db holds, through the types that own each record.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::io::{Read, Seek};
use std::sync::Arc;

use super::database::{Contents, Delivery, MessageNumber, Messages, Session, Stage, StoredMessage};
use super::report::{Loss, Report};
use super::settings::Carried;
use super::{ImportError, Progress};
use crate::auth::{Auth, ClientKind, may_publish};
use crate::broker::Broker;
use crate::clock::{Time, WallTime};
use crate::config::{Config, INTERNAL_CLIENT_PREFIX};
use crate::connection::InternalClient;
use crate::message::{Envelope, Publication, PublisherId};
use crate::protocol::QoS;
use crate::queue::{DeliveryOptions, ENTRY_OVERHEAD, Place, RETAINED_QUEUE, marks};
use crate::session::{SessionRecord, SubscriptionRecord};
use crate::store::{Folder, Options, Placement, QueueId, Store};
use crate::topic::{Filter, MATCH_PREFIX};

/// How much waits in memory for a commit.
const COMMIT_BYTES: usize = 4 << 20;
/// What a queue's copy of a message is taken to add to a commit.
const COPY_BYTES: usize = 32;
/// As many as a session may have in flight.
const MAX_IN_FLIGHT: usize = 1 << 15;

pub(super) struct Writer<'a, F> {
    messages: Messages<F>,
    config: &'a Config,
    carried: &'a Carried,
    report: &'a mut Report,
    progress: Progress<'a>,
    /// A new store's timeline is the wall clock.
    now: Time,
    uncommitted: usize,
    /// Of the retained messages and the deliveries.
    done: u64,
    total: u64,
}

/// A session's queue as it is being filled.
struct Filling<'a> {
    queue: QueueId,
    rest: &'a [(MessageNumber, Delivery)],
    in_flight: BTreeSet<u16>,
    bytes: u64,
}

impl<'a, F: Read + Seek> Writer<'a, F> {
    pub fn new(
        messages: Messages<F>,
        (config, carried): (&'a Config, &'a Carried),
        report: &'a mut Report,
        progress: Progress<'a>,
    ) -> Self {
        let now = Time(WallTime::now().0);
        Self { messages, config, carried, report, progress, now, uncommitted: 0, done: 0, total: 0 }
    }

    pub fn write(mut self, mut contents: Contents) -> Result<(), ImportError> {
        let mut unreleased = Vec::new();
        let mut bridges = Vec::new();
        for (client_id, name) in &self.carried.bridge_sessions {
            let Some(mut session) = contents.sessions.remove(&**client_id) else { continue };
            unreleased.extend(take_unreleased(&mut session).into_iter().map(|(number, _)| number));
            bridges.push((name.as_deref(), session));
        }
        let sessions = contents.sessions.values().chain(bridges.iter().map(|(_, it)| it));
        self.total = (contents.retained.len()
            + sessions.map(|it| it.deliveries.len()).sum::<usize>()) as u64;

        let (store, _) = Store::open(Folder::open(&self.config.data_dir)?, Options::default())?;
        contents.retained.sort_unstable();
        self.write_retained(&contents.retained, &store)?;
        let mut fillings = Vec::new();
        for (client_id, session) in &mut contents.sessions {
            let received = take_unreleased(session);
            unreleased.extend(received.iter().map(|(number, _)| *number));
            let Some(queue) = self.write_session(client_id, session, &store)? else { continue };
            for (_, delivery) in received {
                store.journal().set_mark(queue, marks::received(delivery.packet_id), 0);
            }
            let in_flight = BTreeSet::new();
            fillings.push(Filling { queue, rest: &session.deliveries, in_flight, bytes: 0 });
        }
        self.fill_queues(&mut fillings, &store)?;
        self.check_room(&fillings, &store);
        close(&store)?;
        drop(store);

        if !unreleased.is_empty() || bridges.iter().any(|(_, it)| !it.deliveries.is_empty()) {
            self.route(&bridges, &unreleased)?;
        }
        (self.progress)("Writing", self.total, self.total);
        Ok(())
    }

    fn write_retained(
        &mut self,
        numbers: &[MessageNumber],
        store: &Store,
    ) -> Result<(), ImportError> {
        let (auth, mut bytes) = (Auth::load(&self.config.auth)?, 0);
        for &number in numbers {
            let stored = self.messages.get(number)?;
            let (topic, publisher) = (stored.topic.as_bytes(), &stored.publisher);
            let is_withheld = self.carried.checks_retained(publisher.id, publisher.port)
                && !may_publish(auth.permissions(publisher.user, publisher.id).as_deref(), topic);
            let message = convert(&stored, (stored.qos, true), self.carried, self.now, self.report);
            if !may_publish(None, topic) || topic.starts_with(b"$delayed/") {
                self.report.lose(Loss::Reserved, 1);
            } else if is_withheld {
                self.report.lose(Loss::Withheld, 1);
            } else if let Some(message) = message.filter(|it| !it.content().payload().is_empty()) {
                let mut copy = [Placement { queue: RETAINED_QUEUE, note: &[], seq: 0 }];
                message.content().with_stored(|body| store.journal().append(&mut copy, body));
                bytes += message.content().size() + ENTRY_OVERHEAD;
                self.uncommitted += message.content().size();
                self.report.retained += 1;
            }
            self.advance(1, store)?;
        }
        if bytes >= self.config.limits.max_retained_size {
            self.report.note(format!(
                "The retained messages take {bytes} bytes. Raise limits.max_retained_size above \
                 that, or no more can be added."
            ));
        }
        Ok(())
    }

    /// Returns its queue, unless it is left out.
    fn write_session(
        &mut self,
        client_id: &str,
        session: &Session,
        store: &Store,
    ) -> Result<Option<QueueId>, ImportError> {
        let limit = self.config.limits.max_session_expiry.map_or(u64::MAX, |it| it.as_secs());
        let seconds = u64::from(session.expiry_seconds).min(limit) as u32;
        let left_at = session.expires_at.map(|at| time(at.saturating_sub(seconds.into())));
        let offline_since = left_at.unwrap_or(self.now).min(self.now);
        if seconds != u32::MAX && offline_since.after_seconds(seconds) <= self.now {
            self.report.lose(Loss::ExpiredSession, 1);
            return Ok(None);
        } else if client_id.is_empty() || ClientKind::of(client_id) == ClientKind::Internal {
            self.report.lose(Loss::ReservedId, 1);
            return Ok(None);
        }
        let queue = store.journal().create_queue();
        let user = self.carried.owner(session);
        SessionRecord::import(queue, (client_id, user), (seconds, offline_since), store);
        self.uncommitted += client_id.len() + user.map_or(0, str::len);
        self.report.sessions += 1;
        for subscription in &session.subscriptions {
            let (text, options) = (&*subscription.filter, subscription.options);
            // Such a filter was an ordinary one, and would now match other topics.
            let is_plain = Filter::parse(text).is_ok_and(|filter| filter.share_name.is_none());
            if !is_plain || text.starts_with(MATCH_PREFIX) {
                self.report.lose(Loss::Filter, 1);
                continue;
            }
            SubscriptionRecord::import(queue, text, (options, subscription.id), store);
            self.uncommitted += text.len() + COPY_BYTES;
            self.report.subscriptions += 1;
        }
        self.advance(0, store).map(|()| Some(queue))
    }

    /// Merges the queues, oldest message first, so that one that many of them hold is stored once.
    fn fill_queues(&mut self, queues: &mut [Filling], store: &Store) -> Result<(), ImportError> {
        let front = |queue: &Filling, index| Some(Reverse((queue.rest.first()?.0, index)));
        let fronts = queues.iter().enumerate().filter_map(|(index, queue)| front(queue, index));
        let (mut fronts, mut takers) = (BinaryHeap::from_iter(fronts), Vec::new());
        while let Some(&Reverse((number, _))) = fronts.peek() {
            takers.clear();
            while let Some(&Reverse((_, index))) = fronts.peek().filter(|it| it.0.0 == number) {
                takers.push(index);
                fronts.pop();
            }
            let stored = self.messages.get(number)?;
            let flags = (stored.qos, stored.retain);
            if let Some(message) = convert(&stored, flags, self.carried, self.now, self.report) {
                append(&message, queues, &takers, store);
                self.uncommitted += message.content().size();
                self.report.queued += takers.len() as u64;
            }
            for &index in &takers {
                queues[index].rest = &queues[index].rest[1..];
                fronts.extend(front(&queues[index], index));
            }
            self.advance(takers.len(), store)?;
        }
        Ok(())
    }

    /// A session over a limit stops collecting at its next message.
    fn check_room(&mut self, queues: &[Filling], store: &Store) {
        let sizes = || queues.iter().map(|queue| queue.bytes);
        let (largest, total) = (sizes().max().unwrap_or(0), sizes().sum::<u64>());
        let max_size = store.max_size();
        if largest >= self.config.sessions.max_backlog.unwrap_or((max_size / 4).min(1 << 30)) {
            self.report.note(format!(
                "The longest queue has {largest} bytes. Set sessions.max_backlog above that, or \
                 its session stops collecting."
            ));
        }
        let needed = 2 * (total + largest);
        if needed > max_size {
            self.report.note(format!(
                "Set storage.max_size to {needed} bytes or more, or the longest queues stop \
                 collecting."
            ));
        }
    }

    /// What takes a whole broker: the queues of bridges, and messages that Mosquitto had accepted
    /// but not passed on.
    fn route(
        &mut self,
        bridges: &[(Option<&str>, Session)],
        unreleased: &[MessageNumber],
    ) -> Result<(), ImportError> {
        let folder = Folder::open(&self.config.data_dir)?;
        let (store, recovered) = Store::open(folder, Options::default())?;
        let (now, carried) = (self.now, self.carried);
        let broker = Broker::open(self.config.clone(), store.clone(), recovered, now)?;
        for (name, Session { deliveries, .. }) in bridges {
            let Some(queue) = name.and_then(|it| InternalClient::new(&broker, it).queue()) else {
                self.report.lose(Loss::BridgeQueue, deliveries.len() as u64);
                continue;
            };
            for &(number, delivery) in deliveries {
                // QoS 0 would not be stored. The rule lowers it again.
                let qos =
                    if delivery.qos == QoS::AtMostOnce { QoS::AtLeastOnce } else { delivery.qos };
                let (stored, flags) = (self.messages.get(number)?, (qos, delivery.retain));
                if let Some(message) = convert(&stored, flags, carried, now, self.report) {
                    self.uncommitted += message.content().size();
                    queue.add_earlier(now, |add| add(message.take()));
                    self.report.bridged += 1;
                }
                self.advance(1, &store)?;
            }
        }
        for &number in unreleased {
            let stored = self.messages.get(number)?;
            let message = convert(&stored, (stored.qos, stored.retain), carried, now, self.report);
            if let Some(message) = message.filter(|it| may_publish(None, it.content().topic())) {
                self.uncommitted += message.content().size();
                broker.router.routes().publish_best_effort(message, None, now);
            }
            self.advance(0, &store)?;
        }
        close(&store)
    }

    fn advance(&mut self, count: usize, store: &Store) -> Result<(), ImportError> {
        self.done += count as u64;
        self.uncommitted += count.max(1) * COPY_BYTES;
        if self.uncommitted >= COMMIT_BYTES {
            self.uncommitted = 0;
            store.commit()?;
            (self.progress)("Writing", self.done, self.total);
        }
        Ok(())
    }
}

/// Stores the message once, as the next delivery of each of the `takers`.
fn append(message: &Publication<'_>, queues: &mut [Filling], takers: &[usize], store: &Store) {
    let note = |&index: &usize| {
        let Delivery { qos, retain, subscription_id, .. } = queues[index].rest[0].1;
        (queues[index].queue, DeliveryOptions::new(qos, retain, subscription_id).note())
    };
    let notes = Vec::from_iter(takers.iter().map(note));
    let mut copies =
        Vec::from_iter(notes.iter().map(|(queue, note)| Placement { queue: *queue, note, seq: 0 }));
    let (content, mut journal) = (message.content(), store.journal());
    content.with_stored(|body| journal.append(&mut copies, body));
    for (&index, &Placement { queue, seq, .. }) in takers.iter().zip(&copies) {
        let filling = &mut queues[index];
        let Delivery { stage, packet_id, .. } = filling.rest[0].1;
        filling.bytes += content.size() as u64;
        if content.envelope().expires_at != Time::NEVER {
            journal.set_mark(queue, marks::EXPIRING, 0);
        }
        if stage == Stage::Queued || packet_id == 0 {
            continue;
        }
        // It goes again under the same id, which is how the client knows a repeat at QoS 2.
        let ids = &mut filling.in_flight;
        if ids.len() < MAX_IN_FLIGHT && ids.insert(packet_id) {
            let (is_received, session) = (stage == Stage::Received, Some(queue));
            let progress =
                marks::DeliveryMark { packet_id, is_received, session, ..Default::default() };
            progress.save(Place { queue, seq }, &mut journal);
            journal.set_mark(queue, marks::NEXT_PACKET_ID, packet_id.wrapping_add(1).into());
        }
    }
}

fn take_unreleased(session: &mut Session) -> Vec<(MessageNumber, Delivery)> {
    session.deliveries.extract_if(.., |(_, it)| it.stage == Stage::Unreleased).collect()
}

fn time(seconds: u64) -> Time {
    Time(seconds.saturating_mul(1_000_000))
}

/// `None` if it has expired.
fn convert(
    stored: &StoredMessage<'_>,
    (qos, retain): (QoS, bool),
    carried: &Carried,
    now: Time,
    report: &mut Report,
) -> Option<Publication<'static>> {
    // What came in over a bridge must not go back out over it.
    let publisher = match carried.bridge_sessions.get(stored.publisher.id) {
        Some(Some(name)) => PublisherId::of(&format!("{INTERNAL_CLIENT_PREFIX}{name}")),
        _ => PublisherId::of(stored.publisher.id),
    };
    let mut envelope = Envelope::new(qos, retain, None, publisher, now);
    envelope.expires_at = stored.expires_at.map_or(Time::NEVER, time);
    if envelope.expires_at < now {
        report.lose(Loss::ExpiredMessage, 1);
        return None;
    } else if stored.properties.is_none() {
        report.lose(Loss::Properties, 1);
    }
    let properties = stored.properties.as_deref().unwrap_or_default();
    Some(Publication::new(envelope, stored.topic.as_bytes(), properties, stored.payload))
}

/// Commits, and leaves the mark of a clean stop.
fn close(store: &Arc<Store>) -> Result<(), ImportError> {
    Ok(store.start(|_| {})?.stop()?)
}
