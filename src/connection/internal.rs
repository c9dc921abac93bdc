//! What the broker offers a client that lives inside it.

use std::sync::Arc;

use super::{Client, Origin};
use crate::broker::Broker;
use crate::config::INTERNAL_CLIENT_PREFIX;
use crate::group::{Group, GroupName};
use crate::message::{Content, Message, PublisherId};
use crate::queue::Admission;
use crate::router::RetainedScan;
use crate::store::Pressure;

/// A queue's admission state is renewed only when it is unlocked, so a slice adds no more than this.
const SLICE_BYTES: usize = 256 << 10;

/// A client that lives inside the broker, such as a bridge, by its name in the configuration.
///
/// It speaks MQTT through a [`Client`] as any other does, without a socket, a login or limits. It
/// may also have a queue: a group that collects what `Config::internal_routes` says, and that no
/// client from the network may join. It is never dealt a message that it has published itself.
#[derive(Clone, Copy)]
pub struct InternalClient<'a> {
    broker: &'a Arc<Broker>,
    name: &'a str,
}

impl<'a> InternalClient<'a> {
    pub fn new(broker: &'a Arc<Broker>, name: &'a str) -> Self {
        Self { broker, name }
    }

    pub fn client_id(&self) -> String {
        format!("{INTERNAL_CLIENT_PREFIX}{}", self.name)
    }

    /// A connection that expects a CONNECT with its [`InternalClient::client_id`].
    pub fn open_connection(&self) -> Client {
        Client::new(self.broker.clone(), Origin::internal(), self.broker.now())
    }

    pub fn has_session(&self) -> bool {
        self.broker.client(&self.client_id(), self.broker.now()).is_some()
    }

    /// Returns whether it had one.
    pub fn end_session(&self) -> bool {
        self.broker.forget(&self.client_id(), self.broker.now())
    }

    /// Ends those of its subscriptions that are not `wanted`, whether it is connected or not.
    pub fn keep_subscriptions(&self, wanted: impl Fn(&str) -> bool) {
        self.broker.with_session(&self.client_id(), self.broker.now(), |session| {
            session.keep_subscriptions(wanted)
        });
    }

    pub fn queue(&self) -> Option<Arc<Group>> {
        self.broker.router.groups.get(&GroupName::of_internal_client(self.name))
    }

    /// Adds the `wanted` messages of the next slice of `scan` to its queue, as far as there is room.
    ///
    /// No older value overtakes a newer one. The scan passes over a value that has been replaced,
    /// and none can be replaced between being read here and being stored and queued.
    pub fn queue_retained(&self, scan: &mut RetainedScan, wanted: impl Fn(Content<'_>) -> bool) {
        let Some(queue) = self.queue() else { return scan.abandon() };
        let (store, now) = (&self.broker.context.store, self.broker.now());
        let (itself, mut bytes) = (PublisherId::of(&self.client_id()), 0);
        queue.add_earlier(now, |add| {
            self.broker.router.retained.advance(scan, now, |message: &Message| {
                let content = message.content();
                if content.envelope().publisher == itself || !wanted(content) {
                    return true;
                }
                let admission = queue.admission.check(content.envelope().qos, now);
                let has_room = bytes < SLICE_BYTES
                    && !matches!(admission, Admission::Full | Admission::Stall)
                    && store.pressure() == Pressure::Fine;
                bytes += content.size();
                has_room.then(|| add(message.clone())).is_some()
            });
        });
    }
}
