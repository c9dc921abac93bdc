//! Serving a connected client: the packets of one read, or whatever has become due.

use std::task::Waker;

use super::connect::granted_expiry;
use super::connection::Negotiated;
use super::{Ending, LockedSession, Timeout, WorkBudget};
use crate::clock::Time;
use crate::outbox::Output;
use crate::protocol::{Ack, AckKind, Disconnect, Frame, Packet, Reason, Violation};
use crate::store::Ticket;

const TOO_LARGE: Violation =
    Violation::new(Reason::PacketTooLarge, "the packet is over limits.max_packet_size");
const STUCK: Violation = Violation::new(
    Reason::QuotaExceeded,
    "jobs that were never acknowledged take all of the client's Receive Maximum",
);
/// How many deliveries are finished under one locking of the outbox.
const MAX_FINISHED: usize = 1024;

/// What a connection is to do next.
pub struct Polled {
    pub output: Option<Box<Output>>,
    pub wants_input: bool,
    /// Its input may have to wait, so little should be read at a time.
    pub is_rate_limited: bool,
    /// When to serve input again that was left over.
    pub resumes_at: Time,
    pub deadline: Time,
    pub timeout: Timeout,
}

impl LockedSession<'_> {
    /// Whether the connection with this epoch still has the session.
    #[inline]
    pub fn is_connected_to(&self, epoch: u32) -> bool {
        self.state.connection.as_ref().is_some_and(|connection| connection.epoch == epoch)
    }

    /// Whether the client may be waiting for what comes of the packets that it has just sent.
    #[inline]
    pub fn has_request(&self) -> bool {
        self.env.has_request.get()
    }

    /// What is left to write for a connection that has lost the session.
    pub fn take_final_output(&mut self, epoch: u32) -> Option<Box<Output>> {
        self.state.final_outputs.take(epoch)
    }

    /// What has been done since it was locked, in the units of [`WorkBudget`].
    #[inline]
    pub fn work_done(&self) -> usize {
        self.env.budget.spent()
    }

    /// Serves the whole packets in `input` as far as one turn goes, and returns the rest.
    pub fn receive<'i>(&mut self, mut input: &'i [u8]) -> Result<&'i [u8], Violation> {
        self.do_pending_tasks();
        while let Some(connection) = &mut self.state.connection {
            let (env, negotiated) = (&self.env, connection.negotiated);
            connection.keep_alive.restart(env.now);
            if Frame::claimed_size(input)?.is_some_and(|it| it > negotiated.max_packet_size()) {
                return Err(TOO_LARGE);
            }
            let Some((frame, rest)) = Frame::split_as(input, negotiated.peer.version)? else {
                return Ok(input);
            };
            if env.budget.is_spent() {
                return Ok(input);
            }
            env.budget.spend(WorkBudget::SMALL_STEP);
            // Publishes and acknowledgements come in numbers, so all that stand together are taken.
            if frame.is_publish() {
                let mut pubacks = Vec::new();
                let (inbound, traffic) = (&mut self.state.inbound, &mut self.state.traffic);
                let rest = inbound.receive(input, &mut pubacks, traffic, &negotiated, env);
                if !pubacks.is_empty() {
                    self.receive_acks(&pubacks, &negotiated)?;
                }
                if std::mem::replace(&mut input, rest?).len() == input.len() {
                    return Ok(input);
                }
                continue;
            }
            let (outbound, peer) = (&mut self.state.outbound, negotiated.peer);
            let packet = Packet::decode(frame, peer.version);
            if matches!(packet, Ok(Packet::Disconnect(_)))
                && !self.state.inbound.flush_held(&negotiated, env)
            {
                return Ok(input);
            }
            self.state.traffic.note_input(&input[..input.len() - rest.len()], peer.version, env);
            match packet? {
                Packet::Ack(_) => {
                    input = self.receive_acks(input, &negotiated)?;
                    let others = &rest[..rest.len() - input.len()];
                    self.state.traffic.note_input(others, peer.version, &self.env);
                    continue;
                }
                Packet::Subscribe(packet) => outbound.begin_subscribe(frame, packet, peer, env)?,
                Packet::Unsubscribe(packet) => {
                    outbound.begin_unsubscribe(frame, packet, peer, env)?
                }
                Packet::PingRequest => env.lock_outbox().answer_ping(),
                Packet::Disconnect(packet) => self.receive_disconnect(packet)?,
            }
            self.env.has_request.set(true);
            // Tasks stay pending only with the budget spent, so no packet passes one.
            self.do_pending_tasks();
            input = rest;
        }
        Ok(&[])
    }

    /// The connection has closed without a DISCONNECT. It ends once its held publishes are routed,
    /// which may take more calls.
    pub fn hang_up(&mut self) {
        let Some(connection) = &self.state.connection else { return };
        if self.state.inbound.flush_held(&connection.negotiated, &self.env) {
            self.disconnect(Ending::Lost);
        }
    }

    /// Takes the acknowledgements at the front of `input`, and returns the rest.
    fn receive_acks<'i>(
        &mut self,
        mut input: &'i [u8],
        negotiated: &Negotiated,
    ) -> Result<&'i [u8], Violation> {
        let (env, version) = (&self.env, negotiated.peer.version);
        let max_size = negotiated.max_packet_size();
        let mut finished = Vec::with_capacity((input.len() / 4).min(MAX_FINISHED));
        let (mut outbox, mut result) = (env.lock_outbox(), Ok(()));
        let (mut pubcomps, mut gate) = (Vec::new(), Ticket::default());
        input = outbox.acknowledge_in_turn(input, MAX_FINISHED, &mut finished);
        // A packet that cannot be decoded is left for the caller to find fault with.
        while result.is_ok()
            && finished.len() < MAX_FINISHED
            && let Ok(Some((frame, rest))) = Frame::split_as(input, version)
            && input.len() - rest.len() <= max_size
            && let Ok(Some(ack)) = Ack::decode(frame, version)
        {
            if ack.kind == AckKind::PubRel {
                let pubcomp = self.state.inbound.release(ack.packet_id, &mut gate, env);
                pubcomp.encode(version, &mut pubcomps);
            } else {
                result = outbox.acknowledge(ack, &mut finished);
            }
            input = rest;
        }
        env.budget.spend(finished.len() * WorkBudget::SMALL_STEP);
        if !pubcomps.is_empty() {
            outbox.reply(&pubcomps, gate);
        }
        let is_caught_up = self.state.outbound.is_caught_up(&outbox);
        drop(outbox);
        let sent_before = env.outbox.messages_written();
        // Those who have been waiting for room come before the groups that these jobs were from.
        // But a late acknowledgement comes first, or its own job could be dealt into that room.
        if !is_caught_up && finished.iter().all(|it| it.delivery.entry.is_some()) {
            self.state.outbound.fill_outbox(env);
        }
        self.state.outbound.report_finished(&mut finished, env);
        env.note_if_answers_freed_work(sent_before);
        result.map(|()| input)
    }

    fn receive_disconnect(&mut self, packet: Disconnect) -> Result<(), Violation> {
        if let Some(asked) = packet.session_expiry_seconds {
            let seconds = granted_expiry(asked, &self.env);
            if seconds > 0 && self.state.lifetime.expiry_seconds() == 0 {
                let detail = "DISCONNECT sets a session expiry that CONNECT did not";
                return Err(Violation::forbidden(detail));
            }
            self.state.lifetime.set_expiry_seconds(seconds);
        }
        self.disconnect(Ending::ByClient { keeps_will: !packet.is_normal });
        Ok(())
    }

    /// Does what is due. `waker` is woken when there is more to write.
    pub fn poll(&mut self, waker: &Waker, takes_output: bool) -> Polled {
        let mut polled = Polled {
            output: None,
            wants_input: false,
            is_rate_limited: false,
            resumes_at: Time::ZERO,
            deadline: Time::NEVER,
            timeout: Timeout::NONE,
        };
        self.do_pending_tasks();
        if let Err(cause) = self.try_poll(waker, takes_output, &mut polled) {
            self.disconnect(Ending::ByBroker(cause));
            if self.env.lock_outbox().is_drained_after_overflow() {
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
        let Some(connection) = &mut self.state.connection else { return Ok(()) };
        let (env, inbound, outbound) =
            (&self.env, &mut self.state.inbound, &mut self.state.outbound);
        if inbound.is_backed_up() || outbound.has_pending_tasks() {
            connection.keep_alive.restart(env.now);
        }
        let silence = connection.keep_alive.timeout();
        let ends_at = connection.login.check_expiry(&env.services.context.clock, env.now)?;
        let retry_at = inbound.poll(waker, &connection.negotiated, env)?;
        let traffic = &mut self.state.traffic;
        polled.resumes_at = traffic.poll(connection.keep_alive.seconds(), env).unwrap_or(env.now);
        polled.is_rate_limited = env.publish_rate().is_some();

        let mut outbox = env.lock_outbox();
        if outbox.is_drained_after_overflow() {
            let detail = "messages were missed: the session was past sessions.max_backlog or its share of the store";
            return Err(Violation::new(Reason::QuotaExceeded, detail));
        }
        polled.timeout = silence.or_sooner(outbox.stuck_deadline(), &STUCK);
        let messages = outbox.messages_written();
        polled.output = if takes_output { outbox.take_output() } else { None };
        outbox.set_waker(waker);
        polled.wants_input = !outbox.has_too_many_replies()
            && !inbound.is_backed_up()
            && !outbound.has_pending_tasks();
        let is_caught_up = outbound.is_caught_up(&outbox);
        drop(outbox);
        if let Some(output) = &polled.output {
            traffic.note_output((output, messages), connection.negotiated.peer.version, env);
        }

        let has_more = !is_caught_up && outbound.fill_outbox(env);
        polled.deadline =
            if has_more || outbound.has_pending_tasks() { env.now } else { ends_at.min(retry_at) };
        Ok(())
    }
}
