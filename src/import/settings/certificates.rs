//! What Mosquitto does with its `cafile` and `capath`, done once and for all.

use std::path::{Path, PathBuf};

use openssl::x509::{X509, X509VerifyResult};

use crate::import::ImportError;
use crate::import::conf::{self, Conf, Setting};

/// No real chain is longer, and authorities that have signed each other make a ring.
const MAX_CHAIN: usize = 10;

/// The certificates of a `cafile` and a `capath` as one PEM file, with the path of one of the two.
pub(super) fn authorities(
    conf: &Conf,
    file: Option<&Setting>,
    folder: Option<&Setting>,
) -> Result<Option<(Vec<u8>, PathBuf)>, ImportError> {
    let Some(either) = file.or(folder) else { return Ok(None) };
    let mut sources = Vec::from_iter(file.map(|it| conf.path(it)).transpose()?);
    if let Some(folder) = folder {
        let mut files = conf::list(&conf.path(folder)?)?;
        files.sort();
        sources.extend(files.into_iter().filter(|file| has_hashed_name(file) && file.exists()));
    }
    let mut bundle = Vec::new();
    for source in sources {
        bundle.extend(conf::read(&source)?);
        bundle.extend((!bundle.ends_with(b"\n")).then_some(b'\n'));
    }
    Ok(Some((bundle, conf.path(either)?)))
}

/// OpenSSL trusts only those files of a folder that are named like `5ed36f99.0`.
fn has_hashed_name(file: &Path) -> bool {
    let name = file.file_name().and_then(|name| name.to_str()?.split_once('.'));
    name.is_some_and(|(hash, number)| {
        hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && number.parse::<u32>().is_ok()
    })
}

/// Mosquitto fills in the issuers of a lone certificate from its authorities, and divvy does not.
pub(super) fn with_issuers(mut chain: Vec<u8>, authorities: &[u8]) -> Vec<u8> {
    if let [own] = &parse(&chain)[..] {
        let authorities = parse(authorities);
        for issuer in issuers(own, &authorities).filter(|it| !is_root(it)) {
            chain.push(b'\n');
            chain.extend(issuer.to_pem().unwrap_or_default());
        }
    }
    chain
}

/// divvy trusts each certificate of a file, and Mosquitto only those that lead to a root in it.
pub(super) fn only_rooted(authorities: &[u8]) -> Vec<u8> {
    let all = parse(authorities);
    let rooted = all.iter().filter(|it| is_root(it) || issuers(it, &all).any(is_root));
    rooted.flat_map(|it| it.to_pem().unwrap_or_default()).collect()
}

/// A file that cannot be read is refused later, with its cause.
fn parse(pem: &[u8]) -> Vec<X509> {
    X509::stack_from_pem(pem).unwrap_or_default()
}

fn is_root(certificate: &X509) -> bool {
    certificate.subject_name().try_cmp(certificate.issuer_name()).is_ok_and(|order| order.is_eq())
}

fn issuers<'a>(own: &'a X509, authorities: &'a [X509]) -> impl Iterator<Item = &'a X509> {
    let issuer = |&subject: &&'a X509| {
        let mut others = authorities.iter().filter(|_| !is_root(subject));
        others.find(|it| it.issued(subject) == X509VerifyResult::OK)
    };
    std::iter::successors(Some(own), issuer).skip(1).take(MAX_CHAIN)
}
