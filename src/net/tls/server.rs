//! The server's side of a handshake.

use std::io;
use std::sync::Arc;

use openssl::error::ErrorStack;
use openssl::ssl::{Ssl, SslContext, SslContextBuilder, SslMethod, SslOptions, SslVerifyMode};
use openssl::x509::X509PurposeId;
use tokio::io::{AsyncRead, AsyncWrite};

use super::revocations::Revocations;
use super::{Roots, TlsError, TlsStream, context, files};
use crate::config::Tls;

/// Not the finite-field groups, with which any client could make a handshake very costly.
const CURVES: &str = "X25519:P-256:P-384:P-521";
const RESUMABLE_SESSIONS: i32 = 256;
/// The names help a client to choose its certificate, but a long list overflows a small board.
const MAX_NAMED_ROOTS: usize = 16;

#[derive(Clone)]
pub struct Acceptor {
    context: SslContext,
    client_roots: Option<Arc<Roots>>,
}

impl Acceptor {
    pub fn load(settings: &Tls) -> Result<Self, TlsError> {
        let mut context = context(SslMethod::tls_server())?;
        context.set_options(SslOptions::CIPHER_SERVER_PREFERENCE | SslOptions::PRIORITIZE_CHACHA);
        // The post-quantum exchange needs OpenSSL 3.5.
        (context.set_groups_list(&format!("X25519MLKEM768:{CURVES}")))
            .or_else(|_| context.set_groups_list(CURVES))?;
        context.set_session_cache_size(RESUMABLE_SESSIONS);
        context.set_session_id_context(b"divvy")?;
        context.set_num_tickets(1)?;
        let mut client_roots = None;
        if let Some(file) = &settings.client_ca {
            let trusted = files::certificates(file)?;
            let revoked = settings.crl.as_ref().map(|crl| Revocations::load(crl, &trusted));
            let revoked = revoked.transpose()?.unwrap_or_default();
            let roots = Roots::new(trusted, revoked, X509PurposeId::SSL_CLIENT)?;
            require_certificate(&mut context, client_roots.insert(Arc::new(roots)).clone())?;
        } else if let Some(crl) = &settings.crl {
            return Err(TlsError::in_file(crl, "`tls.crl` needs `tls.client_ca`"));
        }
        files::identify(&mut context, &settings.cert, &settings.key)?;
        Ok(Self { context: context.build(), client_roots })
    }

    pub fn client_roots(&self) -> Option<&Arc<Roots>> {
        self.client_roots.as_ref()
    }

    pub async fn accept<S>(&self, socket: S) -> io::Result<TlsStream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut session = Ssl::new(&self.context)?;
        session.set_accept_state();
        TlsStream::open(session, socket).await
    }
}

fn require_certificate(
    context: &mut SslContextBuilder,
    roots: Arc<Roots>,
) -> Result<(), ErrorStack> {
    if roots.certificates().len() <= MAX_NAMED_ROOTS {
        roots.certificates().iter().try_for_each(|root| context.add_client_ca(root))?;
    }
    context.set_verify_cert_store(roots.store()?)?;
    let mode = SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT;
    context.set_verify_callback(mode, move |has_passed, check| {
        (has_passed || roots.retry(check)) && roots.is_unrevoked(check)
    });
    Ok(())
}
