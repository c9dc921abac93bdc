//! TLS through the system's OpenSSL. Nothing here knows of MQTT.

mod client;
mod explain;
mod files;
mod revocations;
mod roots;
mod server;
mod shared_key;
mod stream;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::ssl::{SslContextBuilder, SslMethod, SslMode, SslOptions, SslVersion};
use openssl::x509::X509Ref;

pub use client::Connector;
pub use roots::{PeerCertificate, Roots, Trust};
pub use server::Acceptor;
pub use shared_key::SharedKey;
pub use stream::TlsStream;

/// All with forward secrecy. CBC comes last, for boards that have nothing else.
const TLS_1_2_CIPHERS: &str = "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:!AESCCM8";
const TLS_1_3_CIPHERS: &str =
    "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";
/// No RSA key under 2048 bits, and no signature with SHA-1 or MD5.
const MIN_SECURITY_LEVEL: u32 = 2;

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot use {}: {cause}", file.display())]
    File { file: PathBuf, cause: String },
    #[error("cannot set up TLS: {}", explain::reasons(.0))]
    Library(#[from] ErrorStack),
}

impl TlsError {
    fn in_file(file: &Path, cause: impl Display) -> Self {
        Self::File { file: file.to_owned(), cause: cause.to_string() }
    }
}

/// What servers and clients have in common. A lax openssl.cnf cannot weaken it.
fn context(method: SslMethod) -> Result<SslContextBuilder, ErrorStack> {
    let mut context = SslContextBuilder::new(method)?;
    if context.min_proto_version() != Some(SslVersion::TLS1_3) {
        context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    }
    let system_level = SslContextBuilder::new(method)?.build().security_level();
    context.set_security_level(system_level.max(MIN_SECURITY_LEVEL));
    context.set_cipher_list(TLS_1_2_CIPHERS)?;
    context.set_ciphersuites(TLS_1_3_CIPHERS)?;
    // A ticket's key would last as long as the process, and undo forward secrecy.
    context.set_options(
        SslOptions::NO_RENEGOTIATION | SslOptions::NO_COMPRESSION | SslOptions::NO_TICKET,
    );
    context.set_mode(SslMode::RELEASE_BUFFERS | SslMode::NO_AUTO_CHAIN);
    Ok(context)
}

fn common_name(certificate: &X509Ref) -> Option<String> {
    let entry = certificate.subject_name().entries_by_nid(Nid::COMMONNAME).next()?;
    entry.data().to_string().ok().filter(|name| !name.is_empty())
}
