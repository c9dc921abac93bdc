//! A Mosquitto database is refused, or else each message that it names can be read.

#![no_main]

use std::io::Cursor;

use divvy_mqtt::import::database::{self, DatabaseError};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (contents, mut messages) =
        match database::read(Cursor::new(input), |done, all| assert!(done <= all)) {
            Ok(read) => read,
            Err(DatabaseError::Io(error)) => panic!("a length was not checked: {error}"),
            Err(_) => return,
        };
    let queued = contents.sessions.values().flat_map(|it| &it.deliveries).map(|(number, _)| number);
    for &number in contents.retained.iter().chain(queued) {
        let message = messages.get(number).expect("it was read once");
        assert!(!message.topic.is_empty() && !message.topic.contains(['+', '#', '\0']));
        assert!(message.payload.len() < input.len());
    }
});
