//! What one user may take, by a quota and by default.

use divvy_mqtt::config::UserId;
use divvy_mqtt::metrics::Counter;
use divvy_mqtt::quota::Resource;
use divvy_mqtt::scheduled::inspect::delete_where;

use crate::access::connack;
use crate::support::*;

const OVER_QUOTA: u8 = 0x97;

fn used(world: &World, resource: Resource, user: &str) -> u64 {
    world.broker.context.usage.of(resource, UserId::of(Some(user)))
}

fn stored(world: &World, user: &str) -> u64 {
    world.settle();
    world.broker.context.stored_bytes(UserId::of(Some(user)))
}

/// The reason code and string, after as long as a publish is held.
fn offer(world: &World, message: Message) -> (u8, Option<String>) {
    let mut publisher = world.connect(&Connect::new(world.user.unwrap_or("publisher")));
    publisher.start_publishing([message]);
    let reply = publisher.reply().or_else(|| {
        world.advance(seconds(5));
        publisher.reply()
    });
    let Some(Packet::Step { reason, properties, .. }) = reply else { panic!("{reply:?}") };
    (reason, find!(properties, ReasonString))
}

/// Publishes until one is refused. Returns how many were not, and the reason string.
fn fill(world: &World, message: impl Fn(usize) -> Message) -> (usize, String) {
    let mut answers = (0..5000).map(|number| (number, offer(world, message(number))));
    let (count, (_, why)) = answers.find(|(_, (reason, _))| *reason == OVER_QUOTA).unwrap();
    (count, why.unwrap())
}

fn kilobyte(topic: &str) -> Message {
    Message::new(topic, "x".repeat(1000))
}

#[test]
fn a_user_at_its_connections_can_still_take_over_its_own() {
    let world = World::new(
        "quota_defaults.max_connections = 1\n[[quota]]\nuser = 'backend'\nmax_connections = 2",
    );
    let (ada, backend) = (world.as_user("ada"), world.as_user("backend"));
    let _links = [ada.connect(&Connect::new("a")), backend.connect(&Connect::new("b"))];
    assert_eq!(connack(&ada, &Connect::new("second")), OVER_QUOTA);
    assert_eq!(["c", "d"].map(|id| connack(&backend, &Connect::new(id))), [0, OVER_QUOTA]);
    ada.connect(&Connect::new("a")).disconnect();
    assert_eq!(connack(&ada, &Connect::new("second")), 0);
}

#[test]
fn sessions_count_across_restarts_until_they_end() {
    let mut world = World::new("quota_defaults.max_sessions = 2");
    for id in ["a", "b"] {
        world.as_user("ada").connect(&Connect::persistent(id)).disconnect();
    }
    world.power_cut(seconds(1));
    let ada = world.as_user("ada");
    assert_eq!(connack(&ada, &Connect::persistent("c")), OVER_QUOTA);
    assert_eq!(connack(&ada, &Connect::new("c")), 0);
    assert_eq!(connack(&ada, &Connect { clean_start: true, ..Connect::persistent("a") }), 0);
    world.broker.forget("b", world.now());
    assert_eq!(connack(&ada, &Connect::persistent("c")), 0);
}

#[test]
fn an_anonymous_session_that_gets_a_login_moves_to_that_user_with_what_it_holds() {
    let mut world = World::new("");
    world.subscriber(&Connect::persistent("a"), "t", 1).disconnect();
    world.publish([kilobyte("t")]);
    let bytes = stored(&world, "");
    let _link = world.as_user("ada").connect(&Connect::persistent("a"));
    assert!(bytes > 1000);
    assert_eq!(["", "ada"].map(|user| used(&world, Resource::Sessions, user)), [0, 1]);
    assert_eq!(["", "ada"].map(|user| stored(&world, user)), [0, bytes]);
    world.power_cut(seconds(1));
    assert_eq!(stored(&world, "ada"), bytes);
}

#[test]
fn a_group_counts_for_the_user_who_made_it_until_it_ends() {
    let mut world = World::new("quota_defaults.max_groups = 1");
    let _made = world.as_user("ada").subscriber(&Connect::new("a"), "$queue/one", 1);
    let mut bob = world.as_user("bob").subscriber(&Connect::new("b"), "$queue/two", 1);
    assert_eq!(["$queue/one", "$queue/three"].map(|it| bob.try_subscribe(it, 1)), [1, OVER_QUOTA]);
    world.settle();
    world.power_cut(seconds(1));
    let mut ada = world.as_user("ada").connect(&Connect::new("a"));
    assert_eq!(ada.try_subscribe("$queue/three", 1), OVER_QUOTA);
    world.advance(seconds(601));
    assert_eq!(ada.try_subscribe("$queue/three", 1), 1);
}

#[test]
fn at_its_retained_size_a_user_may_still_replace_and_delete_its_own() {
    let mut world = World::new("quota_defaults.max_retained_size = 3500");
    let (count, why) = fill(&world.as_user("ada"), |it| kilobyte(&it.to_string()).retained());
    assert_eq!((count, &*why), (3, "the user is at its quota's max_retained_size"));
    world.power_cut(seconds(1));
    let (ada, bob) = (world.as_user("ada"), world.as_user("bob"));
    let is_taken = |world, message: Message| offer(world, message.retained()).0 != OVER_QUOTA;
    assert!(is_taken(&bob, kilobyte("b")) && is_taken(&ada, kilobyte("0")));
    assert!(!is_taken(&ada, kilobyte("3")) && !is_taken(&ada, kilobyte("b")));
    assert!(is_taken(&ada, Message::new("0", "")) && is_taken(&ada, kilobyte("3")));
    assert!(is_taken(&bob, kilobyte("1")) && is_taken(&ada, kilobyte("4")));
}

#[test]
fn a_delay_is_no_way_around_a_retained_quota_and_holds_up_no_other_user() {
    let mut world = World::new("quota_defaults.max_retained_size = 1500");
    for (user, topic) in [("ada", "a"), ("ada", "b"), ("bob", "c")] {
        offer(&world.as_user(user), kilobyte(&format!("$delayed/5/{topic}")).retained());
    }
    world.power_cut(seconds(1));
    world.advance(seconds(10));
    let retained =
        || ["a", "b", "c"].map(|it| world.broker.router.retained.get(it, world.now()).is_some());
    assert_eq!(retained(), [true, false, true]);
    world.broker.router.retained.delete("a");
    world.advance(seconds(10));
    assert_eq!(retained(), [false, true, true]);
}

#[test]
fn a_users_groups_hold_its_stored_size_together_in_all_their_queues() {
    let mut world = World::new("quota_defaults.max_stored_size = '20KiB'");
    for (user, topic) in [("ada", "a"), ("ada", "b"), ("bob", "c")] {
        let worker = Connect::persistent(topic);
        world.as_user(user).subscriber(&worker, &format!("$queue/{topic}"), 1).disconnect();
    }
    let job =
        |it: usize| kilobyte(["a", "b"][it % 2]).with(user_property("divvy-priority", it % 3));
    let (count, why) = fill(&world, job);
    assert_eq!((count, &*why), (19, "a subscriber's user is at its quota's max_stored_size"));
    let before = stored(&world, "ada");
    world.power_cut(seconds(1));
    assert_eq!(stored(&world, "ada"), before);
    assert_eq!(["a", "c"].map(|topic| offer(&world, kilobyte(topic)).0), [OVER_QUOTA, 0]);
    assert_eq!(world.as_user("ada").connect(&Connect::persistent("b")).drain().len(), 9);
    assert_eq!(offer(&world, kilobyte("a")).0, 0);
}

#[test]
fn past_a_stored_size_a_session_overflows_unless_it_keeps_up_and_no_publisher_waits() {
    for (overflow, expected) in [("end_session", 0..19), ("drop_oldest", 80..100)] {
        let world = World::new(&format!(
            "quota_defaults.max_stored_size = '20KiB'\nsessions.overflow = '{overflow}'"
        ));
        let ada = world.as_user("ada");
        ada.subscriber(&Connect::persistent("away"), "t", 1).disconnect();
        let mut present = ada.subscriber(&Connect::persistent("here"), "t", 1);
        for number in 0..100 {
            world.publish([Message::new("t", format!("{number:1000}"))]);
            assert_eq!(numbers(&present.drain()), [number]);
            world.settle();
        }
        assert!(stored(&world, "ada") < 22 << 10);
        let kept = numbers(&ada.connect(&Connect::persistent("away")).drain());
        assert_eq!(kept, Vec::from_iter(expected));
        assert!(world.count(Counter::DroppedOverflow) > 0);
    }
}

#[test]
fn what_a_clean_session_spills_counts_too() {
    let world = World::new("");
    let stalled = world.as_user("ada").subscriber(&Connect::new("a"), "t", 1);
    (0..300).for_each(|_| world.publish([Message::new("t", "x".repeat(100_000))]));
    assert!(stored(&world, "ada") > 0);
    stalled.disconnect();
    assert_eq!(stored(&world, "ada"), 0);
}

#[test]
fn by_default_the_last_eighth_of_a_limit_is_for_users_who_have_less_than_is_left() {
    type Take = fn(&World, &str) -> bool;
    let connect: Take = |world, id| connack(world, &Connect::new(id)) == 0;
    let store: Take = |world, id| connack(world, &Connect::persistent(id)) == 0;
    let make_group: Take =
        |world, id| world.connect(&Connect::new(id)).try_subscribe(&format!("$queue/{id}"), 1) == 1;
    let retain: Take = |world, id| {
        offer(world, Message::new(&format!("{id:9}"), "x".repeat(880)).retained()).0 != OVER_QUOTA
    };
    for (limit, take) in [
        ("max_connections = 32", connect),
        ("max_sessions = 32", store),
        ("max_groups = 32", make_group),
        ("max_retained_size = 32000", retain),
    ] {
        let all_it_can = |world: World| {
            let id = |number| format!("{}{number}", world.user.unwrap_or_default());
            (0..40).filter(|number| take(&world, &id(*number))).count()
        };
        let world = World::new(&format!("limits.{limit}"));
        let taken = ["ada", "bob", "cy", "di"].map(|user| all_it_can(world.as_user(user)));
        assert_eq!(taken, [28, 2, 1, 1], "{limit}");

        let lifted = World::new(&format!("limits.{limit}\nquota_defaults.{limit}"));
        assert_eq!(all_it_can(lifted.as_user("ada")), 32, "{limit}");
        assert_eq!(all_it_can(World::new(&format!("limits.{limit}"))), 32, "{limit}");
    }
}

#[test]
fn beside_logins_anonymous_clients_are_one_user() {
    let passwords = tempfile::NamedTempFile::new().unwrap();
    let world = World::new(&format!(
        "limits.max_connections = 8\nauth.password_file = {:?}\n\
         listener = [{{ bind = '127.0.0.1:1883', allow_anonymous = true }}]",
        passwords.path()
    ));
    let admitted = (0..8).filter(|it| connack(&world, &Connect::new(&it.to_string())) == 0);
    assert_eq!(admitted.count(), 7);
}

#[test]
fn by_default_one_users_many_small_queues_leave_others_the_last_of_the_store() {
    let world = World::new("storage.max_size = '2MiB'");
    let mut ada = world.as_user("ada").connect(&Connect::new("a"));
    (0..400).for_each(|it| ada.subscribe(&format!("$queue/{it}"), 1));
    ada.disconnect();
    let _stays = world.as_user("bob").subscriber(&Connect::new("b"), "$queue/bob", 1);
    let (_, why) = fill(&world, |it| kilobyte(&(it % 400).to_string()));
    assert_eq!(why, "the rest of storage.max_size is kept for other users");
    assert_eq!(offer(&world, kilobyte("bob")).0, 0);
}

#[test]
fn scheduled_messages_count_as_stored_and_still_reach_their_own_users_group() {
    let mut world = World::new("quota_defaults.max_stored_size = '20KiB'");
    world.as_user("ada").subscriber(&Connect::persistent("a"), "$queue/a", 1).disconnect();
    let (count, why) = fill(&world.as_user("ada"), |_| kilobyte("$delayed/100/a"));
    assert!((18..=19).contains(&count), "{count}");
    assert_eq!(why, "the user is at its quota's max_stored_size");
    let before = stored(&world, "ada");
    world.power_cut(seconds(1));
    assert_eq!(stored(&world, "ada"), before);
    assert_eq!(offer(&world, Message::new("a", "x".repeat(2000))).0, OVER_QUOTA);
    assert_eq!(offer(&world.as_user("bob"), kilobyte("$delayed/9000/b")).0, 0);
    world.advance(seconds(100));
    assert_eq!(world.as_user("ada").connect(&Connect::persistent("a")).drain().len(), count);
    world.settle();
    world.power_cut(seconds(1));
    assert_eq!(stored(&world, "ada"), 0);
}

#[test]
fn a_scheduled_message_that_expires_or_is_deleted_counts_no_longer() {
    let world = World::new("");
    offer(&world.as_user("ada"), kilobyte("$delayed/5/a").with(Property::MessageExpiry(1)));
    offer(&world.as_user("bob"), kilobyte("$delayed/100/b"));
    offer(&world.as_user("cy"), kilobyte("$delayed/100/c"));
    let have_any = || ["ada", "bob", "cy"].map(|user| stored(&world, user) > 0);
    assert_eq!(have_any(), [true; 3]);
    world.advance(seconds(6));
    delete_where(&world.broker.schedule, |it| it.message.content().topic() == b"b").unwrap();
    assert_eq!(have_any(), [false, false, true]);
}

#[test]
fn by_default_one_user_leaves_others_the_last_of_the_room_for_scheduled_messages() {
    let world = World::new("storage.max_size = '2MiB'");
    let later = || Message::new("$delayed/9000/t", "x".repeat(10_000));
    let (_, why) = fill(&world.as_user("ada"), |_| later());
    assert_eq!(why, "the rest of the room for scheduled messages is kept for other users");
    assert_eq!(offer(&world.as_user("bob"), later()).0, 0);
}
