use std::task::Waker;

use super::*;

struct Gate {
    keeper: Gatekeeper,
    auth: Arc<Auth>,
    now: Time,
}

impl Gate {
    fn new() -> Self {
        let auth = load_passwords(&(account("ada", "right") + &account("bo", "right"))).unwrap();
        Self { keeper: Gatekeeper::new(), auth, now: NOW }
    }

    fn begin(&self, user: &str, password: &str, host: u8) -> PendingLogin {
        self.keeper.check(&self.auth, attempt(user, password, host), self.now)
    }

    /// Whether it got in, and whether it was made to wait.
    fn knock(&mut self, user: &str, password: &str, host: u8) -> (bool, bool) {
        let start = self.now;
        let result = finish(self.begin(user, password, host), &mut self.now);
        (result.is_ok(), self.now > start)
    }
}

const ADMITTED: (bool, bool) = (true, false);
const REFUSED: (bool, bool) = (false, false);
const REFUSED_LATE: (bool, bool) = (false, true);

#[test]
fn a_returning_client_needs_no_pool_thread_even_after_a_reload() {
    let (keeper, text) = (Gatekeeper::new(), account("ada", "right"));
    let begin = || keeper.check(&load_passwords(&text).unwrap(), attempt("ada", "right", 1), NOW);
    finish(begin(), &mut { NOW }).unwrap();
    let mut again = begin();
    assert_eq!(again.deadline(), NOW);
    assert!(matches!(again.poll(Waker::noop(), NOW), Poll::Ready(Ok(_))));
}

#[test]
fn a_remembered_login_admits_no_wrong_or_replaced_password() {
    let mut gate = Gate::new();
    assert_eq!(gate.knock("ada", "right", 1), ADMITTED);
    assert_eq!(gate.knock("ada", "wrong", 1), REFUSED);
    assert_eq!(gate.knock("ada", "wrong", 2), REFUSED);
    gate.auth = load_passwords(&account("ada", "new")).unwrap();
    assert_eq!(gate.knock("ada", "right", 1), REFUSED);
    assert_eq!(gate.knock("ada", "new", 1), ADMITTED);
}

#[test]
fn failures_for_one_user_delay_only_refusals() {
    let mut gate = Gate::new();
    (1..=5).for_each(|host| assert_eq!(gate.knock("ada", "wrong", host), REFUSED));
    assert_eq!(gate.knock("ada", "wrong", 6), REFUSED_LATE);
    assert_eq!(gate.knock("ada", "right", 7), ADMITTED);
}

#[test]
fn failures_from_one_address_delay_only_refusals() {
    let mut gate = Gate::new();
    (1..=5).for_each(|user| assert_eq!(gate.knock(&user.to_string(), "wrong", 1), REFUSED));
    assert_eq!(gate.knock("ada", "right", 1), ADMITTED);
    assert_eq!(gate.knock("bo", "wrong", 1), REFUSED_LATE);
    assert_eq!(gate.knock("bo", "wrong", 2), REFUSED);
}

#[test]
fn hanging_up_early_does_not_speed_up_guessing() {
    let mut gate = Gate::new();
    assert_eq!(gate.knock("ada", "right", 1), ADMITTED);
    (0..6).for_each(|_| drop(gate.begin("ada", "wrong", 1)));
    assert_eq!(gate.knock("bo", "right", 1), ADMITTED);
    assert_eq!(gate.knock("ada", "right", 2), ADMITTED);
    assert_eq!(gate.knock("ada", "right", 1), (true, true));
    assert_eq!(gate.knock("ada", "right", 1), ADMITTED);
}

#[test]
fn a_burst_of_guesses_takes_turns() {
    let mut gate = Gate::new();
    let burst: Vec<_> = (0..100).map(|_| gate.begin("ada", "wrong", 1)).collect();
    burst.into_iter().for_each(|login| assert!(finish(login, &mut gate.now).is_err()));
    assert!(gate.now > NOW.after_seconds(200));
}

#[test]
fn ten_thousand_devices_behind_one_address_all_get_in() {
    let mut gate = Gate::new();
    let hash = account("", "right");
    let text: String = (0..10_000).map(|device| format!("{device}{hash}")).collect();
    gate.auth = load_passwords(&text).unwrap();
    let fleet: Vec<_> = (0..10_000).map(|id| gate.begin(&id.to_string(), "right", 1)).collect();
    assert!(fleet.into_iter().all(|login| finish(login, &mut gate.now).is_ok()));
    assert_eq!(gate.now, NOW);
}

#[test]
fn stopping_leaves_no_login_unanswered_and_no_snapshot_held() {
    let gate = Gate::new();
    let logins: Vec<_> = (0..200).map(|host| gate.begin("ada", "right", host)).collect();
    drop(gate.keeper);
    for mut login in logins {
        assert!(matches!(login.poll(Waker::noop(), NOW), Poll::Ready(Ok(_) | Err(Denial::Busy))));
    }
    assert_eq!(Arc::strong_count(&gate.auth), 1);
}
