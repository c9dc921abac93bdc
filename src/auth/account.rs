//! Who a client is to the broker, and what it may do.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use super::{AclLines, AclScope, Auth, Permissions};
use crate::config::{INTERNAL_CLIENT_PREFIX, INTERNAL_SHARE_NAME, UserId};
use crate::lock::RwLock;
use crate::lock::rank::ACCOUNT;
use crate::topic::{self, Filter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientKind {
    /// It has come through a listener.
    Network,
    /// It lives inside the broker, as a bridge does. The configuration vouches for it, so logins,
    /// the ACL and the limits on clients do not apply.
    Internal,
}

impl ClientKind {
    /// Why a client from the network may not have the id of an internal one.
    pub const RESERVED_IDS: &str = "client ids that start with $bridge/ are reserved";

    /// Each kind has its own client ids, so a session keeps its kind without storing it.
    pub fn of(client_id: &str) -> Self {
        if client_id.starts_with(INTERNAL_CLIENT_PREFIX) { Self::Internal } else { Self::Network }
    }
}

/// One session's client id, kind, address, user and permissions.
///
/// There is one for each session, inside its outbox, so the session, its publishers and its groups
/// all see the same. Only the session changes it, while it is locked. Its own lock is a leaf.
pub struct Account {
    client_id: Arc<str>,
    kind: ClientKind,
    /// Whether it has permissions. Without an ACL, asking for them takes no lock.
    has_acl: AtomicBool,
    /// These two are of its latest connection.
    has_denied_publish: AtomicBool,
    denials: AtomicU32,
    access: RwLock<Access, ACCOUNT>,
}

struct Access {
    /// A `SocketAddr` would be larger.
    address: (IpAddr, u16),
    user: Option<Arc<str>>,
    permissions: Option<Arc<Permissions>>,
}

impl Account {
    /// Anonymous and unrestricted, until its session begins.
    pub fn new(client_id: Arc<str>) -> Self {
        let kind = ClientKind::of(&client_id);
        let address = (Ipv4Addr::UNSPECIFIED.into(), 0);
        let access = RwLock::new(Access { address, user: None, permissions: None });
        let (has_acl, has_denied_publish, denials) = Default::default();
        Self { client_id, kind, has_acl, has_denied_publish, denials, access }
    }

    #[inline]
    pub fn client_id(&self) -> &Arc<str> {
        &self.client_id
    }

    #[inline]
    pub fn is_internal(&self) -> bool {
        self.kind == ClientKind::Internal
    }

    /// The name that the configuration gives an internal client.
    #[inline]
    pub fn internal_name(&self) -> Option<&str> {
        self.is_internal().then(|| self.client_id.strip_prefix(INTERNAL_CLIENT_PREFIX))?
    }

    pub fn begin_connection(&self, address: SocketAddr) {
        self.access.write().address = (address.ip(), address.port());
        self.has_denied_publish.store(false, Relaxed);
        self.denials.store(0, Relaxed);
    }

    /// Of its latest connection. It is unspecified if that is not known.
    pub fn address(&self) -> SocketAddr {
        self.access.read().address.into()
    }

    pub fn count_denial(&self) {
        self.denials.store(self.denials().saturating_add(1), Relaxed);
    }

    pub fn denials(&self) -> u32 {
        self.denials.load(Relaxed)
    }

    /// Returns whether it is the first on this connection.
    pub fn note_denied_publish(&self) -> bool {
        !self.has_denied_publish.swap(true, Relaxed)
    }

    /// Whose quota it uses.
    pub fn user_id(&self) -> UserId {
        match self.kind {
            ClientKind::Network => UserId::of(self.access.read().user.as_deref()),
            ClientKind::Internal => UserId::NOBODY,
        }
    }

    /// Whose session it is. `None` is anonymous.
    pub fn user(&self) -> Option<Arc<str>> {
        self.access.read().user.clone()
    }

    /// Returns whether that is another user, whose permissions then have to be looked up.
    pub fn set_user(&self, user: Option<Arc<str>>) -> bool {
        let mut access = self.access.write();
        std::mem::replace(&mut access.user, user) != access.user
    }

    /// `None` if everything is allowed. For checking many topics, ask once and keep the answer.
    #[inline]
    pub fn permissions(&self) -> Option<Arc<Permissions>> {
        self.has_acl.load(Relaxed).then(|| self.access.read().permissions.clone())?
    }

    #[inline]
    pub fn may_read(&self, topic: &[u8]) -> bool {
        self.access.read().permissions.as_ref().is_none_or(|it| it.may_read(topic))
    }

    /// The lines that came with its latest login.
    pub fn login_acl(&self) -> Option<AclLines> {
        let permissions = self.permissions()?;
        permissions.grant().filter(|grant| grant.is_of_login).map(|grant| grant.lines.clone())
    }

    /// Returns whether those are other lines. Its permissions then have to be renewed.
    pub fn set_login_acl(&self, lines: Option<AclLines>, auth: &Auth) -> bool {
        let is_other = self.login_acl() != lines;
        if is_other {
            self.look_up(lines, auth);
            // So that the renewal does not take it to have been unrestricted all along.
            self.has_acl.store(true, Relaxed);
        }
        is_other
    }

    /// Looks its user up in the ACL. Returns false if no one is restricted, and it was not either.
    pub fn renew_permissions(&self, auth: &Auth) -> bool {
        if self.is_internal() {
            return false;
        }
        let has_acl = self.look_up(self.login_acl(), auth);
        self.has_acl.swap(has_acl, Relaxed) || has_acl || auth.may_restrict()
    }

    /// Returns whether it is restricted.
    fn look_up(&self, login_acl: Option<AclLines>, auth: &Auth) -> bool {
        let permissions = auth.permissions_with(self.user().as_deref(), &self.client_id, login_acl);
        let is_restricted = permissions.is_some();
        self.access.write().permissions = permissions;
        is_restricted
    }

    /// How much of what the filter matches the client may receive.
    pub fn read_scope(&self, filter: Filter<'_>) -> AclScope {
        match self.permissions() {
            _ if filter.share_name == Some(INTERNAL_SHARE_NAME) && !self.is_internal() => {
                AclScope::Nothing
            }
            None => AclScope::Everything,
            Some(it) if filter.share_name.is_some_and(|name| !it.may_join(name)) => {
                AclScope::Nothing
            }
            Some(it) => it.read_scope(filter.pattern),
        }
    }
}

#[inline]
pub fn may_publish(permissions: Option<&Permissions>, topic: &[u8]) -> bool {
    !(topic.starts_with(b"$") && is_reserved(topic))
        && permissions.is_none_or(|permissions| permissions.may_write(topic))
}

/// Whatever the ACL says. As in Mosquitto, no slash has to follow `$SYS` or `$share`. `$job/` takes
/// only answers.
fn is_reserved(topic: &[u8]) -> bool {
    topic.starts_with(b"$SYS") && !is_bridge_state(topic)
        || topic.starts_with(b"$share")
        || topic::is_answer(topic)
}

/// The one exception. Mosquitto's bridges report here, and name it in their will.
#[cold]
fn is_bridge_state(topic: &[u8]) -> bool {
    let rest = topic.strip_prefix(b"$SYS/broker/connection/");
    rest.and_then(|rest| rest.strip_suffix(b"/state")).is_some_and(|id| !id.contains(&b'/'))
}
