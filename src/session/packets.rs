//! A connected client's turn: the packets of one read, or whatever has become due.

use std::task::Waker;
use std::time::Duration;

use super::Turn;
use super::lifecycle::Ending;
use crate::clock::Time;
use crate::outbox::Output;
use crate::protocol::reply::{self, Peer, UnsubAckReason};
use crate::protocol::{Disconnect, Frame, Packet, Reason, Violation};
use crate::store::Ticket;

const TOO_LARGE: Violation =
    Violation::new(Reason::PacketTooLarge, "the packet is over limits.max_packet_size");
const SILENT: Violation =
    Violation::new(Reason::KeepAliveTimeout, "nothing came within the keep-alive");
const STUCK: Violation = Violation::new(
    Reason::QuotaExceeded,
    "jobs that were never acknowledged take all of the client's Receive Maximum",
);

/// When a client that sends nothing is to be disconnected, and why.
#[derive(Clone, Copy)]
pub(crate) struct Timeout {
    pub at: Time,
    pub cause: &'static Violation,
}

impl Timeout {
    pub const NONE: Self = Self { at: Time::NEVER, cause: &SILENT };

    pub fn or_sooner(self, at: Time, cause: &'static Violation) -> Self {
        if at < self.at { Self { at, cause } } else { self }
    }
}

pub(crate) struct Polled {
    pub output: Option<Box<Output>>,
    pub wants_input: bool,
    pub deadline: Time,
    pub timeout: Timeout,
}

/// A SUBACK or UNSUBACK has a code for each filter, however little the client takes
/// [MQTT-3.1.2-24]. Without a reason string the two are of one size, and no larger than the
/// request's body.
fn check_answer_fits(
    peer: Peer,
    request: Frame<'_>,
    filters: impl Iterator,
) -> Result<(), Violation> {
    let codes = filters.map(|_| UnsubAckReason::Success);
    if peer.accepts(request.body.len())
        || peer.accepts(reply::unsuback(peer, 1, codes.collect()).len())
    {
        return Ok(());
    }
    let detail = "the answer would be over the client's Maximum Packet Size";
    Err(Violation::new(Reason::PacketTooLarge, detail))
}

impl Turn<'_> {
    /// Serves the whole packets in `input`, and returns the rest.
    pub(crate) fn receive<'i>(&mut self, mut input: &'i [u8]) -> Result<&'i [u8], Violation> {
        while let Some(connection) = &mut self.state.connection {
            let (peer, max_size) = (connection.peer, connection.granted.max_packet_size as usize);
            connection.last_heard = self.now;
            if Frame::claimed_size(input)?.is_some_and(|size| size > max_size) {
                return Err(TOO_LARGE);
            }
            let Some((frame, rest)) = Frame::split(input)? else { return Ok(input) };
            // These two come in numbers, so each takes all of its kind that stand together.
            if frame.is_publish() {
                input = self.receive_publishes(input, peer)?;
                continue;
            }
            match Packet::decode(frame, peer.version)? {
                Packet::Ack(_) => {
                    input = self.receive_acks(input, peer, max_size)?;
                    continue;
                }
                Packet::Subscribe(subscribe) => {
                    check_answer_fits(peer, frame, subscribe.requests())?;
                    self.subscribe(subscribe, peer)?
                }
                Packet::Unsubscribe(unsubscribe) => {
                    check_answer_fits(peer, frame, unsubscribe.filters())?;
                    self.unsubscribe(unsubscribe, peer)?
                }
                Packet::PingRequest => {
                    self.outbox().reply(&reply::ping_response(), Ticket::default())
                }
                Packet::Disconnect(disconnect) => self.receive_disconnect(disconnect)?,
            }
            input = rest;
        }
        Ok(&[])
    }

    fn receive_disconnect(&mut self, disconnect: Disconnect) -> Result<(), Violation> {
        if let Some(seconds) = disconnect.session_expiry_seconds.map(|it| self.granted_expiry(it)) {
            if seconds > 0 && self.state.expiry_seconds == 0 {
                return Err(Violation::forbidden(
                    "DISCONNECT sets a session expiry that CONNECT did not",
                ));
            }
            self.state.expiry_seconds = seconds;
        }
        self.disconnect(Ending::ByClient { keeps_will: !disconnect.is_normal });
        Ok(())
    }

    pub(crate) fn poll(&mut self, waker: &Waker, takes_output: bool) -> Polled {
        let mut polled = Polled {
            output: None,
            wants_input: false,
            deadline: Time::NEVER,
            timeout: Timeout::NONE,
        };
        if let Err(cause) = self.try_poll(waker, takes_output, &mut polled) {
            self.disconnect(Ending::ByBroker(cause));
            if self.outbox().is_spent() {
                self.end();
            }
        }
        polled
    }

    fn try_poll(
        &mut self,
        waker: &Waker,
        takes_output: bool,
        polled: &mut Polled,
    ) -> Result<(), Violation> {
        let ends_at = self.check_token()?;
        let silent_at = self.keep_alive_deadline();
        let retry_at = self.retry_held()?;
        self.send_synced_acks(waker);

        let mut outbox = self.outbox();
        if outbox.is_spent() {
            let detail = "messages were missed: the session was past sessions.max_backlog";
            return Err(Violation::new(Reason::QuotaExceeded, detail));
        }
        polled.timeout =
            Timeout { at: silent_at, cause: &SILENT }.or_sooner(outbox.stuck_deadline(), &STUCK);
        polled.output = if takes_output { outbox.take_output() } else { None };
        outbox.set_waker(waker);
        polled.wants_input = !outbox.has_too_many_replies() && !self.is_backed_up();
        let is_caught_up = outbox.is_caught_up() && self.state.scans.is_none();
        drop(outbox);

        let has_more = !is_caught_up && self.fill_outbox();
        polled.deadline = if has_more { self.now } else { ends_at.min(retry_at) };
        Ok(())
    }

    /// Whether the client has sent more than the broker has been able to take.
    fn is_backed_up(&self) -> bool {
        self.state.connection.as_ref().is_some_and(|connection| {
            connection.held.as_ref().is_some_and(|held| held.stops_reading())
                || connection.ack_line.as_ref().is_some_and(|line| line.is_full())
        })
    }

    /// Returns when the client's login expires.
    fn check_token(&self) -> Result<Time, Violation> {
        let identity = self.state.connection.as_ref().and_then(|it| it.identity());
        match identity.map_or(Time::NEVER, |identity| identity.expires_at) {
            ends if ends > self.now => Ok(ends),
            _ => Err(Violation::new(Reason::MaximumConnectTime, "the token has expired")),
        }
    }

    /// Returns when a silent client will have had one and a half periods [MQTT-3.1.2-22].
    fn keep_alive_deadline(&mut self) -> Time {
        let is_excused = self.is_backed_up();
        let connection = self.state.connection.as_mut();
        let Some(connection) = connection.filter(|it| it.keep_alive_seconds > 0) else {
            return Time::NEVER;
        };
        if is_excused {
            connection.last_heard = self.now;
        }
        let period = Duration::from_millis(1500) * connection.keep_alive_seconds.into();
        connection.last_heard + period
    }
}
