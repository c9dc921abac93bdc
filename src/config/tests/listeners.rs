use super::*;

#[test]
fn a_listener_beyond_loopback_must_allow_anonymous_clients_explicitly() {
    let public = "[[listener]]\nbind = '0.0.0.0:1883'\n";
    assert_refused(public, 2, "`allow_anonymous = true`");
    assert_eq!(addresses(&parse(&format!("{public}allow_anonymous = true"))), ["0.0.0.0:1883"]);

    let error = Config::load(None, &overrides(&["[::]:1883"])).unwrap_err().to_string();
    assert!(error.starts_with("--listen [::]:1883: "), "{error}");
    assert!(error.contains("`allow_anonymous = true`"), "{error}");
}

#[test]
fn a_listener_that_nobody_could_use_is_refused() {
    assert_refused("[[listener]]\nbind = '[::1]:1'\nallow_anonymous = false", 3, "nobody");
    assert_refused("\n[[listener]]\nallow_anonymous = true", 2, "`bind`");
}

#[test]
fn anonymous_access_is_the_default_only_on_loopback_with_no_login() {
    let is_open = |text: &str| parse(text).listeners.iter().any(|it| it.allow_anonymous);
    let (local, public) =
        ("[[listener]]\nbind = 'localhost:1'\n", "[[listener]]\nbind = '[::]:1'\n");
    let jwt = "auth.jwt = { algorithm = 'ES256', key_file = 'k' }\n";
    assert!(is_open("auth.acl_file = 'acl'"));
    assert!(is_open(&format!("{jwt}{public}allow_anonymous = true")));
    assert!(!is_open("auth.password_file = 'passwd'"));
    for listener in [local, public] {
        assert!(!is_open(&format!("{jwt}{listener}")));
        assert!(!is_open(&format!("{listener}tls = {{ cert = 'c', key = 'k', client_ca = 'a' }}")));
    }
    let from_command_line = Config::parse(jwt, Path::new(FILE), &overrides(&["[::]:1"])).unwrap();
    assert!(!from_command_line.listeners[0].allow_anonymous);
    assert_refused(&format!("{public}tls = {{ cert = 'c', key = 'k' }}"), 2, "`allow_anonymous");
    assert_refused(&format!("{local}proxy_protocol = true"), 2, "the proxy in front of");
}

#[test]
fn logins_transports_and_the_log_are_read() {
    let mut config = parse(
        r#"
        log = { level = "debug", format = "json" }
        [[listener]]
        bind = "[::]:1"
        tls = { cert = "c", key = "/k", client_ca = "a" }
        websocket = true
        origins = ["https://App.example/"]
        proxy_protocol = true
        [auth]
        password_file = "p"
        acl_file = "l"
        jwt = { algorithm = "EdDSA", key_file = "j", issuer = "i", audience = "u" }
        "#,
    );
    let path = |name| Path::new("/etc/divvy").join(name);
    let listener = Listener {
        allow_anonymous: false,
        tls: Some(Tls { cert: path("c"), key: "/k".into(), client_ca: Some(path("a")), crl: None }),
        websocket: true,
        origins: Some(vec!["https://app.example".into()]),
        proxy_protocol: true,
        ..Listener::plain("[::]:1".parse().unwrap())
    };
    let (issuer, audience) = (Some("i".into()), Some("u".into()));
    let jwt = Some(Jwt {
        algorithm: Some(JwtAlgorithm::EdDSA),
        keys: JwtKeys::File(path("j")),
        issuer,
        audience,
    });
    assert_eq!(config.listeners.pop(), Some(listener));
    assert_eq!(
        config.auth,
        Auth { password_file: Some(path("p")), acl_file: Some(path("l")), jwt, ..Auth::default() }
    );
    assert_eq!(config.log, Log { level: LogLevel::Debug, format: LogFormat::Json });
}

#[test]
fn mistakes_in_logins_and_transports_are_refused() {
    for (setting, cause) in [
        ("tls = { cert = 'c' }", "`key`"),
        ("tls = { cert = 'c', keyfile = 'k' }", "did you mean `key`?"),
        ("websockets = true", "did you mean `websocket`?"),
        ("origins = ['*']", "needs `websocket = true`"),
        ("origins = ['example.com']", "expected an origin"),
    ] {
        assert_refused(&format!("[[listener]]\nbind = '[::1]:1'\n{setting}"), 3, cause);
    }
    assert_refused("auth.jwt = { algorithm = 'es256', key_file = 'k' }", 1, "mean `ES256`?");
    assert_refused("log.level = 'warning'", 1, "did you mean `warn`?");
}

#[test]
fn an_admin_address_beyond_loopback_needs_tls_or_an_explicit_opt_out() {
    let public = "[admin]\nbind = '0.0.0.0:9883'\n";
    assert_refused(public, 2, "allow_unencrypted = true");
    assert!(!parse(&format!("{public}allow_unencrypted = true")).admin.optional);
    let tls = parse(&format!("{public}tls = {{ cert = 'a.pem', key = 'a.key' }}")).admin.tls;
    assert_eq!(tls.unwrap().cert, Path::new(FILE).with_file_name("a.pem"));
}

#[test]
fn listeners_may_not_collide() {
    let pair = |first: &str, second: &str| {
        let table = |bind| format!("[[listener]]\nbind = '{bind}'\nallow_anonymous = true\n");
        table(first) + &table(second)
    };
    assert_refused(&pair("127.0.0.1:1", "localhost:1"), 5, "already taken");
    assert_refused(&pair("0.0.0.0:1", "127.0.0.1:1"), 5, "already taken");
    assert_eq!(parse(&pair("0.0.0.0:1", "[::]:1")).listeners.len(), 2);
    assert_eq!(parse(&pair("127.0.0.1:0", "127.0.0.1:0")).listeners.len(), 2);
}

#[test]
fn an_origin_loses_its_default_port() {
    let origins = "['HTTPS://a:443/', 'http://a:80', 'http://a:443']";
    let config =
        parse(&format!("[[listener]]\nbind = '[::1]:1'\nwebsocket = true\norigins = {origins}"));
    assert_eq!(
        config.listeners[0].origins.as_ref().unwrap(),
        &["https://a", "http://a", "http://a:443"]
    );
}

#[test]
fn login_settings_that_cannot_work_or_are_unsafe_are_refused() {
    for (line, cause) in [
        ("auth.http.url = 'http://id.example/'", "https://"),
        ("auth.http.url = 'http://localhost.example/'", "https://"),
        ("auth.http.url = 'https://a:b@id.example/'", "may not hold a login"),
        ("auth.http.url = 'https://id.example:99999/'", "port"),
        ("auth.http.url = 'id.example'", "expected a URL"),
        ("auth.http = { url = 'http://[::1]/', ca = 'c' }", "`ca` needs"),
        ("auth.http = { url = 'http://[::1]/', timeout = '2m' }", "60 s"),
        ("auth.jwt.jwks_url = 'http://192.0.2.1/'", "https://"),
        ("auth.jwt.key_file = 'k'", "needs `algorithm`"),
        ("auth.jwt = { jwks_file = 'a', jwks_url = 'https://a/' }", "takes one of"),
        ("auth.jwt = { jwks_file = 'a', jwks_refresh = '1m' }", "need `jwks_url`"),
        ("auth.client_id = []", "a list of 1 to 16"),
    ] {
        assert_refused(line, 1, cause);
    }
}
