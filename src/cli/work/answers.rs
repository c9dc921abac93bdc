//! What the worker has to tell the broker about its jobs.

use std::collections::VecDeque;

use crate::client::{Connection, Outgoing};
use crate::protocol::{Publish, QoS};

pub enum Answer {
    Done,
    Retry,
    /// With the reason.
    Fail(String),
}

/// Answers that the broker has not acknowledged, oldest first. They outlast the connection, since
/// a late `done` still spares the job another run.
#[derive(Default)]
pub struct Answers {
    unacknowledged: VecDeque<(String, Answer)>,
    /// How many at the front have gone out on this connection. The broker acknowledges in order.
    sent: usize,
    last_packet_id: u16,
}

impl Answers {
    pub fn is_empty(&self) -> bool {
        self.unacknowledged.is_empty()
    }

    pub fn add(&mut self, token: String, answer: Answer) {
        self.unacknowledged.push_back((token, answer));
    }

    pub fn send(&mut self, connection: &mut Connection) {
        let window = usize::from(connection.limits.receive_maximum).min(MAX_PACKET_ID.into());
        for (token, answer) in self.unacknowledged.iter().take(window).skip(self.sent) {
            let (verb, payload) = match answer {
                Answer::Done => ("done", ""),
                Answer::Retry => ("retry", ""),
                Answer::Fail(reason) => ("fail", reason.as_str()),
            };
            self.last_packet_id = self.last_packet_id % MAX_PACKET_ID + 1;
            publish(&mut connection.outgoing, (token, verb), payload, self.last_packet_id);
            self.sent += 1;
        }
    }

    pub fn acknowledge_oldest(&mut self) {
        if self.sent > 0 {
            self.unacknowledged.pop_front();
            self.sent -= 1;
        }
    }

    pub fn end_connection(&mut self) {
        self.sent = 0;
    }
}

/// Higher ones are left to SUBSCRIBE and UNSUBSCRIBE.
pub const MAX_PACKET_ID: u16 = 65_000;

/// At QoS 0, since the next one follows soon.
pub fn send_heartbeat(outgoing: &mut Outgoing, token: &str) {
    publish(outgoing, (token, "working"), "", 0);
}

fn publish(outgoing: &mut Outgoing, (token, verb): (&str, &str), payload: &str, packet_id: u16) {
    outgoing.publish(&Publish {
        qos: if packet_id == 0 { QoS::AtMostOnce } else { QoS::AtLeastOnce },
        retain: false,
        packet_id,
        topic: format!("$job/{token}/{verb}").as_bytes(),
        topic_alias: None,
        expiry_seconds: None,
        properties: Vec::new().into(),
        payload: payload.as_bytes(),
    });
}
