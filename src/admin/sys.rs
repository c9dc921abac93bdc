//! The `$SYS/broker/…` topics, under Mosquitto's names so that tools made for it can read them.

use std::collections::HashMap;
use std::time::Duration;

use super::causes::DROPS;
use super::history;
use super::state::Shared;
use crate::broker::Broker;
use crate::clock::Time;
use crate::metrics::Counter;

pub const PREFIX: &str = "$SYS/";

const INTERVAL: Duration = Duration::from_secs(10);
const LOAD_MINUTES: [u8; 3] = [1, 5, 15];

#[derive(Default)]
pub struct Announcer {
    last_time: Time,
    /// What each topic holds. Only changes are published.
    published: HashMap<String, String>,
    loads: HashMap<&'static str, Load>,
}

/// Moving averages of how much a total grows in a minute.
#[derive(Default)]
struct Load {
    total: u64,
    averages: [f64; LOAD_MINUTES.len()],
}

impl Announcer {
    pub fn announce_if_due(&mut self, shared: &Shared, now: Time) {
        let elapsed = now - self.last_time;
        // Ticks are not exact, and one that comes a little early should still count.
        if elapsed + history::INTERVAL / 2 < INTERVAL {
            return;
        }
        self.last_time = now;
        let mut values = figures(shared, now);
        for (name, total) in totals_with_load(&shared.broker) {
            let load = self.loads.entry(name).or_default();
            load.advance(total, elapsed);
            for (minutes, average) in LOAD_MINUTES.iter().zip(load.averages) {
                values.push((format!("load/{name}/{minutes}min"), format!("{average:.2}")));
            }
        }
        for (name, value) in values {
            if self.published.get(&name) != Some(&value) {
                let topic = format!("{PREFIX}broker/{name}");
                shared.broker.router.announce(&topic, value.as_bytes(), now);
                self.published.insert(name, value);
            }
        }
    }
}

impl Load {
    fn advance(&mut self, total: u64, elapsed: Duration) {
        let elapsed_minutes = elapsed.as_secs_f64() / 60.0;
        let per_minute = (total - self.total) as f64 / elapsed_minutes;
        for (average, minutes) in self.averages.iter_mut().zip(LOAD_MINUTES) {
            let weight_of_past = (-elapsed_minutes / f64::from(minutes)).exp();
            *average = per_minute + (*average - per_minute) * weight_of_past;
        }
        self.total = total;
    }
}

fn figures(shared: &Shared, now: Time) -> Vec<(String, String)> {
    let broker = &shared.broker;
    let traffic = history::totals(broker);
    let (sessions, connected) = (broker.session_count() as u64, broker.connected_count() as u64);
    let offline = sessions.saturating_sub(connected);
    let numbers = [
        ("clients/total", sessions),
        ("clients/connected", connected),
        ("clients/active", connected),
        ("clients/disconnected", offline),
        ("clients/inactive", offline),
        ("clients/maximum", shared.history.lock().most_connected as u64),
        ("bytes/received", traffic.bytes_in),
        ("bytes/sent", traffic.bytes_out),
        ("messages/received", traffic.messages_in),
        ("messages/sent", traffic.messages_out),
        ("publish/messages/received", traffic.messages_in),
        ("publish/messages/sent", traffic.messages_out),
        ("publish/messages/dropped", DROPS.total(broker)),
        ("retained messages/count", retained_by_clients(broker, now) as u64),
        ("store/messages/bytes", broker.context.store.stats().disk_bytes),
    ];
    let texts = [
        ("version", format!("divvy version {}", env!("CARGO_PKG_VERSION"))),
        ("uptime", format!("{} seconds", (now - shared.started_at).as_secs())),
    ];
    let all = numbers.into_iter().map(|(name, number)| (name, number.to_string())).chain(texts);
    all.map(|(name, value)| (name.to_owned(), value)).collect()
}

fn totals_with_load(broker: &Broker) -> [(&'static str, u64); 8] {
    let traffic = history::totals(broker);
    [
        ("connections", broker.context.metrics.get(Counter::ConnectionsAccepted)),
        ("bytes/received", traffic.bytes_in),
        ("bytes/sent", traffic.bytes_out),
        ("messages/received", traffic.messages_in),
        ("messages/sent", traffic.messages_out),
        ("publish/received", traffic.messages_in),
        ("publish/sent", traffic.messages_out),
        ("publish/dropped", DROPS.total(broker)),
    ]
}

/// The number of retained messages, without the broker's own.
pub fn retained_by_clients(broker: &Broker, now: Time) -> usize {
    let (retained, mut own) = (&broker.router.retained, 0);
    if let Some(mut scan) = retained.scan(&format!("{PREFIX}#")) {
        retained.advance(&mut scan, now, |_| {
            own += 1;
            true
        });
    }
    retained.count().saturating_sub(own)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admin::contact::Token;
    use crate::config::Config;
    use crate::store::{Folder, Store};

    #[test]
    fn topics_are_renewed_once_in_an_interval() {
        let (folder, start) = (tempfile::tempdir().unwrap(), Time(1_800_000_000_000_000));
        let (store, recovered) =
            Store::open(Folder::open(folder.path()).unwrap(), Default::default()).unwrap();
        let config = Config::new(folder.path().into());
        let broker = Broker::open(config, store, recovered, start).unwrap();
        let bridges = crate::bridge::Bridges::start(broker.clone(), Vec::new());
        let health = crate::health::Health::new(broker.context.clone(), Vec::new());
        let token = Token::read_or_create(folder.path()).unwrap();
        let standby = super::super::Standby::new(token, Default::default(), None, false);
        let shared = Shared::new(super::super::Parts { broker, bridges, health }, &standby);
        let mut announcer = Announcer::default();
        let seen = [0, 5, 10].map(|seconds| {
            let now = start.after_seconds(seconds);
            announcer.announce_if_due(&shared, now);
            shared.broker.context.metrics.add(Counter::BytesSent, 1);
            let message = shared.broker.router.retained.get("$SYS/broker/bytes/sent", now);
            message.unwrap().content().payload().to_vec()
        });
        assert_eq!(seen, [b"0", b"0", b"2"]);
    }

    #[test]
    fn load_averages_approach_the_rate_per_minute_the_shortest_first() {
        let mut load = Load::default();
        (1..=30).for_each(|step| load.advance(step * 100, INTERVAL));
        assert_eq!(load.averages.map(f64::round), [596.0, 379.0, 170.0]);
    }
}
