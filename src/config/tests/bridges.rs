use super::*;

const HUB: &str = "[[bridge]]\nname = 'hub'\nurl = 'mqtt://hub'\n";

#[test]
fn a_prefix_goes_between_the_share_name_and_the_filter() {
    let rule = "[{ filter = '$share/g/a/#', local_prefix = 'here/', remote_prefix = 'there/' }]";
    let config = parse(&format!("{HUB}password_file = 'secret'\nout = {rule}\nin = {rule}"));
    let bridge = &config.bridges[0];
    assert_eq!(bridge.outgoing[0].subscription, "$share/g/here/a/#");
    assert_eq!(bridge.incoming[0].subscription, "$share/g/there/a/#");
    assert_eq!(bridge.password_file.as_deref(), Some(Path::new("/etc/divvy/secret")));
    assert!(config.group_settings("g", "here/a/#").keep);
}

#[test]
fn rules_that_cannot_work_are_refused() {
    for (keys, cause) in [
        ("in = [{ filter = 'a/+' }, { filter = '+/b' }]", "would come twice"),
        ("out = [{ filter = 'a' }, { filter = '$queue/a/#' }]", "would come twice"),
        ("out = [{ filter = '#', local_prefix = 'a' }]", "must end with /"),
        ("out = [{ filter = 'a', remote_prefix = '+/' }]", "may not hold + or #"),
        ("out = [{ filter = '$share/$bridge/a' }]", "reserved"),
        ("out = [{ filter = 'a', qos = 3 }]", "at most 2"),
        ("tls.ca = 'ca.pem'\nout = [{ filter = 'a' }]", "needs an mqtts://"),
    ] {
        assert_refused(&format!("{HUB}{keys}"), 4, cause);
    }
    assert_refused(HUB, 2, "needs an `out` or an `in` rule");
    parse(&format!("{HUB}in = [{{ filter = '#' }}, {{ filter = '$SYS/#' }}]"));
}

#[test]
fn an_error_does_not_repeat_a_password_in_a_url() {
    let text = "[[bridge]]\nname = 'hub'\nurl = 'mqtt://me:hunter2@hub'\nin = [{ filter = 'a' }]";
    let overrides = Overrides { data_dir: Some("/data".into()), ..Overrides::default() };
    let error = Config::parse(text, Path::new("divvy.toml"), &overrides).unwrap_err().to_string();
    assert!(error.contains("may not hold a login") && !error.contains("hunter2"), "{error}");
}
