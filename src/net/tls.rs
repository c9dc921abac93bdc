//! PEM files as rustls settings. Nothing here knows of MQTT.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{ClientConfig, CommonState, RootCertStore, ServerConfig};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use crate::config::{Tls, TlsOptions};

#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {cause}", file.display())]
pub struct TlsError {
    file: PathBuf,
    cause: String,
}

impl TlsError {
    fn new(file: &Path, cause: impl Display) -> Self {
        Self { file: file.to_owned(), cause: cause.to_string() }
    }
}

pub fn provider() -> Arc<CryptoProvider> {
    aws_lc_rs::default_provider().into()
}

/// The authorities in a `client_ca` file.
pub struct ClientRoots {
    store: Arc<RootCertStore>,
    verifier: Arc<dyn ClientCertVerifier>,
}

impl ClientRoots {
    pub fn load(file: &Path) -> Result<Self, TlsError> {
        let store = Arc::new(roots(file)?);
        let verifier =
            WebPkiClientVerifier::builder_with_provider(store.clone(), provider()).build();
        Ok(Self { store, verifier: verifier.map_err(|cause| TlsError::new(file, cause))? })
    }

    pub fn accept(&self, chain: &[CertificateDer<'_>], at: UnixTime) -> bool {
        let [own, issuers @ ..] = chain else { return false };
        self.verifier.verify_client_cert(own, issuers, at).is_ok()
    }
}

impl PartialEq for ClientRoots {
    fn eq(&self, other: &Self) -> bool {
        self.store.roots == other.store.roots
    }
}

pub fn server_config(files: &Tls) -> Result<Arc<ServerConfig>, TlsError> {
    let verifier = match &files.client_ca {
        Some(file) => ClientRoots::load(file)?.verifier,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let (chain, key) = (certificates(&files.cert)?, private_key(&files.key)?);
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| {
            builder.with_client_cert_verifier(verifier).with_single_cert(chain, key)
        });
    config.map(Arc::new).map_err(|cause| blame(&files.cert, &files.key, cause))
}

pub fn client_config(options: &TlsOptions) -> Result<Arc<ClientConfig>, TlsError> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|cause| TlsError::new(Path::new("TLS"), cause))?
        .with_root_certificates(options.ca.as_deref().map_or_else(system_roots, roots)?);
    let mut config = match &options.identity {
        Some((cert, key)) => builder
            .with_client_auth_cert(certificates(cert)?, private_key(key)?)
            .map_err(|cause| blame(cert, key, cause))?,
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = options.alpn.iter().map(|name| name.as_bytes().into()).collect();
    Ok(config.into())
}

fn system_roots() -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        let what = Path::new("the system's root certificates");
        return Err(TlsError::new(what, "there are none; install them, or name a CA file"));
    }
    Ok(roots)
}

/// Which file is at fault when a certificate and its key are turned down.
fn blame(cert: &Path, key: &Path, cause: rustls::Error) -> TlsError {
    match cause {
        rustls::Error::InconsistentKeys(_) => {
            let cause = format!("not the key of the first certificate in {}", cert.display());
            TlsError::new(key, cause)
        }
        rustls::Error::InvalidCertificate(_) => TlsError::new(
            cert,
            format!("the first certificate is not valid X.509 version 3 ({cause})"),
        ),
        _ => TlsError::new(key, cause),
    }
}

/// At least one, in the order of the file.
pub fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    match CertificateDer::pem_slice_iter(&read(file)?).collect::<Result<Vec<_>, _>>() {
        Ok(chain) if !chain.is_empty() => Ok(chain),
        _ => Err(TlsError::new(file, "expected certificates in PEM format")),
    }
}

/// The parser's own error is left out, since it may quote the key.
pub fn private_key(file: &Path) -> Result<PrivateKeyDer<'static>, TlsError> {
    PrivateKeyDer::from_pem_slice(&read(file)?).map_err(|_| {
        TlsError::new(file, "expected a private key in PEM format, without a passphrase")
    })
}

pub fn roots(file: &Path) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(file)? {
        roots.add(certificate).map_err(|cause| TlsError::new(file, cause))?;
    }
    Ok(roots)
}

/// The subject's common name in the certificate that the other end has proved to be its own.
pub fn peer_common_name(connection: &CommonState) -> Option<String> {
    let certificate = Certificate::from_der(connection.peer_certificates()?.first()?).ok()?;
    let name = certificate.tbs_certificate().subject().common_name().ok()??;
    Some(name.value().into_owned()).filter(|name| !name.is_empty())
}

fn read(file: &Path) -> Result<Vec<u8>, TlsError> {
    let bytes = fs::read(file).map_err(|cause| TlsError::new(file, cause))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}
