//! One connection. Like the real connection task, it polls its client only when woken or due, so a
//! lost wake-up shows as a missing packet.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};

use bytes::Buf;
use divvy_mqtt::connection::{Client, Origin};
use divvy_mqtt::outbox::Output;

use super::wire::read_frame;
use super::*;

pub struct Link {
    world: World,
    client: Client,
    pub version: Version,
    pub session_present: bool,
    woken: Arc<Flag>,
    inbox: VecDeque<Packet>,
    last_id: u16,
}

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

impl Link {
    pub fn open(world: &World, version: Version) -> Self {
        let mut origin = Origin::new(([127, 0, 0, 1], 1).into(), 0);
        origin.certificate_user = world.user.map(String::from);
        Self {
            client: Client::new(world.broker.clone(), origin, world.now()),
            world: world.clone(),
            version,
            session_present: false,
            woken: Arc::new(Flag(true.into())),
            inbox: VecDeque::new(),
            last_id: 0,
        }
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.client.receive(bytes, self.world.now());
        self.woken.0.store(true, SeqCst);
    }

    /// How often the broker has synced its disk.
    pub fn syncs(&self) -> u64 {
        self.world.store().stats().syncs
    }

    /// Closes the sending half only.
    pub fn hang_up(&mut self) {
        self.client.hang_up(self.world.now());
        self.woken.0.store(true, SeqCst);
    }

    /// Whether the broker would read more from this client now.
    pub fn is_read(&mut self) -> bool {
        self.run();
        self.client.wants_input()
    }

    fn run(&mut self) {
        let (waker, now) = (Waker::from(self.woken.clone()), self.world.now());
        while self.woken.0.swap(false, SeqCst)
            || self.client.deadline().min(self.client.silence_deadline()) <= now
        {
            if let Some(output) = self.client.poll(&waker, true, now) {
                self.read(output);
                self.woken.0.fetch_or(self.client.is_closed(), SeqCst);
            }
            if self.client.silence_deadline() <= now {
                self.client.time_out(now);
                self.woken.0.store(true, SeqCst);
            }
        }
    }

    /// For a link that has just been woken: has `waker` woken the next time, in its place.
    pub fn watch(&mut self, waker: &Waker) {
        let output = self.client.poll(waker, true, self.world.now());
        output.into_iter().for_each(|output| self.read(output));
    }

    fn read(&mut self, output: Box<Output>) {
        let mut bytes = output.reader();
        while let Ok((first_byte, body)) = read_frame(&mut bytes) {
            self.inbox.push_back(Packet::decode(self.version, first_byte, &body));
        }
    }

    /// What can be read without the disk syncing or housekeeping running.
    pub fn packets(&mut self) -> Vec<Packet> {
        self.run();
        self.inbox.drain(..).collect()
    }

    /// Lets the broker do all that it can at this instant.
    fn settle(&mut self) {
        loop {
            self.run();
            self.world.settle();
            if !self.woken.0.load(SeqCst) {
                return;
            }
        }
    }

    /// The next packet other than a PUBLISH.
    pub fn reply(&mut self) -> Option<Packet> {
        self.take(|packet| !matches!(packet, Packet::Publish(_)))
    }

    fn take(&mut self, is_wanted: fn(&Packet) -> bool) -> Option<Packet> {
        if !self.inbox.iter().any(is_wanted) {
            self.settle();
        }
        self.inbox.remove(self.inbox.iter().position(is_wanted)?)
    }

    /// The reason code of the next reply, which has to be this step if there is one.
    #[track_caller]
    pub fn step(&mut self, expected: Step) -> Option<u8> {
        self.reply().map(|reply| match reply {
            Packet::Step { step, reason, .. } if step == expected => reason,
            other => panic!("expected {expected:?}, got {other:?}"),
        })
    }

    /// The reason code, if the broker has ended the connection.
    pub fn disconnected(&mut self) -> Option<u8> {
        let Packet::Disconnect { reason, .. } = self.reply()? else {
            panic!("expected DISCONNECT")
        };
        Some(reason)
    }

    pub fn is_closed(&mut self) -> bool {
        self.settle();
        self.has_closed()
    }

    /// Without the disk syncing or housekeeping running.
    pub fn has_closed(&self) -> bool {
        self.client.is_closed()
    }

    /// The messages that have come, left unacknowledged.
    pub fn arrived(&mut self) -> Vec<Message> {
        self.settle();
        let mut messages = Vec::new();
        for packet in std::mem::take(&mut self.inbox) {
            match packet {
                Packet::Publish(message) => messages.push(message),
                other => self.inbox.push_back(other),
            }
        }
        messages
    }

    pub fn send_step(&mut self, step: Step, id: u16, reason: u8) {
        let reason = if reason == 0 { vec![] } else { vec![reason] };
        self.send(&frame(step as u8, &[id.bytes(), reason].concat()));
    }

    #[track_caller]
    pub fn acknowledge(&mut self, messages: &[Message]) {
        for message in messages.iter().filter(|message| message.qos > 0) {
            self.send_step(
                if message.qos == 1 { Step::PubAck } else { Step::PubRec },
                message.id,
                0,
            );
            if message.qos == 2 {
                assert_eq!(self.step(Step::PubRel), Some(0));
                self.send_step(Step::PubComp, message.id, 0);
            }
        }
    }

    /// Takes and acknowledges messages until no more come.
    pub fn drain(&mut self) -> Vec<Message> {
        let batches = std::iter::from_fn(|| {
            Some(self.arrived())
                .filter(|batch| !batch.is_empty())
                .inspect(|batch| self.acknowledge(batch))
        });
        batches.flatten().collect()
    }

    pub fn next_id(&mut self) -> u16 {
        self.last_id = self.last_id % u16::MAX + 1;
        self.last_id
    }

    /// Sends the messages in one write under new packet ids, and returns them with those.
    pub fn start_publishing(
        &mut self,
        messages: impl IntoIterator<Item = Message>,
    ) -> Vec<Message> {
        let sent: Vec<_> =
            messages.into_iter().map(|it| Message { id: self.next_id(), ..it }).collect();
        self.send(
            &sent.iter().flat_map(|message| message.encode(self.version)).collect::<Vec<_>>(),
        );
        sent
    }

    #[track_caller]
    pub fn publish(&mut self, messages: impl IntoIterator<Item = Message>) {
        let sent = self.start_publishing(messages);
        for message in sent.iter().filter(|message| message.qos > 0) {
            let reason = self.step(if message.qos == 1 { Step::PubAck } else { Step::PubRec });
            assert!(matches!(reason, Some(..0x80)), "the answer was {reason:?}");
        }
        for message in sent.iter().filter(|message| message.qos == 2) {
            self.send_step(Step::PubRel, message.id, 0);
            assert_eq!(self.step(Step::PubComp), Some(0));
        }
    }

    #[track_caller]
    pub fn subscribe(&mut self, filter: &str, options: u8) {
        assert_eq!(self.try_subscribe(filter, options), options & 3);
    }

    /// Returns the reason code.
    #[track_caller]
    pub fn try_subscribe(&mut self, filter: &str, options: u8) -> u8 {
        self.subscribe_with(filter, options, &[])
    }

    #[track_caller]
    pub fn subscribe_with(&mut self, filter: &str, options: u8, properties: &[Property]) -> u8 {
        let sent = self.next_id();
        self.send(&self.version.subscribe(sent, &[(filter, options)], properties));
        match self.take(|packet| matches!(packet, Packet::SubAck { .. })) {
            Some(Packet::SubAck { id, reasons }) if (id, reasons.len()) == (sent, 1) => reasons[0],
            other => panic!("expected SUBACK {sent}, got {other:?}"),
        }
    }

    /// Publishes one message at QoS 1, and returns the reason code and string of its PUBACK.
    #[track_caller]
    pub fn try_publish(&mut self, message: Message) -> (u8, Option<String>) {
        self.start_publishing([message]);
        match self.reply() {
            Some(Packet::Step { step: Step::PubAck, reason, properties, .. }) => {
                (reason, find!(properties, ReasonString))
            }
            other => panic!("expected PUBACK, got {other:?}"),
        }
    }

    /// The messages that have come, acknowledged at once as most libraries do.
    pub fn received(&mut self) -> Vec<Message> {
        let messages = self.arrived();
        self.acknowledge(&messages);
        messages
    }

    /// Gives an explicit answer for `job`, and returns the reason code.
    #[track_caller]
    pub fn answer(&mut self, job: &Message, verb: &str, payload: &str) -> u8 {
        self.try_publish(answer(job, verb, payload)).0
    }

    #[track_caller]
    pub fn unsubscribe(&mut self, filter: &str) {
        let id = self.next_id();
        self.send(&self.version.unsubscribe(id, filter));
        assert!(self.take(|packet| matches!(packet, Packet::UnsubAck { .. })).is_some());
    }

    pub fn disconnect(mut self) {
        self.send(&frame(0xE0, &[]));
        self.finish();
    }

    /// The connection breaks.
    pub fn crash(mut self) {
        self.hang_up();
        self.finish();
    }

    /// What it has sent may take more turns.
    fn finish(mut self) {
        if !self.has_closed() {
            self.run();
        }
    }

    /// Polls once. Returns whether the client wants another turn at once.
    pub fn take_turn(&mut self) -> bool {
        let now = self.world.now();
        if let Some(output) = self.client.poll(&Waker::from(self.woken.clone()), true, now) {
            self.read(output);
        }
        self.client.deadline() <= now
    }
}
