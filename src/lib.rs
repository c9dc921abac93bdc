//! divvy: an MQTT broker whose shared subscriptions are real work queues.

pub mod config;
