//! A session's places in groups.

use std::sync::Arc;

use super::{Subscription, Turn};
use crate::auth::AclScope;
use crate::clock::Time;
use crate::group::{Group, MemberId, MemberSpec};
use crate::outbox::Source;
use crate::protocol::SubscriptionOptions;

/// It outlasts its subscription while jobs are in flight.
pub(crate) struct Membership {
    pub group: Arc<Group>,
    pub member: MemberId,
}

impl Turn<'_> {
    fn member_spec(
        &self,
        source: Source,
        (options, id): (SubscriptionOptions, u32),
        scope: AclScope,
    ) -> MemberSpec {
        MemberSpec {
            outbox: self.session.outbox.clone(),
            source,
            qos: options.qos,
            retain_as_published: options.retain_as_published,
            subscription_id: id,
            is_persistent: self.is_persistent(),
            is_barred: scope == AclScope::Nothing,
            acl_filter: self.state.permissions.clone().filter(|_| scope != AclScope::Everything),
        }
    }

    pub(crate) fn add_membership(
        &mut self,
        terms: (SubscriptionOptions, u32),
        scope: AclScope,
        join: impl FnOnce(MemberSpec, Time) -> (Arc<Group>, MemberId),
    ) -> Source {
        let source = Source(self.state.memberships.vacant_key() as u32);
        let (group, member) = join(self.member_spec(source, terms, scope), self.now);
        self.state.memberships.insert(Membership { group, member });
        source
    }

    pub(crate) fn update_membership(&self, subscription: &Subscription, scope: AclScope) {
        let Subscription { source, options, id, .. } = *subscription;
        let Membership { group, member } = &self.state.memberships[source.0 as usize];
        group.resubscribe(*member, self.member_spec(source, (options, id), scope), self.now);
    }

    pub(crate) fn drop_membership(&mut self, source: Source) {
        self.state.memberships.remove(source.0 as usize);
        self.outbox().stop_waiting(source);
    }
}
