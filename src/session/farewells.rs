//! The last connections that have ended or were refused, so that an operator can ask why.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Counts, Ending, Env};
use crate::clock::Time;
use crate::collections::{Map, Seeded};
use crate::events::Cause;
use crate::trace::clip;

const CAPACITY: usize = 4096;

/// A departure or a refusal. Its texts are [clipped](clip).
#[derive(Debug)]
pub struct Farewell {
    pub time: Time,
    pub client_id: Option<Box<str>>,
    pub user: Option<Box<str>>,
    pub address: SocketAddr,
    pub cause: Cause,
    pub detail: Option<Box<str>>,
    /// Of a departure: when its connection began, and what passed over it.
    pub connection: Option<(Time, Counts)>,
    /// How many in all have had this client, user, host and cause.
    pub count: u64,
}

impl Farewell {
    pub fn refusal(
        (client_id, user): (Option<&str>, Option<&str>),
        address: SocketAddr,
        (cause, detail): (Cause, &str),
        time: Time,
    ) -> Self {
        let [client_id, user, detail] = [client_id, user, Some(detail)].map(keep);
        Self { time, client_id, user, address, cause, detail, connection: None, count: 1 }
    }

    pub(super) fn departure(ending: Ending, connection: (Time, Counts), env: &Env<'_>) -> Self {
        Self {
            time: env.now,
            client_id: keep(Some(env.client_id())),
            user: keep(env.account().user().as_deref()),
            address: env.account().address(),
            cause: ending.cause(),
            detail: keep(ending.detail()),
            connection: Some(connection),
            count: 1,
        }
    }

    pub fn is_of_client(&self, client_id: &str) -> bool {
        self.client_id.as_deref() == Some(clip(client_id))
    }

    /// The empty name stands for none.
    pub fn is_of_user(&self, user: &str) -> bool {
        self.user.as_deref().unwrap_or_default() == clip(user)
    }

    /// The same for a repeat.
    fn likeness(&self) -> u64 {
        let Self { client_id, user, address, cause, detail, .. } = self;
        Seeded::default().hash_one((client_id, user, address.ip(), cause, detail))
    }
}

fn keep(text: Option<&str>) -> Option<Box<str>> {
    text.filter(|text| !text.is_empty()).map(|text| clip(text).into())
}

/// A repeat takes the place of the one before, so a client that tries again and again pushes no
/// other out. Nothing is locked under its lock.
#[derive(Default)]
pub struct Farewells(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// Each with its likeness. Numbers rise.
    by_number: BTreeMap<u64, (u64, Arc<Farewell>)>,
    numbers: Map<u64, u64>,
    last_number: u64,
}

impl Farewells {
    pub fn add(&self, mut farewell: Farewell) {
        let (likeness, kept) = (farewell.likeness(), &mut *self.0.lock());
        kept.last_number += 1;
        let earlier = kept.numbers.insert(likeness, kept.last_number);
        if let Some((_, earlier)) = earlier.and_then(|number| kept.by_number.remove(&number)) {
            farewell.count += earlier.count;
        }
        kept.by_number.insert(kept.last_number, (likeness, farewell.into()));
        if kept.by_number.len() > CAPACITY
            && let Some((_, (oldest, _))) = kept.by_number.pop_first()
        {
            kept.numbers.remove(&oldest);
        }
    }

    /// Oldest first, with their numbers.
    pub fn all(&self) -> Vec<(u64, Arc<Farewell>)> {
        self.0.lock().by_number.iter().map(|(&number, (_, it))| (number, it.clone())).collect()
    }
}
