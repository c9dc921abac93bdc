//! The ACL, and whose a session is.

use divvy_mqtt::group::GroupName;
use divvy_mqtt::queue::Cause;
use tempfile::NamedTempFile;

use crate::support::*;

/// Anonymous clients may publish anything, so `World::publish` works.
pub struct Acl(NamedTempFile);

impl Acl {
    pub fn new(rules: &str) -> Self {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("topic write #\n{rules}")).unwrap();
        Self(file)
    }

    pub fn settings(&self) -> String {
        format!("auth.acl_file = '{}'\n", self.0.path().display())
    }
}

pub fn connack(world: &World, connect: &Connect) -> u8 {
    world.try_connect(connect).err().unwrap_or(0)
}

pub fn one_each(topics: &[&str]) -> Vec<Message> {
    topics
        .iter()
        .enumerate()
        .map(|(number, topic)| Message::new(topic, number.to_string()))
        .collect()
}

#[test]
fn a_session_is_closed_to_other_users_also_after_a_restart() {
    let tls = "{ cert = 'cert', key = 'key', client_ca = 'ca' }";
    let mut world = World::new(&format!(
        "[[listener]]\nbind = '127.0.0.1:0'\nallow_anonymous = true\ntls = {tls}"
    ));
    let mut owner = world.as_user("ada").connect(&Connect::persistent("a"));
    assert_eq!(connack(&world.as_user("bob"), &Connect::new("a")), 0x87);
    assert!(!owner.is_closed());
    world.power_cut(seconds(1));
    assert_eq!(connack(&world, &Connect::persistent("a")), 0x87);
    assert!(world.as_user("ada").connect(&Connect::persistent("a")).session_present);
}

#[test]
fn a_denied_publish_is_refused_in_its_turn_and_reaches_no_one() {
    let acl = Acl::new("user ada\ntopic write open\nuser bob\ntopic read #\ntopic $SYS/#");
    let world = World::new(&format!("{}auth.on_denied = 'disconnect'", acl.settings()));
    let mut reader = world.as_user("bob").subscriber(&Connect::new("reader"), "#", 1);
    let mut writer = world.as_user("ada").connect(&Connect::new("writer"));
    writer.start_publishing(one_each(&["open", "shut", "shut", "open"]));
    assert_eq!([(); 4].map(|()| writer.step(Step::PubAck).unwrap()), [0, 0x87, 0x87, 0]);
    assert_eq!(numbers(&reader.drain()), [0, 3]);

    reader.start_publishing(one_each(&["$SYS/broker/uptime"]));
    assert_eq!(reader.step(Step::PubAck), Some(0x87));
    let mut old = world.as_user("ada").connect(&Connect::new("old").version(Version::V311));
    old.start_publishing(one_each(&["shut"]));
    assert!(old.is_closed() && old.packets().is_empty());
    assert_eq!(
        connack(&world.as_user("ada"), &Connect::new("a").will(Message::new("shut", ""))),
        0x87
    );
}

#[test]
fn a_subscription_that_can_match_nothing_readable_is_refused() {
    let acl = Acl::new("user ada\ntopic read a/#\nuser bob\ngroup closed");
    let mut link = World::new(&acl.settings()).as_user("ada").connect(&Connect::new("a"));
    let filters =
        ["#", "b/#", "$queue/b", "$share/open/a/+", "$share/closed/a/+"].map(|it| (it, 1));
    link.send(&Version::V5.subscribe(1, &filters, &[]));
    assert_eq!(link.reply(), Some(Packet::SubAck { id: 1, reasons: vec![1, 0x87, 0x87, 1, 0x87] }));
}

#[test]
fn an_acl_can_close_every_share_name_that_it_does_not_list() {
    let acl = Acl::new("user ada\ntopic read a\ngroup listed\nuser bob\ngroups closed");
    let mut link = World::new(&acl.settings()).as_user("ada").connect(&Connect::new("a"));
    let filters = ["a", "$share/listed/a", "$share/other/a", "$queue/a"];
    assert_eq!(filters.map(|filter| link.try_subscribe(filter, 1)), [1, 1, 0x87, 0x87]);
}

#[test]
fn unreadable_messages_are_left_out_live_retained_queued_and_in_flight() {
    let [before, after] =
        ["a\ntopic read b", "a"].map(|it| Acl::new(&format!("user ada\ntopic read {it}")));
    let mut world = World::new(&before.settings());
    world.publish(one_each(&["a", "b", "c"]).into_iter().map(Message::retained));
    let mut reader = world.as_user("ada").subscriber(&Connect::persistent("a"), "#", 1);
    assert_eq!(numbers(&reader.drain()), [0, 1]);
    world.publish(one_each(&["c", "b", "c", "a"]));
    assert_eq!(numbers(&reader.arrived()), [1, 3]);
    reader.crash();
    world.publish(one_each(&["a", "b", "c"]));
    world.reload(&after.settings());
    assert_eq!(numbers(&world.as_user("ada").connect(&Connect::persistent("a")).drain()), [3, 0]);
}

#[test]
fn a_job_goes_to_a_member_that_may_read_it_and_holds_up_no_other() {
    let acl = Acl::new("pattern read jobs/%u");
    for strategy in ["least_loaded", "round_robin", "random", "hash", "sticky"] {
        let world =
            World::new(&format!("{}group_defaults.strategy = '{strategy}'", acl.settings()));
        world.broker.router.declare_group(&GroupName::new("workers", "jobs/#"), world.now());
        let [away, mut bob, mut eve] =
            ["ada", "bob", "eve"].map(|it| world.as_user(it).worker(&Connect::persistent(it)));
        away.disconnect();
        world.publish(one_each(&["jobs/ada", "jobs/bob", "jobs/eve", "jobs/nobody"].repeat(10)));
        let every_fourth = |first| Vec::from_iter((first..40).step_by(4));
        assert_eq!(
            (numbers(&bob.drain()), numbers(&eve.drain())),
            (every_fourth(1), every_fourth(2)),
            "{strategy}"
        );
        assert_eq!(
            numbers(&world.as_user("ada").connect(&Connect::persistent("ada")).drain()),
            every_fourth(0)
        );
        assert_eq!(world.dead(), [], "a member that may read them could still join");
        world.advance(seconds(600));
        assert_eq!(
            world.dead(),
            Vec::from_iter(every_fourth(3).into_iter().map(|it| (it, Cause::Undeliverable)))
        );
    }
}

#[test]
fn jobs_wait_while_a_reload_shuts_their_only_member_out() {
    let [open, shut] = [Acl::new("user ada\ntopic read jobs/#"), Acl::new("")];
    let mut world = World::new(&open.settings());
    let mut worker = world.as_user("ada").worker(&Connect::new("a"));
    world.reload(&shut.settings());
    world.publish(numbered("jobs/a", 0..3));
    assert_eq!((worker.drain(), world.dead()), (vec![], vec![]));
    world.reload(&open.settings());
    assert_eq!(numbers(&worker.drain()), [0, 1, 2]);
}

#[test]
fn a_reload_drops_only_clients_that_could_not_connect_now() {
    let acl = Acl::new("");
    let mut world = World::new("");
    let mut clients =
        [world.connect(&Connect::new("a")), world.as_user("ada").connect(&Connect::new("b"))];
    let passwords = NamedTempFile::new().unwrap();
    world.reload(&format!(
        "{}auth.password_file = '{}'",
        acl.settings(),
        passwords.path().display()
    ));
    assert_eq!(clients.each_mut().map(Link::disconnected), [Some(0x87), None]);
}

#[test]
fn a_login_that_awaits_its_turn_ends_with_its_socket_or_at_the_connect_timeout() {
    let passwords = NamedTempFile::new().unwrap();
    let world = World::new(&format!("auth.password_file = {:?}", passwords.path()));
    let guess = || {
        let mut link = Link::open(&world, Version::V5);
        link.send(&Connect::new("a").login("ada", "wrong").encode());
        link
    };
    // Hashing has real threads. The clock stands still, so the turn after these never comes.
    for _ in 0..6 {
        let mut link = guess();
        for _ in 0..100 {
            if link.is_read() {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        }
    }
    let [mut gone, mut first, mut second] = [(); 3].map(|()| guess());
    gone.send(&[0xC0, 0]);
    gone.hang_up();
    assert!(gone.is_closed() && !second.is_closed());
    world.advance(seconds(10));
    first.is_read();
    assert!(matches!(second.reply(), Some(Packet::ConnAck { reason: 0x88, .. })));
}

#[test]
fn without_any_logins_an_owned_session_can_be_resumed() {
    let world = World::new("");
    world.as_user("ada").connect(&Connect::persistent("a")).disconnect();
    assert!(world.connect(&Connect::persistent("a")).session_present);
}

#[test]
fn a_full_session_holds_up_no_publish_that_it_may_not_read() {
    let acl = Acl::new("pattern read devices/%c/#");
    let limit = "[sessions]\noverflow = 'refuse'\nmax_backlog = '10kB'";
    let world = World::new(&(acl.settings() + limit));
    world.subscriber(&Connect::persistent("full"), "#", 1).disconnect();
    let mut other = world.subscriber(&Connect::new("other"), "#", 1);
    let mut filler = world.connect(&Connect::new("filler"));
    let accepted = crate::overload::fill(&mut filler, "devices/full/t");
    filler.crash();
    world.publish(one_each(&["devices/other/a", "devices/third/a", "devices/other/b"]));
    assert_eq!(numbers(&other.drain()), [0, 2]);
    assert_eq!(world.connect(&Connect::persistent("full")).drain().len(), accepted);
}
