use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::{Site, section};
use crate::config::{Config, Overrides, QoS, Version};

const TLS: &str = "certfile cert.pem\nkeyfile key.pem\ncafile cert.pem\n";

/// Each port, with whether it admits anonymous clients.
fn ports(config: &Config) -> Vec<(u16, bool)> {
    let mut ports =
        Vec::from_iter(config.listeners.iter().map(|it| (it.bind.port(), it.allow_anonymous)));
    ports.dedup();
    ports
}

#[test]
fn anonymous_clients_get_in_only_where_every_version_admits_them() {
    for (conf, expected) in [
        ("", Some(true)),
        ("password_file passwd", Some(false)),
        ("allow_anonymous false", None),
        ("listener 1883", None),
        ("port 1883", None),
        ("listener 1883\npassword_file passwd", Some(false)),
        ("listener 1883\nallow_anonymous true", Some(true)),
        ("allow_anonymous true\nlistener 1883\nlistener_allow_anonymous false", None),
        ("per_listener_settings true\nallow_anonymous true\nlistener 1883", None),
    ] {
        let config = Site::new(conf).import().ok().map(|it| it.0);
        assert_eq!(config.as_ref().map(ports), expected.map(|it| vec![(1883, it)]), "{conf}");
        let is_local = config.is_none_or(|it| it.listeners.iter().all(|it| it.is_loopback()));
        assert!(is_local || conf.contains("1883"), "{conf}");
    }
}

#[test]
fn a_listener_that_would_admit_more_is_left_off() {
    let mutual = format!("{TLS}require_certificate true\n");
    for (settings, word) in [
        ("mount_point tenant/", "mount_point"),
        ("bind_interface eth0", "bind_interface"),
        ("use_username_as_clientid true", "use_username_as_clientid"),
        ("psk_hint hint", "psk_hint"),
        ("auth_plugin x.so\nauth_opt_secret hunter2", "plugin"),
        ("plugin_use dynsec", "plugin_use"),
        ("password_file other", "password_file"),
        ("acl_file other", "acl_file"),
        ("socket_domain ipv6", "IPv6 only"),
        ("protocol http_api", "serves only"),
        ("require_certificate true", "client certificates"),
        ("cafile cert.pem", "TLS needs"),
        (&format!("{TLS}use_identity_as_username true"), "admits no one"),
        (&format!("{mutual}use_subject_as_username true"), "use_subject_as_username"),
    ] {
        let conf = format!(
            "per_listener_settings true\nlistener 1\npassword_file passwd\nacl_file acl\n\
             listener 2\nallow_anonymous true\n{settings}"
        );
        let site = Site::new(&conf);
        let (config, report) = site.import().unwrap();
        assert_eq!(ports(&config), [(1, false)], "{settings}");
        assert!(section(&report, "Left off").contains(word), "{settings}: {report:?}");
        assert!(!fs::read_to_string(site.path("new/divvy.toml")).unwrap().contains("hunter2"));
    }
}

#[test]
fn a_restriction_on_the_whole_broker_fails_the_import() {
    for key in ["plugin", "global_plugin", "clientid_prefixes"] {
        let conf = format!("allow_anonymous true\nlistener 1\nlistener 2\n{key} x");
        let error = Site::new(&conf).import().unwrap_err();
        assert!(error.contains(&format!("mosquitto.conf:4: {key} restricts")), "{error}");
    }
}

#[test]
fn only_authorities_that_mosquitto_trusted_are_carried_over() {
    let site = Site::new(&format!(
        "listener 1\n{TLS}capath cas\nrequire_certificate true\nuse_identity_as_username true"
    ));
    let pem = || rcgen::generate_simple_self_signed(["a".into()]).unwrap().cert.pem();
    site.write("cas/5ed36f99.0", pem());
    site.write("cas/unhashed.pem", pem());
    let (key, mut absent) =
        (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::default());
    absent.distinguished_name.push(rcgen::DnType::CommonName, "absent");
    let orphan =
        rcgen::CertificateParams::default().signed_by(&key, &rcgen::Issuer::new(absent, &key));
    site.write("cas/5ed36f99.1", orphan.unwrap().pem());
    site.import().unwrap();
    let bundle = fs::read_to_string(site.path("new/client-ca.pem")).unwrap();
    assert_eq!(bundle.matches("BEGIN").count(), 2);
}

#[test]
fn included_files_are_read_in_order_and_as_people_save_them() {
    let site =
        Site::new("\u{feff}include_dir /conf.d \r\nlistener 1 127.0.0.1 # mine\r\nmax_keepalive 1");
    site.write("conf.d/a.conf", b"# caf\xe9\r\n\tallow_anonymous\ttrue\r\nlistener 2 ::1\r\n");
    // It comes later, and says nothing of the listener in the file before it.
    site.write(
        "conf.d/B.conf",
        "\u{feff}allow_anonymous false\npassword_file passwd\nprotocol websockets",
    );
    site.write("conf.d/c.conf.old", "allow_anonymous true");
    let (config, report) = site.import().unwrap();
    assert_eq!(ports(&config), [(2, false), (1, false)]);
    assert!(config.listeners.iter().all(|it| it.is_loopback() && !it.websocket));
    assert!(section(&report, "Left off").contains("B.conf:3: protocol"));
}

#[test]
fn a_mistake_is_refused_with_its_place() {
    for (conf, expected) in [
        ("\nalow_anonymous false", "mosquitto.conf:2: this is not a setting"),
        ("allow_anonymous False", "mosquitto.conf:1: allow_anonymous: expected true or false"),
        ("# a\rallow_anonymous false", "mosquitto.conf:1: this is not a line"),
        ("listener 70000", "expected a port"),
        ("topic # out", "no `connection`"),
        ("acl_file acl\nper_listener_settings true", "has to come before"),
        ("listener 1\nport 2\nrequire_certificate true", "versions differ"),
        ("acl_file missing", "cannot read"),
        ("password_file acl", "/acl:1: expected USER:HASH"),
    ] {
        let error = Site::new(conf).import().unwrap_err();
        assert!(error.contains(expected) && !error.contains(".unfinished"), "{conf}: {error}");
    }
}

#[test]
fn an_acl_rule_that_a_tab_would_widen_is_refused() {
    let site = Site::new("acl_file tabbed");
    site.write("tabbed", "#\ta note\n\ttopic read a\t\r\n");
    assert!(site.import().is_ok());
    let site = Site::new("acl_file tabbed");
    site.write("tabbed", "user bob\ntopic read\ts/x\n");
    assert!(site.import().unwrap_err().contains("tabbed:2: Mosquitto does not take a tab"));
}

#[test]
fn limits_carry_over_and_the_rest_is_listed() {
    let conf = "max_packet_size 1000\nmax_keepalive 90\npersistent_client_expiration 2m\n\
                max_connections 7\nmax_queued_bytes 5000\nupgrade_outgoing_qos true\nmax_qos 1";
    let (Config { limits, sessions, .. }, report) = Site::new(conf).import().unwrap();
    assert_eq!((limits.max_packet_size, limits.max_connections), (1000, 7));
    assert_eq!(limits.max_keep_alive, Some(Duration::from_secs(90)));
    assert_eq!(limits.max_session_expiry, Some(Duration::from_hours(60 * 24)));
    assert_eq!(sessions.max_backlog, None);
    let listed = section(&report, "Settings with no equivalent");
    assert_eq!(listed.lines().count(), 3, "{listed}");
    assert!(listed.contains(":5: max_queued_bytes"));
    assert!(listed.contains(":6: upgrade_outgoing_qos") && listed.contains(":7: max_qos"));
}

#[test]
fn a_bridge_keeps_its_id_login_and_topics() {
    let site = Site::new(
        "connection to.hub\naddress ::1:8883\nbridge_cafile cert.pem\nclientid site 7\n\
         username u\npassword a \"b\" #c\ncleansession true\ntopic a/b in 2\ntopic a/# both 1 # c\n\
         topic \"x y\" OUT 0 here/ there/\ntopic \"\" out 1 my/door your/door\ntopic +/c in\n\
         topic \"\" in 1 one two\nconnection psk\naddress a\ntopic #\nbridge_psk 00",
    );
    let (config, report) = site.import().unwrap();
    let [bridge] = &config.bridges[..] else { panic!() };
    assert_eq!((&*bridge.name, bridge.client_id.as_deref()), ("to-hub", Some("site 7")));
    assert_eq!(bridge.url, "mqtts://[::1]:8883".parse().unwrap());
    assert_eq!((bridge.version, bridge.session_expiry), (Version::V311, Duration::ZERO));
    let secret = bridge.password_file.as_ref().unwrap();
    assert_eq!(fs::read_to_string(secret).unwrap(), "a \"b\" #c\n");
    assert_eq!(fs::metadata(secret).unwrap().permissions().mode() & 0o077, 0);
    let outgoing =
        Vec::from_iter(bridge.outgoing.iter().map(|it| (&*it.pattern, &*it.target_prefix)));
    assert_eq!(outgoing, [("a/#", ""), ("here/x y", "there/"), ("my/door", "your")]);
    let incoming = Vec::from_iter(bridge.incoming.iter().map(|it| (&*it.pattern, it.qos)));
    assert_eq!(incoming, [("a/#", QoS::ExactlyOnce)]);
    assert_eq!(section(&report, "Left off").lines().count(), 3);
}

#[test]
fn the_folder_has_to_be_new_or_empty() {
    let site = Site::new("");
    site.write("new/.new.unfinished/left by a killed import", "");
    site.import().unwrap();
    assert_eq!(fs::read_dir(site.path("new")).unwrap().count(), 2);
    assert!(site.import().unwrap_err().contains("it is not empty"));
}

#[test]
fn serving_mosquittos_file_points_to_the_import() {
    let site = Site::new("\u{feff}# Mine\r\nlistener 1883\r\nremote_password a=b\r\n");
    let load = |name| Config::load(Some(&site.path(name)), &Overrides::default());
    assert!(load("mosquitto.conf").unwrap_err().to_string().contains("divvy import mosquitto"));
    site.write("typo.toml", "data_dir 'data'");
    assert!(!load("typo.toml").unwrap_err().to_string().contains("import"));
}

#[test]
fn a_revocation_list_is_carried_over() {
    let (key, day) = (rcgen::KeyPair::generate().unwrap(), rcgen::date_time_ymd(2020, 1, 1));
    let authority = rcgen::CertifiedIssuer::self_signed(Default::default(), key).unwrap();
    let list = rcgen::CertificateRevocationListParams {
        this_update: day,
        next_update: rcgen::date_time_ymd(4000, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: Vec::new(),
        key_identifier_method: rcgen::KeyIdMethod::Sha256,
    };
    let list = list.signed_by(&authority).unwrap().pem().unwrap();
    let site = Site::new(
        "listener 1\ncertfile cert.pem\nkeyfile key.pem\ncafile ca.pem\ncrlfile ca.crl\n\
         require_certificate true\nuse_identity_as_username true",
    );
    site.write("ca.pem", authority.pem());
    site.write("ca.crl", &list);
    let tls = site.import().unwrap().0.listeners.remove(0).tls.unwrap();
    assert_eq!(fs::read_to_string(tls.crl.unwrap()).unwrap(), list);
}
