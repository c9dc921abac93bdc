use super::*;

#[test]
fn an_error_shows_the_file_the_line_and_the_nearest_name() {
    let error = Config::parse("[limits]\n\nmax_paket_size = 1", Path::new(FILE), &overrides(&[]));
    assert_eq!(
        error.unwrap_err().to_string(),
        "/etc/divvy/divvy.toml:3: unknown key `max_paket_size`; did you mean `max_packet_size`?\n  \
         3 | max_paket_size = 1"
    );
}

#[test]
fn misspelt_tables_and_values_get_a_suggestion() {
    assert_refused("\n[[listeners]]", 2, "did you mean `listener`?");
    assert_refused("[admin]\nBIND = 1", 2, "did you mean `bind`?");
    assert_refused("[group_defaults]\nstrategy = 'roundrobin'", 2, "did you mean `round_robin`?");
    assert_refused("[group_defaults]\nkey = 'clientid'", 2, "did you mean `client_id`?");
    assert_refused("[group_defaults]\nkey = 'user_property:'", 2, "`user_property:NAME`");
}

#[test]
fn a_name_like_no_other_gets_the_list_of_valid_names() {
    assert_refused("[sessions]\nzzz = 1", 2, "expected `max_backlog` or `overflow`");
}

#[test]
fn broken_toml_is_refused_with_its_line() {
    assert_refused("\n\n[limits\n", 3, "]");
    assert_refused("[limits]\nmax_sessions = 1\nmax_sessions = 2", 3, "duplicate");
    assert_refused("\n[listener]\nbind = '127.0.0.1:1'", 2, "double brackets");
    assert_refused("\n[group]\nname = 'g'", 2, "double brackets");
}

#[test]
fn values_of_the_wrong_kind_or_out_of_range_are_refused() {
    for (setting, cause) in [
        ("limits.receive_maximum = 0", "at least 1"),
        ("limits.receive_maximum = 65536", "at most 65535"),
        ("limits.max_connections = -1", "at least 1"),
        ("limits.max_connections = '10'", "whole number"),
        ("limits.max_packet_size = '257MiB'", "at most 268435460 bytes"),
        ("limits.max_packet_size = '1,5MiB'", "expected a size"),
        ("limits.max_connect_size = '33MiB'", "`max_packet_size`"),
        ("limits.max_buffer_memory = '63MiB'", "twice `max_packet_size`"),
        ("limits.connect_timeout = '0s'", "longer than zero"),
        ("limits.max_batch_delay = '6ms'", "at most 5 ms"),
        ("limits.hold_timeout = 5", "with a unit"),
        ("limits.hold_timeout = '5'", "with a unit"),
        ("limits.max_keep_alive = '19h'", "at most 65535 s"),
        ("limits.max_keep_alive = '1500ms'", "whole number of seconds"),
        ("limits.max_session_expiry = '200years'", "at most 4294967295 s"),
        ("storage.max_size = 0", "at least 1"),
        ("group_defaults.prefetch = 0", "at least 1"),
        ("group_defaults.max_attempts = 0", "at least 1"),
        ("group_defaults.ack_timeout = '0s'", "longer than zero"),
        ("admin.bind = 'example.com:80'", "IP address and a port"),
    ] {
        assert_refused(&format!("# first\n{setting}"), 2, cause);
    }
}

#[test]
fn an_error_does_not_quote_what_may_be_a_secret() {
    for line in ["password = 'hunter2'", "jwt = { key = 'hunter2' }", "jwt = 'hunter2'"] {
        let error = Config::parse(&format!("[auth]\n{line}"), Path::new(FILE), &overrides(&[]));
        assert!(!error.unwrap_err().to_string().contains("hunter2"), "{line}");
    }
}

#[test]
fn an_unreadable_file_is_named_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("réglages.toml");
    let error = || Config::load(Some(&file), &overrides(&[])).unwrap_err().to_string();
    assert!(error().contains("réglages.toml: No such file"), "{}", error());
    fs::write(&file, b"# Latin-1: caf\xe9\n").unwrap();
    assert!(error().contains("UTF-8"), "{}", error());
}

#[test]
fn a_quota_names_one_user_once_and_the_defaults_name_none() {
    assert_refused("\n[[quota]]\nmax_groups = 1", 2, "needs a `user`");
    assert_refused("[[quota]]\nuser = 'a'\n[[quota]]\nuser = 'a'", 4, "already");
    assert_refused("[quota_defaults]\nuser = 'a'", 2, "[[quota]]");
    assert_refused("[quota_defaults]\nmax_publish_rate = 1", 2, "[limits]");
    assert_refused("[limits]\nmax_publish_rate = 0", 2, "at least 1");
}
