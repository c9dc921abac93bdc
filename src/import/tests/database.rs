//! The files were written by the Mosquitto that each is named after, with tests/data/mosquitto/make.

use std::fs;
use std::io::Cursor;
use std::sync::Arc;

use super::{Site, section};
use crate::broker::Broker;
use crate::clock::{Time, WallTime};
use crate::config::Config;
use crate::import::database::{self, DatabaseError};
use crate::protocol::{QoS, user_property};
use crate::store::{Folder, Options, Store};

const VERSIONS: [&str; 4] = ["1.6.9", "1.6.15", "2.0.11", "2.1.2"];

fn file(version: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/data/mosquitto/{version}.db", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn site(settings: &str, database: &[u8]) -> Site {
    let site = Site::new(&format!("persistence true\npersistence_location /data\n{settings}"));
    site.write("data/mosquitto.db", database);
    site
}

/// `None` if the import has routed something, and its broker still holds the folder.
fn open(config: Config) -> Option<Arc<Broker>> {
    let (store, recovered) =
        Store::open(Folder::open(&config.data_dir).ok()?, Options::default()).unwrap();
    Some(Broker::open(config, store, recovered, Time(WallTime::now().0)).unwrap())
}

#[test]
fn reads_what_each_version_wrote() {
    for version in VERSIONS {
        let (contents, mut messages) =
            database::read(Cursor::new(file(version)), |_, _| {}).unwrap();
        assert_eq!((contents.is_final, contents.gap), (true, None), "{version}");
        let (old, new) = (&contents.sessions["old"], &contents.sessions["new"]);
        assert_eq!(old.user.as_deref(), (version != "1.6.9").then_some("ada"));
        let subscriptions = [old, new].map(|it| &it.subscriptions[0]);
        assert_eq!(
            subscriptions.map(|it| (&*it.filter, it.options.qos, it.id)),
            [("jobs/#", QoS::AtLeastOnce, 0), ("jobs/+", QoS::ExactlyOnce, 300)]
        );
        let [(first, delivery), (second, _)] = new.deliveries[..] else { panic!("{version}") };
        assert_eq!((delivery.qos, delivery.subscription_id), (QoS::ExactlyOnce, 300));
        assert_eq!(messages.get(first).unwrap().payload, b"first");
        let properties = messages.get(second).unwrap().properties.unwrap();
        assert_eq!(user_property(&properties, "unit"), Some(&b"K"[..]));

        let (_, report) = site("", &file(version)).import().unwrap();
        let counts = [report.retained, report.sessions, report.subscriptions, report.queued];
        assert_eq!(counts, [2, 3, 3, 4], "{version}");
    }
}

#[test]
fn an_anonymous_session_does_not_get_the_user_of_the_one_before_it() {
    for version in VERSIONS {
        let site = site("", &file(version));
        let broker = open(site.import().unwrap().0).unwrap();
        let user = |id| broker.client(id, broker.now()).unwrap().user;
        assert_eq!([user("new"), user("idle")], [None, None], "{version}");
        assert_eq!(user("old").is_some(), version != "1.6.9");
    }
}

#[test]
fn a_file_that_is_cut_anywhere_in_its_contents_is_refused() {
    for version in VERSIONS {
        let whole = file(version);
        let passes = |&size: &usize| {
            let read = database::read(Cursor::new(&whole[..size]), |_, _| {});
            read.is_ok_and(|(contents, _)| contents.gap.is_none())
        };
        // With its header alone, it is the whole file of an empty broker.
        assert_eq!(Vec::from_iter((0..whole.len()).filter(passes)), [47], "{version}");
    }
}

#[test]
fn a_cut_between_records_is_imported_only_when_asked() {
    let whole = file("2.0.11");
    let error = site("", &whole[..whole.len() - 1]).import_with(true).unwrap_err();
    assert!(error.contains("mosquitto.db: it is cut short"), "{error}");
    let site = site("", &whole[..whole.len() - 16]);
    assert!(site.import().unwrap_err().contains("--accept-gaps"));
    assert_eq!(site.import_with(true).unwrap().1.retained, 1);
}

#[test]
fn a_retained_message_that_mosquitto_withheld_is_left_out() {
    let (_, report) = site("acl_file acl", &file("2.0.11")).import().unwrap();
    assert_eq!(report.retained, 1);
    assert!(section(&report, "Data that is left out").contains("withheld"));
    let lenient = site("acl_file acl\ncheck_retain_source false", &file("2.0.11"));
    assert_eq!(lenient.import().unwrap().1.retained, 2);
}

#[test]
fn a_session_ends_when_it_would_have() {
    let whole = file("2.0.11");
    let record = whole.windows(6).position(|it| it == b"oldada").unwrap() - 24;
    for (seconds_left, sessions) in [(-10, 2), (1000, 3)] {
        let ends_at = (WallTime::now().0 / 1_000_000).saturating_add_signed(seconds_left);
        // From a machine of either byte order.
        for time in [ends_at.to_le_bytes(), ends_at.to_be_bytes()] {
            let mut bytes = whole.clone();
            bytes[record..record + 8].copy_from_slice(&time);
            let site = site("persistent_client_expiration 1h", &bytes);
            assert_eq!(site.import().unwrap().1.sessions, sessions);
        }
    }
}

#[test]
fn a_mutated_file_is_refused_or_makes_a_folder_that_opens() {
    let (mut random, files, mut opened) = (fastrand::Rng::with_seed(1883), VERSIONS.map(file), 0);
    for round in 0..20_000 {
        let mut bytes = files[round % files.len()].clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            match random.u8(..8) {
                0 => _ = bytes.remove(at),
                1..4 => bytes[at] = random.u8(..),
                _ => bytes[at] = random.u8(..12),
            }
        }
        match database::read(Cursor::new(&bytes), |_, _| {}) {
            Err(DatabaseError::Io(error)) => panic!("round {round}: {error}"),
            Ok(_) if round % 101 == 0 => {
                let site = site("", &bytes);
                let (config, report) = site.import_with(true).unwrap();
                let Some(broker) = open(config) else { continue };
                assert_eq!(broker.session_count() as u64, report.sessions, "round {round}");
                opened += 1;
            }
            _ => {}
        }
    }
    assert!(opened > 20, "{opened}");
}
