//! A configuration is refused at a line that it has, or else a broker works with it.
//! The text is also tried as a URL.

#![no_main]

use std::path::Path;

use divvy_fuzz::support::*;
use divvy_mqtt::config::{Auth, Config, ConfigError, Overrides, Url};
use divvy_mqtt::topic::check_filter;

libfuzzer_sys::fuzz_target!(|text: &str| {
    text.split('"').filter_map(|part| part.parse().ok()).for_each(|url| check_url(&url));
    let overrides = Overrides { data_dir: Some("unused".into()), ..Overrides::default() };
    match Config::parse(text, Path::new("divvy.toml"), &overrides) {
        Ok(config) => {
            check_relations(&config);
            // The broker would read the files that `auth` names.
            if config.auth == Auth::default() {
                serve(text);
            }
        }
        Err(ConfigError::Invalid { line, message, excerpt, .. }) => {
            assert!((1..=text.split('\n').count()).contains(&line) && !message.is_empty());
            assert!(!excerpt.contains(char::is_control), "{excerpt:?}");
        }
        Err(other) => panic!("{other}"),
    }
});

fn check_url(url: &Url) {
    let without_query = |path: &String| path.split('?').next().unwrap().to_string();
    let shown =
        Url { websocket_path: url.websocket_path.as_ref().map(without_query), ..url.clone() };
    assert_eq!(url.to_string().parse(), Ok(shown));
    // Both go into an HTTP request as they are.
    let sent = url.authority() + url.websocket_path.as_deref().unwrap_or_default();
    assert!(url.port > 0 && sent.chars().all(|it| it.is_ascii_graphic()));
}

fn check_relations(config: &Config) {
    let limits = &config.limits;
    assert!((1..=limits.max_packet_size).contains(&limits.max_connect_size));
    assert!(limits.max_packet_size <= limits.max_buffer_memory);
    assert!(!limits.connect_timeout.is_zero() && !limits.hold_timeout.is_zero());
    for filter in config.groups.iter().filter_map(|group| group.filter.as_ref()) {
        assert_eq!(check_filter(filter), Ok(()));
    }
    assert_eq!(config.clone().postpone_restart_only(config), [""; 0]);
}

/// Limits may refuse any of this, but what arrives is well formed and in order.
fn serve(settings: &str) {
    let mut world = World::new(settings);
    let mut link = Link::open(&world, Version::V5);
    link.send(&Connect::persistent("a").encode());
    link.send(&Version::V5.subscribe(1, &[(JOBS, 1)], &[]));
    link.start_publishing(numbered("jobs/a", 0..3));
    assert!(numbers(&link.arrived()).is_sorted());
    world.reload(settings);
    link.crash();
    world.advance(seconds(1));
    world.store().maintain().unwrap();
}
