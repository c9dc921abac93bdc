//! What stored users, the login service, bans and revocation lists cost.

mod api;
mod service;

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use divvy_mqtt::auth::Hash;
use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, IsCa,
    KeyIdMethod, KeyPair, RevokedCertParams, date_time_ymd,
};
use serde_json::{Value, json};

use self::api::Api;
use super::Workload;
use super::steady::Steady;
use crate::brokers::{Broker, Kind, Rig, Setup};
use crate::generator::{Login, Pace, Shape, TOPIC_ROOT, Traffic};
use crate::reading::{Reading, voided_by};

const STORM_CLIENTS: usize = 10_000;
const CHANGE_INTERVAL: Duration = Duration::from_millis(1);

pub fn workloads() -> Vec<Workload> {
    vec![
        Workload::new("users-1m", million_users),
        Workload::new("user-changes", changes_beside_traffic),
        Workload::new("user-acl", own_lines),
        storm("storm-users", store_logins),
        storm("storm-service", |broker, _| {
            broker.replace_logins(&format!("http.url = 'http://{}'", service::start()?))
        }),
        storm("storm-bans-10k", add_bans),
        Workload::new("crl-100k", revocation_list),
    ]
}

fn with_users(users: usize) -> Setup {
    Setup { users, ..Setup::default() }
}

/// The generator's logins as stored users with a line each, hashed as generated passwords are.
fn store_logins(broker: &Broker, count: usize) -> Result<()> {
    broker.replace_logins("")?;
    Api::of(broker)?.add_users(count, |number| {
        let Login { user, password } = Login::new(number);
        let hash = Hash::encode(password.as_bytes(), NonZero::<u32>::MIN).ok();
        json!({ "name": user, "password_hash": hash, "acl": [format!("topic {TOPIC_ROOT}/#")] })
    })
}

/// A name in no order, and lines of its own.
fn device(number: usize) -> Value {
    let name = format!("device-{:08x}", (number as u32).wrapping_mul(0x9E37_79B1));
    let acl = [format!("topic write readings/{name}/#"), format!("topic read commands/{name}")];
    json!({ "name": name, "acl": acl })
}

fn million_users(rig: &Rig, kind: Kind) -> Result<Vec<Reading>> {
    let (count, mut broker) = (rig.options.scaled(1_000_000), rig.start(kind, &with_users(1))?);
    let (empty_bytes, api) = (broker.process().resident_bytes()?, Api::of(&broker)?);
    let adding = broker.process().cost_of(|| api.add_users(count, device))?;
    broker.kill_and_restart()?;
    let growth_bytes = broker.process().resident_bytes()?.saturating_sub(empty_bytes);
    let (api, started) = (Api::of(&broker)?, Instant::now());
    let found = api.call("GET", "users?cursor=device-8", "")?["total"].take();
    ensure!(found == count, "{found} users are left of {count}");
    Ok(vec![
        Reading::time("a page of the list", started.elapsed()),
        Reading::cpu_rate("users added", count as f64, adding),
        Reading::time("restart to CONNACK", broker.start_time()),
        Reading::size("RSS growth", growth_bytes),
    ])
}

/// Users are added and removed one request at a time, while a group's traffic keeps a fixed rate.
fn changes_beside_traffic(rig: &Rig, kind: Kind) -> Result<Vec<Reading>> {
    let traffic = Traffic { pace: Pace::Rate(20_000), ..Traffic::share(16, 8) };
    let setup = with_users(traffic.publishers + traffic.subscribers);
    let quiet = Steady::run(rig, kind, &setup, traffic)?;
    let broker = rig.start(kind, &setup)?;
    let (api, is_over) = (Api::of(&broker)?, AtomicBool::new(false));
    api.add_users(rig.options.scaled(100_000), device)?;
    let change = |number: usize| {
        let method = if number.is_multiple_of(2) { "PUT" } else { "DELETE" };
        api.call(method, &format!("user?name=new-{}", number / 2), "")?;
        Ok(!is_over.load(Relaxed))
    };
    let started = Instant::now();
    let (busy, changes) = thread::scope(|scope| {
        let changing = scope.spawn(|| api::repeat(CHANGE_INTERVAL, change));
        let busy = Steady::run_on(&broker, rig, traffic);
        is_over.store(true, Relaxed);
        (busy, changing.join().expect("no change panics"))
    });
    let (busy, rate) = (busy?, Reading::rate("changes", changes? as f64, started.elapsed()));
    let latency = busy.p99_latency().beside("no changes", &quiet.p99_latency());
    Ok(voided_by(&[busy.faults, quiet.faults].concat(), [rate, latency]))
}

fn own_lines(rig: &Rig, kind: Kind) -> Result<Vec<Reading>> {
    let (traffic, setup) = (Traffic::share(16, 8), with_users(100));
    let free = Steady::run(rig, kind, &setup, traffic)?;
    let broker = rig.start(kind, &setup)?;
    store_logins(&broker, setup.users)?;
    let bound = Steady::run_on(&broker, rig, traffic)?;
    let rate = bound.per_cpu_second().beside("no lines", &free.per_cpu_second());
    Ok(voided_by(&[bound.faults, free.faults].concat(), [rate]))
}

/// Clients connect as fast as they are accepted, beside the same with only a password file.
fn storm(name: &str, prepare: fn(&Broker, usize) -> Result<()>) -> Workload {
    Workload::new(name, move |rig, kind| {
        let clients = rig.options.scaled(STORM_CLIENTS);
        let measure = |prepare: fn(&Broker, usize) -> Result<()>| {
            let broker = rig.start(kind, &with_users(clients))?;
            prepare(&broker, clients)?;
            let mut load = broker.load(Traffic::new(Shape::Pairs, clients, 0))?;
            let cost = broker.process().cost_of(|| load.connect_publishers())?;
            anyhow::Ok(Reading::cpu_rate("connections", clients as f64, cost))
        };
        Ok(vec![measure(prepare)?.beside("password file", &measure(|_, _| Ok(()))?)])
    })
}

/// Of client ids, users, and networks of 17 lengths. None applies.
fn add_bans(broker: &Broker, count: usize) -> Result<()> {
    let api = Api::of(broker)?;
    let add = |number: usize| {
        let whom = match number % 3 {
            0 => format!("client=banned-{number}"),
            1 => format!("user=banned-{number}"),
            _ => {
                format!("network=10.{}.{}.0/{}", number % 256, number / 256 % 256, 16 + number % 17)
            }
        };
        api.call("PUT", &format!("ban?{whom}"), "").map(|_| number < count)
    };
    api::repeat(Duration::ZERO, add).map(drop)
}

/// The listener needs a restart, so `divvy check` stands for the reading that a reload does.
fn revocation_list(rig: &Rig, kind: Kind) -> Result<Vec<Reading>> {
    let (broker, key) = (rig.start(kind, &with_users(1))?, KeyPair::generate()?);
    fs::write(broker.home().join("ca.key"), key.serialize_pem())?;
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let (authority, day) = (CertifiedIssuer::self_signed(params, key)?, date_time_ymd(2020, 1, 1));
    let revoked = (0..rig.options.scaled(100_000)).map(|_| RevokedCertParams {
        serial_number: fastrand::u64(..).into(),
        revocation_time: day,
        reason_code: None,
        invalidity_date: None,
    });
    let list = CertificateRevocationListParams {
        this_update: day,
        next_update: date_time_ymd(4000, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: revoked.collect(),
        key_identifier_method: KeyIdMethod::Sha256,
    };
    fs::write(broker.home().join("ca.pem"), authority.pem())?;
    fs::write(broker.home().join("ca.crl"), list.signed_by(&authority)?.pem()?)?;
    broker.replace_logins(
        "[[listener]]\nbind = '127.0.0.1:0'\n\
         tls = { cert = 'ca.pem', key = 'ca.key', client_ca = 'ca.pem', crl = 'ca.crl' }",
    )?;
    let started = Instant::now();
    broker.command(&["check"])?;
    Ok(vec![Reading::time("reading the list", started.elapsed())])
}
