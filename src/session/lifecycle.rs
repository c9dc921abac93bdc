//! How connections and sessions end, and the will that goes with that.

use std::sync::atomic::Ordering::SeqCst;

use smallvec::SmallVec;

use super::access::may_publish;
use super::{Session, Stage, Turn};
use crate::clock::Time;
use crate::message::{Envelope, Message, Publication, PublisherId};
use crate::protocol::reply::Peer;
use crate::protocol::{self, Reason, Violation};
use crate::timer::TimerTask;

#[derive(Clone, Copy)]
pub(crate) enum Ending {
    /// The client sent DISCONNECT.
    ByClient {
        keeps_will: bool,
    },
    /// The connection closed without one.
    Lost,
    /// Likewise, but its jobs are known not to be the cause.
    Interrupted,
    ByBroker(Violation),
}

pub(crate) struct Will {
    pub message: Message,
    pub delay_seconds: u32,
    /// Counts from when the will is published.
    pub expiry_seconds: Option<u32>,
}

impl Will {
    pub fn new(will: &protocol::Will<'_>, publisher: PublisherId, now: Time) -> Box<Self> {
        let envelope = Envelope::new(will.qos, will.retain, None, publisher, now);
        let message = Publication::new(envelope, will.topic, &will.properties, will.payload).take();
        Box::new(Self {
            message,
            delay_seconds: will.delay_seconds,
            expiry_seconds: will.expiry_seconds,
        })
    }
}

impl TimerTask for Session {
    fn on_timer(&self, now: Time) {
        if let Some(broker) = self.broker.upgrade() {
            self.with(&broker, now, |turn| turn.run_timers());
        }
    }
}

impl Turn<'_> {
    /// Ends the connection, if there is one.
    pub(crate) fn disconnect(&mut self, ending: Ending) {
        self.flush_held();
        let Some(connection) = self.state.connection.take() else { return };
        self.broker.connected.fetch_sub(1, SeqCst);
        let (client, address) = (self.client_id(), connection.address);
        let cause = if let Ending::ByBroker(cause) = ending { Some(cause) } else { None };
        match cause.map(|cause| (cause.reason, cause)) {
            None | Some((Reason::ServerShuttingDown, _)) => tracing::debug!(client, "disconnected"),
            Some((
                Reason::SessionTakenOver | Reason::KeepAliveTimeout | Reason::MaximumConnectTime,
                cause,
            )) => {
                tracing::info!(client, %address, %cause, "closed a connection");
            }
            Some((_, cause)) => tracing::warn!(client, %address, %cause, "closed a connection"),
        }

        let (mut outbox, mut returned) = (self.outbox(), Vec::new());
        connection.ack_line.inspect(|line| line.hand_over(&mut outbox, &self.broker.context.store));
        // A worker that does some jobs and says goodbye has not been brought down by the next.
        let said_goodbye = matches!(ending, Ending::ByClient { .. });
        let is_blameless = self.broker.is_stopping() || matches!(ending, Ending::Interrupted);
        outbox.detach(
            cause,
            |has_worked| is_blameless || said_goodbye && has_worked,
            &mut returned,
        );
        drop(outbox);
        // Its jobs go back first, so that no later ones overtake them on the way to a standby.
        self.settle(&mut returned);
        self.tell_groups(None);

        self.state.will.take_if(|_| matches!(ending, Ending::ByClient { keeps_will: false }));
        self.state.offline_since = self.now;
        self.run_timers();
        self.save();
    }

    pub(crate) fn tell_groups(&self, peer: Option<Peer>) {
        for (_, membership) in &self.state.memberships {
            membership.group.set_connection(membership.member, peer, self.now);
        }
    }

    /// For a session without a connection: publishes its will and ends it, each when it is time.
    pub(crate) fn run_timers(&mut self) {
        let (timers, since) = (&self.broker.context.timers, self.state.offline_since);
        timers.cancel(&mut self.state.timer);
        let expires_at = match self.state.expiry_seconds {
            u32::MAX => Time::NEVER,
            seconds => since.after_seconds(seconds),
        };
        if expires_at <= self.now {
            return self.end();
        }
        let will = self.state.will.as_ref();
        let mut will_due = will.map_or(Time::NEVER, |will| since.after_seconds(will.delay_seconds));
        if will_due <= self.now {
            self.publish_will();
            self.save();
            will_due = Time::NEVER;
        }
        timers.schedule(&mut self.state.timer, expires_at.min(will_due), &self.session.itself);
    }

    fn publish_will(&mut self) {
        let Some(will) = self.state.will.take() else { return };
        let content = will.message.content();
        if !may_publish(self.state.permissions.as_deref(), content.topic()) {
            return;
        }
        let Envelope { qos, retain, publisher, .. } = *content.envelope();
        let envelope = Envelope::new(qos, retain, will.expiry_seconds, publisher, self.now);
        let message =
            Publication::new(envelope, content.topic(), content.properties(), content.payload());
        self.broker.router.routes().publish_unasked(message, Some(&self.session.outbox), self.now);
    }

    /// Ends a session that has no connection.
    pub(crate) fn end(&mut self) {
        if std::mem::replace(&mut self.state.stage, Stage::Ended) == Stage::Ended {
            return;
        }
        let context = &self.broker.context;
        context.timers.cancel(&mut self.state.timer);
        // A will does not outwait its session [MQTT-3.1.2-8].
        self.publish_will();
        if self.is_persistent() {
            // First, so that after a crash the rest is known to belong to no one.
            self.state.saved.discard(&mut context.store.journal());
            self.broker.persistent.fetch_sub(1, SeqCst);
        }
        let subscriptions = std::mem::take(&mut self.state.subscriptions).into_values();
        let mut subscriptions = SmallVec::<[_; 4]>::from_iter(subscriptions);
        // Records that were written in a row are then released as one range.
        subscriptions.sort_unstable_by_key(|subscription| subscription.saved.seq());
        subscriptions.into_iter().for_each(|subscription| self.cancel(*subscription));
        let mut unfinished = Vec::new();
        self.outbox().end(&mut unfinished);
        self.settle(&mut unfinished);
        self.broker.unregister(self.client_id());
    }
}
