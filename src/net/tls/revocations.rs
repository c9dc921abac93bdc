//! Certificate revocation lists.
//!
//! They are looked up here and not by OpenSSL's verifier, which would check a list's signature in
//! every handshake, and shut out a whole fleet once its list is out of date.

use std::path::Path;

use openssl::asn1::Asn1Time;
use openssl::sha::sha256;
use openssl::x509::{CrlStatus, X509, X509Crl, X509Ref};

use super::{TlsError, files};

const PEM_START: &str = "-----BEGIN X509 CRL-----";

#[derive(Default)]
pub struct Revocations {
    lists: Vec<X509Crl>,
    /// Of the file.
    digest: [u8; 32],
}

impl Revocations {
    /// Any number of lists in PEM, or one in DER.
    pub fn load(file: &Path, authorities: &[X509]) -> Result<Self, TlsError> {
        let bytes = files::read(file)?;
        let text = String::from_utf8_lossy(&bytes);
        let parse = |block| X509Crl::from_pem(format!("{PEM_START}{block}").as_bytes());
        let lists = match text.contains(PEM_START) {
            true => text.split(PEM_START).skip(1).map(parse).collect(),
            false => X509Crl::from_der(&bytes).map(|list| vec![list]),
        };
        let unreadable = |_| TlsError::in_file(file, "expected revocation lists in PEM or DER");
        let lists: Vec<_> = lists.map_err(unreadable)?;
        lists.iter().try_for_each(|list| check(list, authorities, file))?;
        Ok(Self { lists, digest: sha256(&bytes) })
    }

    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    pub fn names(&self, certificate: &X509Ref) -> bool {
        let status = |list: &X509Crl| {
            matches!(list.get_by_cert(&certificate.to_owned()), CrlStatus::Revoked(_))
        };
        self.lists.iter().any(status)
    }
}

fn check(list: &X509Crl, authorities: &[X509], file: &Path) -> Result<(), TlsError> {
    let issuer = list.issuer_name();
    let is_named = |it: &&X509| it.subject_name().try_cmp(issuer).is_ok_and(|order| order.is_eq());
    let has_signed = |it: &X509| it.public_key().and_then(|key| list.verify(&key)).unwrap_or(false);
    let mut named = authorities.iter().filter(is_named).peekable();
    if named.peek().is_none() {
        tracing::warn!(
            ?file,
            ?issuer,
            "a revocation list's issuer is not in client_ca; that is right only for an intermediate that clients send"
        );
    } else if !named.any(has_signed) {
        let cause = "a list was not signed by the authority of that name in client_ca";
        return Err(TlsError::in_file(file, cause));
    }
    let now = Asn1Time::days_from_now(0)?;
    if list.next_update().is_some_and(|due| due < now) {
        tracing::warn!(?file, ?issuer, "a revocation list is out of date, and is applied as it is");
    }
    Ok(())
}
