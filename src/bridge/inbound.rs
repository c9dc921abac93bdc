//! Messages from the remote broker on their way to the local one.
//!
//! Nothing is refused for want of room, since the remote would drop it. It waits instead: in the
//! local broker, then here, then in the socket. But the socket also brings the acknowledgements
//! that may be what makes room. So after a while reading goes on, and messages are passed over
//! unanswered. The remote sends those again on the next connection.

use std::time::Duration;

use super::local::Local;
use super::rules::{Mapper, quote};
use super::status::Status;
use crate::clock::Time;
use crate::config::{Bridge, Limits};
use crate::protocol::{Ack, Frame, MAX_PACKET_SIZE, Publish, QoS, Reader, Version, Violation};
use crate::topic;

const MAX_WAITING_BYTES: usize = 4 << 20;
/// No client may publish to this. So the local broker refuses it, in its turn among the answers.
const STAND_IN_TOPIC: &[u8] = b"$SYS/refused";

/// Maps what the remote sends to local topics, and decides when to stop reading from it.
pub(super) struct Inbound<'a> {
    settings: &'a Bridge,
    status: &'a Status,
    mapper: Mapper<'a>,
    max_topic_levels: usize,
    hold_timeout: Duration,
    /// While too much is waiting: when to start passing over.
    paused_until: Time,
    has_passed_over: bool,
    pub received: u64,
    pub dropped: usize,
}

impl<'a> Inbound<'a> {
    pub fn new(settings: &'a Bridge, limits: &Limits, status: &'a Status) -> Self {
        Self {
            settings,
            status,
            mapper: Mapper::new(&settings.incoming),
            max_topic_levels: limits.max_topic_levels,
            hold_timeout: limits.hold_timeout,
            paused_until: Time::NEVER,
            has_passed_over: false,
            received: 0,
            dropped: 0,
        }
    }

    /// Whether to read from the remote. Call it before each read.
    pub fn wants_input(&mut self, local: &Local, now: Time) -> bool {
        let is_full = local.arrivals.unwritten().len() >= MAX_WAITING_BYTES;
        self.paused_until =
            if is_full { self.paused_until.min(now + self.hold_timeout) } else { Time::NEVER };
        !is_full || self.paused_until <= now
    }

    pub fn deadline(&self, now: Time) -> Time {
        if self.paused_until > now { self.paused_until } else { Time::NEVER }
    }

    /// Whether there is room again for what was passed over.
    pub fn wants_resend(&self, local: &Local) -> bool {
        self.has_passed_over && local.arrivals.is_empty() && !local.is_backed_up()
    }

    /// Once one message is passed over, so are all that follow, or they would overtake it.
    fn passes_over(&mut self, is_sent_again: bool, now: Time) -> bool {
        let passes_over = self.has_passed_over || self.paused_until <= now;
        if passes_over && is_sent_again && !std::mem::replace(&mut self.has_passed_over, true) {
            self.status.complain("there is no room for incoming messages", now);
        }
        self.dropped += usize::from(passes_over && !is_sent_again);
        passes_over
    }

    /// Takes a PUBLISH from the remote.
    pub fn take(
        &mut self,
        frame: Frame<'_>,
        local: &mut Local,
        now: Time,
    ) -> Result<(), Violation> {
        let publish = match Publish::decode(frame, self.settings.version, self.mapper.last_topic())
        {
            Ok(publish) => publish,
            Err(Violation { detail, .. }) => return self.take_flawed(frame, detail, local, now),
        };
        if publish.topic_alias.is_some() {
            return Err(Violation::forbidden("a topic alias, though none was allowed"));
        }
        if !self.passes_over(publish.qos != QoS::AtMostOnce, now)
            && let Err(cause) = self.forward(&publish, local)
        {
            self.refuse(publish, cause, local, now);
        }
        Ok(())
    }

    /// Other brokers allow sizes, topics and properties that divvy does not, and hanging up would
    /// only bring the message again. Read as MQTT 3, it shows enough to be refused.
    pub fn take_flawed(
        &mut self,
        frame: Frame<'_>,
        flaw: &str,
        local: &mut Local,
        now: Time,
    ) -> Result<(), Violation> {
        let publish = Publish::decode(frame, Version::V311, Reader::new(frame.body).binary()?)?;
        if !self.passes_over(publish.qos != QoS::AtMostOnce, now) {
            self.refuse(publish, flaw, local, now);
        }
        Ok(())
    }

    fn refuse(&self, publish: Publish<'_>, cause: &str, local: &mut Local, now: Time) {
        let (topic, properties) = (quote(publish.topic), Default::default());
        self.status.complain(format_args!("cannot take in {topic}: {cause}"), now);
        local.arrivals.publish(&Publish {
            topic: STAND_IN_TOPIC,
            properties,
            payload: &[],
            ..publish
        });
    }

    fn forward(&mut self, publish: &Publish<'_>, local: &mut Local) -> Result<(), &'static str> {
        let (topic, _) = self.mapper.map(publish.topic)?;
        let publish = Publish { topic, ..publish.clone() };
        if topic::is_deeper_than(topic, self.max_topic_levels) {
            return Err("it has more levels than limits.max_topic_levels");
        } else if local.arrivals.size_of(&publish) > MAX_PACKET_SIZE {
            return Err("it would be too large for MQTT");
        }
        local.arrivals.publish(&publish);
        self.received += 1;
        Ok(())
    }

    /// Takes a PUBREL from the remote.
    pub fn release(&mut self, release: Ack, local: &mut Local, now: Time) {
        if !self.passes_over(true, now) {
            local.arrivals.ack(release);
        }
    }
}
