use divvy_mqtt::group::{GroupName, GroupReport};

use super::*;

const KEEP: &str = "[[group]]\nname = '$queue'\nfilter = 'jobs/#'\nkeep = true\n";

fn jobs(broker: &Broker) -> GroupReport {
    let groups = &broker.server().broker().router.groups;
    groups.get(&GroupName::new("$queue", "jobs/#")).unwrap().report()
}

#[test]
fn drain_takes_its_count_from_a_queue_and_does_not_touch_the_rest() {
    let broker = &Broker::start();
    for content in ["one", "two", "three", "four"] {
        divvy(broker, &["spout", "jobs; {create: sender}", content]);
    }
    assert_eq!(take(broker, "jobs", 1), ["one"]);
    assert_eq!(take(broker, "jobs; {mode: browse}", 9), ["two", "three", "four"]);
    assert_eq!(take(broker, "jobs/ignored", 2), ["two", "three"]);
    let report = jobs(broker);
    assert_eq!((report.backlog, report.in_flight, report.totals.redelivered), (1, 0, 0));
}

#[test]
fn a_long_series_arrives_whole_and_in_order_at_every_reliability() {
    let broker = &Broker::with(KEEP);
    for reliability in ["unreliable", "at-least-once", "exactly-once"] {
        let address = &format!("jobs; {{link: {{reliability: {reliability}}}}}");
        let drain = listen(broker, address, 1000);
        divvy(broker, &["spout", address, "-c", "1000"]);
        let lines = finish(drain);
        assert_eq!(lines.lines().count(), 1000);
        assert!(
            lines.lines().zip(0..).all(|(line, number)| line.contains(&format!(":{number}\"")))
        );
        let report = jobs(broker);
        assert_eq!((report.backlog, report.in_flight, report.dead), (0, 0, 0));
    }
}

#[test]
fn what_cannot_be_written_to_a_closed_pipe_stays_in_the_queue() {
    let broker = &Broker::with(KEEP);
    broker.publish_all(numbered("jobs", 5));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    // A process that another test is starting may hold the reading end for a moment.
    eventually("the pipe to close", || std::io::Write::write(&mut &writer, b"\n").err());
    finish(command(broker, &["drain", "jobs", "-f"]).stdout(writer).spawn().unwrap());
    assert_eq!(take(broker, "jobs", 5), ["0", "1", "2", "3", "4"]);
}

#[test]
fn create_assert_and_delete_apply_to_the_side_that_they_name() {
    let broker = &Broker::start();
    let drain = |address| divvy(broker, &["drain", address, "-t", "0"]);
    let failure = |address| complaint(broker, &["spout", address]);
    assert!(failure("q; {create: receiver, assert: always}").contains("q is not declared"));
    drain("q; {create: receiver, delete: sender}");
    drain("t; {create: always, node: {type: topic}, assert: always}");
    assert!(failure("q; {assert: sender, node: {type: topic}}").contains("is a queue"));
    assert!(failure("t; {assert: always, node: {type: queue}}").contains("is an exchange"));
    drain("q; {assert: sender, node: {type: topic}, delete: receiver}");
    drain("t; {delete: always}");
    assert_eq!(divvy(broker, &["groups"]), "No groups.\n");
    assert_eq!(divvy(broker, &["exchanges"]), "No exchanges.\n");
}

#[test]
fn only_changes_and_browsing_need_the_token_and_it_must_be_this_brokers() {
    let (broker, other) = (&Broker::with(KEEP), Broker::start());
    let elsewhere = other.data_dir();
    let (elsewhere, _namesake) =
        (elsewhere.to_str().unwrap(), other.connect(&Connect::new("twin")));
    let arguments = |verb, address| [verb, address, "-i", "twin", "--data-dir", elsewhere];
    divvy(broker, &arguments("spout", "jobs; {create: always, assert: always}"));
    for address in ["new; {create: always}", "jobs; {delete: always}", "jobs; {mode: browse}"] {
        assert!(complaint(broker, &arguments("drain", address)).contains("not that of --broker"));
    }
    assert_eq!(jobs(broker).backlog, 1);
    assert_eq!(divvy(&other, &["groups"]), "No groups.\n");
}

#[test]
fn a_queue_that_is_named_like_a_prefix_holds_only_its_own_messages() {
    let broker = &Broker::start();
    for name in ["$match", "$address", "$assert"] {
        divvy(broker, &["drain", &format!("{name}; {{create: always}}"), "-t", "0"]);
        divvy(broker, &["spout", "other", "foreign"]);
        divvy(broker, &["spout", name, "own"]);
        assert_eq!(take(broker, name, 1), ["own"]);
    }
}

#[test]
fn drain_takes_only_its_count_where_nothing_is_acknowledged() {
    for (published_qos, link) in
        [(0, ""), (1, "reliability: unreliable"), (0, "name: desk, durable: true")]
    {
        let (broker, address) = (&Broker::with(KEEP), &format!("jobs; {{link: {{{link}}}}}"));
        let mut publisher = broker.client();
        numbered("jobs", 6).into_iter().for_each(|it| publisher.publish(it.qos(published_qos)));
        publisher.ping();
        assert_eq!(take(broker, address, 1), ["0"]);
        assert_eq!(take(broker, address, 2), ["1", "2"]);
        assert_eq!(jobs(broker).backlog, 3, "{address}");
    }
}

fn count(text: &str) -> [Property; 1] {
    [UserProperty(("divvy-count".into(), text.into()))]
}

#[test]
fn a_member_gets_its_count_of_a_burst_until_it_subscribes_again() {
    for strategy in ["least_loaded", "round_robin", "random", "sticky", "hash"] {
        let broker = Broker::with(&format!("{KEEP}strategy = '{strategy}'"));
        let mut member = broker.client();
        member.subscribe_with(&[("$queue/jobs/#", 0)], &count("2"));
        let burst = numbered("jobs", 9).into_iter().flat_map(|it| it.qos(0).encode(V5));
        member.send(&Vec::from_iter(burst));
        assert_eq!(numbers(&member.take_exactly(2)), [0, 1]);
        member.subscribe("$queue/jobs/#", 0);
        assert_eq!(numbers(&member.take_exactly(7)), Vec::from_iter(2..9));
    }
}

#[test]
fn a_count_that_is_no_number_is_a_protocol_error() {
    let broker = Broker::start();
    let mut member = broker.client();
    member.send(&V5.subscribe(1, &[("$queue/jobs", 0)], &count("-1")));
    assert_eq!(member.expect_disconnect(), reason::PROTOCOL_ERROR);
}
