//! Publishing the broker's own messages.

use super::Router;
use crate::clock::Time;
use crate::events::Event;
use crate::message::{Envelope, Publication, PublisherId};
use crate::protocol::QoS;
use crate::timer::TimerTask;

impl Router {
    /// Publishes one of the broker's figures at QoS 0. It is retained, but not stored.
    pub fn announce(&self, topic: &str, payload: &[u8], now: Time) {
        let envelope = |retain| Envelope::new(QoS::AtMostOnce, retain, None, PublisherId(0), now);
        let message = |retain| Publication::new(envelope(retain), topic.as_bytes(), &[], payload);
        let routes = self.routes();
        self.retained.keep_in_memory(message(true).keep());
        routes.publish_best_effort(message(false), None, now);
    }

    /// Whether an event with this topic is worth making.
    pub fn is_subscribed_to(&self, topic: &str) -> bool {
        self.trie.read().is_subscribed_to(topic)
    }

    pub fn publish_event(&self, event: &Event<'_>, now: Time) {
        let message = event.to_publication(&self.context.clock, now);
        self.routes().publish_best_effort(message, None, now);
    }

    /// Does one turn's work. Returns whether there was any.
    pub fn publish_dead_letter_events(&self, now: Time) -> bool {
        let events = self.context.dead_letter_events.take(&self.context.timers, now);
        let were_any = !events.is_empty();
        events.into_iter().for_each(|event| self.routes().publish_best_effort(event, None, now));
        were_any
    }
}

impl TimerTask for Router {
    fn on_timer(&self, now: Time) {
        self.publish_dead_letter_events(now);
    }
}
