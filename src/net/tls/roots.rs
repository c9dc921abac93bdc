//! The certificates that one side of a connection trusts. OpenSSL does all verifying.

use std::collections::HashMap;
use std::net::IpAddr;
use std::slice;

use openssl::error::ErrorStack;
use openssl::sha::Sha256;
use openssl::ssl::SslRef;
use openssl::stack::{Stack, StackRef};
use openssl::x509::store::{X509Store, X509StoreBuilder, X509StoreRef};
use openssl::x509::verify::{X509VerifyFlags, X509VerifyParam};
use openssl::x509::{
    X509, X509PurposeId, X509Ref, X509StoreContext, X509StoreContextRef, X509VerifyResult,
};
use openssl_sys::X509_V_ERR_CERT_SIGNATURE_FAILURE;

use super::MIN_SECURITY_LEVEL;
use super::revocations::Revocations;

/// Bounds the signature checks that one bad certificate can cause.
const MAX_NAMESAKES: usize = 16;

/// Each is trusted, whether it is a root, an intermediate or the peer's own certificate.
pub struct Roots {
    certificates: Vec<X509>,
    peer: X509PurposeId,
    for_handshakes: Namesakes,
    /// These two ignore dates, so that only a change of roots can drop a connected peer.
    undated: (X509Store, Namesakes),
    revocations: Revocations,
    trust: Trust,
}

/// Equal for [`Roots`] that trust the same. A connection keeps this, and not the old lists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Trust {
    certificates: [u8; 32],
    revocations: [u8; 32],
}

impl Trust {
    pub fn to_bytes(self) -> Vec<u8> {
        [self.certificates, self.revocations].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (&certificates, rest) = bytes.split_first_chunk()?;
        Some(Self { certificates, revocations: rest.try_into().ok()? })
    }
}

impl Roots {
    pub(super) fn new(
        mut certificates: Vec<X509>,
        revocations: Revocations,
        peer: X509PurposeId,
    ) -> Result<Self, ErrorStack> {
        certificates.retain(|certificate| !revocations.names(certificate));
        let mut digest = Sha256::new();
        certificates.iter().try_for_each(|it| it.to_der().map(|der| digest.update(&der)))?;
        let (dated, undated) = (X509VerifyFlags::empty(), X509VerifyFlags::NO_CHECK_TIME);
        Ok(Self {
            for_handshakes: Namesakes::among(&certificates, peer, dated)?,
            undated: (
                store(&certificates, peer, undated)?,
                Namesakes::among(&certificates, peer, undated)?,
            ),
            trust: Trust { certificates: digest.finish(), revocations: revocations.digest() },
            revocations,
            certificates,
            peer,
        })
    }

    pub fn trust(&self) -> Trust {
        self.trust
    }

    pub(super) fn certificates(&self) -> &[X509] {
        &self.certificates
    }

    pub(super) fn store(&self) -> Result<X509Store, ErrorStack> {
        store(&self.certificates, self.peer, X509VerifyFlags::empty())
    }

    /// For a handshake's check that has failed: passes it if it has only tried the wrong namesake.
    pub(super) fn retry(&self, check: &mut X509StoreContextRef) -> bool {
        let has_passed = check.error().as_raw() == X509_V_ERR_CERT_SIGNATURE_FAILURE
            && check.chain().is_some_and(|chain| {
                chain.get(0).is_some_and(|own| self.for_handshakes.verify(own, chain))
            });
        if has_passed {
            check.set_error(X509VerifyResult::OK);
            // Or the first try's errors would end the handshake at its next wait.
            ErrorStack::get();
        }
        has_passed
    }

    /// For each certificate of a handshake's chain: fails the check if it is revoked.
    pub(super) fn is_unrevoked(&self, check: &mut X509StoreContextRef) -> bool {
        let is_revoked = check.current_cert().is_some_and(|it| self.revocations.names(it));
        if is_revoked {
            check.set_error(X509VerifyResult::APPLICATION_VERIFICATION);
        }
        !is_revoked
    }

    /// Whether a certificate that has `passed` a handshake would pass under these roots too. If only
    /// the revocations have changed, no signature is checked.
    pub fn still_trust(&self, certificate: &PeerCertificate, passed: Trust) -> bool {
        let (PeerCertificate { own, issuers }, (all, namesakes)) = (certificate, &self.undated);
        let is_unrevoked = passed.revocations == self.trust.revocations
            || !issuers.iter().chain([&**own]).any(|it| self.revocations.names(it));
        is_unrevoked
            && (passed.certificates == self.trust.certificates
                || verify(all, own, issuers)
                || namesakes.verify(own, issuers))
    }
}

/// The certificate that a peer has proved to be its own.
pub struct PeerCertificate {
    own: X509,
    issuers: Stack<X509>,
}

impl PeerCertificate {
    pub(super) fn of(session: &SslRef) -> Result<Option<Self>, ErrorStack> {
        let Some(own) = session.peer_certificate() else { return Ok(None) };
        let mut issuers = Stack::new()?;
        for issuer in session.peer_cert_chain().into_iter().flatten() {
            issuers.push(issuer.to_owned())?;
        }
        Ok(Some(Self { own, issuers }))
    }

    pub fn common_name(&self) -> Option<String> {
        super::common_name(&self.own)
    }

    /// Whether it has exactly this host name or IP address.
    pub fn is_for(&self, host: &str) -> bool {
        let address = host.parse().ok().map(|address| match address {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        });
        let is_host = |name: &str| name.eq_ignore_ascii_case(host.trim_end_matches('.'));
        match self.own.subject_alt_names() {
            Some(names) => names.iter().any(|name| match &address {
                Some(address) => name.ipaddress() == Some(address),
                None => name.dnsname().is_some_and(is_host),
            }),
            None => self.common_name().is_some_and(|name| is_host(&name)),
        }
    }

    /// With its issuers, for another node.
    pub fn to_pem(&self) -> Result<String, ErrorStack> {
        let pem = |it: &X509Ref| Ok(String::from_utf8_lossy(&it.to_pem()?).into_owned());
        [&*self.own].into_iter().chain(&self.issuers).map(pem).collect()
    }

    pub fn from_pem(chain: &str) -> Option<Self> {
        let mut chain = X509::stack_from_pem(chain.as_bytes()).ok()?.into_iter();
        let (own, mut issuers) = (chain.next()?, Stack::new().ok()?);
        chain.try_for_each(|issuer| issuers.push(issuer)).ok()?;
        Some(Self { own, issuers })
    }
}

/// Roots that share a name, as an authority's old and new key do, each in a store of its own.
/// Unless a certificate names its issuer's key, OpenSSL tries only one of them.
struct Namesakes(Vec<X509Store>);

impl Namesakes {
    fn among(
        roots: &[X509],
        peer: X509PurposeId,
        flags: X509VerifyFlags,
    ) -> Result<Self, ErrorStack> {
        let mut counts = HashMap::<_, usize>::new();
        roots.iter().for_each(|root| *counts.entry(root.subject_name_hash()).or_default() += 1);
        let shared = roots.iter().filter(|root| counts[&root.subject_name_hash()] > 1);
        let alone = |root| store(slice::from_ref(root), peer, flags);
        shared.take(MAX_NAMESAKES).map(alone).collect::<Result<_, _>>().map(Self)
    }

    fn verify(&self, own: &X509Ref, issuers: &StackRef<X509>) -> bool {
        self.0.iter().any(|root| verify(root, own, issuers))
    }
}

fn store(
    roots: &[X509],
    peer: X509PurposeId,
    flags: X509VerifyFlags,
) -> Result<X509Store, ErrorStack> {
    let (mut store, mut rules) = (X509StoreBuilder::new()?, X509VerifyParam::new()?);
    rules.set_flags(flags | X509VerifyFlags::PARTIAL_CHAIN)?;
    rules.set_purpose(peer)?;
    rules.set_auth_level(MIN_SECURITY_LEVEL as i32);
    store.set_param(&rules)?;
    roots.iter().try_for_each(|root| store.add_cert(root.clone()))?;
    Ok(store.build())
}

fn verify(roots: &X509StoreRef, own: &X509Ref, issuers: &StackRef<X509>) -> bool {
    let verdict = X509StoreContext::new()
        .and_then(|mut check| check.init(roots, own, issuers, X509StoreContextRef::verify_cert));
    verdict.unwrap_or(false)
}
