//! SUBSCRIBE and UNSUBSCRIBE as packets: what makes one invalid, and how it is answered.

use super::Outbound;
use super::pending_tasks::PendingTask;
use super::request::{Request, SHARED_NO_LOCAL};
use crate::outbox::Source;
use crate::protocol::reply::{self, Peer, SubscribeReasonCode, UnsubAckReason};
use crate::protocol::{Frame, QoS, Reader, Reason, Subscribe, Unsubscribe, Violation};
use crate::session::{Env, Unread, WorkBudget};
use crate::store::Ticket;

/// A packet's filters, which are gone through twice: an invalid packet must have no effect.
struct List {
    bytes: Unread,
    is_checked: bool,
}

impl List {
    fn new(bytes: &[u8], env: &Env<'_>) -> Self {
        // For the decoder, which has been through it once.
        env.budget.spend(bytes.len() / 64);
        Self { bytes: Unread::new(env.context(), bytes), is_checked: false }
    }

    /// Has `take_one` go on while the budget lasts. It is told whether the list has been checked,
    /// and returns how many bytes it has left. Returns whether the second pass is over.
    fn advance(
        &mut self,
        mut take_one: impl FnMut(&[u8], bool) -> Result<usize, Violation>,
        env: &Env<'_>,
    ) -> Result<bool, Violation> {
        while !env.budget.is_spent() {
            let rest = self.bytes.rest();
            let left = take_one(rest, self.is_checked)?;
            env.budget.spend(WorkBudget::SMALL_STEP + (rest.len() - left) / 16);
            self.bytes.set_rest(left);
            if left == 0 && std::mem::replace(&mut self.is_checked, true) {
                return Ok(true);
            } else if left == 0 {
                self.bytes.rewind();
            }
        }
        Ok(false)
    }
}

/// A SUBSCRIBE that is being served.
pub(super) struct Subscribing {
    /// Without its list.
    packet: Subscribe<'static>,
    list: List,
    peer: Peer,
    codes: Vec<SubscribeReasonCode>,
    joined: Vec<Source>,
    /// The last refusal, and the last that is worth a line in the log.
    problem: Option<&'static str>,
    warning: Option<&'static str>,
}

impl Subscribing {
    pub fn new(
        frame: Frame<'_>,
        packet: Subscribe<'_>,
        peer: Peer,
        env: &Env<'_>,
    ) -> Result<Self, Violation> {
        check_answer_fits(peer, frame, packet.requests())?;
        let (list, packet) = (List::new(packet.list(), env), packet.with_list(&[]));
        let (codes, joined, problem, warning) = Default::default();
        Ok(Self { packet, list, peer, codes, joined, problem, warning })
    }

    /// Returns what is left to do.
    pub fn advance(
        mut self,
        outbound: &mut Outbound,
        env: &Env<'_>,
    ) -> Result<PendingTask, Violation> {
        let (packet, peer) = (self.packet, self.peer);
        let take_one = |list: &[u8], is_checked: bool| {
            let mut rest = packet.with_list(list);
            let Some((text, mut options)) = rest.next_request() else { return Ok(0) };
            let request = parse(text)?;
            let is_shared = request.filter().map(|filter| filter.share_name.is_some());
            if is_shared == Some(true) && options.no_local {
                return Err(Violation::forbidden(SHARED_NO_LOCAL));
            } else if !is_checked {
                return Ok(rest.list().len());
            }
            env.budget.spend_on_subscription(text);
            // MQTT 3 has no such options, so another broker's bridge asks for them in its CONNECT.
            options.no_local |= peer.is_bridge && is_shared == Some(false);
            options.retain_as_published |= peer.is_bridge;
            let with_id = (options, packet.subscription_id);
            match outbound.subscribe(request, with_id, packet.count, peer, env) {
                Ok(membership) => {
                    self.joined.extend(membership);
                    self.codes.push(granted(options.qos));
                }
                Err((code, detail)) => {
                    if code == SubscribeReasonCode::NotAuthorized {
                        env.count_denial(text.as_bytes());
                    }
                    self.codes.push(code);
                    self.problem = Some(detail);
                    // A no is as ordinary an answer to an assertion as a yes.
                    if !request.is_assertion() {
                        self.warning = self.problem;
                    }
                }
            }
            Ok(rest.list().len())
        };
        if !self.list.advance(take_one, env)? {
            return Ok(PendingTask::Subscribe(self));
        }
        if let Some(cause) = self.warning {
            tracing::warn!(client = env.client_id(), cause, "refused a subscription");
        }
        reply_once_stored(&reply::suback(peer, packet.packet_id, self.codes, self.problem), env);
        // Only now, so that the SUBACK comes before the jobs that were waiting.
        Ok(PendingTask::Start { joined: self.joined.into_iter(), peer })
    }
}

/// An UNSUBSCRIBE that is being served.
pub(super) struct Unsubscribing {
    packet_id: u16,
    list: List,
    peer: Peer,
    reasons: Vec<UnsubAckReason>,
}

impl Unsubscribing {
    pub fn new(
        frame: Frame<'_>,
        packet: Unsubscribe<'_>,
        peer: Peer,
        env: &Env<'_>,
    ) -> Result<Self, Violation> {
        check_answer_fits(peer, frame, packet.filters())?;
        let list = List::new(packet.list(), env);
        Ok(Self { packet_id: packet.packet_id, list, peer, reasons: Vec::new() })
    }

    /// Returns what is left to do.
    pub fn advance(
        mut self,
        outbound: &mut Outbound,
        env: &Env<'_>,
    ) -> Result<Option<PendingTask>, Violation> {
        let take_one = |list: &[u8], is_checked: bool| {
            let mut rest = Reader::new(list);
            let text = rest.string()?;
            let request = parse(text)?;
            if is_checked {
                env.budget.spend_on_subscription(text);
                self.reasons.push(match outbound.unsubscribe(request, env) {
                    true => UnsubAckReason::Success,
                    false => UnsubAckReason::NoSubscriptionExisted,
                });
            }
            Ok(rest.rest().len())
        };
        if !self.list.advance(take_one, env)? {
            return Ok(Some(PendingTask::Unsubscribe(self)));
        }
        reply_once_stored(&reply::unsuback(self.peer, self.packet_id, self.reasons), env);
        Ok(None)
    }
}

fn parse(text: &str) -> Result<Request<'_>, Violation> {
    Request::parse(text).map_err(|error| Violation::new(Reason::TopicFilterInvalid, error.0))
}

fn granted(qos: QoS) -> SubscribeReasonCode {
    match qos {
        QoS::AtMostOnce => SubscribeReasonCode::QoS0,
        QoS::AtLeastOnce => SubscribeReasonCode::QoS1,
        QoS::ExactlyOnce => SubscribeReasonCode::QoS2,
    }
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

fn reply_once_stored(packet: &[u8], env: &Env<'_>) {
    let gate = if env.is_persistent() { env.store().ticket() } else { Ticket::default() };
    env.lock_outbox().reply(packet, gate);
}
