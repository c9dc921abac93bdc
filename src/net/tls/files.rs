//! Certificates and keys from PEM files.

use std::fs;
use std::path::Path;

use openssl::error::ErrorStack;
use openssl::pkey::{PKey, Private};
use openssl::ssl::SslContextBuilder;
use openssl::x509::X509;

use super::{TlsError, explain};

/// At least one, in the order of the file.
pub fn certificates(file: &Path) -> Result<Vec<X509>, TlsError> {
    match X509::stack_from_pem(&read(file)?) {
        Ok(chain) if !chain.is_empty() => Ok(chain),
        _ => Err(TlsError::in_file(file, "expected certificates in PEM format")),
    }
}

/// OpenSSL's own search would add the system's folder to what `SSL_CERT_FILE` names.
pub fn system_roots() -> Result<Vec<X509>, TlsError> {
    let found = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = found.iter().filter_map(|der| X509::from_der(der).ok()).collect();
    if roots.is_empty() {
        let what = Path::new("the system's root certificates");
        return Err(TlsError::in_file(what, "there are none; install them, or name a CA file"));
    }
    Ok(roots)
}

/// Has `context` show the chain in `cert`, and sign with `key`.
pub fn identify(context: &mut SslContextBuilder, cert: &Path, key: &Path) -> Result<(), TlsError> {
    let (mut chain, secret) = (certificates(cert)?, private_key(key)?);
    let own = chain.remove(0);
    let blame_cert = |cause| TlsError::in_file(cert, explain::reasons(&cause));
    if !own.public_key().map_err(blame_cert)?.public_eq(&secret) {
        let cause = format!("not the key of the first certificate in {}", cert.display());
        return Err(TlsError::in_file(key, cause));
    }
    context.set_certificate(&own).map_err(blame_cert)?;
    for issuer in chain {
        context.add_extra_chain_cert(issuer).map_err(blame_cert)?;
    }
    context.set_private_key(&secret).map_err(|it| TlsError::in_file(key, explain::reasons(&it)))
}

fn private_key(file: &Path) -> Result<PKey<Private>, TlsError> {
    // Without a callback, OpenSSL would ask for the passphrase on the terminal.
    PKey::private_key_from_pem_callback(&read(file)?, |_| Err(ErrorStack::get())).map_err(|_| {
        TlsError::in_file(file, "expected a private key in PEM format, without a passphrase")
    })
}

pub fn read(file: &Path) -> Result<Vec<u8>, TlsError> {
    let bytes = fs::read(file).map_err(|cause| TlsError::in_file(file, cause))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}
