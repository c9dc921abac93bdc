//! Where another broker is, and how to know it.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::str::FromStr;

/// The client's side of TLS. Files are PEM.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TlsOptions {
    /// Trusted instead of the system's roots.
    pub ca: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub alpn: Vec<String>,
}

/// `SCHEME://HOST[:PORT][/PATH]`, or `HOST[:PORT]` for plain TCP. It never holds a login.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    pub is_tls: bool,
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
    /// With its query, if there is one. `None` unless the transport is WebSocket.
    pub websocket_path: Option<String>,
}

impl Url {
    /// From `HOST[:PORT]`.
    pub fn of_server(
        authority: &str,
        is_tls: bool,
        default_port: u16,
    ) -> Result<Self, &'static str> {
        if authority.contains('@') {
            return Err("a URL may not hold a login: give the user name and password separately");
        }
        let (host, port) = split_authority(authority).ok_or("expected a host name or address")?;
        let port = match port.map(str::parse) {
            None => default_port,
            Some(Ok(port @ 1..)) => port,
            Some(_) => return Err("expected a port from 1 to 65535"),
        };
        Ok(Self { is_tls, host: host.into(), port, websocket_path: None })
    }

    /// `HOST:PORT`.
    pub fn authority(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

/// No error quotes the text, which may hold a password.
impl FromStr for Url {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("mqtt", text));
        let (is_tls, is_websocket, default_port) = match &*scheme.to_ascii_lowercase() {
            "mqtt" => (false, false, 1883),
            "mqtts" => (true, false, 8883),
            "ws" => (false, true, 80),
            "wss" => (true, true, 443),
            _ => return Err("expected a URL that starts with mqtt://, mqtts://, ws:// or wss://"),
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let server = Self::of_server(authority, is_tls, default_port)?;
        let websocket_path = match (is_websocket, path) {
            (false, "" | "/") => None,
            (false, _) => return Err("only a ws:// or wss:// URL has a path"),
            (true, "") => Some("/mqtt".into()),
            (true, _) if path.bytes().all(|byte| byte.is_ascii_graphic()) => Some(path.into()),
            (true, _) => return Err("the URL's path has a character that needs percent-encoding"),
        };
        Ok(Self { websocket_path, ..server })
    }
}

fn split_authority(authority: &str) -> Option<(&str, Option<&str>)> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, Some(port)),
        _ => (authority, None),
    };
    if let Some(address) = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        return address.parse::<Ipv6Addr>().is_ok().then_some((address, port));
    }
    let is_of_name = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    (!host.is_empty() && host.bytes().all(is_of_name)).then_some((host, port))
}

/// Without the query, where some services expect a token.
impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.websocket_path.is_some() { "ws" } else { "mqtt" };
        let secure = if self.is_tls { "s" } else { "" };
        let path = self.websocket_path.as_deref().and_then(|path| path.split('?').next());
        write!(formatter, "{scheme}{secure}://{}{}", self.authority(), path.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::Url;

    #[test]
    fn what_is_left_out_follows_from_the_scheme() {
        for (text, meaning) in [
            ("hub", "mqtt://hub:1883"),
            ("127.0.0.1:9", "mqtt://127.0.0.1:9"),
            ("mqtts://[::1]/", "mqtts://[::1]:8883"),
            ("ws://[::1]:81", "ws://[::1]:81/mqtt"),
            ("wss://hub/in?token=secret", "wss://hub:443/in"),
        ] {
            assert_eq!(text.parse::<Url>().unwrap().to_string(), meaning);
        }
    }

    #[test]
    fn a_url_that_cannot_be_dialled_is_refused() {
        for text in ["", "::1", "hub:0", "hub:x", "http://hub", "hub/a", "a:b@hub", "ws://hub/a b"]
        {
            assert!(text.parse::<Url>().is_err(), "{text}");
        }
    }
}
