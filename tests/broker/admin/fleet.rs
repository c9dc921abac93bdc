//! A fleet's day: devices are provisioned and revoked while they publish, and a backend follows.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::thread;

use serde_json::json;

use super::*;

const DEVICES: usize = 2000;
const PROVISIONERS: usize = 20;
/// Each provisioner revokes after this many of its devices, so that the two overlap.
const BATCH: usize = 40;
const PRESENCE: &str = "$share/presence/$SYS/events/client/+";
const READINGS: &str = "$share/store/readings/+";
const GROUPS: &str = "[[group]]\nname = 'presence'\nfilter = '$SYS/events/client/+'\nkeep = true\n\
    strategy = 'hash'\n[[group]]\nname = 'store'\nfilter = 'readings/+'\nkeep = true\n";

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Stays,
    LosesUser,
    /// And comes back with a new one.
    LosesCertificate,
}

fn fate(number: usize) -> Fate {
    match number % 20 {
        1 | 11 => Fate::LosesUser,
        10 => Fate::LosesCertificate,
        _ => Fate::Stays,
    }
}

struct Site {
    broker: Broker,
    file: String,
    authority: Authority,
    /// With a token that can only manage users.
    api: Api,
    revoked: std::sync::Mutex<Vec<u64>>,
}

struct Device {
    name: String,
    fate: Fate,
    login: Connect,
    certificate: Option<Credentials>,
    client: Client,
}

impl Site {
    fn new() -> Self {
        let authority = Authority::new();
        authority.revoke(&[], false);
        let keys = authority.revocable_tls() + "[[listener]]\nbind = '127.0.0.1:0'\n" + GROUPS;
        let file = listener(&keys, "auth.users = true\nauth.client_id = '%u'");
        let broker = Broker::configured(&file);
        let added =
            Api::of(&broker).call("PUT", "token", &[("name", "factory"), ("role", "users")]);
        let api = Api { token: added["token"].as_str().unwrap().into(), ..Api::of(&broker) };
        Self { broker, file, authority, api, revoked: Default::default() }
    }

    fn plain_address(&self) -> SocketAddr {
        self.broker.server().addresses()[1]
    }

    fn connect(&self, login: &Connect, certificate: Option<&Credentials>) -> Client {
        let connected = match certificate {
            Some(own) => crate::tls::log_in(&self.broker, (&self.authority, own), login),
            None => Client::connect(self.plain_address(), login),
        };
        connected.unwrap()
    }

    /// One in ten logs in with a certificate.
    fn provision(&self, number: usize) -> Device {
        let name = format!("device-{number}");
        let password = self.api.put_user(&name, json!({ "acl": ["pattern write readings/%u"] }));
        let login = Connect::persistent(&name).login(&name, &password);
        let certificate = number.is_multiple_of(10).then(|| self.authority.issue(&name));
        let client = self.connect(&login, certificate.as_ref());
        Device { name, fate: fate(number), login, certificate, client }
    }

    /// Returns those that are connected afterwards.
    fn revoke(&self, mut devices: Vec<Device>) -> Vec<Device> {
        let stolen = devices.iter().filter(|it| it.fate == Fate::LosesCertificate);
        let mut revoked = self.revoked.lock().unwrap();
        revoked.extend(stolen.map(|it| it.certificate.as_ref().unwrap().serial));
        self.authority.revoke(&revoked, false);
        self.broker.reload(&self.file).unwrap();
        drop(revoked);
        for Device { name, fate, login, certificate, client } in &mut devices {
            if *fate == Fate::LosesUser {
                self.api.call("DELETE", "user", &[("name", name)]);
                assert_eq!(client.expect_disconnect(), reason::NOT_AUTHORIZED);
                let refusal = Client::connect(self.plain_address(), login).err();
                assert_eq!(refusal, Some(reason::BAD_CREDENTIALS));
            } else if *fate == Fate::LosesCertificate {
                assert_eq!(client.expect_disconnect(), reason::NOT_AUTHORIZED);
                assert!(!crate::tls::is_answered(
                    &self.broker,
                    &self.authority,
                    certificate.as_ref()
                ));
                *client = self.connect(login, Some(&self.authority.issue(name)));
            }
        }
        devices.retain(|device| device.fate != Fate::LosesUser);
        devices
    }

    /// Returns how many readings were acknowledged.
    fn run(&self, numbers: &[usize]) -> usize {
        let (mut connected, mut readings) = (Vec::new(), 0);
        let mut publish = |devices: &mut [Device]| {
            let start = |it: &mut Device| {
                it.client.start_publish(Message::new(&format!("readings/{}", it.name), "21.5"))
            };
            let ids = Vec::from_iter(devices.iter_mut().map(start));
            for (device, id) in devices.iter_mut().zip(ids) {
                assert_eq!(device.client.expect_step(Step::PubAck, id), reason::SUCCESS);
            }
            readings += devices.len();
        };
        for batch in numbers.chunks(BATCH) {
            let mut new = Vec::from_iter(batch.iter().map(|&number| self.provision(number)));
            publish(&mut new);
            connected.extend(self.revoke(new));
            publish(&mut connected);
        }
        connected.into_iter().for_each(|device| device.client.disconnect());
        readings
    }
}

fn expected_events(number: usize) -> &'static [&'static str] {
    match fate(number) {
        Fate::Stays => &["connected", "disconnect"],
        Fate::LosesUser => &["connected", "not_authorized"],
        Fate::LosesCertificate => &["connected", "not_authorized", "connected", "disconnect"],
    }
}

#[test]
fn every_presence_event_of_a_changing_fleet_comes_once_and_in_order() {
    allow_open_files(4 * DEVICES);
    let site = &Site::new();
    let acl = json!({ "acl": ["topic read $SYS/events/#"] });
    let backend = Connect::new("backend").login("backend", &site.api.put_user("backend", acl));
    let count = (0..DEVICES).map(|number| expected_events(number).len()).sum::<usize>();

    let (numbers, mut worker) = (up_to(DEVICES), site.connect(&backend, None));
    worker.subscribe(PRESENCE, 1);
    let (events, readings) = thread::scope(|scope| {
        let shares = numbers.chunks(DEVICES / PROVISIONERS);
        let provisioners = Vec::from_iter(shares.map(|share| scope.spawn(|| site.run(share))));
        // The first is the backend's own.
        let events = Vec::from_iter((0..=count).map(|_| worker.take()).skip(1));
        (events, provisioners.into_iter().map(|it| it.join().unwrap()).sum::<usize>())
    });
    worker.expect_nothing();

    let mut by_device = BTreeMap::<_, Vec<Value>>::new();
    for event in events.iter().map(|it| serde_json::from_str::<Value>(it.text()).unwrap()) {
        by_device.entry(event["client_id"].as_str().unwrap().to_owned()).or_default().push(event);
    }
    for number in numbers {
        let events = &by_device[&format!("device-{number}")];
        let kinds = Vec::from_iter(events.iter().map(|it| it.get("cause").unwrap_or(&it["event"])));
        assert_eq!(kinds, expected_events(number), "device {number}");
        let connections =
            Vec::from_iter(events.iter().map(|it| it["connection"].as_u64().unwrap()));
        assert!(connections.is_sorted() && connections.chunk_by(u64::eq).all(|it| it.len() == 2));
    }
    let api = Api::of(&site.broker);
    assert_eq!(api.get("group", &[("subscription", READINGS)])["backlog"], readings);
    assert_eq!(api.get("users", &[])["total"], 1 + DEVICES - DEVICES / 10);
}
