//! The API's tokens on a standby, which has no broker to keep them.

use std::io;
use std::sync::{Arc, Weak};

use super::tokens::digest_of;
use super::{ACCESS_QUEUE, ADMIN_TOKEN, AdminToken};
use crate::store::Store;

/// Reads each entry of a store once, since the tokens are among up to a million users.
#[derive(Default)]
pub struct FollowedTokens {
    store: Weak<Store>,
    next_seq: u64,
    tokens: Vec<AdminToken>,
}

impl FollowedTokens {
    /// It may read the disk.
    pub fn find(&mut self, store: &Arc<Store>, secret: &str) -> io::Result<Option<AdminToken>> {
        if self.store.as_ptr() != Arc::as_ptr(store) {
            *self = Self { store: Arc::downgrade(store), ..Self::default() };
        }
        let (unread, mut added) = (store.live_from(ACCESS_QUEUE, self.next_seq), Vec::new());
        if let Some(last) = unread.ranges().next_back() {
            store.read_all(ACCESS_QUEUE, &unread, |seq, note, record| {
                if note == [ADMIN_TOKEN] {
                    added.extend(AdminToken::decode(seq, record));
                }
            })?;
            self.tokens.append(&mut added);
            self.next_seq = last.end;
        }
        self.tokens.retain(|token| store.is_live(ACCESS_QUEUE, token.seq()));
        let digest = digest_of(secret);
        Ok(self.tokens.iter().find(|token| token.has_digest(&digest)).cloned())
    }
}
