//! A certificate authority for one test, and TLS clients that trust it.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::aws_lc_rs;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;

/// Issues through an intermediate, so that a chain has to be sent whole.
pub struct Authority {
    root: CertifiedIssuer<'static, KeyPair>,
    intermediate: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

pub struct Credentials {
    certificate: rcgen::Certificate,
    intermediate: rcgen::Certificate,
    key: KeyPair,
}

fn named(common_name: &str) -> CertificateParams {
    let mut params = CertificateParams::new(["localhost".into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

impl Authority {
    /// Writes root.pem, and server.pem and server.key for `localhost`.
    pub fn new() -> Self {
        let issuer = |name| {
            let mut params = named(name);
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params
        };
        let key = || KeyPair::generate().unwrap();
        let root = CertifiedIssuer::self_signed(issuer("root"), key()).unwrap();
        let intermediate = CertifiedIssuer::signed_by(issuer("middle"), key(), &root).unwrap();
        let authority = Self { root, intermediate, folder: tempfile::tempdir().unwrap() };
        let server = authority.issue("server");
        let chain = server.certificate.pem() + &server.intermediate.pem();
        fs::write(authority.path("root.pem"), authority.root.pem()).unwrap();
        fs::write(authority.path("server.pem"), chain).unwrap();
        fs::write(authority.path("server.key"), server.key.serialize_pem()).unwrap();
        authority
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A listener's keys for serving TLS.
    pub fn tls(&self) -> String {
        let (cert, key) = (self.path("server.pem"), self.path("server.key"));
        format!("tls.cert = {cert:?}\ntls.key = {key:?}\n")
    }

    /// A listener's keys for serving TLS to this authority's clients only.
    pub fn mutual_tls(&self) -> String {
        format!("{}tls.client_ca = {:?}\n", self.tls(), self.path("root.pem"))
    }

    pub fn issue(&self, common_name: &str) -> Credentials {
        let key = KeyPair::generate().unwrap();
        let certificate = named(common_name).signed_by(&key, &self.intermediate).unwrap();
        Credentials { certificate, intermediate: self.intermediate.as_ref().clone(), key }
    }

    /// The handshake happens at the first read or write.
    pub fn secure(
        &self,
        socket: TcpStream,
        credentials: Option<&Credentials>,
    ) -> StreamOwned<ClientConnection, TcpStream> {
        let mut roots = RootCertStore::empty();
        roots.add(self.root.der().clone()).unwrap();
        let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        let config = match credentials {
            Some(Credentials { certificate, intermediate, key }) => {
                let chain = vec![certificate.der().clone(), intermediate.der().clone()];
                let key = key.serialize_der().try_into().unwrap();
                builder.with_client_auth_cert(chain, key).unwrap()
            }
            None => builder.with_no_client_auth(),
        };
        let connection = ClientConnection::new(config.into(), "localhost".try_into().unwrap());
        StreamOwned::new(connection.unwrap(), socket)
    }
}
