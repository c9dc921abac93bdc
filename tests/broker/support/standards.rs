//! For tests of a rule that MQTT 3.1.1 and 5.0 share.

use super::*;

/// Runs `test` for each of the two, with a broker of its own.
pub fn in_both_standards(test: impl Fn(Broker, Version)) {
    for version in [V311, V5] {
        println!("in {version:?}");
        test(Broker::start(), version);
    }
}

impl Broker {
    /// A new client with a clean session of its own.
    #[track_caller]
    pub fn client_in(&self, version: Version) -> Client {
        self.connect(&Connect::new("").version(version))
    }

    #[track_caller]
    pub fn subscriber_in(&self, version: Version, filter: &str, options: u8) -> Client {
        self.subscriber_as(&Connect::new("").version(version), filter, options)
    }
}
