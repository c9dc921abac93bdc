use super::*;

/// The subjects that must not arrive are sent first, so they would use up the count.
#[track_caller]
fn assert_selects(broker: &Broker, address: &str, receives: &[&str], passes_over: &[&str]) {
    let drain = listen(broker, address, receives.len());
    let name = address.split('/').next().unwrap();
    for subject in passes_over.iter().chain(receives) {
        divvy(broker, &["spout", &format!("{name}/{subject}")]);
    }
    assert_eq!(field(&finish(drain), "subject"), receives);
}

#[test]
fn a_topic_exchange_selects_by_pattern_whether_declared_or_not() {
    let broker = &Broker::start();
    for _ in 0..2 {
        assert_selects(broker, "news-service/sports", &["sports"], &["news"]);
        assert_selects(
            broker,
            "news-service/*.news",
            &["usa.news", "europe.news"],
            &["usa.sports", "europe.news.trend", "italy.europe.news", "news"],
        );
        assert_selects(
            broker,
            "news-service/#.news",
            &["news", "usa.news", "usa.faux.news"],
            &["sports", "usa.sports", "usa.faux.sports"],
        );
        assert_selects(broker, "news-service", &["", "a/b", "c++.#"], &[]);
        divvy(broker, &["exchanges", "add", "topic", "news-service"]);
    }
}

#[test]
fn a_direct_exchange_has_no_wildcards_and_fanout_ignores_the_subject() {
    let broker = &Broker::start();
    divvy(broker, &["exchanges", "add", "direct", "exact"]);
    divvy(broker, &["exchanges", "add", "fanout", "all"]);
    assert_selects(broker, "exact/usa.news", &["usa.news"], &["usa", "usa.news.trend"]);
    assert_selects(broker, "exact/*.#", &["*.#"], &["usa.news", "*"]);
    assert_selects(broker, "all/sports", &["news", "", "sports"], &[]);
}

#[test]
fn exchanges_are_listed_counted_and_removed() {
    let broker = &Broker::start();
    divvy(broker, &["exchanges", "add", "topic", "news"]);
    divvy(broker, &["exchanges", "add", "fanout", "a/b"]);
    let table = ["TYPE    NAME  ATTRIBUTES", "fanout  a/b   durable", "topic   news  durable"];
    assert_eq!(Vec::from_iter(divvy(broker, &["exchanges"]).lines()), table);
    assert!(divvy(broker, &["status", "--json"]).contains("\"exchanges\": 2"));

    assert!(complaint(broker, &["exchanges", "add", "direct", "news"]).contains("topic exchange"));
    divvy(broker, &["groups", "add", "$queue/jobs/#"]);
    assert!(complaint(broker, &["exchanges", "add", "topic", "jobs"]).contains("a queue"));
    divvy(broker, &["exchanges", "remove", "a/b"]);
    assert!(complaint(broker, &["exchanges", "remove", "a/b"]).contains("no exchange a/b"));
}

#[test]
fn a_durable_link_collects_while_drain_is_away() {
    let (broker, address) = (&Broker::start(), "news/#; {link: {name: desk, durable: true}}");
    assert_eq!(divvy(broker, &["drain", address, "-t", "0"]), "");
    broker.publish_all(numbered("news/a", 3));
    assert_eq!(take(broker, address, 1), ["0"]);
    broker.publish(Message::new("news", "3"));
    assert_eq!(take(broker, address, 3), ["1", "2", "3"]);
}

#[test]
fn a_link_that_is_not_durable_spares_the_durable_one_of_its_name() {
    let (broker, durable) = (&Broker::start(), "news; {link: {name: desk, durable: true}}");
    divvy(broker, &["drain", durable, "-t", "0"]);
    divvy(broker, &["spout", "news", "kept"]);
    divvy(broker, &["drain", "news; {link: {name: desk}}", "-t", "0"]);
    assert_eq!(take(broker, durable, 1), ["kept"]);
}
