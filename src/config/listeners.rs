//! The `[[listener]]` and `[admin]` tables, and `--listen`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::Deserialize;
use toml::Spanned;

use super::error::Mistake;
use super::values::Count;
use super::{Admin, ConfigError, Listener, Tls};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[listener]] table")]
pub(super) struct ListenerTable {
    bind: Spanned<Bind>,
    allow_anonymous: Option<Spanned<bool>>,
    certificate_login: Option<Spanned<bool>>,
    tls: Option<Tls>,
    #[serde(default)]
    websocket: bool,
    origins: Option<Spanned<Vec<WebOrigin>>>,
    #[serde(default)]
    proxy_protocol: bool,
    max_connection_rate: Option<Count<u64>>,
}

impl ListenerTable {
    fn resolve(&self, has_logins: bool) -> Result<Listener, Mistake> {
        if let Some(origins) = self.origins.as_ref().filter(|_| !self.websocket) {
            return Err(Mistake::at(origins, "`origins` needs `websocket = true`"));
        }
        let origins = self.origins.as_ref().map(Spanned::get_ref);
        let mut listener = Listener {
            certificate_login: self.certificate_login.as_ref().map(|it| *it.get_ref()),
            states_anonymous: self.allow_anonymous.is_some(),
            tls: self.tls.clone(),
            websocket: self.websocket,
            origins: origins.map(|list| list.iter().map(|origin| origin.0.clone()).collect()),
            proxy_protocol: self.proxy_protocol,
            max_connection_rate: self.max_connection_rate.map(|count| count.0),
            ..Listener::plain(self.bind.get_ref().address)
        };
        if let Some(key) =
            self.certificate_login.as_ref().filter(|_| !listener.requires_certificate())
        {
            return Err(Mistake::at(key, "`certificate_login` needs `tls.client_ca`"));
        }
        let has_logins = has_logins
            || listener.requires_certificate() && listener.certificate_login != Some(false);
        listener.allow_anonymous = match &self.allow_anonymous {
            Some(allow) if *allow.get_ref() || has_logins => *allow.get_ref(),
            Some(denied) => {
                let message = "nobody could connect with `allow_anonymous = false`, as there are \
                               no logins; set `password_file`, `users = true`, `jwt` or `http` \
                               in [auth]";
                return Err(Mistake::at(denied, message));
            }
            None => anonymous_by_default(&listener, has_logins)
                .map_err(|message| Mistake::at(&self.bind, message))?,
        };
        Ok(listener)
    }
}

pub(super) fn resolve(
    tables: &[ListenerTable],
    has_logins: bool,
) -> Result<Vec<Listener>, Mistake> {
    let mut listeners = Vec::new();
    for table in tables {
        add(&mut listeners, table.resolve(has_logins)?, *table.bind.get_ref())
            .map_err(|message| Mistake::at(&table.bind, message))?;
    }
    Ok(listeners)
}

pub(super) fn from_command_line(
    addresses: &[String],
    has_logins: bool,
) -> Result<Vec<Listener>, ConfigError> {
    let mut listeners = Vec::new();
    for address in addresses {
        Bind::try_from(address.clone())
            .and_then(|bind| {
                let mut listener = Listener::plain(bind.address);
                listener.allow_anonymous = anonymous_by_default(&listener, has_logins)?;
                add(&mut listeners, listener, bind)
            })
            .map_err(|message| ConfigError::Listen { address: address.clone(), message })?;
    }
    Ok(listeners)
}

/// A proxy brings clients from elsewhere, even when it connects over loopback.
fn anonymous_by_default(listener: &Listener, has_logins: bool) -> Result<bool, String> {
    if has_logins || listener.is_loopback() && !listener.proxy_protocol {
        return Ok(!has_logins);
    }
    let proxy = if listener.proxy_protocol { "the proxy in front of " } else { "" };
    Err(format!(
        "anyone who can reach {proxy}{} could connect without a login; set `password_file`, \
         `users = true`, `jwt` or `http` in [auth], or permit it with `allow_anonymous = true` in \
         a [[listener]] table for this address",
        listener.bind
    ))
}

/// Adds `listener` once for each address that `bind` stands for.
fn add(listeners: &mut Vec<Listener>, listener: Listener, bind: Bind) -> Result<(), String> {
    let Bind { address, also } = bind;
    for bind in [address].into_iter().chain(also) {
        if let Some(earlier) = listeners.iter().find(|earlier| collide(earlier.bind, bind)) {
            return Err(format!("{bind} is already taken by the listener on {}", earlier.bind));
        }
        listeners.push(Listener { bind, optional: bind != address, ..listener.clone() });
    }
    Ok(())
}

/// Whether the system would refuse to bind both. Port 0 asks for any free port.
fn collide(left: SocketAddr, right: SocketAddr) -> bool {
    let same_port = left.port() == right.port() && left.port() != 0;
    let wildcard = left.ip().is_unspecified() || right.ip().is_unspecified();
    same_port && left.is_ipv4() == right.is_ipv4() && (left == right || wildcard)
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [admin] table")]
pub(super) struct AdminTable {
    bind: Option<Spanned<Bind>>,
    tls: Option<Tls>,
    #[serde(default)]
    allow_unencrypted: bool,
    #[serde(default)]
    public_metrics: bool,
    max_metric_groups: Option<Count<usize, 0>>,
}

impl AdminTable {
    pub fn resolve(self, listeners: &[Listener]) -> Result<Admin, Mistake> {
        if let Some(bind) = &self.bind {
            let address = bind.get_ref().address;
            // `[::]` takes IPv4 too, and only another listener makes it give way.
            let covers = |wide: SocketAddr, other: SocketAddr| {
                wide.ip() == Ipv6Addr::UNSPECIFIED
                    && collide(wide, (wide.ip(), other.port()).into())
            };
            let is_in_the_way = |&taken: &SocketAddr| {
                collide(taken, address) || covers(taken, address) || covers(address, taken)
            };
            if let Some(taken) = listeners.iter().map(|it| it.bind).find(is_in_the_way) {
                let message = format!("`admin.bind` is already taken by the listener on {taken}");
                return Err(Mistake::at(bind, message));
            }
        }
        let is_exposed = |bind: &&Spanned<Bind>| {
            let is_loopback = bind.get_ref().address.ip().to_canonical().is_loopback();
            !is_loopback && self.tls.is_none() && !self.allow_unencrypted
        };
        if let Some(bind) = self.bind.as_ref().filter(is_exposed) {
            let message = "the admin token would cross the network in the clear; set `tls` in \
                           [admin], or permit it with `allow_unencrypted = true`";
            return Err(Mistake::at(bind, message));
        }
        let default = Admin::default();
        Ok(Admin {
            optional: self.bind.is_none(),
            bind: self.bind.map_or(default.bind, |bind| bind.get_ref().address),
            tls: self.tls,
            public_metrics: self.public_metrics,
            max_metric_groups: self.max_metric_groups.map_or(default.max_metric_groups, |it| it.0),
        })
    }
}

/// `IP:PORT` or `localhost:PORT`. Other host names are refused, since what they resolve to, and so
/// who can connect, could change without the file changing.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Bind {
    address: SocketAddr,
    /// The IPv6 half of `localhost`, which many clients try first.
    also: Option<SocketAddr>,
}

impl TryFrom<String> for Bind {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let Some(Ok(port)) = text.strip_prefix("localhost:").map(str::parse) {
            let also = Some((Ipv6Addr::LOCALHOST, port).into());
            return Ok(Self { address: (Ipv4Addr::LOCALHOST, port).into(), also });
        }
        text.parse().map(|address| Self { address, also: None }).map_err(|_| {
            "expected an IP address and a port, such as 127.0.0.1:1883, [::1]:1883 or \
             localhost:1883"
                .into()
        })
    }
}

/// `SCHEME://HOST[:PORT]` as a browser sends it, or `*`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct WebOrigin(String);

impl TryFrom<String> for WebOrigin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.to_lowercase();
        let origin = text.trim_end_matches('/');
        // A browser leaves out its scheme's default port.
        let origin = [("http://", ":80"), ("https://", ":443")]
            .into_iter()
            .find_map(|(scheme, port)| {
                origin.strip_suffix(port).filter(|it| it.starts_with(scheme))
            })
            .unwrap_or(origin);
        let is_host = |(_, host): (_, &str)| !host.contains(['/', '*']);
        match origin == "*" || origin.split_once("://").is_some_and(is_host) {
            true => Ok(Self(origin.into())),
            false => Err("expected an origin such as \"https://app.example.com\", or \"*\""),
        }
    }
}
