//! The `[[listener]]` and `[admin]` tables, and `--listen`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::Deserialize;
use toml::Spanned;

use super::error::Mistake;
use super::{Admin, ConfigError, Listener};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[listener]] table")]
pub(super) struct ListenerTable {
    bind: Spanned<Bind>,
    allow_anonymous: Option<Spanned<bool>>,
}

pub(super) fn resolve(tables: &[ListenerTable]) -> Result<Vec<Listener>, Mistake> {
    let mut listeners = Vec::new();
    for table in tables {
        if let Some(denied) = table.allow_anonymous.as_ref().filter(|allow| !allow.get_ref()) {
            let message = "nobody could connect with `allow_anonymous = false`, as there are no \
                           logins; set it to true or remove this listener";
            return Err(Mistake::at(denied, message));
        }
        add(&mut listeners, *table.bind.get_ref(), table.allow_anonymous.is_some())
            .map_err(|message| Mistake::at(&table.bind, message))?;
    }
    Ok(listeners)
}

pub(super) fn from_command_line(addresses: &[String]) -> Result<Vec<Listener>, ConfigError> {
    let mut listeners = Vec::new();
    for address in addresses {
        Bind::try_from(address.clone())
            .and_then(|bind| add(&mut listeners, bind, false))
            .map_err(|message| ConfigError::Listen { address: address.clone(), message })?;
    }
    Ok(listeners)
}

fn add(listeners: &mut Vec<Listener>, bind: Bind, open_to_anyone: bool) -> Result<(), String> {
    let Bind { address, also } = bind;
    if !open_to_anyone && !address.ip().to_canonical().is_loopback() {
        return Err(format!(
            "anyone who can reach {address} could connect without a login; to permit that, set \
             `allow_anonymous = true` in a [[listener]] table for this address, or else listen on \
             127.0.0.1"
        ));
    }
    for bind in [address].into_iter().chain(also) {
        if let Some(earlier) = listeners.iter().find(|earlier| collide(earlier.bind, bind)) {
            return Err(format!("{bind} is already taken by the listener on {}", earlier.bind));
        }
        listeners.push(Listener { bind, allow_anonymous: true, optional: bind != address });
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
    bind: Option<Bind>,
}

impl AdminTable {
    pub fn resolve(self) -> Admin {
        self.bind.map_or_else(Admin::default, |bind| Admin { bind: bind.address })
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
