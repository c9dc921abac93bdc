//! The certificates of a new cluster's NATS servers.

use std::net::IpAddr;
use std::time::{SystemTime, UNIX_EPOCH};

use openssl::asn1::Asn1Time;
use openssl::bn::{BigNum, MsbOption};
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::x509::extension::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAlternativeName,
};
use openssl::x509::{X509, X509Builder, X509Name};

const VALID_DAYS: u32 = 20 * 365;
/// For hosts whose clocks are behind.
const BACKDATED_SECONDS: u64 = 24 * 3600;

/// Its key is never written, so no one can have it issue more.
pub struct Authority {
    certificate: X509,
    key: PKey<Private>,
}

impl Authority {
    pub fn new() -> Result<Self, ErrorStack> {
        let (mut draft, key) = begin("divvy cluster authority", None)?;
        draft.append_extension(BasicConstraints::new().critical().ca().build()?)?;
        draft.append_extension(KeyUsage::new().critical().key_cert_sign().build()?)?;
        draft.sign(&key, MessageDigest::sha256())?;
        Ok(Self { certificate: draft.build(), key })
    }

    pub fn pem(&self) -> Result<Vec<u8>, ErrorStack> {
        self.certificate.to_pem()
    }

    /// A certificate and its key, as PEM. A server shows it to other servers as their client too.
    pub fn issue(&self, node: &str, host: &str) -> Result<(Vec<u8>, Vec<u8>), ErrorStack> {
        let (mut draft, key) = begin(node, Some(&self.certificate))?;
        let mut names = SubjectAlternativeName::new();
        if host.parse::<IpAddr>().is_ok() {
            names.ip(host)
        } else {
            names.dns(host)
        };
        let names = names.build(&draft.x509v3_context(Some(&self.certificate), None))?;
        draft.append_extension(names)?;
        draft.append_extension(ExtendedKeyUsage::new().server_auth().client_auth().build()?)?;
        draft.sign(&self.key, MessageDigest::sha256())?;
        Ok((draft.build().to_pem()?, key.private_key_to_pem_pkcs8()?))
    }
}

fn begin(name: &str, issuer: Option<&X509>) -> Result<(X509Builder, PKey<Private>), ErrorStack> {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
    let key = PKey::from_ec_key(EcKey::generate(&curve)?)?;
    let (mut subject, mut serial) = (X509Name::builder()?, BigNum::new()?);
    subject.append_entry_by_nid(Nid::COMMONNAME, name)?;
    let subject = subject.build();
    serial.rand(127, MsbOption::ONE, false)?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();

    let mut draft = X509::builder()?;
    // That is version 3.
    draft.set_version(2)?;
    draft.set_serial_number(&*serial.to_asn1_integer()?)?;
    draft.set_subject_name(&subject)?;
    draft.set_issuer_name(issuer.map_or(&subject, |issuer| issuer.subject_name()))?;
    draft.set_not_before(&*Asn1Time::from_unix(now.saturating_sub(BACKDATED_SECONDS) as _)?)?;
    draft.set_not_after(&*Asn1Time::days_from_now(VALID_DAYS)?)?;
    draft.set_pubkey(&key)?;
    Ok((draft, key))
}
