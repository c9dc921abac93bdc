//! Several keys, key sets, and the `acl` claim.

use std::fs;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::*;

struct Key(&'static str, rcgen::KeyPair);

impl Key {
    fn new(id: &'static str) -> Self {
        Self(id, rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap())
    }

    fn jwk(&self) -> Value {
        let (x, y) = self.1.public_key_raw()[1..].split_at(32);
        let [x, y] = [x, y].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it));
        json!({ "kty": "EC", "crv": "P-256", "kid": self.0, "x": x, "y": y })
    }

    fn sign(&self, kid: Option<&str>, mut claims: Value) -> String {
        (claims["sub"], claims["exp"]) = ("ada".into(), 1e11.into());
        let parts = [json!({ "alg": "ES256", "kid": kid }), claims];
        let message = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let key =
            EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &self.1.serialize_der());
        let signature =
            key.unwrap().sign(&aws_lc_rs::rand::SystemRandom::new(), message.as_bytes());
        format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature.unwrap()))
    }

    fn login(&self) -> Connect {
        Connect::new("").login("", &self.sign(Some(self.0), json!({})))
    }
}

fn set_of(keys: &[&Key]) -> String {
    json!({ "keys": Vec::from_iter(keys.iter().map(|key| key.jwk())) }).to_string()
}

fn pem_of(keys: &[&Key]) -> String {
    keys.iter().map(|key| key.1.public_key_pem()).collect()
}

#[test]
fn keys_in_a_file_rotate_and_only_the_clients_of_a_withdrawn_one_are_dropped() {
    for (setting, text) in [("key_file", pem_of as fn(&[&Key]) -> String), ("jwks_file", set_of)] {
        let ([old, new], file) = (["old", "new"].map(Key::new), NamedTempFile::new().unwrap());
        let settings =
            format!("auth.jwt = {{ algorithm = 'ES256', {setting} = {:?} }}", file.path());
        fs::write(&file, format!("\u{feff}{}", text(&[&old, &new]).replace('\n', "\r\n"))).unwrap();
        let broker = Broker::with(&settings);
        let [mut of_old, mut of_new] = [&old, &new].map(|key| broker.connect(&key.login()));
        broker.connect(&Connect::new("").login("", &new.sign(None, json!({}))));
        assert_eq!(broker.refusal(&Key::new("old").login()), reason::BAD_CREDENTIALS);

        fs::write(&file, text(&[&new])).unwrap();
        broker.reload(&format!("{FREE_PORTS}{settings}")).unwrap();
        assert_eq!(of_old.expect_disconnect(), reason::NOT_AUTHORIZED);
        assert_eq!(broker.refusal(&old.login()), reason::BAD_CREDENTIALS);
        of_new.ping();
    }
}

#[test]
fn keys_from_a_url_are_fetched_for_a_new_kid_and_outlast_the_issuers_outage() {
    let ([old, new], issuer) = (["old", "new"].map(Key::new), WebServer::start());
    issuer.answer_with("503 Later", "");
    let settings = format!("auth.jwt.jwks_url = '{}'", issuer.url());
    let broker = Broker::with(&settings);
    assert_eq!(broker.refusal(&old.login()), reason::SERVER_UNAVAILABLE);
    issuer.answer(set_of(&[&old]));
    let mut of_old = broker.connect(&old.login());
    issuer.answer(set_of(&[&old, &new]));
    let mut of_new = broker.connect(&new.login());
    assert_eq!(broker.refusal(&Key::new("other").login()), reason::BAD_CREDENTIALS);
    let misnamed = Connect::new("").login("", &new.sign(Some("old"), json!({})));
    assert_eq!(broker.refusal(&misnamed), reason::BAD_CREDENTIALS);

    issuer.answer_with("503 Later", "");
    broker.reload(&format!("{FREE_PORTS}{settings}")).unwrap();
    broker.connect(&old.login());
    of_old.ping();

    broker.reload(&format!("{FREE_PORTS}{settings}\nauth.jwt.jwks_refresh = '1s'")).unwrap();
    issuer.answer(set_of(&[&new]));
    assert_eq!(of_old.expect_disconnect(), reason::NOT_AUTHORIZED);
    of_new.ping();
}

#[test]
fn an_acl_claim_binds_the_session_and_its_will_through_a_crash() {
    let (key, folder) = (Key::new("k"), tempfile::tempdir().unwrap());
    let [file, data_dir] = ["keys", "data"].map(|name| folder.path().join(name));
    fs::write(&file, set_of(&[&key])).unwrap();
    let serve =
        || Daemon::serve(&format!("data_dir = {data_dir:?}\nauth.jwt.jwks_file = {file:?}"));
    let connect = |daemon: &Daemon, connect: Connect, claims| {
        Client::connect(daemon.address(), &connect.login("", &key.sign(None, claims)))
    };
    let mut daemon = serve();
    for acl in [json!("topic #"), json!(["user boss"]), json!({ "pub": ["#"] })] {
        let refusal = connect(&daemon, Connect::new(""), json!({ "acl": acl })).err();
        assert_eq!(refusal, Some(reason::BAD_CREDENTIALS), "{acl}");
    }
    let _connected = [
        (Connect::new("clean"), "theirs/clean"),
        (Connect::new("allowed"), "mine/will"),
        (Connect::persistent("stored"), "theirs/stored"),
    ]
    .map(|(client, topic)| {
        let client = client.will(Message::new(topic, "gone").retained());
        let mut client = connect(&daemon, client, json!({ "acl": ["topic mine/#"] })).unwrap();
        assert!(may_write(&mut client, "mine/a") && !may_write(&mut client, "theirs/a"));
        client
    });
    daemon.signal(Signal::KILL);
    daemon.wait();

    let daemon = serve();
    let mut watcher = connect(&daemon, Connect::new(""), json!({})).unwrap();
    watcher.subscribe("#", 1);
    assert_eq!(topics(&watcher.take_exactly(1)), ["mine/will"]);
    watcher.expect_nothing();
}

#[test]
fn a_removed_users_token_is_refused_until_the_name_is_forgotten() {
    let (key, file) = (Key::new("one"), NamedTempFile::new().unwrap());
    fs::write(&file, set_of(&[&key])).unwrap();
    let broker = Broker::with(&format!("auth.jwt.jwks_file = {:?}", file.path()));
    let api = crate::admin::Api::of(&broker);
    api.put_user("ada", json!({ "acl": ["topic mine"] }));
    let mut ada = broker.connect(&key.login());
    api.call("DELETE", "user", &[("name", "ada")]);
    assert_eq!(ada.expect_disconnect(), reason::NOT_AUTHORIZED);
    assert_eq!(broker.refusal(&key.login()), reason::NOT_AUTHORIZED);
    api.call("DELETE", "user", &[("name", "ada"), ("forget", "true")]);
    broker.connect(&key.login());
}
