//! Subscribing by name: `$address/NAME/…` and `$assert/TYPE/NAME`.
//!
//! An address is looked up once, when it is subscribed to. From then on the subscription is one
//! to the filter that it stood for, and only remembers the address so as to be found by it.

use std::borrow::Cow;

use super::Turn;
use super::subscriptions::{Refused, Subscription};
use crate::auth::{AclScope, Permissions};
use crate::protocol::reply::SubscribeReasonCode;
use crate::topic::{ADDRESS_PREFIX, ASSERT_PREFIX, Declaration, Filter, Named, TopicError};

/// One entry of a SUBSCRIBE or UNSUBSCRIBE.
#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    Filter(Filter<'a>),
    Address(Named<'a>),
    /// Only asks whether a name is declared so. `topic` is the name and any levels after it.
    Assertion {
        is_queue: bool,
        named: Named<'a>,
        topic: &'a str,
    },
}

impl<'a> Request<'a> {
    pub fn parse(text: &'a str) -> Result<Self, TopicError> {
        if let Some(rest) = text.strip_prefix(ADDRESS_PREFIX) {
            return Named::parse(rest).map(Self::Address);
        }
        let Some(rest) = text.strip_prefix(ASSERT_PREFIX) else {
            return Filter::parse(text).map(Self::Filter);
        };
        let Some((kind @ ("queue" | "topic"), topic)) = rest.split_once('/') else {
            return Err(TopicError("an assertion is $assert/queue/NAME or $assert/topic/NAME"));
        };
        Ok(Self::Assertion { is_queue: kind == "queue", named: Named::parse(topic)?, topic })
    }
}

impl Turn<'_> {
    /// The filter to subscribe to, or `None` for an assertion that holds.
    pub(crate) fn resolve<'a>(
        &self,
        text: &'a str,
        request: Request<'_>,
    ) -> Result<Option<Cow<'a, str>>, Refused> {
        let exchanges = &self.broker.exchanges;
        match request {
            Request::Filter(_) => Ok(Some(text.into())),
            Request::Address(named) => match named.filter(exchanges.declaration(named.name)) {
                filter if filter.len() <= u16::MAX.into() => Ok(Some(filter.into())),
                _ => Err((SubscribeReasonCode::TopicFilterInvalid, "the address is too long")),
            },
            Request::Assertion { is_queue, named, topic } => {
                // The answer is about the name alone, whatever levels follow it.
                let is_stranger = |permissions: &Permissions| {
                    !permissions.may_write(topic.as_bytes())
                        && permissions.read_scope(&named.everything()) == AclScope::Nothing
                };
                if self.state.permissions.as_deref().is_some_and(is_stranger) {
                    let detail = "the ACL does not allow the use of this name";
                    return Err((SubscribeReasonCode::NotAuthorized, detail));
                }
                let detail = match (exchanges.declaration(named.name), is_queue) {
                    (Some(Declaration::Queue), true) | (Some(Declaration::Exchange(_)), false) => {
                        return Ok(None);
                    }
                    (Some(Declaration::Queue), false) => "the name is that of a queue",
                    (Some(Declaration::Exchange(_)), true) => "the name is that of an exchange",
                    (None, _) => "the name is not declared",
                };
                Err((SubscribeReasonCode::ImplementationSpecific, detail))
            }
        }
    }

    /// Takes out the subscription that the client made with this text, unless it is to `spared`.
    pub(crate) fn take_subscription(
        &mut self,
        text: &str,
        request: Request<'_>,
        spared: Option<&str>,
    ) -> Option<Box<Subscription>> {
        let subscriptions = &mut self.state.subscriptions;
        let filter: Cow<'_, str> = match request {
            Request::Address(named) => {
                let made_so = |it: &Subscription| it.address.as_deref() == Some(text);
                let mut filters = named.possible_filters();
                filters
                    .find(|filter| subscriptions.get(filter).is_some_and(|it| made_so(it)))?
                    .into()
            }
            _ => text.into(),
        };
        if spared == Some(&filter) { None } else { subscriptions.remove(&filter) }
    }
}
