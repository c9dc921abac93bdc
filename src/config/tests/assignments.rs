use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::*;

fn gather(variables: &[(&str, &str)], arguments: &[&str]) -> Result<Overrides, ConfigError> {
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
    let arguments = Vec::from_iter(arguments.iter().map(|&argument| argument.to_owned()));
    Ok(Overrides { set: Assignment::gather(variables, &arguments)?, ..Overrides::default() })
}

fn with(text: &str, variables: &[(&str, &str)], arguments: &[&str]) -> Result<Config, String> {
    let overrides = gather(variables, arguments).map_err(|error| error.to_string())?;
    Config::parse(text, Path::new(FILE), &overrides).map_err(|error| error.to_string())
}

#[test]
fn a_variable_wins_over_the_file_and_an_argument_over_both() {
    let file = "[limits]\nmax_sessions = 1\nmax_groups = 1\nmax_connections = 1";
    let variables = [("DIVVY__LIMITS__MAX_GROUPS", "2"), ("DIVVY__LIMITS__MAX_CONNECTIONS", "2")];
    let limits = with(file, &variables, &["limits.max_connections=3"]).unwrap().limits;
    assert_eq!((limits.max_sessions, limits.max_groups, limits.max_connections), (1, 2, 3));
}

#[test]
fn a_value_means_what_it_would_in_the_file_and_needs_no_quotes() {
    for (argument, line) in [
        ("limits.max_packet_size=1MiB", "limits.max_packet_size = '1MiB'"),
        ("limits.max_packet_size = 4096", "limits.max_packet_size = 4096"),
        ("limits.max_packet_size=64 KiB", "limits.max_packet_size = '64KiB'"),
        ("limits.hold_timeout=1d 12h", "limits.hold_timeout = '36h'"),
        ("admin.bind=[::1]:80", "admin.bind = '[::1]:80'"),
        ("admin.public_metrics=true", "admin.public_metrics = true"),
        ("auth.acl_file=2027-01-04", "auth.acl_file = '2027-01-04'"),
        ("auth.acl_file='12'", "auth.acl_file = '12'"),
        ("auth.acl_file=1 # a=b", "auth.acl_file = '1 # a=b'"),
        ("group=[{ name = 'g' }]", "[[group]]\nname = 'g'"),
    ] {
        assert_eq!(with("", &[], &[argument]), with(line, &[], &[]), "{argument}");
        assert!(with(line, &[], &[]).is_ok(), "{line}");
    }
}

#[test]
fn tables_of_a_list_are_changed_and_added_by_number() {
    let added = Vec::from_iter(
        (1..12).rev().map(|at| (format!("DIVVY__LISTENER__{at}__BIND"), format!("127.0.0.1:{at}"))),
    );
    let added = Vec::from_iter(added.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let file = "[[listener]]\nbind = '127.0.0.1:99'";
    let config = with(file, &added, &["listener.0.websocket=true"]).unwrap();
    assert_eq!((config.listeners[0].bind.port(), config.listeners[0].websocket), (99, true));
    assert!(config.listeners[1..].iter().map(|it| it.bind.port()).eq(1..12));
}

#[test]
fn a_mistake_names_the_variable_or_argument_that_made_it() {
    let file = "[limits]\nmax_groups = 5\n[[listener]]\nbind = '127.0.0.1:1'";
    for (argument, cause) in [
        ("limits.max_paket_size=1", "did you mean `max_packet_size`?"),
        ("limts.max_groups=1", "did you mean `limits`?"),
        ("limits.max_groups=0", "at least 1"),
        ("limits.max_groups.x=1", "`limits.max_groups` is not a table"),
        ("limits={ max_grups = 1 }", "did you mean `max_groups`?"),
        ("limits={ max_groups = 1", "inline table"),
        ("listener.0.bind=0.0.0.0:1", "without a login"),
        ("listener.bind=127.0.0.1:2", "`listener` is a list"),
        ("listener.2.bind=127.0.0.1:2", "`listener.1` adds"),
        ("group.name=g", "under its number"),
        ("log.level", "no value"),
        ("log..level=debug", "not the name of a key"),
        ("auth.jwt=hunter2", "expected a table"),
    ] {
        let error = with(file, &[], &["log.format=json", argument, "log.level=warn"]).unwrap_err();
        let name = format!("--set {}: ", argument.split('=').next().unwrap());
        assert!(error.starts_with(&name) && error.contains(cause), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
    let error = with(file, &[("DIVVY__LOG__LEVL", "debug")], &[]).unwrap_err();
    assert_eq!(error, "DIVVY__LOG__LEVL: unknown key `levl`; did you mean `level`?");
    let error = with("\nlog.levl = 1", &[], &["log.format=json"]).unwrap_err();
    assert!(error.starts_with(&format!("{FILE}:2: ")), "{error}");

    let garbled = [("DIVVY__DATA_DIR".into(), OsString::from_vec(vec![0xff]))];
    assert!(Assignment::gather(garbled, &[]).unwrap_err().to_string().contains("not UTF-8"));
}

#[test]
fn the_variables_of_a_kubernetes_service_named_divvy_set_nothing() {
    let variables = [("DIVVY_PORT", "tcp://10.0.0.1:1883"), ("DIVVY_SERVICE_HOST", "10.0.0.1")];
    assert!(gather(&variables, &[]).unwrap().set.is_empty());
}

#[test]
fn a_variable_with_one_underscore_too_few_names_its_right_spelling() {
    for name in ["DIVVY_LOG__LEVEL", "divvy__log__level"] {
        let error = with("", &[(name, "debug")], &[]).unwrap_err();
        assert_eq!(error, format!("{name}: this sets nothing; did you mean DIVVY__LOG__LEVEL?"));
    }
    assert!(with("", &[("DIVVY_PROPERTY_A__B", "1"), ("DIVVY_LOG", "debug")], &[]).is_ok());
}
