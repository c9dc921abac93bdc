//! The message that the broker publishes for a client that has gone without saying goodbye.

use super::Env;
use crate::auth::may_publish;
use crate::clock::Time;
use crate::message::{Envelope, Message, Publication, PublisherId};
use crate::protocol;
use crate::router::{Publisher, WhenBlocked};
use crate::scheduled::DelayedTopic;
use crate::store::Wait;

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

    /// The ACL is asked only now, since it may have changed since the CONNECT.
    pub fn publish(self, env: &Env<'_>) {
        let content = self.message.content();
        let final_topic = DelayedTopic::final_topic(content.topic());
        if !may_publish(env.account().permissions().as_deref(), final_topic) {
            return env.report_denial(content.topic());
        }
        let Envelope { qos, retain, publisher, .. } = *content.envelope();
        let envelope = Envelope::new(qos, retain, self.expiry_seconds, publisher, env.now);
        let message =
            Publication::new(envelope, content.topic(), content.properties(), content.payload());
        let Ok(Some(delayed)) = DelayedTopic::parse(content.topic()) else {
            let routes = env.services.router.routes();
            return routes.publish_best_effort(message, Some(env.outbox), env.now);
        };
        let publisher = Publisher::new(Some(env.outbox), WhenBlocked::SkipIfFull);
        let (messages, wait) = ([(delayed, message.content())], &mut Wait::default());
        let added = env.services.schedule.add(&messages, publisher, wait, env.now);
        debug_assert!(added.is_ok(), "it is never refused");
    }
}
