//! Asking another machine over HTTP. Only the gatekeeper's threads do, since it blocks.

use std::path::Path;
use std::time::Duration;

use ureq::http::{Response, StatusCode};
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsProvider, parse_pem};
use ureq::{Agent, Body};

use super::file::{self, AuthError};

/// For the login service and the key set together.
pub const MAX_REQUESTS: usize = 32;
/// Below the 5 seconds after which many servers close an idle connection.
const MAX_IDLE: Duration = Duration::from_secs(4);

/// What is sent goes to the configured address alone: no proxy, and no redirect.
pub fn agent(ca: Option<&Path>, timeout: Duration) -> Result<Agent, AuthError> {
    let roots = ca.map_or(Ok(RootCerts::PlatformVerifier), roots)?;
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots).build())
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(timeout))
        .max_idle_age(MAX_IDLE)
        .max_idle_connections(MAX_REQUESTS)
        .max_idle_connections_per_host(MAX_REQUESTS)
        .user_agent(concat!("divvy/", env!("CARGO_PKG_VERSION")));
    Ok(config.build().into())
}

fn roots(ca: &Path) -> Result<RootCerts, AuthError> {
    let text = file::read(ca)?;
    let roots =
        Vec::from_iter(parse_pem(file::trim(&text).as_bytes()).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        }));
    if roots.is_empty() {
        let cause = "expected certificates in PEM format";
        return Err(AuthError::UnusableKey { file: ca.into(), cause });
    }
    Ok(RootCerts::new_with_certs(&roots))
}

/// The body of an answer with status 200. The error never quotes the answer.
pub fn body(
    answer: Result<Response<Body>, ureq::Error>,
    max_bytes: u64,
) -> Result<Vec<u8>, String> {
    let describe = |error| match error {
        ureq::Error::Protocol(_) => "the answer is not HTTP".to_owned(),
        other => other.to_string(),
    };
    let mut answer = answer.map_err(describe)?;
    let body = answer.body_mut().with_config().limit(max_bytes).read_to_vec().map_err(describe);
    match answer.status() {
        StatusCode::OK => body,
        status => Err(format!("the status is {status}")),
    }
}
