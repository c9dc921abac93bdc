//! What a stream is for. Its request's path says that, and its query gives the details.
//!
//! Fields that another version adds do no harm. A change that would, needs a new [`PROTOCOL`].

use std::io;
use std::net::SocketAddr;

use base64::prelude::*;
use bytes::Bytes;
use h2::server::SendResponse;
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::{Cluster, Listener};
use crate::net::certificates::Verified;
use crate::net::tls::{PeerCertificate, Trust};

pub(super) const PROTOCOL: u32 = 1;
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The header that says why a stream is refused.
const CAUSE: &str = "cause";

pub(super) enum Purpose {
    /// A link's first stream.
    Greeting(Greeting),
    Client(Introduction),
    Refusal(Refusal),
    /// Carries HTTP/1.1 for the leader's API.
    Admin,
}

impl Purpose {
    pub fn to_request(&self) -> io::Result<Request<()>> {
        let (path, query) = match self {
            Self::Greeting(it) => ("greeting", serde_urlencoded::to_string(it)),
            Self::Client(it) => ("client", serde_urlencoded::to_string(it)),
            Self::Refusal(it) => ("refusal", serde_urlencoded::to_string(it)),
            Self::Admin => ("admin", Ok(String::new())),
        };
        let uri = format!("https://leader/{path}?{}", query.map_err(io::Error::other)?);
        // A chain of certificates can exceed the 64 KiB that a URI may have.
        let request = Request::builder().method(Method::POST).uri(uri).body(());
        request.map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))
    }

    pub fn of(uri: &Uri) -> Result<Self, String> {
        fn details<T: DeserializeOwned>(uri: &Uri) -> Result<T, serde_urlencoded::de::Error> {
            serde_urlencoded::from_str(uri.query().unwrap_or_default())
        }
        let purpose = match uri.path() {
            "/greeting" => details(uri).map(Self::Greeting).ok(),
            "/client" => details(uri).map(Self::Client).ok(),
            "/refusal" => details(uri).map(Self::Refusal).ok(),
            "/admin" => Some(Self::Admin),
            _ => None,
        };
        purpose.ok_or_else(|| format!("the leader has divvy {VERSION}, which lacks this request"))
    }
}

pub(super) fn refuse(mut request: SendResponse<Bytes>, cause: &str) {
    let mut response = Response::new(());
    *response.status_mut() = StatusCode::FORBIDDEN;
    response
        .headers_mut()
        .extend(HeaderValue::from_str(cause).map(|it| (http::HeaderName::from_static(CAUSE), it)));
    _ = request.send_response(response, true);
}

/// The body, unless the leader has refused.
pub(super) fn accepted<T>(response: Response<T>) -> io::Result<T> {
    if response.status().is_success() {
        return Ok(response.into_body());
    }
    let cause = response.headers().get(CAUSE).and_then(|cause| cause.to_str().ok());
    Err(io::Error::new(io::ErrorKind::PermissionDenied, cause.unwrap_or("the leader refuses")))
}

/// Every version has these fields, so that any two can say why they do not work together.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Greeting {
    pub protocol: u32,
    pub version: String,
    pub cluster: String,
    pub node: String,
}

impl Greeting {
    pub fn of(cluster: &Cluster) -> Self {
        let (node, cluster) = (cluster.node.clone(), cluster.name.clone());
        Self { protocol: PROTOCOL, version: VERSION.into(), cluster, node }
    }

    /// Whether the leader, whose own greeting this is, works with the node that has sent `other`.
    pub fn check(&self, other: &Self) -> Result<(), String> {
        let Self { protocol, version, cluster, node } = other;
        if *protocol != self.protocol {
            Err(format!(
                "the leader has divvy {} with link protocol {}, and the standby has divvy {} with \
                 protocol {protocol}; upgrade the older one",
                self.version,
                self.protocol,
                version.escape_default(),
            ))
        } else if *cluster != self.cluster {
            Err(format!("the leader is of cluster {}, not {cluster:?}", self.cluster))
        } else if !Cluster::is_node_name(node) {
            Err("the standby has no valid name".into())
        } else {
            Ok(())
        }
    }
}

/// A client whose handshake has failed, for the leader's list and count of them.
#[derive(Serialize, Deserialize)]
pub(super) struct Refusal {
    pub address: SocketAddr,
    pub cause: String,
}

/// What a standby knows of a client.
#[derive(Clone, Serialize, Deserialize)]
pub struct Introduction {
    address: SocketAddr,
    /// Its place among the standby's listeners, and their [`login_rules`].
    listener: usize,
    rules: String,
    /// PEM, and the digests of the roots and revocations that it has passed under.
    certificate: Option<String>,
    trust: Option<String>,
}

impl Introduction {
    /// Of a client that has shown no certificate.
    pub fn new(address: SocketAddr, listener: usize, listeners: &[Listener]) -> Self {
        let rules = listeners.get(listener).map(login_rules).unwrap_or_default();
        Self { address, listener, rules, certificate: None, trust: None }
    }

    pub(crate) fn show(&mut self, shown: &Verified) -> io::Result<()> {
        self.certificate = Some(shown.certificate.to_pem()?);
        self.trust = Some(BASE64_URL_SAFE_NO_PAD.encode(shown.under.to_bytes()));
        Ok(())
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Which of the leader's `listeners` the client counts as having come to. The place alone will
    /// not do: if the nodes' files differ, it might be that of a listener which asks for less.
    pub(super) fn listener_among(&self, listeners: &[Listener]) -> Result<usize, String> {
        let is_alike =
            |&index: &usize| listeners.get(index).is_some_and(|it| login_rules(it) == self.rules);
        [self.listener].into_iter().chain(0..listeners.len()).find(is_alike).ok_or_else(|| {
            "the leader has no listener with the same transport, `allow_anonymous`, `client_ca` and \
             `certificate_login` as the client's; give all nodes the same listeners"
                .into()
        })
    }

    pub(super) fn certificate(&self) -> Result<Option<Verified>, String> {
        let decode = |chain| {
            let trust = BASE64_URL_SAFE_NO_PAD.decode(self.trust.as_ref()?).ok()?;
            let (certificate, under) =
                (PeerCertificate::from_pem(chain)?, Trust::from_bytes(&trust)?);
            Some(Verified { certificate, under })
        };
        let unreadable = || "the leader cannot read the client's certificate".into();
        self.certificate.as_deref().map(|chain| decode(chain).ok_or_else(unreadable)).transpose()
    }
}

/// All that decides who may log in through a listener.
fn login_rules(listener: &Listener) -> String {
    let anonymous = match (listener.allow_anonymous, listener.states_anonymous) {
        (false, _) => "never",
        (true, false) => "until-logins",
        (true, true) => "always",
    };
    let certificate = match (listener.requires_certificate(), listener.certificate_login) {
        (false, _) => "none",
        (true, None) => "required",
        (true, Some(true)) => "login",
        (true, Some(false)) => "no-login",
    };
    [listener.scheme(), anonymous, certificate].join(".")
}
