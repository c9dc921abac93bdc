use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::*;
use crate::config::{Jwt, JwtAlgorithm, JwtKeys};

const SECRET: &str = include_str!("../../../tests/data/auth/secret.txt");

fn settings(algorithm: JwtAlgorithm, key_file: impl Into<PathBuf>) -> Jwt {
    let keys = JwtKeys::File(key_file.into());
    Jwt { algorithm: Some(algorithm), keys, issuer: None, audience: None }
}

fn with_parties(issuer: Option<&str>, audience: Option<&str>) -> Jwt {
    let (issuer, audience) = (issuer.map(Into::into), audience.map(Into::into));
    Jwt { issuer, audience, ..settings(JwtAlgorithm::HS256, sample("secret.txt")) }
}

fn load(jwt: Jwt) -> Result<Arc<Auth>, AuthError> {
    Auth::load(&config::Auth { jwt: Some(jwt), ..Default::default() }).map(Arc::new)
}

fn unsigned(algorithm: &str, claims: &str) -> String {
    let parts = [format!(r#"{{"alg":"{algorithm}"}}"#), format!("{{{claims}}}")];
    parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".")
}

fn signed(claims: &str) -> String {
    let message = unsigned("HS256", claims);
    let key = hmac::Key::new(hmac::HMAC_SHA256, SECRET.trim().as_bytes());
    format!("{message}.{}", URL_SAFE_NO_PAD.encode(hmac::sign(&key, message.as_bytes())))
}

#[test]
fn each_algorithm_admits_its_own_token_and_no_other() {
    let lines = include_str!("../../../tests/data/auth/tokens.txt").lines();
    let samples: Vec<Vec<_>> = lines.map(|line| line.split(' ').collect()).collect();
    assert_eq!(samples.len(), 12);
    for own in &samples {
        let algorithm = JwtAlgorithm::deserialize(StrDeserializer::<Error>::new(own[0])).unwrap();
        let key = std::fs::read_to_string(sample(own[1])).unwrap();
        let key = file_holding(&format!("\u{feff}{}", key.replace('\n', "\r\n")));
        let auth = load(settings(algorithm, key.path())).unwrap();
        let identity = log_in(&auth, "ignored", own[2]).unwrap();
        assert_eq!(
            (&*identity.user, identity.expires_at),
            ("ada", WallTime(NOW.after_seconds(1000).0))
        );

        let message = unsigned(own[0], r#""sub":"eve","exp":2000"#);
        let forged = format!("{message}.{}", own[2].rsplit('.').next().unwrap());
        let bare = unsigned("none", r#""sub":"eve","exp":2000"#) + ".";
        let others = samples.iter().filter(|other| *other != own).map(|other| other[2]);
        for token in others.chain([&forged, &bare, ""]) {
            assert!(log_in(&auth, "ada", token).is_err(), "{} accepted {token}", own[0]);
        }
    }
}

#[test]
fn claims_are_checked_without_leeway() {
    let auth = load(with_parties(Some("us"), Some("mqtt"))).unwrap();
    let good = r#""sub":"ada","exp":1000.5,"nbf":1000,"iss":"us","aud":"mqtt""#;
    let refusal = |from, to| log_in(&auth, "", &signed(&good.replace(from, to))).err();
    assert_eq!(refusal("", ""), None);
    assert_eq!(refusal(r#""mqtt""#, r#"["web","mqtt"]"#), None);
    assert_eq!(refusal("1000.5", "1e300"), None);
    for (from, to, cause) in [
        ("1000.5", "1000", "expired"),
        ("1000.5", "-1", "expired"),
        ("1000.5", r#""soon""#, "well-formed"),
        ("exp", "other", "no expiry"),
        ("1000,", "1001,", "not valid yet"),
        ("sub", "other", "no subject"),
        ("ada", "", "no subject"),
        ("us", "them", "issuer"),
        ("iss", "other", "issuer"),
        ("mqtt", "web", "audience"),
        ("aud", "other", "audience"),
    ] {
        assert!(refusal(from, to).unwrap().to_string().contains(cause), "{from} as {to}");
    }
}

#[test]
fn a_reload_ends_only_the_tokens_that_would_no_longer_pass() {
    let token = signed(r#""sub":"ada","exp":2000,"iss":"us","aud":["web","mqtt"]"#);
    let before = with_parties(None, Some("mqtt"));
    let ada = log_in(&load(before.clone()).unwrap(), "", &token).unwrap();
    let admits = |jwt| load(jwt).unwrap().still_admits(&ada);
    let other_key = file_holding(&SECRET.to_uppercase());
    assert!(admits(with_parties(Some("us"), Some("web"))));
    assert!(!admits(with_parties(Some("them"), Some("mqtt"))));
    assert!(!admits(with_parties(None, None)));
    assert!(!admits(Jwt { algorithm: Some(JwtAlgorithm::HS512), ..before.clone() }));
    assert!(!admits(Jwt { keys: JwtKeys::File(other_key.path().into()), ..before }));
}

#[test]
fn tokens_and_passwords_work_side_by_side() {
    let (jwt, password_file) = (Some(with_parties(None, None)), Some(sample("mosquitto.passwd")));
    let auth =
        Arc::new(Auth::load(&config::Auth { jwt, password_file, ..Default::default() }).unwrap());
    let user = |password: &str| log_in(&auth, "ada", password).unwrap().user;
    assert_eq!(&*user("ada password"), "ada");
    assert_eq!(&*user(&signed(r#""sub":"bo","exp":2000"#)), "bo");
}

#[test]
fn a_key_that_cannot_work_is_refused_at_once() {
    let short = file_holding("hunter2");
    let private = file_holding(&rcgen::KeyPair::generate().unwrap().serialize_pem());
    for (algorithm, file, cause) in [
        (JwtAlgorithm::HS256, short.path().into(), "32 bytes"),
        (JwtAlgorithm::HS256, sample("rsa.pem"), "shared secret"),
        (JwtAlgorithm::ES256, private.path().into(), "private key"),
        (JwtAlgorithm::ES256, sample("p384.pem"), "not a public key"),
        (JwtAlgorithm::RS256, sample("p256.pem"), "not a public key"),
        (JwtAlgorithm::RS256, sample("rsa-1024.pem"), "2048"),
        (JwtAlgorithm::EdDSA, sample("secret.txt"), "PEM format"),
    ] {
        let message = load(settings(algorithm, file)).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_key_set_gives_each_key_one_algorithm_and_passes_over_those_for_encryption() {
    let pem = std::fs::read(sample("rsa.pem")).unwrap();
    let rsa = openssl::rsa::Rsa::public_key_from_pem(&pem).unwrap();
    let [n, e] = [rsa.n(), rsa.e()].map(|number| URL_SAFE_NO_PAD.encode(number.to_vec()));
    let key = |more: &str| format!(r#"{{"kty":"RSA","n":"{n}","e":"{e}"{more}}}"#);
    let secret = format!(r#"{{"kty":"oct","k":"{}"}}"#, URL_SAFE_NO_PAD.encode(SECRET.trim()));
    let admitted = |members: &[&str], algorithm| {
        let file = file_holding(&format!(r#"{{"keys":[{}]}}"#, members.join(",")));
        let keys = JwtKeys::SetFile(file.path().into());
        let auth = load(Jwt { algorithm, keys, issuer: None, audience: None });
        let auth = auth.map_err(|error| error.to_string())?;
        let samples = include_str!("../../../tests/data/auth/tokens.txt").lines();
        let passed = samples.filter(|it| log_in(&auth, "", it.rsplit(' ').next().unwrap()).is_ok());
        Ok::<_, String>(sorted_names(passed))
    };
    let (plain, encrypting) = (key(""), key(r#","use":"enc","alg":"RSA-OAEP""#));
    assert_eq!(admitted(&[&encrypting, &plain, &secret], None).unwrap(), ["HS256", "RS256"]);
    assert_eq!(admitted(&[&key(r#","alg":"PS384""#)], None).unwrap(), ["PS384"]);
    assert_eq!(admitted(&[&plain, &secret], Some(JwtAlgorithm::RS512)).unwrap(), ["RS512"]);
    for (member, cause) in [
        (encrypting, "no key"),
        (key(r#","alg":"HS256""#), "not a public key"),
        (key(r#","d":"AQAB""#), "private key"),
        (r#"{"kty":"oct","k":"AQAB"}"#.into(), "32 bytes"),
    ] {
        assert!(admitted(&[&member], None).unwrap_err().contains(cause), "{cause}");
    }
    let set = file_holding(&format!(r#"{{"keys":[{plain}]}}"#));
    let as_secret = load(settings(JwtAlgorithm::HS256, set.path())).err().unwrap();
    assert!(as_secret.to_string().contains("jwks_file"));
}

fn sorted_names<'a>(samples: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut names = Vec::from_iter(samples.filter_map(|line| line.split(' ').next()));
    names.sort_unstable();
    names
}

#[test]
fn a_bad_second_key_is_not_ignored() {
    let text = ["p256.pem", "p384.pem"].map(|name| std::fs::read_to_string(sample(name)).unwrap());
    assert!(load(settings(JwtAlgorithm::ES256, file_holding(&text.concat()).path())).is_err());
}
