//! A password file is refused at the right line, or else an edit changes one user and no other.

#![no_main]

use std::num::NonZeroU32;
use std::sync::LazyLock;

use divvy_fuzz::files;
use divvy_mqtt::auth::{Hash, Passwords, check_user_name, with_user, without_user};

const PASSWORD: &[u8] = b"in no seed";
static HASH: LazyLock<String> = LazyLock::new(|| Hash::encode(PASSWORD, NonZeroU32::MIN).unwrap());

fn admits(file: &Passwords, user: &str, password: &[u8]) -> bool {
    file.account(user).is_some_and(|account| account.hash.matches(password))
}

// The first line is the user to edit.
libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((user, text)) = input.split_once('\n') else { return };
    let load = |text: &str| files::load(text, Passwords::load);
    let Some(before) = load(text).filter(|_| check_user_name(user).is_ok()) else { return };
    let others = before.user_count() - usize::from(before.account(user).is_some());
    assert_eq!(without_user(text, user).is_some(), before.account(user).is_some());

    let added = with_user(text, user, &HASH);
    let after = load(&added).expect("adding a user has broken the file");
    assert_eq!(after.user_count(), others + 1);
    assert!(admits(&after, user, PASSWORD) && !admits(&after, user, b""));

    let removed = load(&without_user(&added, user).unwrap()).expect("removing has broken the file");
    assert!(removed.user_count() == others && removed.account(user).is_none());

    for (name, hash) in text.lines().filter_map(|line| line.split_once(':')) {
        let Some(account) = before.account(name).filter(|_| name != user) else { continue };
        let holds = |file: &Passwords| file.account(name).is_some_and(|it| it.hash == account.hash);
        assert!(holds(&after) && holds(&removed));
        let is_cheap =
            ["$6$", "$7$1$", "$argon2id$v=19$m=8,"].iter().any(|it| hash.starts_with(it));
        let is_only_line = text.matches(name).count() == 1;
        assert!(!(is_cheap && is_only_line && admits(&before, name, b"")));
    }
});
