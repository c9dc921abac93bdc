//! A bridge's connection to its own broker: MQTT 5 without a socket.

use std::sync::Arc;
use std::task::Waker;

use bytes::{Buf, BufMut};

use crate::broker::Broker;
use crate::client::Outgoing;
use crate::clock::Time;
use crate::config::Bridge;
use crate::connection::{Client, InternalClient};
use crate::group::GroupName;
use crate::protocol::request::ConnectOptions;
use crate::protocol::{QoS, RetainHandling, ServerLimits, SubscriptionOptions, Version, lower_qos};

pub(super) const VERSION: Version = Version::V5;

/// The bridge as a client of its own broker, and the packets that wait to be given to that.
pub(super) struct Local {
    client: Client,
    /// Answers to the broker's messages. They never wait, since they may be what makes room.
    pub answers: Outgoing,
    /// The remote's PUBLISH and PUBREL packets, which wait while the broker holds earlier ones.
    pub arrivals: Outgoing,
}

/// The groups that a bridge sends from, each with the highest QoS that its rules ask for.
pub(super) fn subscriptions(settings: &Bridge) -> Vec<(String, QoS)> {
    let queue_qos = settings.queued_rules().map(|rule| rule.qos).max_by_key(|&qos| qos as u8);
    let queue =
        queue_qos.map(|qos| (GroupName::of_internal_client(&settings.name).to_string(), qos));
    let shared = settings.outgoing.iter().filter(|rule| rule.share_name.is_some());
    shared.map(|rule| (rule.subscription.clone(), rule.qos)).chain(queue).collect()
}

impl Local {
    /// Takes on the remote's limits, so that the broker deals no more than the remote allows.
    pub fn connect(
        broker: &Arc<Broker>,
        settings: &Bridge,
        remote: &ServerLimits,
        now: Time,
    ) -> Self {
        let internal = InternalClient::new(broker, &settings.name);
        let (client_id, mut answers) = (internal.client_id(), Outgoing::new(VERSION));
        answers.connect(&ConnectOptions {
            // The packet ids of QoS 2 mean something only while both sessions last.
            clean_start: !remote.session_present,
            session_expiry_seconds: u32::MAX,
            keep_alive_seconds: 0,
            receive_maximum: remote.receive_maximum.min(settings.max_in_flight),
            ..ConnectOptions::new(VERSION, &client_id)
        });
        for (filter, qos) in subscriptions(settings) {
            let options = SubscriptionOptions {
                qos: lower_qos(qos, remote.maximum_qos),
                no_local: false,
                retain_as_published: true,
                retain_handling: RetainHandling::Never,
                explicit_answers: false,
            };
            answers.subscribe(1, &filter, options);
        }
        let client = internal.open_connection();
        let mut local = Self { client, answers, arrivals: Outgoing::new(VERSION) };
        local.feed(now);
        local
    }

    /// Lets the broker do what is due. Returns whole packets, if it has some and they are wanted.
    pub fn poll(&mut self, waker: &Waker, wants_output: bool, now: Time) -> Option<Vec<u8>> {
        let output = self.client.poll(waker, wants_output, now);
        self.client.time_out(now);
        let output = output?;
        let mut packets = Vec::with_capacity(output.remaining());
        packets.put(output);
        Some(packets)
    }

    /// Gives the broker what it can take. Returns whether that was anything.
    pub fn feed(&mut self, now: Time) -> bool {
        let has_answered = pour(&mut self.answers, &mut self.client, now);
        (self.client.wants_input() && pour(&mut self.arrivals, &mut self.client, now))
            | has_answered
    }

    pub fn is_backed_up(&self) -> bool {
        !self.client.wants_input()
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub fn deadline(&self) -> Time {
        self.client.deadline().min(self.client.silence_deadline())
    }

    /// Ends the connection so that the oldest unanswered message uses up an attempt.
    pub fn blame_oldest(&mut self, now: Time) {
        pour(&mut self.answers, &mut self.client, now);
        self.client.hang_up(now);
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        let now = self.client.broker().now();
        pour(&mut self.answers, &mut self.client, now);
        self.client.interrupt(now);
    }
}

fn pour(packets: &mut Outgoing, client: &mut Client, now: Time) -> bool {
    let size = packets.unwritten().len();
    if size > 0 {
        client.receive(packets.unwritten(), now);
        packets.advance(size);
    }
    size > 0
}
