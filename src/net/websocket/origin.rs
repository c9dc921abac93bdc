//! Which web pages may connect. A browser lets any page open a WebSocket, from the user's machine
//! and with the user's client certificate, and leaves it to the server to refuse.

use std::net::IpAddr;

use crate::config::Listener;

/// `origin` and `host` are the request's headers of those names.
pub(super) fn is_allowed(origin: &str, host: &str, listener: &Listener) -> bool {
    let trusts_this_machine = listener.allow_anonymous && listener.is_loopback();
    let listed = match &listener.origins {
        Some(origins) => origins.as_slice(),
        None if trusts_this_machine || listener.requires_certificate() => &[],
        None => return true,
    };
    // paho is no browser, but names the address that it dialled as its origin.
    let is_own = origin.split_once("://").is_some_and(|(_, own)| own.eq_ignore_ascii_case(host));
    // A page can look like that too, by having its own name resolve to this machine.
    is_own && (!trusts_this_machine || names_loopback(host))
        || listed.iter().any(|entry| entry == "*" || entry.eq_ignore_ascii_case(origin))
}

fn names_loopback(host: &str) -> bool {
    let without_port = host.rsplit_once(':').map_or(host, |(name, _)| name);
    [host, without_port].into_iter().any(|name| {
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback())
    })
}
