//! One connection, from its first byte to its last.

mod handshake;
mod internal;
mod partial;

use std::sync::Arc;
use std::task::Waker;

use handshake::{Handshake, Outcome};
pub use internal::InternalClient;
use partial::Partial;

use crate::broker::Broker;
use crate::clock::Time;
use crate::crowd::Tempo;
use crate::metrics::Counter;
use crate::outbox::Output;
use crate::protocol::{Frame, Reason, Violation};
pub use crate::session::{CertificateCheck, Origin};
use crate::session::{Ending, LockedSession, Session, Timeout, Unread, WorkBudget};

const NO_CONNECT: Violation = Violation::forbidden("no CONNECT came within limits.connect_timeout");
const STALLED: Violation =
    Violation::new(Reason::KeepAliveTimeout, "a large packet stopped for 60 seconds");

/// One connection as the broker sees it. A driver gives it the bytes that it reads, and writes the
/// bytes that it is given.
///
/// It hands over no output before the store has synced what that output promises, so no driver can
/// break durability. It belongs to its driver and has no lock. Each call locks its session.
pub struct Client {
    broker: Arc<Broker>,
    phase: Phase,
    /// The start of a packet whose end has not been read yet.
    partial: Option<Box<Partial>>,
    /// Input that its turn or its rate was not enough for. Nothing is read meanwhile.
    unserved: Option<Box<Unread>>,
    /// The other end has closed. The connection ends once all that it sent is served.
    has_hung_up: bool,
    /// Since [`Client::must_give_way`] last said yes.
    work_done: u32,
    /// Output that has left the outbox and waits for the disk. All later output waits behind it.
    unsynced: Option<Box<Output>>,
    deadline: Time,
    timeout: Timeout,
    wants_input: bool,
    is_rate_limited: bool,
    tempo: Tempo,
}

enum Phase {
    Handshake(Box<Handshake>),
    Connected {
        session: Arc<Session>,
        epoch: u32,
    },
    /// With what is left to write.
    Closed(Option<Box<Output>>),
}

impl Client {
    pub fn new(broker: Arc<Broker>, origin: Origin, now: Time) -> Self {
        let tempo = Tempo::new(origin.node().is_some());
        let phase = Phase::Handshake(Handshake::new(&broker, origin, now));
        let is_rate_limited = broker.context.config().limits.quotas.limits_any_rate();
        Self {
            broker,
            phase,
            partial: None,
            unserved: None,
            has_hung_up: false,
            work_done: 0,
            unsynced: None,
            deadline: now,
            timeout: Timeout::NONE,
            wants_input: true,
            is_rate_limited,
            tempo,
        }
    }

    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    /// It reads no more then, but may have output left.
    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed(_))
    }

    /// Whether it is closed, and [`Client::poll`] has handed over its last output.
    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Closed(None)) && self.unsynced.is_none()
    }

    /// As of the last [`Client::poll`].
    pub fn wants_input(&self) -> bool {
        self.wants_input && !self.is_closed()
    }

    /// The most to read at once. What a client sends beyond its rate should wait in its socket, and
    /// not in the broker's memory.
    #[inline]
    pub fn read_limit(&self) -> usize {
        if self.is_rate_limited { 16 << 10 } else { usize::MAX }
    }

    /// Whether a whole turn's work has been done for it, so that other clients should be served
    /// before the next call. Saying so begins a new turn.
    #[inline]
    pub fn must_give_way(&mut self) -> bool {
        let is_over = self.work_done as usize >= WorkBudget::TURN;
        self.work_done = if is_over { 0 } else { self.work_done };
        is_over
    }

    fn count_work(&mut self, units: usize) {
        self.work_done = (self.work_done as usize + units).min(WorkBudget::TURN) as u32;
    }

    /// When to call [`Client::poll`] again, even if nothing has happened.
    pub fn deadline(&self) -> Time {
        if self.is_closed() { Time::NEVER } else { self.deadline }
    }

    /// When a client that sends nothing more is out of time, as of the last [`Client::poll`].
    pub fn silence_deadline(&self) -> Time {
        if self.is_closed() { Time::NEVER } else { self.timeout.at }
    }

    /// Closes if [`Client::silence_deadline`] has passed. This is not part of [`Client::poll`],
    /// and must follow one, because only the caller knows whether it has read all that was sent.
    pub fn time_out(&mut self, now: Time) {
        if self.silence_deadline() > now {
            return;
        }
        let cause = *self.timeout.cause;
        match &self.phase {
            Phase::Handshake(it) => {
                self.phase = Phase::Closed(it.give_up(&self.broker, cause, now))
            }
            _ => self.close(Ending::ByBroker(cause), now),
        }
    }

    /// Takes the bytes of one read. Call [`Client::poll`] afterwards.
    pub fn receive(&mut self, input: &[u8], now: Time) {
        self.broker.context.metrics.add(Counter::BytesReceived, input.len());
        if let Phase::Handshake(handshake) = &mut self.phase {
            handshake.receive(input);
            self.advance_handshake(Waker::noop(), now);
        } else if let Some(unserved) = &mut self.unserved {
            unserved.extend(input);
        } else {
            self.serve(input, now);
        }
    }

    fn advance_handshake(&mut self, waker: &Waker, now: Time) {
        let Phase::Handshake(handshake) = &mut self.phase else { return };
        match handshake.advance(&self.broker, waker, now) {
            None => {
                (self.deadline, self.wants_input) = (handshake.deadline(), handshake.wants_input());
                self.timeout = Timeout { at: handshake.connect_deadline(), cause: &NO_CONNECT };
                if handshake.waits_for_session() {
                    self.count_work(WorkBudget::TURN);
                }
            }
            Some(Outcome::Refused(connack)) => self.phase = Phase::Closed(connack),
            Some(Outcome::Accepted { session, epoch, unserved }) => {
                let has_hung_up = handshake.has_hung_up;
                self.phase = Phase::Connected { session, epoch };
                if !unserved.is_empty() {
                    self.serve(&unserved, now);
                }
                if has_hung_up {
                    self.hang_up(now);
                }
            }
        }
    }

    fn serve(&mut self, input: &[u8], now: Time) {
        if let Err(cause) = self.try_serve(input, now) {
            self.close(Ending::ByBroker(cause), now);
        }
    }

    fn try_serve(&mut self, mut input: &[u8], now: Time) -> Result<(), Violation> {
        while let Some(mut partial) = self.partial.take() {
            input = partial.top_up(input, now)?;
            if self.serve_whole_packets(partial.bytes(), now)?.is_empty() {
                break;
            } else if starts_with_whole_packet(partial.bytes()) {
                self.keep(partial.bytes(), now);
                self.unserved.iter_mut().for_each(|unserved| unserved.extend(input));
                return Ok(());
            }
            self.partial = Some(partial);
            if input.is_empty() {
                return Ok(());
            }
        }
        let rest = self.serve_whole_packets(input, now)?;
        self.keep(rest, now);
        Ok(())
    }

    /// Keeps input that could not be served.
    #[inline]
    fn keep(&mut self, rest: &[u8], now: Time) {
        if starts_with_whole_packet(rest) {
            self.unserved = Some(Box::new(Unread::new(&self.broker.context, rest)));
        } else if !rest.is_empty() {
            self.partial = Some(Partial::new(self.broker.context.clone(), rest, now));
        }
    }

    #[inline]
    fn is_behind(&self) -> bool {
        self.unserved.is_some() || self.has_hung_up && !self.is_closed()
    }

    /// Spends one turn on what the client has sent, and then on its hanging up.
    #[cold]
    fn catch_up(&mut self, now: Time) {
        let Some(mut unserved) = self.unserved.take() else {
            self.partial = None;
            self.with_session(now, |session| session.hang_up());
            return;
        };
        match self.serve_whole_packets(unserved.rest(), now) {
            Ok(rest) if starts_with_whole_packet(rest) => {
                unserved.set_rest(rest.len());
                self.unserved = Some(unserved);
            }
            Ok(rest) => self.keep(rest, now),
            Err(cause) => self.close(Ending::ByBroker(cause), now),
        }
    }

    /// Returns the rest of `input`.
    fn serve_whole_packets<'a>(
        &mut self,
        input: &'a [u8],
        now: Time,
    ) -> Result<&'a [u8], Violation> {
        let served =
            self.with_session(now, |session| (session.receive(input), session.has_request()));
        let (rest, is_request) = served.unwrap_or((Ok(&[]), false));
        self.tempo.note_read(is_request, &self.broker.context.crowd, now);
        rest
    }

    /// Does what is due, and hands over the bytes to write if the caller `has_written_all`.
    /// `waker` is woken when there is more.
    pub fn poll(&mut self, waker: &Waker, has_written_all: bool, now: Time) -> Option<Box<Output>> {
        let was_waiting = self.unsynced.is_some();
        let fresh = self.poll_session(waker, has_written_all && !was_waiting, now);
        let output = fresh.or_else(|| self.unsynced.take_if(|_| has_written_all))?;
        if !self.broker.context.store.poll_synced(output.gate(), waker) {
            self.unsynced = Some(output);
            return None;
        }
        // More may have collected behind it.
        if was_waiting {
            waker.wake_by_ref();
        }
        Some(output)
    }

    #[inline]
    fn poll_session(
        &mut self,
        waker: &Waker,
        takes_output: bool,
        now: Time,
    ) -> Option<Box<Output>> {
        self.advance_handshake(waker, now);
        if self.is_behind() {
            self.catch_up(now);
        }
        if let Some(polled) = self.with_session(now, |session| session.poll(waker, takes_output)) {
            if let Some(partial) = self.partial.as_mut().filter(|_| !self.wants_input) {
                partial.excuse(now);
            }
            self.wants_input = polled.wants_input && !self.is_behind();
            let partial = self.partial.as_ref().filter(|_| self.wants_input);
            let stalls_at = partial.map_or(Time::NEVER, |partial| partial.deadline());
            let resumes_at = if self.is_behind() { polled.resumes_at } else { Time::NEVER };
            (self.deadline, self.is_rate_limited) =
                (polled.deadline.min(resumes_at), polled.is_rate_limited);
            self.timeout = polled.timeout.or_sooner(stalls_at, &STALLED);
            if polled.output.is_some() {
                return polled.output;
            }
        }
        match &mut self.phase {
            Phase::Closed(output) => output.take_if(|_| takes_output),
            _ => None,
        }
    }

    /// The other end has closed, or the network has failed. Unless that closes it, call
    /// [`Client::poll`] afterwards.
    pub fn hang_up(&mut self, now: Time) {
        if let Phase::Handshake(handshake) = &mut self.phase {
            handshake.has_hung_up = true;
            self.advance_handshake(Waker::noop(), now);
        } else {
            self.has_hung_up = true;
            self.catch_up(now);
        }
    }

    /// The node that carries the client is lost, so no job that it holds uses up an attempt. Input
    /// that waits for its login, turn or rate is dropped. None of it has been acknowledged.
    pub fn cut_off(&mut self, now: Time) {
        match self.phase {
            Phase::Handshake(_) => self.phase = Phase::Closed(None),
            _ => self.close(Ending::Interrupted, now),
        }
    }

    /// Like `hang_up`, but no job that the client holds uses up an attempt. It takes all the turns
    /// that it needs at once, so it is for a driver with a thread of its own.
    pub fn interrupt(&mut self, now: Time) {
        while self.is_behind() {
            self.catch_up(now);
        }
        self.close(Ending::Interrupted, now);
    }

    fn close(&mut self, ending: Ending, now: Time) {
        self.with_session(now, |session| session.disconnect(ending));
        (self.partial, self.unserved) = (None, None);
    }

    /// Works on the session if this connection still has it, and closes if it has lost it.
    #[inline]
    fn with_session<R>(
        &mut self,
        now: Time,
        work: impl FnOnce(&mut LockedSession<'_>) -> R,
    ) -> Option<R> {
        let Phase::Connected { session, epoch } = &self.phase else { return None };
        let (result, work_done, final_output) =
            session.with(&self.broker.services, now, |session| {
                let result = session.is_connected_to(*epoch).then(|| work(session));
                let has_lost_it = !session.is_connected_to(*epoch);
                (
                    result,
                    session.work_done(),
                    has_lost_it.then(|| session.take_final_output(*epoch)),
                )
            });
        self.count_work(work_done);
        if let Some(output) = final_output {
            self.phase = Phase::Closed(output);
        }
        result
    }
}

#[inline]
fn starts_with_whole_packet(input: &[u8]) -> bool {
    matches!(Frame::split(input), Ok(Some(_)))
}
