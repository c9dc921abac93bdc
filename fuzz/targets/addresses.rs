//! An address is refused at a column that it has, or else names a topic that its own receiver gets.

#![no_main]

use divvy_fuzz::naive;
use divvy_mqtt::address::{Address, address_of, subject_of};
use divvy_mqtt::topic::{ADDRESS_PREFIX, Filter, Named};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.parse::<Address>() {
        Ok(address) => check(&address),
        Err(error) => {
            assert!((1..=text.chars().count() + 1).contains(&error.column), "{error}");
            assert!(!error.problem.contains(char::is_control), "{error:?}");
        }
    }
});

fn check(address: &Address) {
    let topic = address.topic();
    assert!(!topic.contains(['+', '#']) && !topic.contains(char::is_control), "{topic:?}");
    assert_eq!(subject_of(&topic), address.subject);
    let again: Address = address_of(&topic).parse().unwrap();
    assert_eq!((&again.name, &again.subject), (&address.name, &address.subject));

    let subscription = address.subscription();
    let named = Named::parse(subscription.strip_prefix(ADDRESS_PREFIX).unwrap()).unwrap();
    for filter in named.possible_filters() {
        let pattern = Filter::parse(&filter).unwrap().pattern;
        assert!(naive::matches(pattern, &topic), "{filter:?} misses {topic:?}");
    }
    let link = &address.options.link;
    assert!(!link.is_durable || link.name.as_ref().is_some_and(|name| !name.is_empty()));
}
