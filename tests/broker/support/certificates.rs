//! A certificate authority for one test, and TLS clients that trust it.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, DnType,
    IsCa, KeyIdMethod, KeyPair, RevokedCertParams, date_time_ymd,
};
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
    pub serial: u64,
    certificate: rcgen::Certificate,
    intermediate: rcgen::Certificate,
    key: KeyPair,
}

const INTERMEDIATE_SERIAL: u64 = 2;

fn key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn named(common_name: &str, serial: u64) -> CertificateParams {
    let mut params = CertificateParams::new(["localhost".into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.serial_number = Some(serial.into());
    params
}

impl Authority {
    /// Writes root.pem, and server.pem and server.key for `localhost`.
    pub fn new() -> Self {
        let issuer = |name, serial| {
            let mut params = named(name, serial);
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params
        };
        let root = CertifiedIssuer::self_signed(issuer("root", 1), key()).unwrap();
        let intermediate =
            CertifiedIssuer::signed_by(issuer("middle", INTERMEDIATE_SERIAL), key(), &root)
                .unwrap();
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

    /// Like [`Authority::mutual_tls`], with the file that [`Authority::revoke`] writes.
    pub fn revocable_tls(&self) -> String {
        format!("{}tls.crl = {:?}\n", self.mutual_tls(), self.path("revoked.crl"))
    }

    /// Writes the root's list and the intermediate's. Both are long out of date.
    pub fn revoke(&self, serials: &[u64], with_intermediate: bool) {
        let list = |issuer, serials: &[u64]| {
            let revocation_time = date_time_ymd(2020, 1, 1);
            let revoked = serials.iter().map(|&serial| RevokedCertParams {
                serial_number: serial.into(),
                revocation_time,
                reason_code: None,
                invalidity_date: None,
            });
            let list = CertificateRevocationListParams {
                this_update: revocation_time,
                next_update: date_time_ymd(2020, 2, 1),
                crl_number: 1.into(),
                issuing_distribution_point: None,
                revoked_certs: revoked.collect(),
                key_identifier_method: KeyIdMethod::Sha256,
            };
            list.signed_by(issuer).unwrap().pem().unwrap()
        };
        let of_root = list(&self.root, with_intermediate.then_some(INTERMEDIATE_SERIAL).as_slice());
        fs::write(self.path("revoked.crl"), of_root + &list(&self.intermediate, serials)).unwrap();
    }

    pub fn issue(&self, common_name: &str) -> Credentials {
        let (key, serial) = (key(), fastrand::u64(3..));
        let certificate = named(common_name, serial).signed_by(&key, &self.intermediate).unwrap();
        Credentials { serial, certificate, intermediate: self.intermediate.as_ref().clone(), key }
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
            Some(Credentials { certificate, intermediate, key, .. }) => {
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
