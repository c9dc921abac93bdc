//! Mosquitto's password file: a `USER:HASH` line for each user.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::Arc;

use super::file::{self, AuthError, BYTE_ORDER_MARK};
use super::hash::Hash;
use super::identity::{Identity, Proof};
use crate::clock::WallTime;
use crate::collections::{Map, Seeded};

#[derive(Default)]
pub struct Passwords {
    accounts: Vec<Account>,
    positions: Map<Arc<str>, usize>,
}

#[derive(Clone)]
pub struct Account {
    pub user: Arc<str>,
    pub hash: Arc<Hash>,
}

impl Account {
    pub fn identity(&self) -> Identity {
        let proof = Proof::Password(self.hash.clone());
        Identity { user: self.user.clone(), expires_at: WallTime::NEVER, proof }
    }
}

impl Passwords {
    pub fn load(file: &Path) -> Result<Self, AuthError> {
        let mut passwords = Self::default();
        file::for_each_statement(file, |statement| passwords.add(statement))?;
        Ok(passwords)
    }

    fn add(&mut self, statement: &str) -> Result<(), &'static str> {
        let (user, hash) = split_account(statement).ok_or("expected USER:HASH")?;
        check_user_name(user)?;
        let account = Account { user: user.into(), hash: Hash::parse(hash)?.into() };
        if self.positions.insert(account.user.clone(), self.accounts.len()).is_some() {
            return Err("an earlier line has the same user");
        }
        self.accounts.push(account);
        Ok(())
    }

    pub fn user_count(&self) -> usize {
        self.accounts.len()
    }

    pub fn account(&self, user: &str) -> Option<&Account> {
        self.positions.get(user).map(|&position| &self.accounts[position])
    }

    pub fn users(&self) -> impl Iterator<Item = &str> {
        self.accounts.iter().map(|account| &*account.user)
    }

    /// The account whose hashing time an unknown name borrows. A name keeps its stand-in, so even
    /// in a file of mixed costs it is timed like some real user.
    pub fn stand_in(&self, user: &str) -> Option<&Account> {
        let pick = Seeded::default().hash_one(user) as usize;
        self.accounts.get(pick.checked_rem(self.accounts.len())?)
    }
}

fn split_account(statement: &str) -> Option<(&str, &str)> {
    statement.split_once(':').map(|(user, hash)| (user.trim_ascii(), hash.trim_ascii()))
}

/// Refuses a name that would not be read back from a password file.
pub fn check_user_name(user: &str) -> Result<(), &'static str> {
    if user.contains(':') || user.contains(char::is_control) {
        Err("a user name may not hold a colon or a control character")
    } else if file::statement(user) != Some(user) {
        Err("a user name may not be empty, start with #, or start or end with a space")
    } else {
        Ok(())
    }
}

/// The text of a password file with `user`'s line replaced, or else added at the end.
pub fn with_user(text: &str, user: &str, hash: &str) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let line = format!("{user}:{hash}{newline}");
    replace_lines(text, user, &line).unwrap_or_else(|| {
        let is_unfinished = !file::trim(text).is_empty() && !text.ends_with('\n');
        [text, if is_unfinished { newline } else { "" }, &line].concat()
    })
}

/// The text of a password file without `user`. `None` if there is no such user.
pub fn without_user(text: &str, user: &str) -> Option<String> {
    replace_lines(text, user, "")
}

/// Puts `replacement` in place of the user's first line, and drops any further ones.
fn replace_lines(text: &str, user: &str, replacement: &str) -> Option<String> {
    let mut replacement = Some(replacement);
    let lines = text.trim_start_matches(BYTE_ORDER_MARK).split_inclusive('\n');
    let edited = lines.map(|line| match file::statement(line).and_then(split_account) {
        Some((name, _)) if name == user => replacement.take().unwrap_or_default(),
        _ => line,
    });
    let edited: String = edited.collect();
    replacement.is_none().then_some(edited)
}
