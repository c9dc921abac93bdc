//! SUBSCRIBE and UNSUBSCRIBE.

use super::addresses::Request;
use super::{Membership, Scan, Turn};
use crate::auth::AclScope;
use crate::collections::Keyed;
use crate::group::GroupName;
use crate::outbox::Source;
use crate::protocol::reply::{self, Peer, SubscribeReasonCode, UnsubAckReason};
use crate::protocol::{
    QoS, Reason, RetainHandling, Subscribe, SubscriptionOptions, Unsubscribe, Violation,
};
use crate::queue::Saved;
use crate::store::Ticket;
use crate::topic::{self, Filter};

/// What one client's subscriptions may take, however long and deep their filters are.
const MAX_MEMORY: usize = 256 << 20;

pub(crate) struct Subscription {
    /// As the client wrote it, or what its address stood for.
    pub text: Box<str>,
    /// The `$address/…` that the client wrote, if it did.
    pub address: Option<Box<str>>,
    pub options: SubscriptionOptions,
    /// 0 for none.
    pub id: u32,
    /// `OWN` unless it is shared.
    pub source: Source,
    pub scan_number: u32,
    pub saved: Saved,
}

impl Keyed for Box<Subscription> {
    type Key<'a> = &'a str;

    fn key(&self) -> &str {
        &self.text
    }

    fn has_key(&self, text: &str) -> bool {
        *self.text == *text
    }
}

/// Why one subscription was not made.
pub(crate) type Refused = (SubscribeReasonCode, &'static str);

const SHARED_NO_LOCAL: &str = "No Local is set on a shared subscription";

fn parse(text: &str) -> Result<Request<'_>, Violation> {
    Request::parse(text).map_err(|error| Violation::new(Reason::TopicFilterInvalid, error.0))
}

/// About what a subscription takes, with its nodes in the trie.
fn memory(text: &str, address: Option<&str>) -> usize {
    3 * text.len() + 96 * text.split('/').count() + address.map_or(0, str::len)
}

impl Turn<'_> {
    pub(crate) fn subscribe(&mut self, packet: Subscribe<'_>, peer: Peer) -> Result<(), Violation> {
        for (text, options) in packet.requests() {
            if let Request::Filter(Filter { share_name: Some(_), .. }) = parse(text)?
                && options.no_local
            {
                return Err(Violation::forbidden(SHARED_NO_LOCAL));
            }
        }
        let (mut codes, mut joined) = (Vec::new(), Vec::new());
        let (mut problem, mut warning) = (None, None);
        for (text, mut options) in packet.requests() {
            let request = parse(text)?;
            let is_plain = matches!(request, Request::Filter(Filter { share_name: None, .. }));
            options.no_local |= peer.is_bridge && is_plain;
            options.retain_as_published |= peer.is_bridge;
            match self.subscribe_one(text, request, (options, packet.subscription_id), packet.count)
            {
                Ok(membership) => joined.extend(membership),
                Err((code, detail)) => {
                    codes.push(code);
                    problem = Some(detail);
                    // A no is as ordinary an answer to an assertion as a yes.
                    if !text.starts_with(topic::ASSERT_PREFIX) {
                        warning = problem;
                    }
                    continue;
                }
            }
            codes.push(match options.qos {
                QoS::AtMostOnce => SubscribeReasonCode::QoS0,
                QoS::AtLeastOnce => SubscribeReasonCode::QoS1,
                QoS::ExactlyOnce => SubscribeReasonCode::QoS2,
            });
        }
        if let Some(cause) = warning {
            tracing::warn!(client = self.client_id(), cause, "refused a subscription");
        }
        self.reply_once_stored(&reply::suback(peer, packet.packet_id, codes, problem));
        // Only now, so that the SUBACK comes before the jobs that were waiting.
        for Source(index) in joined {
            // A later entry of the packet may have replaced it.
            if let Some(Membership { group, member }) = self.state.memberships.get(index as usize) {
                group.set_connection(*member, Some(peer), self.now);
            }
        }
        if self.state.scans.is_some() {
            self.fill_outbox();
        }
        Ok(())
    }

    /// Returns the membership that it began, if any.
    fn subscribe_one(
        &mut self,
        written: &str,
        request: Request<'_>,
        (options, id): (SubscriptionOptions, u32),
        count: Option<u64>,
    ) -> Result<Option<Source>, Refused> {
        let Some(text) = self.resolve(written, request)? else { return Ok(None) };
        let (filter, address) = match request {
            Request::Filter(filter) => (Ok(filter), None),
            _ => (Filter::parse(&text), Some(written)),
        };
        let filter = filter.map_err(|error| (SubscribeReasonCode::TopicFilterInvalid, error.0))?;
        if filter.share_name.is_some() && options.no_local {
            return Err((SubscribeReasonCode::ImplementationSpecific, SHARED_NO_LOCAL));
        }
        let is_new = self.state.subscriptions.get(&text).is_none();
        self.check_request(memory(&text, address), filter, is_new)?;
        let sends_retained = match options.retain_handling {
            RetainHandling::Always => true,
            RetainHandling::IfNew => is_new,
            RetainHandling::Never => false,
        };
        // The address may have stood for another filter when it was last subscribed to.
        let outdated = self.take_subscription(written, request, Some(&text));
        let source = self.put_subscription((&text, address), filter, (options, id), sends_retained);
        self.save_subscription(&text);
        if let Some(Membership { group, member }) = self.state.memberships.get(source.0 as usize) {
            group.set_count(*member, count, self.now);
        }
        if let Some(outdated) = outdated {
            self.cancel(*outdated);
        }
        Ok((is_new && source != Source::OWN).then_some(source))
    }

    fn check_request(
        &self,
        memory: usize,
        filter: Filter<'_>,
        is_new: bool,
    ) -> Result<(), Refused> {
        let (limits, groups) = (self.limits, &self.broker.router.groups);
        let over_quota = |detail| Err((SubscribeReasonCode::QuotaExceeded, detail));
        let levels = topic::without_prefix(filter.pattern);
        if topic::is_deeper_than(levels.as_bytes(), limits.max_topic_levels) {
            let detail = "the filter has more levels than limits.max_topic_levels";
            Err((SubscribeReasonCode::TopicFilterInvalid, detail))
        } else if self.read_scope(filter) == AclScope::Nothing {
            Err((SubscribeReasonCode::NotAuthorized, "the ACL does not allow this subscription"))
        } else if !is_new {
            Ok(())
        } else if self.state.subscriptions.len() >= limits.max_subscriptions {
            over_quota("the client is at limits.max_subscriptions")
        } else if self.state.subscription_memory as usize + memory > MAX_MEMORY {
            over_quota("the client's subscriptions take 256 MiB")
        } else if filter
            .share_name
            .is_some_and(|name| !groups.has_room_for(&GroupName::new(name, filter.pattern)))
        {
            over_quota("the broker is at limits.max_groups")
        } else if self.is_persistent() && !self.broker.context.has_room_to_spare(memory) {
            over_quota("the disk is full, or at storage.max_size")
        } else {
            Ok(())
        }
    }

    /// Adds a subscription, or replaces its options without a gap [MQTT-3.8.4-3, -4].
    pub(crate) fn put_subscription(
        &mut self,
        (text, address): (&str, Option<&str>),
        filter: Filter<'_>,
        (options, id): (SubscriptionOptions, u32),
        sends_retained: bool,
    ) -> Source {
        let mut subscription = self.state.subscriptions.remove(text).unwrap_or_else(|| {
            self.state.subscription_memory += memory(text, None) as u32;
            let (source, saved) = (Source::OWN, Saved::default());
            Box::new(Subscription {
                text: text.into(),
                address: None,
                options,
                id,
                source,
                scan_number: 0,
                saved,
            })
        });
        (subscription.options, subscription.id) = (options, id);
        self.state.subscription_memory -=
            subscription.address.as_deref().map_or(0, str::len) as u32;
        self.state.subscription_memory += address.map_or(0, str::len) as u32;
        subscription.address = address.map(Box::from);
        let (router, scope) = (&self.broker.router, self.read_scope(filter));
        match filter.share_name {
            None => self.route_to_outbox(&mut subscription, scope, sends_retained),
            Some(_) if subscription.source != Source::OWN => {
                self.update_membership(&subscription, scope)
            }
            Some(share_name) => {
                let name = GroupName::new(share_name, filter.pattern);
                let join = |spec, now| router.join(&name, &spec, now);
                subscription.source = self.add_membership((options, id), scope, join);
            }
        }
        let source = subscription.source;
        self.state.subscriptions.insert(subscription);
        source
    }

    fn route_to_outbox(
        &mut self,
        subscription: &mut Subscription,
        scope: AclScope,
        sends_retained: bool,
    ) {
        if scope != AclScope::Everything {
            self.outbox().set_permissions(self.state.permissions.clone(), true);
        }
        let (router, filter) = (&self.broker.router, &*subscription.text);
        let begin_scan = || {
            let cursor = sends_retained.then(|| router.retained.scan(filter))??;
            Some((cursor, self.outbox().bar_at_end()))
        };
        let terms = (subscription.options, subscription.id);
        if let Some((cursor, position)) =
            router.subscribe(filter, &self.session.outbox, terms, begin_scan)
        {
            self.state.scans_begun = self.state.scans_begun.wrapping_add(1);
            subscription.scan_number = self.state.scans_begun;
            self.add_scan(Scan { cursor, position, number: subscription.scan_number });
        }
    }

    pub(crate) fn unsubscribe(
        &mut self,
        packet: Unsubscribe<'_>,
        peer: Peer,
    ) -> Result<(), Violation> {
        packet.filters().try_for_each(|text| parse(text).map(drop))?;
        let mut reasons = Vec::new();
        for text in packet.filters() {
            reasons.push(match self.take_subscription(text, parse(text)?, None) {
                Some(subscription) => {
                    self.cancel(*subscription);
                    UnsubAckReason::Success
                }
                None => UnsubAckReason::NoSubscriptionExisted,
            });
        }
        let unsuback = reply::unsuback(peer, packet.packet_id, reasons);
        self.reply_once_stored(&unsuback);
        Ok(())
    }

    /// What is queued or in flight for the subscription is still delivered [MQTT-3.10.4-3].
    pub(crate) fn cancel(&mut self, mut subscription: Subscription) {
        self.state.subscription_memory -=
            memory(&subscription.text, subscription.address.as_deref()) as u32;
        if subscription.saved.exists() {
            subscription.saved.discard(&mut self.broker.context.store.journal());
        }
        let router = &self.broker.router;
        match self.state.memberships.get(subscription.source.0 as usize) {
            None => router.unsubscribe(&subscription.text, &self.session.outbox),
            Some(Membership { group, member }) => {
                if router.leave(group, *member, self.now) {
                    self.drop_membership(subscription.source);
                }
            }
        }
    }

    fn reply_once_stored(&self, packet: &[u8]) {
        let store = &self.broker.context.store;
        let gate = if self.is_persistent() { store.journal().ticket() } else { Ticket::default() };
        self.outbox().reply(packet, gate);
    }
}
