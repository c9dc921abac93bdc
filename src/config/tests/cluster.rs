use super::*;

const PLANT: &str = "[cluster]\nname = 'plant'\nnats = ['one', 'nats://[::1]:9/']\n";
const HOSTED: &str = "assume_synced = true\n";

#[test]
fn what_is_left_out_has_its_default() {
    let cluster = parse(&format!("{PLANT}nats_monitor = ['https://one']")).cluster.unwrap();
    let urls = cluster.nats.iter().chain(&cluster.nats_monitor);
    let urls = Vec::from_iter(urls.map(|url| (url.authority(), url.is_tls)));
    let expected = [("one:4222", false), ("[::1]:9", false), ("one:8222", true)];
    assert_eq!(urls, expected.map(|(authority, is_tls)| (authority.to_owned(), is_tls)));
    assert_eq!(cluster.node.as_bytes(), rustix::system::uname().nodename().to_bytes());
}

#[test]
fn a_tls_table_holds_for_every_server_and_paths_start_at_the_file() {
    let keys = "tls.ca = 'ca.pem'\ntoken_file = 'token'";
    let cluster = parse(&format!("{PLANT}{HOSTED}{keys}")).cluster.unwrap();
    assert!(cluster.nats.iter().all(|url| url.is_tls));
    assert_eq!(cluster.tls.ca, Some("/etc/divvy/ca.pem".into()));
    assert_eq!(cluster.login, NatsLogin::Token("/etc/divvy/token".into()));
}

#[test]
fn a_node_advertises_the_port_that_it_binds_and_a_secret_comes_before_certificates() {
    let link = |keys| parse(&format!("{PLANT}{HOSTED}{keys}")).cluster.unwrap().link.unwrap();
    let tls = "tls = { ca = 'ca', cert = 'cert', key = 'key' }";
    let named = link(format!("bind = '0.0.0.0:7883'\nadvertise = 'one'\nsecret_file = 's'\n{tls}"));
    assert_eq!(
        (&*named.advertise, named.proof),
        ("one:7883", Proof::Secret("/etc/divvy/s".into()))
    );
    let plain = link(format!("bind = '[::1]:7883'\n{tls}"));
    let [ca, cert, key] = ["ca", "cert", "key"].map(|it| Path::new("/etc/divvy").join(it));
    assert_eq!(
        (&*plain.advertise, plain.proof),
        ("[::1]:7883", Proof::Certificate { ca, cert, key })
    );
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (keys, cause) in [
        ("node = 'a b'", "1 to 64 letters"),
        ("replicas = 1", "at least 3"),
        ("username = 'me'", "go together"),
        ("password_file = 'secret'", "go together"),
        ("tls.cert = 'me.pem'", "go together"),
        ("election_timeout = '10ms'", "at least 100 ms"),
        ("election_timeout = '10s'", "at least twice"),
        ("bind = '10.0.0.1:7883'", "needs `secret_file`, or `tls`"),
        ("bind = '10.0.0.1:7883'\ntls = { cert = 'a', key = 'b' }", "with `ca`"),
        ("bind = '10.0.0.1'\nsecret_file = 's'", "an IP address and a port"),
        ("bind = '0.0.0.0:7883'\nsecret_file = 's'", "set `advertise`"),
        ("advertise = '[::]'\nbind = '[::]:1'\nsecret_file = 's'", "set `advertise`"),
        ("advertise = 'a:b'\nbind = '[::]:1'\nsecret_file = 's'", "expected a port"),
        ("advertise = 'one'", "needs `bind`"),
        ("secret_file = 's'", "needs `bind`"),
    ] {
        assert_refused(&format!("{PLANT}{HOSTED}{keys}"), 5, cause);
    }
    let two_logins = "token_file = 'a'\ncredentials_file = 'b'";
    assert_refused(&format!("{PLANT}{HOSTED}{two_logins}"), 6, "only one of");
    assert_refused(&format!("{PLANT}{HOSTED}nats_monitor = ['one']"), 4, "either");
    assert_refused(&format!("{PLANT}nats_monitor = ['nats://one']"), 4, "http://");
    assert_refused(PLANT, 3, "list those in `nats_monitor`");
    assert_refused("[cluster]\nname = 'a.b'\nnats = ['one']", 2, "1 to 64 letters");
    assert_refused("[cluster]\nname = 'a'\nnats = []", 3, "at least one");
}

#[test]
fn an_error_does_not_repeat_a_password_in_a_url() {
    let text = "[cluster]\nname = 'a'\nnats = ['nats://me:hunter2@one']";
    let error = Config::parse(text, Path::new(FILE), &overrides(&[])).unwrap_err().to_string();
    assert!(error.contains("may not hold a login") && !error.contains("hunter2"), "{error}");
}

#[test]
fn digests_differ_only_by_what_nodes_must_share() {
    let digests = |rest: &str| parse(&format!("{rest}\n{PLANT}{HOSTED}")).digests;
    let first = digests("listener = [{ bind = '127.0.0.1:1' }]\nlimits.max_groups = 5");
    let alike = "log.level = 'warn'\n[limits]\nmax_groups = 5\n[[listener]]\nbind = '127.0.0.2:2'";
    assert_eq!(first, digests(alike));
    let other = digests(&alike.replace('5', "6"));
    assert!(first["limits"] != other["limits"] && first["listener"] == other["listener"]);
}
