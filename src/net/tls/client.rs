//! The client's side of a handshake.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use openssl::ssl::{Ssl, SslContext, SslMethod, SslVerifyMode};
use openssl::x509::verify::X509CheckFlags;
use openssl::x509::{X509PurposeId, X509StoreContextRef, X509VerifyResult};
use openssl_sys::X509_V_ERR_IP_ADDRESS_MISMATCH;
use tokio::io::{AsyncRead, AsyncWrite};

use super::revocations::Revocations;
use super::{Roots, TlsError, TlsStream, common_name, context, files};
use crate::config::TlsOptions;

#[derive(Clone)]
pub struct Connector {
    context: SslContext,
    roots: Arc<Roots>,
}

impl Connector {
    pub fn load(options: &TlsOptions) -> Result<Self, TlsError> {
        let roots = options.ca.as_deref().map_or_else(files::system_roots, files::certificates)?;
        let roots = Arc::new(Roots::new(roots, Revocations::default(), X509PurposeId::SSL_SERVER)?);
        let mut context = context(SslMethod::tls_client())?;
        context.set_verify_cert_store(roots.store()?)?;
        if let Some((cert, key)) = &options.identity {
            files::identify(&mut context, cert, key)?;
        }
        let prefixed = |name: &String| [&[name.len() as u8], name.as_bytes()].concat();
        context.set_alpn_protos(&options.alpn.iter().flat_map(prefixed).collect::<Vec<_>>())?;
        Ok(Self { context: context.build(), roots })
    }

    /// The server's certificate has to be for `host`, which is a name or an IP address.
    pub async fn connect<S>(&self, host: &str, socket: S) -> io::Result<TlsStream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut session = Ssl::new(&self.context)?;
        session.set_connect_state();
        let (roots, address) = (self.roots.clone(), host.parse().ok());
        session.set_verify_callback(SslVerifyMode::PEER, move |has_passed, check| {
            has_passed
                || roots.retry(check)
                || address.is_some_and(|it| accept_common_name(check, it))
        });
        if let Some(address) = address {
            session.param_mut().set_ip(address)?;
        } else {
            let name = host.strip_suffix('.').unwrap_or(host);
            session.set_hostname(name)?;
            session.param_mut().set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
            session.param_mut().set_host(name)?;
        }
        TlsStream::open(session, socket).await
    }
}

/// OpenSSL lets the common name stand in for missing alternative names only if the host is a name.
/// This allows it for an address too. Every other check of the chain still has to pass.
fn accept_common_name(check: &mut X509StoreContextRef, address: IpAddr) -> bool {
    let is_named = check.error().as_raw() == X509_V_ERR_IP_ADDRESS_MISMATCH
        && check.current_cert().is_some_and(|own| {
            own.subject_alt_names().is_none()
                && common_name(own).is_some_and(|name| name.parse() == Ok(address))
        });
    if is_named {
        check.set_error(X509VerifyResult::OK);
    }
    is_named
}
