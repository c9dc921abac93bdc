//! SUBSCRIBE and UNSUBSCRIBE as packets: what makes one invalid, and how it is answered.

use super::Outbound;
use super::request::{Request, SHARED_NO_LOCAL};
use crate::protocol::reply::{self, Peer, SubscribeReasonCode, UnsubAckReason};
use crate::protocol::{Frame, QoS, Reason, Subscribe, Unsubscribe, Violation};
use crate::session::Env;
use crate::store::Ticket;

pub fn subscribe(
    outbound: &mut Outbound,
    frame: Frame<'_>,
    packet: Subscribe<'_>,
    peer: Peer,
    env: &Env<'_>,
) -> Result<(), Violation> {
    check_answer_fits(peer, frame, packet.requests())?;
    for (text, options) in packet.requests() {
        if parse(text)?.filter().is_some_and(|it| it.share_name.is_some()) && options.no_local {
            return Err(Violation::forbidden(SHARED_NO_LOCAL));
        }
    }
    let (mut codes, mut joined) = (Vec::new(), Vec::new());
    let (mut problem, mut warning) = (None, None);
    for (text, mut options) in packet.requests() {
        let request = parse(text)?;
        // MQTT 3 has no such options, so another broker's bridge asks for them in its CONNECT.
        let is_plain = request.filter().is_some_and(|filter| filter.share_name.is_none());
        options.no_local |= peer.is_bridge && is_plain;
        options.retain_as_published |= peer.is_bridge;
        match outbound.subscribe(
            request,
            (options, packet.subscription_id),
            packet.count,
            peer,
            env,
        ) {
            Ok(membership) => {
                joined.extend(membership);
                codes.push(granted(options.qos));
            }
            Err((code, detail)) => {
                codes.push(code);
                problem = Some(detail);
                // A no is as ordinary an answer to an assertion as a yes.
                if !request.is_assertion() {
                    warning = problem;
                }
            }
        }
    }
    if let Some(cause) = warning {
        tracing::warn!(client = env.client_id(), cause, "refused a subscription");
    }
    reply_once_stored(&reply::suback(peer, packet.packet_id, codes, problem), env);
    // Only now, so that the SUBACK comes before the jobs that were waiting.
    outbound.start(&joined, peer, env);
    Ok(())
}

pub fn unsubscribe(
    outbound: &mut Outbound,
    frame: Frame<'_>,
    packet: Unsubscribe<'_>,
    peer: Peer,
    env: &Env<'_>,
) -> Result<(), Violation> {
    check_answer_fits(peer, frame, packet.filters())?;
    packet.filters().try_for_each(|text| parse(text).map(drop))?;
    let mut reasons = Vec::new();
    for text in packet.filters() {
        reasons.push(match outbound.unsubscribe(parse(text)?, env) {
            true => UnsubAckReason::Success,
            false => UnsubAckReason::NoSubscriptionExisted,
        });
    }
    reply_once_stored(&reply::unsuback(peer, packet.packet_id, reasons), env);
    Ok(())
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
