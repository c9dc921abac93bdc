//! `drain`'s loop: print what one read brought, and only then acknowledge it.

use std::error::Error;
use std::future::poll_fn;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, sleep_until};

use super::endpoint::subscription_options;
use super::line::Line;
use super::{Outcome, console};
use crate::client::Connection;
use crate::collections::Set;
use crate::protocol::{
    Ack, AckKind, AckReason, AddedProperties, Publish, QoS, Response, response_topic,
    user_properties,
};

const STOP_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Plan {
    pub subscription: String,
    pub qos: QoS,
    /// The session goes on collecting afterwards.
    pub stays_subscribed: bool,
    /// How long to wait for the next message. `None` is for ever.
    pub idle_timeout: Option<Duration>,
    pub count: u64,
    pub is_json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Subscribing,
    Listening,
    /// What the broker sent before it saw the UNSUBSCRIBE is still printed.
    Unsubscribing,
    Done,
}

struct Receiver {
    connection: Connection,
    /// Its `count` is what is still wanted.
    plan: Plan,
    stage: Stage,
    idle_since: Instant,
    /// The packet ids of QoS 2 messages whose PUBREL has yet to come.
    unreleased: Set<u16>,
}

#[derive(Default)]
struct Batch {
    lines: String,
    receipts: Vec<(QoS, u16)>,
}

/// Prints messages as `plan` says. Ctrl-C disconnects cleanly, unless the broker or the reader of
/// the output is stuck.
pub async fn receive(mut connection: Connection, plan: Plan) -> Outcome {
    // Without the count, a queue would send more QoS 0 messages than are wanted, and lose them.
    let mut properties = AddedProperties::default();
    properties.user_property("divvy-count", &plan.count.to_string());
    let wanted = (&*plan.subscription, subscription_options(plan.qos));
    connection.outgoing.subscribe_with(1, wanted, &properties);
    let (stage, idle_since) = (Stage::Subscribing, Instant::now());
    let receiver = Receiver { connection, plan, stage, idle_since, unreleased: Set::default() };
    let mut interrupts = signal(SignalKind::interrupt())?;
    let given_up = async {
        interrupts.recv().await;
        sleep(STOP_TIMEOUT).await;
    };
    tokio::select! {
        outcome = receiver.run() => outcome,
        () = given_up => Err("interrupted".into()),
    }
}

impl Receiver {
    async fn run(mut self) -> Outcome {
        let mut interrupts = signal(SignalKind::interrupt())?;
        while self.stage != Stage::Done || !self.unreleased.is_empty() {
            let idle_timeout = self.plan.idle_timeout.filter(|_| self.stage == Stage::Listening);
            let idle = sleep_until(self.idle_since + idle_timeout.unwrap_or_default());
            tokio::select! {
                biased;
                _ = interrupts.recv() => self.stop(),
                moved = self.connection.transfer() => moved?,
                () = idle, if idle_timeout.is_some() => self.stop(),
            }
            let Batch { lines, mut receipts } = self.take_packets()?;
            if !lines.is_empty() && !self.print(lines).await? {
                (self.plan.count, receipts) = (0, Vec::new());
            }
            // Unsubscribe before acknowledging, or a queue would answer them with more jobs.
            if self.plan.count == 0 {
                self.stop();
            }
            for (qos, packet_id) in receipts {
                self.connection.outgoing.acknowledge(qos, packet_id);
                self.unreleased.extend((qos == QoS::ExactlyOnce).then_some(packet_id));
            }
        }
        Ok(self.connection.close().await?)
    }

    fn stop(&mut self) {
        if self.plan.stays_subscribed {
            (self.stage, self.plan.count) = (Stage::Done, 0);
        } else if self.stage < Stage::Unsubscribing {
            self.connection.outgoing.unsubscribe(2, &self.plan.subscription);
            self.stage = Stage::Unsubscribing;
        }
    }

    fn take_packets(&mut self) -> Result<Batch, Box<dyn Error>> {
        let (mut batch, Connection { incoming, outgoing, .. }) =
            (Batch::default(), &mut self.connection);
        while let Some(packet) = incoming.next_packet()? {
            match packet {
                Response::Publish(publish) if self.plan.count > 0 => {
                    line(&publish).append(&mut batch.lines, self.plan.is_json)?;
                    batch.receipts.push((publish.qos, publish.packet_id));
                    self.plan.count -= 1;
                }
                Response::Ack(Ack { kind: AckKind::PubRel, packet_id, .. }, _) => {
                    self.unreleased.remove(&packet_id);
                    outgoing.ack(Ack::new(AckKind::PubComp, packet_id, AckReason::Success));
                }
                Response::SubAck { verdict, .. } if verdict.is_refusal() => {
                    return Err(format!("the broker refused the subscription: {verdict}").into());
                }
                Response::SubAck { .. } => {
                    (self.stage, self.idle_since) =
                        (self.stage.max(Stage::Listening), Instant::now());
                }
                Response::UnsubAck { .. } => (self.stage, self.plan.count) = (Stage::Done, 0),
                _ => {}
            }
        }
        Ok(batch)
    }

    /// False if the reader has gone. A slow one, such as a pager, does not cost the connection.
    async fn print(&mut self, lines: String) -> Result<bool, Box<dyn Error>> {
        let mut writing =
            tokio::task::spawn_blocking(move || console::write_if_read(lines.as_bytes()));
        loop {
            tokio::select! {
                biased;
                written = &mut writing => {
                    self.idle_since = Instant::now();
                    return Ok(written??);
                }
                moved = poll_fn(|task| self.connection.poll_transfer(task, false)) => moved?,
            }
        }
    }
}

fn line<'a>(publish: &'a Publish<'_>) -> Line<'a> {
    let text = String::from_utf8_lossy;
    let properties = user_properties(&publish.properties);
    Line {
        topic: text(publish.topic),
        response_topic: response_topic(&publish.properties).map(text),
        properties: properties.map(|(key, value)| (text(key), text(value))).collect(),
        content: publish.payload,
    }
}
