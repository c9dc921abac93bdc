//! OpenSSL's errors in plain words.

use std::io;

use openssl::error::ErrorStack;
use openssl::ssl::{self, SslRef};
use openssl::x509::X509VerifyResult;
use openssl_sys as sys;

const SMALL_KEY: &str = "a certificate's key is too small: RSA needs 2048 bits";
const WEAK_SIGNATURE: &str = "a certificate is signed with SHA-1 or MD5: issue it with SHA-256";

/// Why a handshake or a connection has failed.
pub fn failure(error: ssl::Error, session: &SslRef) -> io::Error {
    let cause = match (session.verify_result(), error.ssl_error()) {
        (X509VerifyResult::OK, Some(stack)) => reasons(stack),
        (X509VerifyResult::OK, None) => error.to_string(),
        (verdict, _) => format!("invalid peer certificate: {}", distrust(verdict)),
    };
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

fn distrust(verdict: X509VerifyResult) -> &'static str {
    match verdict.as_raw() {
        sys::X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT
        | sys::X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY
        | sys::X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE
        | sys::X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN => {
            "its issuer is not trusted, or an intermediate certificate was not sent"
        }
        sys::X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT => {
            "it is self-signed or has its issuer's name, and is not listed as trusted"
        }
        sys::X509_V_ERR_CERT_SIGNATURE_FAILURE => {
            "it was not signed by the trusted authority of that name"
        }
        sys::X509_V_ERR_CERT_HAS_EXPIRED => "it has expired, or an issuer's certificate has",
        sys::X509_V_ERR_CERT_NOT_YET_VALID => "it is not valid yet; check the clocks",
        sys::X509_V_ERR_HOSTNAME_MISMATCH => "it is not for the host name in the URL",
        sys::X509_V_ERR_IP_ADDRESS_MISMATCH => "it is not for the IP address in the URL",
        sys::X509_V_ERR_INVALID_CA => "its issuer is not a certificate authority",
        sys::X509_V_ERR_INVALID_PURPOSE => "its key usage is not for this side of a connection",
        sys::X509_V_ERR_EE_KEY_TOO_SMALL | sys::X509_V_ERR_CA_KEY_TOO_SMALL => SMALL_KEY,
        sys::X509_V_ERR_CA_MD_TOO_WEAK => WEAK_SIGNATURE,
        // The one check that divvy makes itself.
        sys::X509_V_ERR_APPLICATION_VERIFICATION => "it is revoked, or an issuer's certificate is",
        _ => verdict.error_string(),
    }
}

/// The last entry is the outermost. Its reason comes without codes and source files.
pub fn reasons(stack: &ErrorStack) -> String {
    let reason = stack.errors().iter().rev().find_map(|error| error.reason());
    let reason = reason.unwrap_or("OpenSSL gives no reason");
    if let Some((_, alert)) = reason.split_once("alert ") {
        return format!("the peer {}", refusal(alert));
    }
    match reason {
        "ee key too small" | "ca key too small" => SMALL_KEY,
        "ca md too weak" => WEAK_SIGNATURE,
        "peer did not return a certificate" => "the client has shown no certificate",
        "wrong version number" | "http request" | "packet length too long" => {
            "the peer does not speak TLS"
        }
        "unsupported protocol" | "version too low" => "the peer has no TLS 1.2 or later",
        "no shared cipher" => "the peer offers no cipher with ECDHE and AES or ChaCha20",
        other => other,
    }
    .into()
}

fn refusal(alert: &str) -> String {
    match alert {
        "unknown ca" => "does not trust the issuer of our certificate".into(),
        "bad certificate" | "certificate unknown" => "does not accept our certificate".into(),
        "certificate expired" => "says that our certificate has expired".into(),
        "certificate required" => "requires a client certificate".into(),
        "protocol version" => "has no TLS version in common with us".into(),
        "handshake failure" => "has no cipher in common with us, or requires a certificate".into(),
        other => format!("has ended TLS: {other}"),
    }
}
