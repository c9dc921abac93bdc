//! The crowd. Each life has a client id, topics and perhaps a group that were never seen before.
//!
//! A device sends messages to itself. One with a stored session leaves them unanswered, and has to
//! get them on a later connection, whatever has become of the broker in between.

use std::rc::Rc;

use fastrand::Rng;

use crate::ledger::Serial;
use crate::link::{Link, Outcome};
use crate::stage::{Stage, millis};
use crate::support::*;

struct Device<'a> {
    stage: &'a Rc<Stage>,
    random: Rng,
    name: u64,
    connect: Connect,
    sent: Vec<Serial>,
    retained: Option<Serial>,
}

pub async fn live(stage: &Rc<Stage>, mut random: Rng) -> Outcome {
    let is_stored = random.u8(..3) == 0;
    let mut device = Device::new(stage, random, is_stored);
    let visit = device.visit().await;
    if is_stored {
        device.finish().await;
    } else if visit.is_err() {
        device.sent.iter().for_each(|&serial| stage.ledger.borrow_mut().excuse(serial));
    }
    visit
}

/// Kills the broker the moment that it has acknowledged, when a promise made too early is broken.
pub async fn kill_broker(stage: &Rc<Stage>, random: Rng) {
    let mut device = Device::new(stage, random, true);
    let _link = device.arrive().await;
    stage.kill_broker();
    device.finish().await;
}

impl<'a> Device<'a> {
    fn new(stage: &'a Rc<Stage>, mut random: Rng, is_stored: bool) -> Self {
        let name = stage.new_name();
        let connect = if is_stored { Connect::persistent } else { Connect::new };
        let mut connect = connect(&format!("device-{name}")).keep_alive(600);
        connect.version = VERSIONS[random.usize(..VERSIONS.len())];
        if random.bool() {
            // It reaches the device's own group, where it may linger and become a dead letter.
            let (_, will) = stage.ledger.borrow_mut().issue(&format!("d/{name}/will"), 2);
            connect = connect.will(will.with(WillDelay(random.u32(..2))));
        }
        Self { stage, random, name, connect, sent: Vec::new(), retained: None }
    }

    /// Connects, subscribes and publishes.
    async fn arrive(&mut self) -> Outcome<Link> {
        let (name, is_stored) = (self.name, !self.connect.clean_start);
        let mut link = Link::connect(self.stage, &self.connect).await?;
        link.takes_messages = !is_stored;
        let filter = match self.random.u8(..4) {
            0 => format!("d/{name}/+"),
            1 => format!("$match/d/{name}/**"),
            2 => format!("$queue/d/{name}/#"),
            _ => format!("$share/group-{name}/d/{name}/+"),
        };
        link.subscribe(&filter, self.random.u8(1..=2)).await?;
        link.publish(self.messages()).await?;
        Ok(link)
    }

    async fn visit(&mut self) -> Outcome {
        let mut link = self.arrive().await?;
        if self.connect.clean_start {
            link.collect(&self.sent).await?;
        }
        link.serve_until(self.stage.stays_open_for(millis(self.random.u64(..30_000)))).await?;
        match self.random.u8(..4) {
            0 => link.disconnect().await,
            1 => {
                let _successor = Link::connect(self.stage, &self.connect).await?;
                link.await_close().await.map(drop)
            }
            _ => Ok(()),
        }
    }

    fn messages(&mut self) -> Vec<(Option<Serial>, Message)> {
        let (mut ledger, random) = (self.stage.ledger.borrow_mut(), &mut self.random);
        let count = if random.u16(..500) == 0 { 500 } else { random.usize(1..4) };
        let mut messages = Vec::new();
        for index in 0..count {
            let (serial, message) =
                ledger.issue(&format!("d/{}/{index}", self.name), random.usize(1..32));
            self.sent.push(serial);
            messages.push((Some(serial), message.qos(random.u8(1..=2))));
        }
        let (serial, state) = ledger.issue(&format!("state/{}", self.name), 4);
        if !self.connect.clean_start {
            self.retained = Some(serial);
            messages.push((self.retained, state.retained()));
        } else if self.connect.version == V5 {
            messages.push((None, state.retained().with(MessageExpiry(2))));
        }
        messages
    }

    async fn finish(&mut self) {
        while self.come_back().await.is_err() && !self.stage.has_faults() {}
    }

    /// Collects what the broker owes it, and has everything of its own removed.
    async fn come_back(&mut self) -> Outcome {
        self.stage.stays_open_for(millis(self.random.u64(..2000))).await;
        let mut link = Link::connect(self.stage, &self.connect).await?;
        link.collect(&self.sent).await?;
        if let Some(serial) = self.retained {
            let topic = format!("state/{}", self.name);
            link.subscribe(&topic, 1).await?;
            link.collect(&[serial]).await?;
            link.publish([(None, Message::new(&topic, "").retained())]).await?;
        }
        drop(link);
        let last = Connect::new(&self.connect.client_id);
        let expiring = Connect { clean_start: false, ..last.clone() }.with(SessionExpiry(1));
        Link::connect(self.stage, if self.random.bool() { &last } else { &expiring }).await?;
        Ok(())
    }
}
