//! The `[auth]` table.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use ureq::http::Uri;

use super::ClientIds;
use super::values::{Period, Timeout};

const SERVICE_TIMEOUT: Duration = Duration::from_secs(5);
const SERVICE_CACHE: Duration = Duration::from_secs(30);
/// A client waits no longer for its login.
const MAX_SERVICE_TIMEOUT: Duration = Duration::from_secs(60);
const KEY_REFRESH: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [auth] table")]
pub struct Auth {
    pub password_file: Option<PathBuf>,
    pub acl_file: Option<PathBuf>,
    /// Logins are on even before the first user is stored.
    #[serde(default)]
    pub users: bool,
    pub jwt: Option<Jwt>,
    pub http: Option<LoginService>,
    pub client_id: Option<ClientIds>,
    #[serde(default)]
    pub on_denied: OnDenied,
}

impl Auth {
    pub(super) fn has_logins(&self) -> bool {
        self.password_file.is_some() || self.users || self.jwt.is_some() || self.http.is_some()
    }

    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let keys = self.jwt.as_mut().and_then(|jwt| match &mut jwt.keys {
            JwtKeys::File(file) | JwtKeys::SetFile(file) => Some(file),
            JwtKeys::SetUrl { ca, .. } => ca.as_mut(),
        });
        let of_service = self.http.iter_mut().flat_map(|it| [&mut it.ca, &mut it.token_file]);
        [&mut self.password_file, &mut self.acl_file]
            .into_iter()
            .chain(of_service)
            .flatten()
            .chain(keys)
    }
}

/// What becomes of a publish or a will that is denied, where MQTT has no way to refuse just that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnDenied {
    #[default]
    Drop,
    Disconnect,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "JwtTable")]
pub struct Jwt {
    /// The only one accepted. Without it, each key of a set has its own.
    pub algorithm: Option<JwtAlgorithm>,
    pub keys: JwtKeys,
    pub issuer: Option<String>,
    pub audience: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JwtKeys {
    /// PEM public keys, or for the HS algorithms the secret.
    File(PathBuf),
    /// A JSON Web Key Set.
    SetFile(PathBuf),
    SetUrl {
        url: HttpUrl,
        ca: Option<PathBuf>,
        refresh: Duration,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `key_file`, `jwks_file` or `jwks_url`")]
struct JwtTable {
    algorithm: Option<JwtAlgorithm>,
    key_file: Option<PathBuf>,
    jwks_file: Option<PathBuf>,
    jwks_url: Option<HttpUrl>,
    jwks_ca: Option<PathBuf>,
    jwks_refresh: Option<Timeout>,
    issuer: Option<String>,
    audience: Option<String>,
}

impl TryFrom<JwtTable> for Jwt {
    type Error = &'static str;

    fn try_from(table: JwtTable) -> Result<Self, Self::Error> {
        let JwtTable { algorithm, jwks_ca: ca, jwks_refresh: refresh, issuer, audience, .. } =
            table;
        let keys = match (table.key_file, table.jwks_file, table.jwks_url) {
            (None, None, Some(url)) if ca.is_some() && !url.is_tls() => {
                return Err("`jwks_ca` needs a `jwks_url` that starts with https://");
            }
            (None, None, Some(url)) => {
                JwtKeys::SetUrl { url, ca, refresh: refresh.map_or(KEY_REFRESH, |it| it.0) }
            }
            (.., None) if ca.is_some() || refresh.is_some() => {
                return Err("`jwks_ca` and `jwks_refresh` need `jwks_url`");
            }
            (Some(_), None, None) if algorithm.is_none() => {
                return Err("`key_file` needs `algorithm`");
            }
            (Some(file), None, None) => JwtKeys::File(file),
            (None, Some(file), None) => JwtKeys::SetFile(file),
            _ => return Err("`jwt` takes one of `key_file`, `jwks_file` and `jwks_url`"),
        };
        Ok(Self { algorithm, keys, issuer, audience })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum JwtAlgorithm {
    HS256,
    HS384,
    HS512,
    RS256,
    RS384,
    RS512,
    PS256,
    PS384,
    PS512,
    ES256,
    ES384,
    EdDSA,
}

/// Who is asked about the logins that nothing local knows.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "HttpTable")]
pub struct LoginService {
    pub url: HttpUrl,
    /// Trusted instead of the system's roots.
    pub ca: Option<PathBuf>,
    /// Holds the bearer token by which the service knows the broker.
    pub token_file: Option<PathBuf>,
    pub timeout: Duration,
    /// How long an `allow` is remembered.
    pub cache: Duration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `url`")]
struct HttpTable {
    url: HttpUrl,
    ca: Option<PathBuf>,
    token_file: Option<PathBuf>,
    timeout: Option<Timeout>,
    cache: Option<Period>,
}

impl TryFrom<HttpTable> for LoginService {
    type Error = &'static str;

    fn try_from(table: HttpTable) -> Result<Self, Self::Error> {
        let HttpTable { url, ca, token_file, timeout, cache } = table;
        let timeout = timeout.map_or(SERVICE_TIMEOUT, |it| it.0);
        if timeout > MAX_SERVICE_TIMEOUT {
            return Err("`timeout` must be at most 60 s");
        } else if ca.is_some() && !url.is_tls() {
            return Err("`ca` needs a `url` that starts with https://");
        }
        Ok(Self { url, ca, token_file, timeout, cache: cache.map_or(SERVICE_CACHE, |it| it.0) })
    }
}

/// An HTTPS address, or an HTTP one on this machine. It never holds a login.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct HttpUrl(Uri);

impl HttpUrl {
    pub fn uri(&self) -> &Uri {
        &self.0
    }

    fn is_tls(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }
}

/// No error quotes the text, which may hold a secret.
impl TryFrom<String> for HttpUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "expected a URL such as \"https://id.example/mqtt\"";
        let uri: Uri = text.parse().map_err(|_| EXPECTED)?;
        let authority = uri.authority().filter(|it| !it.host().is_empty()).ok_or(EXPECTED)?;
        let host = authority.host().trim_matches(['[', ']']);
        let is_loopback = host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback());
        match uri.scheme_str() {
            _ if authority.as_str().contains('@') => Err("a URL may not hold a login"),
            _ if authority.as_str() != authority.host() && authority.port().is_none() => {
                Err("expected a port from 1 to 65535")
            }
            Some("http") if !is_loopback => {
                Err("a URL beyond this machine must start with https://")
            }
            Some("http" | "https") => Ok(Self(uri)),
            _ => Err(EXPECTED),
        }
    }
}

/// Without the query, where some services expect a token.
impl fmt::Display for HttpUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.to_string().split('?').next().unwrap_or_default())
    }
}
