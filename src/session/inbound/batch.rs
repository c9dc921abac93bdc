//! Checking a batch of a client's messages against the ACL, and cutting it into runs for the router.

use super::awaiting_pubrel::AwaitingPubrel;
use super::delayed;
use crate::auth::{Permissions, may_publish};
use crate::group::{Controls, Rejection};
use crate::message::Publication;
use crate::metrics::Counter;
use crate::protocol::{Ack, AckKind, AckReason, QoS, Reason, Version, Violation};
use crate::router::{Matches, Publisher, Refusal, Routes, WhenBlocked};
use crate::scheduled::DelayedTopic;
use crate::session::connection::Negotiated;
use crate::session::login::not_authorized;
use crate::session::{Env, WorkBudget};
use crate::store::Wait;
use crate::topic;

/// How many messages are looked at together.
pub(super) const MAX_BATCH: usize = 256;
/// No fan-out cuts a run below this. Each run costs each subscriber a write, which takes longer.
const SHORT_RUN: usize = 32;
const SHORT_RUN_BYTES: usize = 4 << 10;

/// How many messages of a batch are done with, and why the next one is not.
pub(super) struct Routed {
    pub taken: usize,
    pub stop: Option<Stop>,
}

/// Why routing stopped before the end of a batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Refused(Refusal),
    /// Other clients are served first.
    BudgetSpent,
    Violation(Violation),
}

/// The acknowledgement of a QoS 1 or 2 PUBLISH.
#[inline]
pub(super) fn answer(qos: QoS, packet_id: u16, reason: AckReason) -> Ack {
    let kind = if qos == QoS::ExactlyOnce { AckKind::PubRec } else { AckKind::PubAck };
    Ack::new(kind, packet_id, reason)
}

/// How many of `waiting` may go to `fan_out` subscribers in one piece.
#[inline]
fn longest_fair_run(waiting: &[Publication<'_>], fan_out: usize) -> usize {
    if waiting.len() * fan_out <= WorkBudget::TURN {
        return waiting.len();
    }
    let mut bytes = 0;
    let short_run = waiting.iter().take(SHORT_RUN).take_while(|message| {
        bytes += message.content().size();
        bytes <= SHORT_RUN_BYTES
    });
    short_run.count().max(WorkBudget::TURN.div_ceil(fan_out))
}

/// Messages on their way to the router: those that are left, and the answers to the others.
pub(super) struct Batch<'a, 'bytes> {
    messages: &'a [Publication<'bytes>],
    /// The packet id of each message.
    ids: &'a [u16],
    when_blocked: WhenBlocked,
    negotiated: &'a Negotiated,
    env: &'a Env<'a>,
    acks: Vec<u8>,
    /// The acknowledgements wait for this.
    wait: Wait,
}

impl<'a, 'bytes> Batch<'a, 'bytes> {
    #[inline]
    pub fn new(
        messages: &'a [Publication<'bytes>],
        ids: &'a [u16],
        when_blocked: WhenBlocked,
        negotiated: &'a Negotiated,
        env: &'a Env<'a>,
    ) -> Self {
        Self {
            messages,
            ids,
            when_blocked,
            negotiated,
            env,
            acks: Vec::new(),
            wait: Wait::default(),
        }
    }

    /// Routes the messages in order, until one cannot go.
    pub fn route(&mut self, qos2: &mut AwaitingPubrel) -> Routed {
        let (count, permissions) = (self.messages.len(), self.env.account().permissions());
        let is_request = |it: &Publication<'_>| !topic::is_answer(it.content().topic());
        self.env.has_request.update(|has| has || self.messages.iter().any(is_request));
        let mut result = Ok(());
        while result.is_ok() && !self.messages.is_empty() {
            if self.env.budget.is_spent() {
                result = Err(Stop::BudgetSpent);
                break;
            }
            let permitted = self.count_permitted(permissions.as_deref());
            if permitted == 0 {
                self.env.budget.spend(WorkBudget::LOOKUP);
            }
            result = match permitted {
                // It was accepted when it first came, so it cannot be refused [MQTT-4.3.3-10].
                0 if self.qos() == QoS::ExactlyOnce && qos2.contains(self.ids[0]) => {
                    self.answer(1, AckReason::Success);
                    Ok(())
                }
                0 if topic::is_answer(self.messages[0].content().topic()) => {
                    self.take_job_answers(qos2).map_err(Stop::Violation)
                }
                0 if let Err(why) = Controls::of(self.messages[0].content()).check() => {
                    self.reject_first(why, qos2);
                    Ok(())
                }
                0 if self.has_expired(&self.messages[0]) => {
                    self.expire_first(qos2).map_err(Stop::Violation)
                }
                0 if DelayedTopic::is_asked_by(self.messages[0].content().topic()) => {
                    self.schedule(permissions.as_deref(), qos2)
                }
                0 => self.deny_first().map_err(Stop::Violation),
                _ => self.route_runs(permitted, qos2),
            };
        }
        if let Err(Stop::Refused(_)) = result {
            // Those behind it were looked at too, and will be again.
            self.env.budget.spend(self.messages.len().min(MAX_BATCH) * WorkBudget::LOOKUP);
        }
        Routed { taken: count - self.messages.len(), stop: result.err() }
    }

    /// The encoded answers, and what has to happen before they are sent.
    #[inline]
    pub fn into_acks(self) -> (Vec<u8>, Wait) {
        (self.acks, self.wait)
    }

    /// Of the first message.
    fn qos(&self) -> QoS {
        self.messages[0].content().envelope().qos
    }

    #[inline]
    fn answer(&mut self, count: usize, reason: AckReason) {
        let (qos, version) = (self.qos(), self.negotiated.peer.version);
        if qos != QoS::AtMostOnce {
            self.acks.reserve(4 * self.ids.len());
            let answers = self.ids[..count].iter().map(|&id| answer(qos, id, reason));
            answers.for_each(|ack| ack.encode(version, &mut self.acks));
        }
        self.skip(count);
    }

    fn skip(&mut self, count: usize) {
        (self.messages, self.ids) = (&self.messages[count..], &self.ids[count..]);
    }

    /// A message can have expired already only if it was held.
    fn has_expired(&self, message: &Publication<'_>) -> bool {
        message.content().envelope().expires_at < self.env.now
    }

    /// How many at the front have not expired, and are ones that the client may publish.
    fn count_permitted(&self, permissions: Option<&Permissions>) -> usize {
        let (messages, mut last_topic) = (self.messages, &[][..]);
        let is_permitted = |index: &usize| {
            let topic = messages[*index].content().topic();
            let is_as_before =
                permissions.is_some() && std::mem::replace(&mut last_topic, topic) == topic;
            (is_as_before || may_publish(permissions, topic))
                && !DelayedTopic::is_asked_by(topic)
                && !self.has_expired(&messages[*index])
                && Controls::of(messages[*index].content()).check().is_ok()
        };
        (0..messages.len().min(MAX_BATCH)).take_while(is_permitted).count()
    }

    /// Gives the messages to `$job/` at the front to their groups.
    fn take_job_answers(&mut self, qos2: &mut AwaitingPubrel) -> Result<(), Violation> {
        let (env, qos) = (self.env, self.qos());
        let is_alike = |it: &&Publication<'_>| {
            it.content().envelope().qos == qos && topic::is_answer(it.content().topic())
        };
        let mut count = self.messages.iter().take(MAX_BATCH).take_while(is_alike).count();
        if qos == QoS::ExactlyOnce {
            count = qos2.add(&self.ids[..count], self.negotiated, self.env)?;
        }
        env.budget.spend(count * WorkBudget::LOOKUP);
        let sent_before = env.outbox.messages_written();
        for result in env.services.router.groups.answer(&self.messages[..count], env.now) {
            match result {
                Ok(()) => self.answer(1, AckReason::Success),
                Err(rejection) => self.reject_first(rejection, qos2),
            }
        }
        env.note_if_answers_freed_work(sent_before);
        // Also for a token that is unknown, since an answer that is not synced yet may be why.
        if qos != QoS::AtMostOnce {
            let mut journal = env.store().journal();
            // Or a crash could forget the id of a job that is done.
            journal.write_receipts();
            self.wait.add_sync(journal.ticket());
        }
        Ok(())
    }

    #[cold]
    fn reject_first(&mut self, Rejection(reason, detail): Rejection, qos2: &mut AwaitingPubrel) {
        let (peer, qos) = (self.negotiated.peer, self.qos());
        self.env.context().metrics.add(Counter::PublishesInvalid, 1);
        if qos == QoS::AtMostOnce || peer.version != Version::V5 {
            tracing::warn!(client = self.env.client_id(), cause = detail, "ignored a publish");
            return self.answer(1, reason);
        }
        if qos == QoS::ExactlyOnce {
            qos2.remove(&self.ids[..1]);
        }
        answer(qos, self.ids[0], reason).encode_explained(peer, detail, &mut self.acks);
        self.skip(1);
    }

    /// It is acknowledged as if it had been routed [MQTT-4.3.3-13].
    #[cold]
    fn expire_first(&mut self, qos2: &mut AwaitingPubrel) -> Result<(), Violation> {
        if self.qos() == QoS::ExactlyOnce {
            qos2.add(&self.ids[..1], self.negotiated, self.env)?;
        }
        self.env.context().metrics.add(Counter::Expired, 1);
        self.answer(1, AckReason::Success);
        Ok(())
    }

    /// MQTT 3 cannot refuse the first message. It is acknowledged and dropped [MQTT3-3.3.5-2], since
    /// a client that is disconnected sends it again, and never gets to the next.
    fn must_disconnect(&self) -> bool {
        self.negotiated.peer.version != Version::V5
            && self.qos() != QoS::AtMostOnce
            && self.env.disconnects_on_denial()
    }

    #[cold]
    fn deny_first(&mut self) -> Result<(), Violation> {
        const DETAIL: &str = "the client may not publish to this topic";
        let (peer, qos) = (self.negotiated.peer, self.qos());
        self.env.report_denial(self.messages[0].content().topic());
        if self.must_disconnect() {
            return Err(not_authorized(DETAIL));
        }
        if qos != QoS::AtMostOnce {
            let ack = answer(qos, self.ids[0], AckReason::NotAuthorized);
            ack.encode_explained(peer, DETAIL, &mut self.acks);
        }
        self.skip(1);
        Ok(())
    }

    /// Takes the delayed messages at the front, or refuses the first.
    fn schedule(
        &mut self,
        permissions: Option<&Permissions>,
        qos2: &mut AwaitingPubrel,
    ) -> Result<(), Stop> {
        let (env, mut qos2_ids) = (self.env, &[][..]);
        let is_valid = |it: &&Publication<'_>| Controls::of(it.content()).check().is_ok();
        let batch =
            &self.messages[..self.messages.iter().take(MAX_BATCH).take_while(is_valid).count()];
        let mut messages = match delayed::permitted(batch, permissions) {
            Ok(messages) if !messages.is_empty() => messages,
            Ok(_) => return self.deny_first().map_err(Stop::Violation),
            Err(mistake) if self.must_disconnect() => {
                return Err(Stop::Violation(Violation::new(Reason::TopicNameInvalid, mistake)));
            }
            Err(mistake) => {
                self.reject_first(Rejection(AckReason::TopicNameInvalid, mistake), qos2);
                return Ok(());
            }
        };
        if self.qos() == QoS::ExactlyOnce {
            let new = qos2.add(&self.ids[..messages.len()], self.negotiated, self.env);
            messages.truncate(new.map_err(Stop::Violation)?);
            qos2_ids = &self.ids[..messages.len()];
        }
        let publisher =
            Publisher { qos2_ids, ..Publisher::new(Some(env.outbox), self.when_blocked) };
        (env.services.schedule.add(&messages, publisher, &mut self.wait, env.now))
            .inspect_err(|_| _ = qos2.remove(qos2_ids))
            .map_err(Stop::Refused)?;
        env.budget.spend(messages.len() * WorkBudget::LOOKUP);
        self.answer(messages.len(), AckReason::Success);
        Ok(())
    }

    /// Routes the first `count` messages, run by run.
    fn route_runs(&mut self, count: usize, qos2: &mut AwaitingPubrel) -> Result<(), Stop> {
        let env = self.env;
        let (routes, behind) = (env.services.router.routes(), self.messages.len() - count);
        let mut matches = routes.matches(self.messages[0].content().topic());
        // With `prefetched_to` messages left, or fewer, the next has not been prefetched.
        let (mut longest_run, mut prefetched_to) = (count, count);
        while let waiting @ [_, ..] = &self.messages[..self.messages.len() - behind] {
            if env.budget.is_spent() {
                return Err(Stop::BudgetSpent);
            }
            let fan_out = matches.subscriptions().max(1);
            let most = longest_run.min(longest_fair_run(waiting, fan_out));
            let (length, next_matches) = routes.run_length(waiting, &matches, most);
            let outcome = self.route_run(length, &routes, &matches, qos2);
            // Every destination is asked, even if one refuses.
            env.budget.spend(outcome.unwrap_or(1) * fan_out + routes.take_search_work());
            match outcome {
                Ok(taken) => {
                    if taken < length {
                        // A destination takes only short pieces. Measuring a long run for each of them
                        // would match the same topics again and again.
                        longest_run = 2 * taken;
                    } else if let Some(next) = next_matches {
                        matches = next;
                        // Short runs show that the topics vary. The next one is matched already.
                        let unmatched = &waiting[length + 1..];
                        if length <= 2 && (2..=prefetched_to).contains(&unmatched.len()) {
                            prefetched_to = unmatched.len() - routes.prefetch(unmatched);
                        }
                    }
                }
                // The first one alone may fit, as when it deletes a retained message.
                Err(Stop::Refused(Refusal::Full(_))) if length > 1 => longest_run = 1,
                Err(stop) => return Err(stop),
            }
        }
        Ok(())
    }

    /// Routes and answers the first `length` messages, or maybe fewer. Returns how many.
    #[inline]
    fn route_run(
        &mut self,
        mut length: usize,
        routes: &Routes<'_>,
        matches: &Matches<'_>,
        qos2: &mut AwaitingPubrel,
    ) -> Result<usize, Stop> {
        let (env, mut qos2_ids) = (self.env, &[][..]);
        if self.qos() == QoS::ExactlyOnce {
            length = qos2
                .add(&self.ids[..length], self.negotiated, self.env)
                .map_err(Stop::Violation)?;
            qos2_ids = &self.ids[..length];
        }
        if length == 0 {
            // It has been accepted before, and is only acknowledged again [MQTT-4.3.3-10].
            self.answer(1, AckReason::Success);
            return Ok(1);
        }
        let publisher = Publisher {
            qos2_ids: if env.is_persistent() { qos2_ids } else { &[] },
            ..Publisher::new(Some(env.outbox), self.when_blocked)
        };
        let accepted = routes
            .publish(&self.messages[..length], matches, publisher, &mut self.wait, env.now)
            .inspect_err(|_| _ = qos2.remove(qos2_ids))
            .map_err(Stop::Refused)?;
        if accepted.count < qos2_ids.len() {
            qos2.remove(&qos2_ids[accepted.count..]);
        }
        let reason = match accepted.has_subscribers {
            true => AckReason::Success,
            false => AckReason::NoMatchingSubscribers,
        };
        self.answer(accepted.count, reason);
        Ok(accepted.count)
    }
}
