//! How long a login may take.

use crate::support::*;

#[test]
fn a_login_is_refused_60_seconds_past_the_connect_timeout_if_it_is_still_not_hashed() {
    // This hash takes seconds of real time, and the test jumps its clock in microseconds.
    let slow = include_str!("../data/auth/mosquitto.passwd").replacen("$101$", "$5000000$", 1);
    let passwords = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&passwords, slow).unwrap();
    let world = World::new(&format!("auth.password_file = {:?}", passwords.path()));
    let mut link = Link::open(&world, Version::V5);
    link.send(&Connect::new("a").login("ada", "ada password").encode());
    world.advance(seconds(10 + 60) - millis(1));
    assert_eq!(link.reply(), None);
    world.advance(millis(1));
    assert!(matches!(link.reply(), Some(Packet::ConnAck { reason: 0x88, .. })));
    assert!(link.is_closed());
}
