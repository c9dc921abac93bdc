//! One connection. Like the real connection task, it polls its client only after a read, or when
//! woken or due. So a lost wake-up leaves it waiting.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Wake, Waker};

use bytes::Buf;
use divvy_mqtt::broker::Broker;
use divvy_mqtt::connection::{Client, Origin};
use parking_lot::Condvar;

use super::wire::{Field, frame, read_frame};
use super::*;

/// How often a link that waits asks whether it still should. That does not poll the client.
const GLANCE: Duration = Duration::from_millis(1);

pub struct Link {
    client: Client,
    pub session_present: bool,
    bell: Arc<Bell>,
    /// The client has closed, and has handed over its last output.
    has_ended: bool,
    pub inbox: VecDeque<Packet>,
}

#[derive(Default)]
struct Bell {
    has_rung: Mutex<bool>,
    changed: Condvar,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        *self.has_rung.lock() = true;
        self.changed.notify_one();
    }
}

impl Link {
    /// `None` if the connection is refused.
    pub fn open(broker: &Arc<Broker>, connect: &Connect) -> Option<Self> {
        let origin = Origin::new(([127, 0, 0, 1], 1).into(), 0);
        let mut link = Self {
            client: Client::new(broker.clone(), origin, now()),
            session_present: false,
            bell: Arc::default(),
            has_ended: false,
            inbox: VecDeque::new(),
        };
        link.send(&connect.encode());
        let Some(Packet::ConnAck { reason, session_present, .. }) = link.reply() else {
            panic!("expected CONNACK")
        };
        link.session_present = session_present;
        (reason == 0).then_some(link)
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.client.receive(bytes, now());
        *self.bell.has_rung.lock() = true;
    }

    fn poll(&mut self) {
        let waker = Waker::from(self.bell.clone());
        let output = self.client.poll(&waker, true, now());
        self.has_ended = output.is_none() && self.client.is_finished();
        if let Some(output) = output {
            *self.bell.has_rung.lock() |= self.client.is_closed();
            let mut bytes = output.reader();
            let frames = std::iter::from_fn(|| read_frame(&mut bytes).ok());
            self.inbox
                .extend(frames.map(|(first, body)| Packet::decode(Version::V5, first, &body)));
        }
    }

    /// The next packet that `is_wanted`. `None` if the connection ends or `is_over` first.
    pub fn wait_for(
        &mut self,
        is_wanted: fn(&Packet) -> bool,
        is_over: impl Fn() -> bool,
    ) -> Option<Packet> {
        let gives_up_at = now() + PATIENCE;
        while !self.inbox.iter().any(is_wanted) && !self.has_ended && !is_over() {
            let mut has_rung = self.bell.has_rung.lock();
            if !*has_rung {
                self.bell.changed.wait_for(&mut has_rung, GLANCE.min(self.time_left()));
            }
            let is_due = std::mem::take(&mut *has_rung) || self.time_left().is_zero();
            drop(has_rung);
            if is_due || now() > gives_up_at {
                self.poll();
            }
            if now() > gives_up_at {
                let has_come = self.inbox.iter().any(is_wanted);
                panic!("{}", if has_come { "a wake-up was lost" } else { "a packet never came" });
            }
        }
        self.inbox.remove(self.inbox.iter().position(is_wanted)?)
    }

    fn time_left(&self) -> Duration {
        self.client.deadline() - now()
    }

    /// The next packet other than a PUBLISH.
    pub fn reply(&mut self) -> Option<Packet> {
        self.wait_for(|packet| !matches!(packet, Packet::Publish(_)), || false)
    }

    /// The next message, left unacknowledged.
    pub fn message_unless(&mut self, is_over: impl Fn() -> bool) -> Option<Message> {
        match self.wait_for(|packet| matches!(packet, Packet::Publish(_)), is_over)? {
            Packet::Publish(message) => Some(message),
            _ => None,
        }
    }

    /// The next message, acknowledged.
    pub fn take_unless(&mut self, is_over: impl Fn() -> bool) -> Option<Message> {
        let message = self.message_unless(is_over)?;
        self.send(&frame(Step::PubAck as u8, &message.id.bytes()));
        Some(message)
    }

    /// Takes messages until `is_over`, and then those that have already come.
    pub fn work(&mut self, tally: &Tally, is_over: impl Fn() -> bool) {
        while let Some(message) = self.take_unless(&is_over) {
            tally.add(&message);
        }
    }

    /// The numbers of the messages that come before the one with the number `last`.
    pub fn numbers_before(&mut self, last: usize) -> Vec<usize> {
        let numbers = std::iter::repeat_with(|| number(&self.take_unless(|| false).unwrap()));
        numbers.take_while(|&number| number != last).collect()
    }

    /// Sends a few messages at a time, with packet ids from 1, and waits for no answer.
    pub fn start_publishing(&mut self, messages: impl IntoIterator<Item = Message>) -> usize {
        let encode = |(message, id)| Message { id, ..message }.encode(Version::V5);
        let packets = Vec::from_iter(messages.into_iter().zip(1..).map(encode));
        for read in packets.chunks(fastrand::usize(1..5)) {
            self.send(&read.concat());
        }
        packets.len()
    }

    /// Returns the reason of each answer that comes before the connection ends.
    pub fn publish(&mut self, messages: impl IntoIterator<Item = Message>) -> Vec<u8> {
        let count = self.start_publishing(messages);
        self.answers(count, || false)
    }

    pub fn answers(&mut self, count: usize, is_over: impl Fn() -> bool) -> Vec<u8> {
        let is_answer = |packet: &Packet| matches!(packet, Packet::Step { .. });
        let answer = |expected| match self.wait_for(is_answer, &is_over)? {
            Packet::Step { id, reason, .. } if usize::from(id) == expected => Some(reason),
            other => panic!("expected the answer to {expected}, got {other:?}"),
        };
        (1..=count).map_while(answer).collect()
    }

    /// At QoS 1.
    pub fn subscribe(&mut self, filter: &str) {
        self.send(&Version::V5.subscribe(1, &[(filter, 1)], &[]));
        assert_eq!(self.reply(), Some(Packet::SubAck { id: 1, reasons: vec![1] }));
    }

    pub fn unsubscribe(&mut self, filter: &str) {
        self.send(&Version::V5.unsubscribe(1, filter));
        assert_eq!(self.reply(), Some(Packet::UnsubAck { id: 1, reasons: vec![0] }));
    }

    /// Once the answer is there, so is all that the broker had sent before.
    pub fn ping(&mut self) {
        self.send(&frame(0xC0, &[]));
        assert_eq!(self.reply(), Some(Packet::PingResp));
    }

    /// Waits for the broker to end the connection.
    #[track_caller]
    pub fn disconnected(&mut self) -> u8 {
        match self.reply() {
            Some(Packet::Disconnect { reason, .. }) => reason,
            other => panic!("expected DISCONNECT, got {other:?}"),
        }
    }
}

/// The connection breaks.
impl Drop for Link {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.client.hang_up(now());
        }
    }
}
