//! Who may ask, and what a browser may do with the answer.
//!
//! The token travels only in a header. A page from elsewhere cannot set that header, because no
//! CORS preflight is ever granted, and there is no cookie for a browser to add by itself.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use super::contact::Token;
use super::error::ApiError;
use super::relay::Claim;
use super::roles;
use super::state::Shared;
use crate::broker::AdminToken;

/// Trusted Types with no policy make the browser refuse to turn any string into markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// Where a request comes from.
#[derive(Clone)]
pub enum Peer {
    /// The other end of a connection to an admin socket.
    Direct(IpAddr),
    /// Another node has passed it on.
    Relayed { node: Arc<str>, claim: Claim },
}

impl Peer {
    pub fn address(&self) -> IpAddr {
        match self {
            Self::Direct(address) | Self::Relayed { claim: Claim { address, .. }, .. } => *address,
        }
    }

    /// The token that its request shows, unless that is `admin.token` of the node that it asked.
    pub fn other_token<'a>(
        &self,
        own: &Token,
        headers: &'a HeaderMap,
    ) -> Result<Option<&'a str>, ApiError> {
        let cause = "send `Authorization: Bearer TOKEN`, with admin.token from the data folder";
        let offered =
            || bearer_token(headers).ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, cause));
        match self {
            Self::Direct(_) => offered().map(|it| (!own.matches(it)).then_some(it)),
            Self::Relayed { claim, .. } => (!claim.is_administrator).then(offered).transpose(),
        }
    }
}

/// The token that a request has shown. `None` is `admin.token`, which may do everything.
#[derive(Clone)]
pub struct Caller(pub Option<AdminToken>);

impl Caller {
    /// `found` is what the stored tokens have for the one that was shown.
    pub fn known_as(found: Option<AdminToken>) -> Result<Self, ApiError> {
        let cause =
            "the token is neither admin.token in the broker's data folder, nor in `divvy tokens`";
        let token = found.ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, cause))?;
        Ok(Self(Some(token)))
    }

    pub fn may(&self, method: &str, path: &str) -> bool {
        self.0.as_ref().is_none_or(|token| roles::allows(token.role, method, path))
    }
}

pub async fn token(
    State(shared): State<Arc<Shared>>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let caller = match peer.other_token(&shared.token, request.headers())? {
        Some(offered) => Caller::known_as(shared.broker.admin_tokens.find(offered))?,
        None => Caller(None),
    };
    if let Peer::Relayed { node, claim: Claim { address, .. } } = peer {
        let (method, path) = (request.method(), request.uri().path());
        match method.is_safe() {
            true => tracing::debug!(%address, %node, %method, path, "a node passed on a request"),
            false => tracing::info!(%address, %node, %method, path, "a node passed on a request"),
        }
    }
    admit(caller, request, next).await
}

/// Passes the request on if the caller's role allows it.
pub async fn admit(caller: Caller, mut request: Request, next: Next) -> Result<Response, ApiError> {
    if let Caller(Some(AdminToken { name, .. })) = &caller
        && !caller.may(request.method().as_str(), request.uri().path())
    {
        let cause = format!("the role of the token {name} does not allow this");
        return Err(ApiError::new(StatusCode::FORBIDDEN, cause));
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub async fn token_unless_local(
    state: State<Arc<Shared>>,
    peer: Extension<Peer>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let is_public = state.broker.context.config().admin.public_metrics;
    if is_public || is_local(&peer, request.headers()) {
        return Ok(next.run(request).await);
    }
    token(state, peer, request, next).await
}

pub async fn instruct_browsers(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", CONTENT_SECURITY_POLICY),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// A loopback peer is not enough. It may be a proxy, or a browser on a page whose name has been
/// pointed at 127.0.0.1 (DNS rebinding), and then the headers give it away.
pub fn is_local(peer: &Peer, headers: &HeaderMap) -> bool {
    let &Peer::Direct(peer) = peer else { return false };
    let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
    let names_this_machine = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_loopback)
    };
    let host = headers.get(header::HOST).and_then(|host| host.as_bytes().try_into().ok());
    let is_proxied = ["forwarded", "x-forwarded-for"].iter().any(|&it| headers.contains_key(it));
    is_loopback(peer) && host.is_some_and(names_this_machine) && !is_proxied
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_peer_that_names_loopback_is_local() {
        for (peer, host, expected) in [
            ("127.0.0.1", "127.0.0.1:9883", true),
            ("::1", "[::1]:9883", true),
            ("::ffff:127.0.0.1", "LocalHost", true),
            ("127.0.0.1", "localhost.example:9883", false),
            ("127.0.0.1", "127.0.0.1.example", false),
            ("127.0.0.1", "", false),
            ("192.0.2.1", "localhost:9883", false),
        ] {
            let headers = HeaderMap::from_iter([(header::HOST, HeaderValue::from_static(host))]);
            let address = peer.parse().unwrap();
            assert_eq!(is_local(&Peer::Direct(address), &headers), expected, "{peer} {host}");
            let claim = Claim { address, is_administrator: false };
            assert!(!is_local(&Peer::Relayed { node: "b".into(), claim }, &headers));
        }
    }
}
