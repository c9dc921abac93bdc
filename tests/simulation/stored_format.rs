//! Every version opens the data folders that earlier versions wrote.
//!
//! Never rewrite a folder under tests/data once its version is released. For a new format, add one.

use std::fs;
use std::path::{Path, PathBuf};

use divvy_mqtt::group::{GroupName, Listing};
use divvy_mqtt::queue::Cause;
use divvy_mqtt::store::Folder;
use divvy_mqtt::topic::{Declaration, ExchangeType};

use crate::support::*;

const FAILING: &str = "$queue/failing";
const CONTROLLED: &str = "$queue/controlled";
const SETTINGS: &str = "storage.max_size = '1MiB'\nsessions.max_backlog = '40kB'";

fn sample(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/data/format-{format}"))
}

fn detailed() -> Message {
    let message = Message::new("plain/a", "detailed").with(MessageExpiry(1000));
    message.with(UserProperty(("name".into(), "value".into())))
}

fn padded(topic: &str, count: usize) -> impl Iterator<Item = Message> {
    (0..count).map(move |number| Message::new(topic, format!("{number:1000}")))
}

/// Writes every kind of record, in sealed, compacted and open segments. Returns the packet id of
/// the message that the session `plain` has not answered.
fn write_everything(folder: &Path, scratch: &Path) -> u16 {
    fastrand::seed(2);
    let world = World::on(Folder::open(folder).unwrap(), SETTINGS);
    world.publish([Message::new("retained/a", "kept").retained()]);
    let mut gone = world.subscriber(&Connect::persistent("gone"), "gone", 1);
    padded("gone", 40).for_each(|message| world.publish([message]));
    gone.unsubscribe("gone");
    world.connect(&Connect::new("gone")).disconnect();
    world.store().maintain().unwrap();

    world.subscriber(&Connect::persistent("overflowed"), "flood", 1).disconnect();
    world.publish(padded("flood", 40));

    world.broker.exchanges.declare("all", ExchangeType::Fanout).unwrap();
    world.subscriber(&Connect::persistent("by name"), "$address/all/a", 1).disconnect();

    let will = Message::new("plain/will", "gone").with(WillDelay(500)).with(MessageExpiry(7));
    let mut plain = world.connect(&Connect::persistent("plain").will(will));
    plain.send(&Version::V5.subscribe(1, &[("plain/#", 2)], &[SubscriptionId(7)]));
    plain.send(&Version::V5.subscribe(2, &[("plain/+", 1)], &[SubscriptionId(7)]));
    world.publish([detailed(), Message::new("plain/a", "received").qos(2)]);
    let [unanswered, received] =
        plain.arrived().try_into().map(|it: [_; 2]| it.map(|it| it.id)).unwrap();
    plain.send_step(Step::PubRec, received, 0);
    plain.start_publishing([Message::new("plain/a", "unreleased").qos(2)]);
    plain.crash();

    world.broker.router.declare_group(&GroupName::new("workers", "jobs/#"), world.now());
    let mut worker =
        world.subscriber(&Connect::persistent("worker").with(ReceiveMaximum(2)), JOBS, 2);
    world.publish(
        [1, 1, 2, 1].into_iter().zip(numbered("jobs/a", 0..4)).map(|(qos, it)| it.qos(qos)),
    );
    let refused = worker.arrived()[0].id;
    worker.send_step(Step::PubAck, refused, 0x99);
    worker.crash();
    world.group().unwrap().set_paused(true, world.now());

    world.subscriber(&Connect::new("fragile"), FAILING, 1).disconnect();
    world.publish(numbered("failing", [0]));
    (0..2).for_each(|_| world.subscriber(&Connect::new("fragile"), FAILING, 1).crash());
    world.publish([Message::new("large/a", [b'x'; 5000]).retained()]);
    world.subscriber(&Connect::persistent("large"), "large/a", 1).crash();
    world.publish([Message::new("large/a", "").retained().qos(0)]);
    write_job_controls(&world, scratch);
    world.settle();
    unanswered
}

fn controlled(number: usize, priority: u8) -> Message {
    let job = Message::new("controlled", number.to_string());
    job.with(user_property("divvy-id", number)).with(user_property("divvy-priority", priority))
}

/// Job 0 has failed, and job 1 is in flight. Its token is retained.
fn write_job_controls(world: &World, scratch: &Path) {
    let mut world = world.clone();
    let acl = scratch.join("acl");
    fs::write(&acl, "topic #\nuser reader\ntopic read controlled\n").unwrap();
    world.reload(&format!("{SETTINGS}\nauth.acl_file = {acl:?}"));
    let connect = Connect::persistent("explicit").with(ReceiveMaximum(1));
    let mut worker = world.as_user("reader").connect(&connect);
    worker.subscribe_with(CONTROLLED, 1, &[user_property("divvy-ack", "explicit")]);
    world.as_user("reader").subscriber(&Connect::new("left"), "$queue/+", 1).disconnect();
    world.publish([controlled(0, 9), controlled(1, 8), controlled(2, 4), controlled(3, 7)]);
    let first = worker.received().remove(0);
    assert_eq!(worker.answer(&first, "fail", "why"), 0);
    let done = answer(&worker.received()[0], "done", "");
    world.advance(millis(20));
    world.publish([Message::new("token/of/1", done.topic).retained()]);
    world.publish([Message::new("$delayed/100/scheduled/a", "later")]);
}

fn assert_holds_job_controls(world: &World) {
    let mut client = world.subscriber(&Connect::new("client"), "token/#", 1);
    let done = Message::new(client.drain()[0].text(), "");
    assert_eq!(client.try_publish(done).0, 0);
    world.publish([controlled(0, 4)]);
    let group = world.broker.router.groups.get(&GroupName::new("$queue", "controlled")).unwrap();
    let letter = group.peek(Listing::DeadLetters, 0, 1).unwrap().remove(0);
    assert_eq!(letter.options.dead_letter().unwrap().reason, "why");
    assert!(letter.options.id().is_some());
    let jobs = world.as_user("reader").connect(&Connect::persistent("explicit")).arrived();
    assert_eq!((numbers(&jobs), value_of(&jobs[0], "divvy-job").is_some()), (vec![3, 2], true));
}

/// `identifiers` are those of the session `plain`. The samples have two in one stored delivery.
fn assert_holds_everything(original: &Path, format: u32, first_id: u16, identifiers: &[usize]) {
    let copy = tempfile::tempdir().unwrap();
    for file in fs::read_dir(original).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let world = World::on(Folder::open(copy.path()).unwrap(), SETTINGS);
    assert_eq!(world.broker.session_count(), if format == 1 { 4 } else { 6 });
    if format > 1 {
        assert_holds_job_controls(&world);
        assert_eq!(world.connect(&Connect::persistent("large")).drain()[0].payload, [b'x'; 5000]);
    }
    let mut punctual = world.subscriber(&Connect::new("punctual"), "scheduled/a", 1);
    let markers = [1, 2].map(|format| copy.path().join(format!("format-{format}")).exists());
    assert_eq!(markers, [false, true]);
    world.publish(numbered("failing", [1]));
    let mut sturdy = world.subscriber(&Connect::new("sturdy"), FAILING, 1);
    assert_eq!(numbers(&sturdy.drain()), if format == 1 { vec![] } else { vec![1] });
    assert_eq!(world.subscriber(&Connect::new(""), "retained/#", 1).drain()[0].text(), "kept");

    let fanout = Declaration::Exchange(ExchangeType::Fanout);
    assert_eq!(world.broker.exchanges.declaration("all"), Some(fanout));
    let mut by_name = world.connect(&Connect::persistent("by name"));
    world.publish(numbered("all/b", [0]));
    by_name.unsubscribe("$address/all/a");
    world.publish(numbered("all/b", [1]));
    assert_eq!(numbers(&by_name.drain()), [0]);

    let mut overflowed = world.connect(&Connect::persistent("overflowed"));
    assert_eq!(numbers(&overflowed.drain()), Vec::from_iter(0..40));
    assert_eq!(overflowed.disconnected(), Some(0x97));

    world.advance(seconds(500));
    assert_eq!(punctual.drain().len(), usize::from(format > 1));
    let delayed = Vec::from_iter(sturdy.drain().iter().map(attempt));
    assert_eq!(delayed, if format == 1 { vec![] } else { vec![Some(3)] });
    let mut plain = world.connect(&Connect::persistent("plain"));
    assert_eq!(plain.step(Step::PubRel), Some(0));
    plain.start_publishing([Message::new("plain/a", "the same packet id").qos(2)]);
    let mut messages = plain.arrived();
    assert_eq!(
        Vec::from_iter(messages.iter().map(Message::text)),
        [vec!["detailed", "unreleased"], vec!["gone"; identifiers.len()]].concat()
    );
    messages[0].properties.sort();
    let name = UserProperty(("name".into(), "value".into()));
    let identifiers = Vec::from_iter(identifiers.iter().map(|&id| SubscriptionId(id)));
    assert_eq!(
        messages[0].properties,
        [vec![MessageExpiry(500)], identifiers, vec![name]].concat()
    );
    assert_eq!((messages[0].duplicate, messages[0].id), (true, first_id));
    assert_eq!(find!(messages[2].properties, MessageExpiry), Some(7));

    assert!(world.report().is_declared && world.report().is_paused);
    assert_eq!(world.dead(), [(0, Cause::Refused(0x99))]);
    world.group().unwrap().set_paused(false, world.now());
    let jobs = world.connect(&Connect::persistent("worker")).drain();
    let jobs = Vec::from_iter(jobs.iter().map(|job| (job.text(), job.duplicate, attempt(job))));
    assert_eq!(jobs, [("2", true, None), ("1", false, Some(2)), ("3", false, None)]);
}

#[test]
fn a_folder_of_format_1_opens_whole() {
    assert_holds_everything(&sample(1), 1, 1, &[7, 300]);
}

#[test]
fn a_folder_of_format_2_opens_whole() {
    assert_holds_everything(&sample(2), 2, 37576, &[7, 300]);
}

/// `DIVVY_WRITE_FOLDER=tests/data/format-N cargo test this_version` keeps what it writes.
#[test]
fn a_folder_of_this_version_opens_whole() {
    let scratch = tempfile::tempdir().unwrap();
    let folder =
        std::env::var_os("DIVVY_WRITE_FOLDER").map_or(scratch.path().into(), PathBuf::from);
    let first_id = write_everything(&folder, tempfile::tempdir().unwrap().path());
    assert_holds_everything(&folder, 2, first_id, &[7]);
}
