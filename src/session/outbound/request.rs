//! One entry of a SUBSCRIBE or UNSUBSCRIBE: what it stands for, and whether it is allowed.
//!
//! Besides a filter it may be `$address/NAME/…` or `$assert/TYPE/NAME`. An address is looked up
//! once, when it is subscribed to. From then on the subscription is one to the filter that it stood
//! for, and only remembers the address so as to be found by it.

use std::borrow::Cow;

use super::subscriptions::{self, Subscriptions};
use crate::auth::{AclScope, Permissions};
use crate::config::AckMode;
use crate::group::GroupName;
use crate::protocol::reply::{Peer, SubscribeReasonCode};
use crate::protocol::{SubscriptionOptions, Version};
use crate::quota::Resource;
use crate::session::Env;
use crate::topic::{self, ADDRESS_PREFIX, ASSERT_PREFIX, Declaration, Filter, Named, TopicError};

pub(super) const SHARED_NO_LOCAL: &str = "No Local is set on a shared subscription";

/// Why one subscription was not made.
pub(super) type Refused = (SubscribeReasonCode, &'static str);

#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    /// As the client wrote it.
    text: &'a str,
    kind: Kind<'a>,
}

#[derive(Clone, Copy)]
enum Kind<'a> {
    Filter(Filter<'a>),
    Address(Named<'a>),
    /// Only asks whether a name is declared so. `topic` is the name and any levels after it.
    Assertion {
        is_queue: bool,
        named: Named<'a>,
        topic: &'a str,
    },
}

/// The filter that a request comes to.
pub(super) struct Resolved<'a> {
    pub text: Cow<'a, str>,
    /// The address that stood for it, if the client wrote one.
    pub address: Option<&'a str>,
    /// Unless `text` has yet to be parsed.
    filter: Option<Filter<'a>>,
}

impl<'a> Request<'a> {
    pub fn parse(text: &'a str) -> Result<Self, TopicError> {
        let kind = if let Some(rest) = text.strip_prefix(ADDRESS_PREFIX) {
            Kind::Address(Named::parse(rest)?)
        } else if let Some(rest) = text.strip_prefix(ASSERT_PREFIX) {
            let Some((kind @ ("queue" | "topic"), topic)) = rest.split_once('/') else {
                return Err(TopicError("an assertion is $assert/queue/NAME or $assert/topic/NAME"));
            };
            Kind::Assertion { is_queue: kind == "queue", named: Named::parse(topic)?, topic }
        } else {
            Kind::Filter(Filter::parse(text)?)
        };
        Ok(Self { text, kind })
    }

    /// The filter, if the client wrote one.
    pub fn filter(&self) -> Option<Filter<'a>> {
        if let Kind::Filter(filter) = self.kind { Some(filter) } else { None }
    }

    pub fn is_assertion(&self) -> bool {
        matches!(self.kind, Kind::Assertion { .. })
    }

    /// The filter to subscribe to, or `None` for an assertion that holds.
    pub fn resolve(&self, env: &Env<'_>) -> Result<Option<Resolved<'a>>, Refused> {
        let (text, address) = match self.kind {
            Kind::Filter(_) => (self.text.into(), None),
            Kind::Address(named) => {
                let text = named.filter(env.services.exchanges.declaration(named.name));
                if text.len() > u16::MAX.into() {
                    let detail = "the address is too long";
                    return Err((SubscribeReasonCode::TopicFilterInvalid, detail));
                }
                (text.into(), Some(self.text))
            }
            Kind::Assertion { is_queue, named, topic } => {
                return check_assertion(is_queue, named, topic, env).map(|()| None);
            }
        };
        Ok(Some(Resolved { text, address, filter: self.filter() }))
    }

    /// The filter under which to look for a subscription that the client made with this text.
    pub fn subscribed_filter(&self, subscriptions: &Subscriptions) -> Option<Cow<'a, str>> {
        let Kind::Address(named) = self.kind else { return Some(self.text.into()) };
        let is_from_here = |filter: &String| {
            subscriptions.get(filter).is_some_and(|it| it.address() == Some(self.text))
        };
        named.possible_filters().find(is_from_here).map(Cow::from)
    }
}

fn check_assertion(
    is_queue: bool,
    named: Named<'_>,
    topic: &str,
    env: &Env<'_>,
) -> Result<(), Refused> {
    // The answer is about the name alone, whatever levels follow it.
    let is_stranger = |permissions: &Permissions| {
        !permissions.may_write(topic.as_bytes())
            && permissions.read_scope(&named.everything()) == AclScope::Nothing
    };
    if env.account().permissions().as_deref().is_some_and(is_stranger) {
        let detail = "the ACL does not allow the use of this name";
        return Err((SubscribeReasonCode::NotAuthorized, detail));
    }
    let detail = match (env.services.exchanges.declaration(named.name), is_queue) {
        (Some(Declaration::Queue), true) | (Some(Declaration::Exchange(_)), false) => return Ok(()),
        (Some(Declaration::Queue), false) => "the name is that of a queue",
        (Some(Declaration::Exchange(_)), true) => "the name is that of an exchange",
        (None, _) => "the name is not declared",
    };
    Err((SubscribeReasonCode::ImplementationSpecific, detail))
}

impl Resolved<'_> {
    /// Checks it against the ACL and the limits, and returns it parsed.
    pub fn check(
        &self,
        options: SubscriptionOptions,
        peer: Peer,
        existing: &Subscriptions,
        env: &Env<'_>,
    ) -> Result<Filter<'_>, Refused> {
        let filter = self.filter.map_or_else(|| Filter::parse(&self.text), Ok);
        let filter = filter.map_err(|error| (SubscribeReasonCode::TopicFilterInvalid, error.0))?;
        let (limits, groups) = (env.limits, &env.services.router.groups);
        let memory = subscriptions::memory(&self.text, self.address);
        let levels = topic::without_prefix(filter.pattern);
        let is_one_group_too_many =
            |name| !groups.has_room_for(&GroupName::new(name, filter.pattern));
        let is_new_group = |name| groups.get(&GroupName::new(name, filter.pattern)).is_none();
        let makes_group = || filter.share_name.is_some_and(is_new_group);
        let is_explicit = |name| {
            env.context().config().group_settings(name, filter.pattern).ack == AckMode::Explicit
        };
        let over_quota = |detail| Err((SubscribeReasonCode::QuotaExceeded, detail));
        if filter.share_name.is_some() && options.no_local {
            Err((SubscribeReasonCode::ImplementationSpecific, SHARED_NO_LOCAL))
        } else if topic::is_deeper_than(levels.as_bytes(), limits.max_topic_levels) {
            let detail = "the filter has more levels than limits.max_topic_levels";
            Err((SubscribeReasonCode::TopicFilterInvalid, detail))
        } else if env.account().read_scope(filter) == AclScope::Nothing {
            Err((SubscribeReasonCode::NotAuthorized, "the ACL does not allow this subscription"))
        } else if peer.version != Version::V5 && filter.share_name.is_some_and(is_explicit) {
            let detail = "the group has `ack = \"explicit\"`, which needs MQTT 5";
            Err((SubscribeReasonCode::ImplementationSpecific, detail))
        } else if existing.get(&self.text).is_some() {
            Ok(filter)
        } else if existing.len() >= limits.max_subscriptions {
            over_quota("the client is at limits.max_subscriptions")
        } else if !existing.has_room_for(memory, limits.subscription_memory) {
            over_quota(
                "the client's subscriptions are at their memory limit, which is at most 256 MiB",
            )
        } else if filter.share_name.is_some_and(is_one_group_too_many) {
            over_quota("the broker is at limits.max_groups")
        } else if makes_group()
            && let Some(cause) =
                env.over_quota(Resource::Groups, groups.count(), env.account().user_id())
        {
            over_quota(cause)
        } else if (env.is_persistent() || makes_group()) && !env.context().has_room_to_spare(memory)
        {
            over_quota("the disk is full, or at storage.max_size")
        } else {
            Ok(filter)
        }
    }
}
