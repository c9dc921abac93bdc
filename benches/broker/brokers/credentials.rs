//! The certificate, and the password and ACL files in Mosquitto's formats.

use std::fs;
use std::io::Write;
use std::num::NonZero;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use aws_lc_rs::pbkdf2;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{CertificateParams, KeyPair};
use rustls::client::Resumption;
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};
use rustls::{ClientConfig, RootCertStore};

use super::{Setup, Transport};
use crate::generator::{LayerKind, Login, SERVER_NAME, TOPIC_ROOT};

pub const CERTIFICATE_FILE: &str = "server.pem";
pub const KEY_FILE: &str = "server.key";
pub const PASSWORD_FILE: &str = "passwd";
pub const ACL_FILE: &str = "acl";

/// What `mosquitto_passwd` 2.0 uses.
const PBKDF2_ITERATIONS: NonZero<u32> = NonZero::new(101).unwrap();

/// Writes the files that `setup` calls for, and says how clients are to connect.
pub fn write(home: &Path, setup: &Setup) -> Result<LayerKind> {
    let logins = || (0..setup.users).map(Login::new);
    if setup.users > 0 {
        write_private(&home.join(PASSWORD_FILE), logins().map(password_line).collect())?;
    }
    if setup.rules_per_user > 0 {
        let rules = logins().map(|login| rules(&login, setup.rules_per_user));
        write_private(&home.join(ACL_FILE), rules.collect())?;
    }
    Ok(match setup.transport {
        Transport::Tcp => LayerKind::None,
        Transport::Tls => LayerKind::Tls(Arc::new(write_certificate(home, setup)?)),
        Transport::WebSocket => LayerKind::WebSocket,
    })
}

fn write_private(path: &Path, text: String) -> Result<()> {
    let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(path)?;
    Ok(file.write_all(text.as_bytes())?)
}

fn password_line(Login { user, password }: Login) -> String {
    let (mut salt, mut hash) = ([0; 12], [0; 64]);
    fastrand::fill(&mut salt);
    let algorithm = pbkdf2::PBKDF2_HMAC_SHA512;
    pbkdf2::derive(algorithm, PBKDF2_ITERATIONS, &salt, password.as_bytes(), &mut hash);
    let (salt, hash) = (BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(hash));
    format!("{user}:$7${PBKDF2_ITERATIONS}${salt}${hash}\n")
}

/// Only the last rule admits the traffic.
fn rules(Login { user, .. }: &Login, count: usize) -> String {
    let others: String =
        (1..count).map(|rule| format!("topic readwrite {TOPIC_ROOT}/{user}/{rule}/#\n")).collect();
    format!("user {user}\n{others}topic readwrite {TOPIC_ROOT}/+/telemetry\n")
}

fn write_certificate(home: &Path, setup: &Setup) -> Result<ClientConfig> {
    let (mut provider, mut algorithm) = (default_provider(), &rcgen::PKCS_ECDSA_P384_SHA384);
    if setup.has_small_curves {
        provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1];
        algorithm = &rcgen::PKCS_ECDSA_P256_SHA256;
    }
    let key = KeyPair::generate_for(algorithm)?;
    let certificate = CertificateParams::new([SERVER_NAME.to_owned()])?.self_signed(&key)?;
    fs::write(home.join(CERTIFICATE_FILE), certificate.pem())?;
    write_private(&home.join(KEY_FILE), key.serialize_pem())?;
    let mut roots = RootCertStore::empty();
    roots.add(certificate.der().clone())?;
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let mut config = match setup.has_client_certificates {
        true => builder.with_client_auth_cert(vec![certificate.der().clone()], key.into())?,
        false => builder.with_no_client_auth(),
    };
    // Each connection stands for another device, which would have no ticket.
    config.resumption = Resumption::disabled();
    Ok(config)
}
