mod acl;
mod acl_model;
mod gatekeeper;
mod passwords;
mod tokens;

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::task::{Poll, Wake};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::*;
use crate::clock::{Time, WallTime};

/// 1000 seconds into 1970.
const NOW: Time = Time(1_000_000_000);

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/auth").join(name)
}

fn file_holding(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

/// As an editor on Windows and a careless hand might leave it.
fn untidy(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', " \t\r\n\r\n  # a note\r\n "))
}

fn load_acl(text: &str) -> Result<Auth, AuthError> {
    let file = file_holding(text);
    Auth::load(&config::Auth { acl_file: Some(file.path().into()), ..Default::default() })
}

fn load_passwords(text: &str) -> Result<Arc<Auth>, AuthError> {
    let file = file_holding(text);
    let settings = config::Auth { password_file: Some(file.path().into()), ..Default::default() };
    Auth::load(&settings).map(Arc::new)
}

fn account(user: &str, password: &str) -> String {
    with_user("", user, &Hash::encode(password.as_bytes(), NonZeroU32::MIN).unwrap())
}

fn attempt(user: &str, password: &str, host: u8) -> Attempt {
    Attempt {
        client_id: "id".into(),
        certificate_name: None,
        sent_at: WallTime(NOW.0),
        user: Some(user.into()),
        password: password.into(),
        address: [192, 0, 2, host].into(),
    }
}

struct Bell(Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// Drives a login to its end, jumping the clock to each deadline.
fn finish(mut login: PendingLogin, now: &mut Time) -> Result<Identity, Denial> {
    let (bell, rung) = mpsc::channel();
    let waker = Arc::new(Bell(bell)).into();
    loop {
        match (login.poll(&waker, *now), login.deadline()) {
            (Poll::Ready(result), _) => return result,
            (Poll::Pending, Time::NEVER) => rung.recv_timeout(Duration::from_secs(60)).unwrap(),
            (Poll::Pending, deadline) => *now = deadline,
        }
    }
}

fn log_in(auth: &Arc<Auth>, user: &str, password: &str) -> Result<Identity, Denial> {
    finish(Gatekeeper::new().check(auth, attempt(user, password, 1), NOW), &mut { NOW })
}

#[test]
fn without_files_there_are_no_logins_and_no_rules() {
    let auth = Arc::new(Auth::load(&config::Auth::default()).unwrap());
    assert!(!auth.has_logins());
    assert!(auth.permissions(None, "id").is_none());
    assert!(auth.still_admits(&Identity::from_certificate("ada")));
    assert!(log_in(&auth, "ada", "anything").is_err());
}

#[test]
fn a_missing_file_is_named() {
    let settings = config::Auth { acl_file: Some(sample("absent")), ..Default::default() };
    assert!(Auth::load(&settings).err().unwrap().to_string().contains("auth/absent: "));
}

#[test]
fn a_byte_that_is_not_utf_8_gets_its_line_number() {
    let file = file_holding("");
    std::fs::write(&file, b"user a\r\n\ntopic k\xFCche\n").unwrap();
    let settings = config::Auth { acl_file: Some(file.path().into()), ..Default::default() };
    assert!(matches!(Auth::load(&settings), Err(AuthError::Invalid { line: 3, .. })));
}
