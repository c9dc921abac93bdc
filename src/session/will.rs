//! The message that the broker publishes for a client that has gone without saying goodbye.

use super::Env;
use crate::auth::may_publish;
use crate::clock::Time;
use crate::message::{Envelope, Message, Publication, PublisherId};
use crate::protocol;

#[derive(Clone)]
pub(super) struct Will {
    pub message: Message,
    pub delay_seconds: u32,
    /// Counts from when the will is published.
    pub expiry_seconds: Option<u32>,
}

impl Will {
    pub fn new(will: &protocol::Will<'_>, publisher: PublisherId, now: Time) -> Self {
        let envelope = Envelope::new(will.qos, will.retain, None, publisher, now);
        let message = Publication::new(envelope, will.topic, &will.properties, will.payload).take();
        Self { message, delay_seconds: will.delay_seconds, expiry_seconds: will.expiry_seconds }
    }

    /// Of its topic, properties and payload.
    pub fn size(&self) -> usize {
        let content = self.message.content();
        content.topic().len() + content.properties().len() + content.payload().len()
    }

    /// The ACL is asked again, since it may have changed since the CONNECT.
    pub fn publish(self, env: &Env<'_>) {
        let content = self.message.content();
        if !may_publish(env.account().permissions().as_deref(), content.topic()) {
            return;
        }
        let Envelope { qos, retain, publisher, .. } = *content.envelope();
        let envelope = Envelope::new(qos, retain, self.expiry_seconds, publisher, env.now);
        let message =
            Publication::new(envelope, content.topic(), content.properties(), content.payload());
        env.services.router.routes().publish_unasked(message, Some(env.outbox), env.now);
    }
}
