use super::*;

const SAMPLES: &str = concat!(
    include_str!("../../../tests/data/auth/mosquitto.passwd"),
    include_str!("../../../tests/data/auth/long-salts.passwd"),
);
const USERS: [&str; 6] = ["ada", "brook", "zoë 李", "cleo", "dara", "emil"];

#[test]
fn every_kind_of_hash_admits_its_password_and_no_other() {
    for text in [SAMPLES, &untidy(SAMPLES)] {
        let auth = load_passwords(text).unwrap();
        for user in USERS {
            let identity = log_in(&auth, user, &format!("{user} password")).unwrap();
            assert_eq!((&*identity.user, identity.expires_at), (user, WallTime::NEVER));
            for wrong in ["", &format!("{user} password ")] {
                let denial = log_in(&auth, user, wrong).unwrap_err();
                assert_eq!(denial, Denial::BadCredentials("wrong password"));
            }
        }
    }
}

#[test]
fn an_unknown_user_borrows_the_cost_of_an_account_but_not_its_password() {
    let auth = load_passwords(&account("ada", "right")).unwrap();
    assert_eq!(&*auth.passwords.as_ref().unwrap().stand_in("eve").unwrap().user, "ada");
    for auth in [auth, load_passwords("").unwrap()] {
        let denial = log_in(&auth, "eve", "right").unwrap_err();
        assert_eq!(denial, Denial::BadCredentials("unknown user"));
    }
}

#[test]
fn a_bad_line_is_located_but_not_quoted() {
    let changed = |from, to| SAMPLES.replacen(from, to, 1);
    for (text, expected) in [
        ("\nhunter2".into(), ":2: expected USER:HASH"),
        ("ada:hunter2".into(), ":1: expected a $6$"),
        ("ada:$7$101$hunter2$hunter2".into(), ":1: the salt"),
        (changed("==\n", "\n"), ":1: the hash"),
        (changed("ada", ""), ":1: a user name"),
        (changed("brook", "ada"), ":2: an earlier line"),
        (changed("$101$", "$0$"), ":1: the iteration count"),
        (changed("$101$", "$5000001$"), ":1: the iteration count"),
        (changed("m=64", "m=262145"), ":4: the Argon2 costs"),
        (changed("t=1", "t=17"), ":4: the Argon2 costs"),
    ] {
        let message = load_passwords(&text).err().unwrap().to_string();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_reload_ends_only_the_logins_whose_line_changed() {
    let ada = log_in(&load_passwords(SAMPLES).unwrap(), "ada", "ada password").unwrap();
    let admits = |text: &str| load_passwords(text).unwrap().still_admits(&ada);
    let others = without_user(SAMPLES, "ada").unwrap();
    assert!(admits(&without_user(&untidy(SAMPLES), "brook").unwrap()));
    assert!(!admits(&others));
    assert!(!admits(&(others + &account("ada", "new"))));
    assert!(!load_acl("").unwrap().still_admits(&ada));
}

#[test]
fn an_edit_leaves_other_lines_alone() {
    let text = "\u{feff}ada:1\r\n# ada:2\r\n\r\nadam:3 \r\n ada :4\r\nzoë:5";
    let rest = "# ada:2\r\n\r\nadam:3 \r\nzoë:5";
    assert_eq!(with_user(text, "ada", "new"), format!("ada:new\r\n{rest}"));
    assert_eq!(with_user(text, "bo", "new"), format!("{text}\r\nbo:new\r\n"));
    assert_eq!(without_user(text, "ada").unwrap(), rest);
    assert_eq!(without_user(text, "bo"), None);
}

#[test]
fn names_that_would_not_read_back_are_refused() {
    for name in ["", "a:b", "a\nb", "#a", " a", "a "] {
        assert!(check_user_name(name).is_err(), "{name:?} was accepted");
    }
}
