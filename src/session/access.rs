//! What a session's user may do, now and after a reload.

use std::sync::Arc;

use super::Turn;
use super::lifecycle::Ending;
use crate::auth::{AclScope, Identity, Permissions};
use crate::config::BRIDGE_SHARE_NAME;
use crate::outbox::Source;
use crate::protocol::{Reason, Violation};
use crate::topic::Filter;

pub(crate) const fn not_authorized(detail: &'static str) -> Violation {
    Violation::new(Reason::NotAuthorized, detail)
}

/// `$SYS` is the broker's own, whatever the ACL says.
#[inline]
pub(crate) fn may_publish(permissions: Option<&Permissions>, topic: &[u8]) -> bool {
    let is_system = topic.starts_with(b"$SYS") && matches!(topic.get(4), None | Some(b'/'));
    (!is_system || is_bridge_state(topic))
        && permissions.is_none_or(|permissions| permissions.may_write(topic))
}

/// The one exception. Mosquitto's bridges report here, and name it in their will.
#[cold]
fn is_bridge_state(topic: &[u8]) -> bool {
    let rest = topic.strip_prefix(b"$SYS/broker/connection/");
    rest.and_then(|rest| rest.strip_suffix(b"/state")).is_some_and(|id| !id.contains(&b'/'))
}

impl Turn<'_> {
    /// Whether the settings in force let this client in. `None` is anonymous.
    pub(crate) fn check_login(
        &self,
        identity: Option<&Identity>,
        certificate_check: Option<&super::CertificateCheck>,
        listener: usize,
    ) -> Result<(), Violation> {
        let allows_anonymous = || {
            self.broker
                .context
                .config()
                .listeners
                .get(listener)
                .is_some_and(|it| it.allow_anonymous)
        };
        match identity {
            _ if self.is_bridge() => Ok(()),
            _ if certificate_check.is_some_and(|is_trusted| !is_trusted()) => {
                Err(not_authorized("the certificate is no longer trusted"))
            }
            None if !allows_anonymous() => Err(not_authorized("this listener needs a login")),
            Some(identity) if !self.broker.auth().still_admits(identity) => {
                Err(not_authorized("the login is no longer valid"))
            }
            _ => Ok(()),
        }
    }

    /// How much of what the filter matches the client may receive.
    pub(crate) fn read_scope(&self, filter: Filter<'_>) -> AclScope {
        match &self.state.permissions {
            _ if filter.share_name == Some(BRIDGE_SHARE_NAME) && !self.is_bridge() => {
                AclScope::Nothing
            }
            None => AclScope::Everything,
            Some(it) if filter.share_name.is_some_and(|name| !it.may_join(name)) => {
                AclScope::Nothing
            }
            Some(it) => it.read_scope(filter.pattern),
        }
    }

    /// Applies the ACL in force to the session's user. Subscriptions that may no longer receive
    /// anything stay, and work again if the access comes back.
    pub(crate) fn renew_permissions(&mut self) {
        let permissions =
            self.broker.auth().permissions(self.state.user.as_deref(), self.client_id());
        if permissions.is_none() && self.state.permissions.is_none() || self.is_bridge() {
            return;
        }
        self.state.permissions = permissions;
        let mut needs_acl_filter = false;
        for subscription in self.state.subscriptions.iter() {
            let scope = Filter::parse(&subscription.text)
                .map_or(AclScope::Nothing, |it| self.read_scope(it));
            if subscription.source == Source::OWN {
                needs_acl_filter |= scope != AclScope::Everything;
            } else {
                self.update_membership(subscription, scope);
            }
        }
        self.outbox()
            .set_permissions(self.state.permissions.as_ref().map(Arc::clone), needs_acl_filter);
    }

    /// After a reload. Only a client that could not connect now is dropped.
    pub(crate) fn reconfigure(&mut self) {
        self.outbox().reconfigure();
        self.renew_permissions();
        if let Some(connection) = &self.state.connection
            && let Err(cause) = self.check_login(
                connection.identity(),
                connection.certificate_check(),
                connection.listener.into(),
            )
        {
            // Its will would be a publish by someone who may no longer make one.
            self.state.will = None;
            self.disconnect(Ending::ByBroker(cause));
        }
    }
}
