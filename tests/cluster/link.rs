//! A broker as its clients can reach it, and one connection to it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};

use bytes::Buf;
use divvy_mqtt::broker::Broker;
use divvy_mqtt::connection::{Client, Origin};

use crate::packet::{Packet, Version};
use crate::wire::read_frame;
use crate::*;

#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn take(&self) -> bool {
        self.0.swap(false, Relaxed)
    }
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.raise();
    }
}

/// One run of a broker.
pub struct Serving {
    broker: RefCell<Option<Arc<Broker>>>,
    pub epoch: u64,
    is_frozen: Cell<bool>,
    /// Connections whose end it has not heard of.
    abandoned: RefCell<Vec<Client>>,
}

impl Serving {
    pub fn new(broker: Arc<Broker>, epoch: u64) -> Rc<Self> {
        let (is_frozen, abandoned) = Default::default();
        Rc::new(Self { broker: Some(broker).into(), epoch, is_frozen, abandoned })
    }

    pub fn broker(&self) -> Arc<Broker> {
        self.broker.borrow().clone().unwrap()
    }

    /// Returns whether it was.
    pub fn set_frozen(&self, is_frozen: bool) -> bool {
        self.is_frozen.replace(is_frozen)
    }

    pub fn end(&self) {
        self.broker.take();
        self.abandoned.take();
    }

    fn has_ended(&self) -> bool {
        self.broker.borrow().is_none()
    }
}

pub struct Link {
    serving: Rc<Serving>,
    client: Client,
    woken: Arc<Flag>,
    /// What the broker has not read yet.
    unread: Vec<u8>,
}

impl Link {
    pub fn open(serving: &Rc<Serving>, now: Time) -> Self {
        let client = Client::new(serving.broker(), Origin::new(([127, 0, 0, 1], 1).into(), 0), now);
        Self { serving: serving.clone(), client, woken: Arc::default(), unread: Vec::new() }
    }

    pub fn epoch(&self) -> u64 {
        self.serving.epoch
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.unread.extend(bytes);
    }

    /// What has come, or `None` once the connection has ended.
    pub fn exchange(&mut self, now: Time) -> Option<Vec<Packet>> {
        let mut packets = Vec::new();
        if self.serving.has_ended() {
            return None;
        } else if self.serving.is_frozen.get() {
            return Some(packets);
        }
        if !self.unread.is_empty() && self.client.wants_input() {
            self.client.receive(&std::mem::take(&mut self.unread), now);
            self.woken.raise();
        }
        if self.woken.take() || self.client.deadline() <= now {
            let waker = Waker::from(self.woken.clone());
            while let Some(output) = self.client.poll(&waker, true, now) {
                let mut bytes = output.reader();
                while let Ok((first_byte, body)) = read_frame(&mut bytes) {
                    packets.push(Packet::decode(Version::V5, first_byte, &body));
                }
            }
            if packets.is_empty() && self.client.is_closed() {
                return None;
            }
            if self.client.is_closed() {
                self.woken.raise();
            }
        }
        Some(packets)
    }

    pub fn close(mut self, is_heard: bool, now: Time) {
        if self.serving.has_ended() {
            return;
        } else if !is_heard || self.serving.is_frozen.get() {
            return self.serving.abandoned.borrow_mut().push(self.client);
        }
        self.client.hang_up(now);
        while self.client.poll(Waker::noop(), true, now).is_some() {}
    }
}
