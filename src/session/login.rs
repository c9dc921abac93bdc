//! Where a connection comes from, what it has shown, and whether that lets it in.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use super::{Env, NodeId};
use crate::auth::{AclLines, ClientKind, Identity};
use crate::clock::{Clock, Time};
use crate::config::Config;
use crate::protocol::{Reason, Violation};

pub(super) const NOT_THE_USERS_ID: Violation =
    not_authorized("auth.client_id does not give this user the client id");

pub(crate) const USER_REMOVED: Violation = not_authorized("the user was removed");

pub(super) const fn not_authorized(detail: &'static str) -> Violation {
    Violation::new(Reason::NotAuthorized, detail)
}

pub(crate) fn has_certificate_logins(config: &Config) -> bool {
    config
        .listeners
        .iter()
        .any(|it| it.requires_certificate() && it.certificate_login != Some(false))
}

/// Whether the listener still trusts the certificate that a client has shown.
pub type CertificateCheck = Arc<dyn Fn() -> bool + Send + Sync>;

/// Where a connection comes from.
#[derive(Clone)]
pub struct Origin {
    pub address: SocketAddr,
    /// An index into the configuration's listeners. An internal client comes through none.
    listener: Option<u16>,
    /// The other node of the cluster that carries it, if any.
    node: Option<NodeId>,
    /// The common name of a verified client certificate.
    pub certificate_user: Option<String>,
    pub certificate_check: Option<CertificateCheck>,
}

impl Origin {
    /// From the network, without a client certificate.
    pub fn new(address: SocketAddr, listener: usize) -> Self {
        Self { address, listener: Some(listener as u16), ..Self::internal() }
    }

    pub(crate) fn internal() -> Self {
        let address = (Ipv4Addr::UNSPECIFIED, 0).into();
        Self {
            address,
            listener: None,
            node: None,
            certificate_user: None,
            certificate_check: None,
        }
    }

    /// The client has connected to another node, which carries it here.
    pub fn through(self, node: NodeId) -> Self {
        Self { node: Some(node), ..self }
    }

    pub(crate) fn node(&self) -> Option<NodeId> {
        self.node
    }

    /// The user that its certificate logs in, unless the listener says otherwise.
    pub(crate) fn certificate_login(&self, config: &Config) -> Option<&str> {
        let listener = || config.listeners.get(usize::from(self.listener?));
        let user = self.certificate_user.as_deref();
        user.filter(|_| listener().is_none_or(|it| it.certificate_login != Some(false)))
    }

    pub(crate) fn is_from_network(&self) -> bool {
        self.listener.is_some()
    }

    pub(super) fn kind(&self) -> ClientKind {
        self.listener.map_or(ClientKind::Internal, |_| ClientKind::Network)
    }
}

/// What a connection is admitted on. It is kept so that a reload can tell whether it still stands.
#[derive(Clone)]
pub(super) struct Login {
    listener: Option<u16>,
    node: Option<NodeId>,
    /// `None` if the client has shown none, which then takes no room.
    credentials: Option<Box<Credentials>>,
}

#[derive(Clone)]
struct Credentials {
    identity: Option<Identity>,
    certificate_check: Option<CertificateCheck>,
}

impl Login {
    /// No `identity` is anonymous.
    pub fn new(identity: Option<Identity>, origin: &Origin) -> Self {
        let certificate_check = origin.certificate_check.clone();
        let credentials = (identity.is_some() || certificate_check.is_some())
            .then(|| Box::new(Credentials { identity, certificate_check }));
        Self { listener: origin.listener, node: origin.node, credentials }
    }

    /// The name of the other node that carries the client, if any.
    pub fn node(&self, env: &Env<'_>) -> Option<Arc<str>> {
        env.services.nodes.name(self.node)
    }

    pub fn listener(&self) -> Option<usize> {
        self.listener.map(usize::from)
    }

    /// `None` is anonymous.
    pub fn user(&self) -> Option<&Arc<str>> {
        self.identity().map(|identity| &identity.user)
    }

    /// Whether it has a user, and has proved it.
    pub fn is_verified(&self) -> bool {
        self.identity().is_some_and(|identity| !identity.is_claimed())
    }

    pub fn is_from_password(&self) -> bool {
        self.identity().is_some_and(Identity::is_from_password)
    }

    /// The lines that came with it.
    pub fn acl(&self) -> Option<AclLines> {
        self.identity()?.acl().cloned()
    }

    fn identity(&self) -> Option<&Identity> {
        self.credentials.as_ref()?.identity.as_ref()
    }

    /// Whether the settings in force let the client in. An internal client needs no login.
    pub fn check(&self, address: SocketAddr, env: &Env<'_>) -> Result<(), Violation> {
        let Some(listener) = self.listener() else { return Ok(()) };
        self.check_bans(address, env)?;
        let (services, auth) = (env.services, env.services.auth());
        let certificate = self.credentials.as_ref().and_then(|it| it.certificate_check.as_ref());
        let allows_anonymous = || {
            let listeners = &services.context.config().listeners;
            listeners.get(listener).is_some_and(|it| it.admits_anonymous(auth.has_logins()))
        };
        let is_wrong_kind = || {
            let wanted = services.context.config().listeners.get(listener)?.certificate_login?;
            Some(wanted != self.identity().is_some_and(Identity::is_from_certificate))
        };
        match self.identity() {
            _ if is_wrong_kind() == Some(true) => {
                Err(not_authorized("the login does not meet the listener's `certificate_login`"))
            }
            _ if certificate.is_some_and(|is_trusted| !is_trusted()) => {
                Err(not_authorized("the certificate is revoked, or no longer trusted"))
            }
            _ if !self.is_verified() && !allows_anonymous() => {
                Err(not_authorized("this listener needs a login"))
            }
            // It would get what the ACL grants to the holder of a certificate.
            Some(it) if it.is_claimed() && has_certificate_logins(&services.context.config()) => {
                Err(not_authorized("a user name needs a certificate, as there is no password_file"))
            }
            Some(identity) if auth.is_of_removed_user(identity) => Err(USER_REMOVED),
            Some(identity) if !auth.still_admits(identity) => {
                Err(not_authorized("the login is no longer valid"))
            }
            _ if !auth.allows_client_id(env.client_id(), self.user().map(|user| &**user)) => {
                Err(NOT_THE_USERS_ID)
            }
            _ => Ok(()),
        }
    }

    pub fn check_bans(&self, address: SocketAddr, env: &Env<'_>) -> Result<(), Violation> {
        let ban = || env.services.bans.find(env.client_id(), self.user(), address.ip(), env.now);
        self.listener
            .and_then(|_| ban())
            .map_or(Ok(()), |it| Err(Violation::new(Reason::Banned, it)))
    }

    /// Returns when the client's token expires.
    #[inline]
    pub fn check_expiry(&self, clock: &Clock, now: Time) -> Result<Time, Violation> {
        match self.identity().map_or(Time::NEVER, |it| clock.offset().to_timeline(it.expires_at)) {
            ends if ends > now => Ok(ends),
            _ => Err(Violation::new(Reason::MaximumConnectTime, "the token has expired")),
        }
    }
}
