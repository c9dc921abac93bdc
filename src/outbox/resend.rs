//! Sending again what an earlier connection left unacknowledged [MQTT-4.4.0-1].
//!
//! While a session is offline, its larger deliveries keep only a stub of their message, since the
//! rest is on disk. The housekeeping thread reads that back as the resending gets to it.

use super::{Awaiting, Finished, Outbox, Outcome, OutgoingPublish, Source, State, fits};
use crate::clock::Time;
use crate::metrics::Counter;
use crate::protocol::QoS;
use crate::queue::{self, Place};

const READ_AHEAD_BYTES: usize = 1 << 20;
const READ_AHEAD_FLIGHTS: usize = 1024;

impl State {
    /// For a new connection.
    pub(super) fn plan_resends(&mut self) {
        let mut resends = self.in_flight.ids();
        resends.retain(|&id| match self.in_flight.get_mut(id) {
            Some(delivery) if delivery.awaiting != Awaiting::PubComp => {
                delivery.needs_resend = true;
                true
            }
            // Receive Maximum does not hold back PUBREL [MQTT-3.3.4-10].
            _ => {
                self.release_to_client(id);
                false
            }
        });
        self.resends_left = resends.len() as u32;
        if !resends.is_empty() {
            resends.reverse();
            self.handover.get_or_insert_default().resends = resends;
        }
    }

    fn next_resend(&self) -> Option<u16> {
        self.handover.as_ref()?.resends.last().copied()
    }

    /// Goes as far as this connection's Receive Maximum allows.
    pub fn resend(&mut self, finished: &mut Vec<Finished>, now: Time) {
        while let Some(packet_id) = self.next_resend()
            && self.lacks(QoS::AtMostOnce).is_none()
            && let Some(link) = &mut self.link
            && self.in_flight.count() - (self.resends_left as usize)
                < link.peer.receive_maximum.into()
        {
            if let Some(delivery) = self.in_flight.get_mut(packet_id).filter(|it| it.needs_resend)
                && let Some(entry) = &delivery.entry
            {
                if entry.message.is_stub() {
                    return self.context.timers.schedule(&mut self.timer, now, &self.outbox);
                }
                let (content, options) = (entry.content(), &entry.options);
                let may_read =
                    self.permissions.as_ref().is_none_or(|it| it.may_read(content.topic()));
                if may_read && fits(&link.peer, content, options) {
                    let publish = OutgoingPublish { content, options, packet_id, duplicate: true };
                    link.write(publish, now, || entry.message.clone());
                    delivery.needs_resend = false;
                    self.resends_left -= 1;
                } else {
                    let is_dropped = may_read && delivery.source == Source::OWN;
                    self.context.metrics.add(Counter::DroppedTooLarge, is_dropped.into());
                    self.finish(packet_id, Outcome::Undeliverable, finished);
                }
            }
            self.handover.as_mut().map(|handover| handover.resends.pop());
        }
        self.tidy_handover();
    }

    /// The stubs that resending will get to next.
    fn stubs_ahead(&mut self) -> Vec<(u16, Place)> {
        let (mut stubs, mut bytes) = (Vec::new(), 0);
        let ahead = self.handover.iter().flat_map(|handover| handover.resends.iter().rev());
        for &id in ahead.take(READ_AHEAD_FLIGHTS) {
            let Some(entry) = self.in_flight.get_mut(id).and_then(|it| it.entry.as_ref()) else {
                continue;
            };
            stubs.extend(entry.message.is_stub().then_some((id, entry.place)));
            bytes += entry.size();
            if bytes >= READ_AHEAD_BYTES {
                break;
            }
        }
        stubs
    }
}

impl Outbox {
    /// Blocks while it reads the disk, without the lock.
    pub(super) fn fill_stubs(&self, now: Time) {
        let (store, stubs) = {
            let mut state = self.state.lock();
            (state.context.store.clone(), state.stubs_ahead())
        };
        for (id, place) in stubs {
            let stored = queue::read_one(&store, place);
            let mut state = self.lock(now);
            let entry = state.in_flight.get_mut(id).and_then(|delivery| delivery.entry.as_mut());
            match (entry.filter(|entry| entry.place == place), stored) {
                (None, _) => {}
                (Some(entry), Ok(Some(stored))) => entry.message = stored.message,
                (Some(entry), lost) => {
                    let error = lost.err().map(tracing::field::display);
                    tracing::error!(
                        client = &*self.client_id,
                        error,
                        "a message in flight is unreadable"
                    );
                    // After a mere read error it stays stored, and is sent after a restart.
                    queue::release(&store, error.is_none().then_some(&*entry));
                    state.finish(id, Outcome::Undeliverable, &mut Vec::new());
                }
            }
        }
    }
}
