//! Many MQTT clients on one thread. They answer the broker, and hand deliveries to the ledger.

use std::collections::{HashMap, VecDeque};
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use divvy_mqtt::protocol::{Ack, AckKind, AckReason, Frame, QoS, Version};
use mio::{Events, Poll, Token};

use super::Feature;
use super::connection::Connection;
use super::layer::LayerKind;
use super::ledger::Ledger;
use super::wire::{self, Change, Connect, Delivery};

/// A broker that is silent for this long is not going to answer.
const PATIENCE: Duration = Duration::from_secs(10);
/// Requests under way while setting up. More would overflow Mosquitto's listen queue.
const SETUP_WINDOW: usize = 64;
/// The most unacknowledged publishes of one client, whatever the broker allows.
const MAX_IN_FLIGHT: u16 = 1024;

/// How to reach a broker, and for how long.
#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub layer: LayerKind,
    pub logs_in: bool,
    /// When the run is given up. Every wait passes through `Clients::turn`, which checks it.
    pub deadline: Instant,
}

/// One client's side of the protocol.
pub struct Client {
    /// Its place among the subscribers, or among the publishers.
    number: usize,
    version: Version,
    packet_id: u16,
    receive_maximum: usize,
    aliases: HashMap<u16, Vec<u8>, ahash::RandomState>,
    is_leaving: bool,
    /// For how long it works on a message, and when each of those in hand is done.
    work: Option<(Duration, VecDeque<(Instant, u16)>)>,
    pub in_flight: usize,
    /// Packets for the next `Clients::send`.
    pub out: Vec<u8>,
}

/// What the broker has yet to do, over all clients.
#[derive(Default)]
pub struct Awaited {
    /// CONNACKs, SUBACKs, UNSUBACKs and closes.
    pub replies: usize,
    pub acknowledgements: usize,
}

pub struct Clients {
    pub endpoint: Endpoint,
    pub ledger: Ledger,
    pub awaited: Awaited,
    poll: Poll,
    events: Events,
    scratch: Vec<u8>,
    slots: Vec<(Client, Connection)>,
    /// The slots of the clients that have messages in hand.
    working: Vec<usize>,
}

impl Clients {
    pub fn new(endpoint: Endpoint, ledger: Ledger) -> Result<Self> {
        Ok(Self {
            endpoint,
            ledger,
            awaited: Awaited::default(),
            poll: Poll::new()?,
            events: Events::with_capacity(1024),
            scratch: vec![0; 256 << 10],
            slots: Vec::new(),
            working: Vec::new(),
        })
    }

    /// The slot of the next client to connect.
    pub fn next_slot(&self) -> usize {
        self.slots.len()
    }

    /// What publishing has to update together.
    pub fn parts(&mut self, slot: usize) -> (&mut Client, &mut Ledger, &mut Awaited) {
        (&mut self.slots[slot].0, &mut self.ledger, &mut self.awaited)
    }

    fn get(&mut self, slot: usize) -> &mut Client {
        &mut self.slots[slot].0
    }

    pub fn connect(&mut self, number: usize, connect: &Connect<'_>) -> Result<()> {
        let slot = self.next_slot();
        let mut connection = Connection::open(self.endpoint.address, self.endpoint.layer.open()?)?;
        connection.register(self.poll.registry(), Token(slot))?;
        self.slots.push((Client::new(number, connect), connection));
        connect.encode(&mut self.get(slot).out);
        self.request(slot)
    }

    pub fn change(&mut self, slot: usize, change: &Change, filter: &str) -> Result<()> {
        let client = self.get(slot);
        change.encode(client.version, client.next_packet_id(), filter, &mut client.out);
        self.request(slot)
    }

    /// Waiting for the broker to close shows that it has read all that came before.
    pub fn disconnect_all(&mut self) -> Result<()> {
        for slot in 0..self.slots.len() {
            let client = self.get(slot);
            client.out.extend(wire::DISCONNECT);
            client.is_leaving = true;
            self.request(slot)?;
        }
        self.await_replies()?;
        self.slots.clear();
        self.working.clear();
        Ok(())
    }

    fn request(&mut self, slot: usize) -> Result<()> {
        self.send(slot)?;
        self.awaited.replies += 1;
        self.require("a reply", |clients| clients.awaited.replies <= SETUP_WINDOW)
    }

    pub fn await_replies(&mut self) -> Result<()> {
        self.require("a reply", |clients| clients.awaited.replies == 0)
    }

    pub fn send(&mut self, slot: usize) -> Result<()> {
        let (client, connection) = &mut self.slots[slot];
        connection.send(&mut client.out).context("writing to the broker")
    }

    /// Runs until `is_done`, and fails if the broker falls silent first.
    pub fn require(&mut self, awaited: &str, is_done: impl Fn(&Self) -> bool) -> Result<()> {
        ensure!(self.run_until(is_done)?, "{awaited} did not come in {PATIENCE:?}");
        Ok(())
    }

    /// Runs until `is_done` or the broker falls silent, and says whether it is done.
    pub fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) -> Result<bool> {
        while !is_done(self) && self.turn(PATIENCE)? {}
        Ok(is_done(self))
    }

    /// Waits once for the sockets, answers what arrived, and says whether anything happened.
    pub fn turn(&mut self, wait: Duration) -> Result<bool> {
        ensure!(Instant::now() < self.endpoint.deadline, "the run took longer than --timeout");
        let is_working = self.finish_work()?;
        let wait = if is_working { wait.min(Duration::from_millis(1)) } else { wait };
        match self.poll.poll(&mut self.events, Some(wait)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
            result => result?,
        }
        for event in &self.events {
            let (client, connection) = &mut self.slots[event.token().0];
            if event.is_readable() {
                let handle =
                    |frame: Frame<'_>| client.handle(frame, &mut self.awaited, &mut self.ledger);
                connection.receive(&mut self.scratch, handle)?;
                if client.is_working() && !self.working.contains(&event.token().0) {
                    self.working.push(event.token().0);
                }
            }
            if event.is_read_closed() {
                ensure!(client.is_leaving, "the broker closed a connection");
                connection.deregister(self.poll.registry())?;
                self.awaited.replies -= 1;
            } else {
                connection.send(&mut client.out)?;
            }
        }
        Ok(is_working || !self.events.is_empty())
    }

    /// Acknowledges the messages that are done, and says whether any were in hand.
    fn finish_work(&mut self) -> Result<bool> {
        let was_working = !self.working.is_empty();
        for &slot in &self.working {
            let (client, connection) = &mut self.slots[slot];
            client.finish_work();
            connection.send(&mut client.out)?;
        }
        self.working.retain(|&slot| self.slots[slot].0.is_working());
        Ok(was_working)
    }
}

impl Client {
    fn new(number: usize, connect: &Connect<'_>) -> Self {
        Self {
            number,
            version: connect.version,
            work: match connect.feature {
                Some(Feature::Work(time)) => Some((time, VecDeque::new())),
                _ => None,
            },
            packet_id: 0,
            receive_maximum: 0,
            aliases: HashMap::default(),
            is_leaving: false,
            in_flight: 0,
            out: Vec::new(),
        }
    }

    pub fn next_packet_id(&mut self) -> u16 {
        self.packet_id = self.packet_id % u16::MAX + 1;
        self.packet_id
    }

    /// How many more QoS 1 and 2 publishes the broker accepts.
    pub fn quota(&self) -> usize {
        self.receive_maximum - self.in_flight
    }

    fn is_working(&self) -> bool {
        self.work.as_ref().is_some_and(|(_, in_hand)| !in_hand.is_empty())
    }

    fn finish_work(&mut self) {
        let now = Instant::now();
        while let Some((_, in_hand)) = &mut self.work
            && let Some((_, packet_id)) = in_hand.pop_front_if(|(done_at, _)| *done_at <= now)
        {
            self.answer(AckKind::PubAck, packet_id);
        }
    }

    fn handle(&mut self, frame: Frame, awaited: &mut Awaited, ledger: &mut Ledger) -> Result<()> {
        if frame.is_publish() {
            let delivery = Delivery::decode(frame, self.version)?;
            awaited.acknowledgements += usize::from(delivery.properties.token.is_some());
            return self.handle_delivery(delivery, ledger);
        }
        if let Some(ack) = Ack::decode(frame, self.version)? {
            return self.handle_ack(ack, awaited);
        }
        match (frame.first_byte, frame.body) {
            (wire::CONNACK, body) => {
                let stated = wire::decode_connack(body, self.version)?.receive_maximum;
                self.receive_maximum = stated.unwrap_or(u16::MAX).min(MAX_IN_FLIGHT).into();
            }
            (wire::SUBACK, [.., 0..=2]) | (wire::UNSUBACK, [_, _] | [.., 0]) => {}
            (first_byte, body) => bail!("the broker sent {first_byte:02X} {}", body.escape_ascii()),
        }
        awaited.replies = awaited.replies.checked_sub(1).context("a reply came twice")?;
        Ok(())
    }

    fn handle_delivery(&mut self, delivery: Delivery<'_>, ledger: &mut Ledger) -> Result<()> {
        match delivery.qos {
            QoS::AtMostOnce => {}
            QoS::AtLeastOnce => match &mut self.work {
                Some((time, in_hand)) => {
                    in_hand.push_back((Instant::now() + *time, delivery.packet_id));
                }
                None => self.answer(AckKind::PubAck, delivery.packet_id),
            },
            QoS::ExactlyOnce => self.answer(AckKind::PubRec, delivery.packet_id),
        }
        if let Some(token) = delivery.properties.token {
            let packet_id = self.next_packet_id();
            wire::put_done(&mut self.out, token, packet_id);
            self.in_flight += 1;
        }
        let topic = match (delivery.properties.topic_alias, delivery.topic) {
            (None, topic) => topic,
            (Some(alias), []) => self.aliases.get(&alias).context("an alias was never set")?,
            (Some(alias), topic) => {
                self.aliases.insert(alias, topic.to_vec());
                topic
            }
        };
        ledger.record(self.number, &Delivery { topic, ..delivery })
    }

    fn handle_ack(&mut self, ack: Ack, awaited: &mut Awaited) -> Result<()> {
        ensure!(!ack.is_refusal(), "a publish was refused with {:#04X}", ack.reason);
        match ack.kind {
            AckKind::PubRec => self.answer(AckKind::PubRel, ack.packet_id),
            AckKind::PubRel => self.answer(AckKind::PubComp, ack.packet_id),
            AckKind::PubAck | AckKind::PubComp => {
                self.in_flight = self.in_flight.checked_sub(1).context("an ack came twice")?;
                awaited.acknowledgements -= 1;
            }
        }
        Ok(())
    }

    fn answer(&mut self, kind: AckKind, packet_id: u16) {
        Ack::new(kind, packet_id, AckReason::Success).encode(self.version, &mut self.out);
    }
}
