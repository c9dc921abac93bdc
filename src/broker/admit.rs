//! Finding the session for a CONNECT.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use super::Broker;
use crate::auth::Identity;
use crate::clock::Time;
use crate::config::BRIDGE_CLIENT_PREFIX;
use crate::protocol::{Connect, Reason, Version, Violation};
use crate::session::{Origin, Session, Stage, check_depth};

impl Broker {
    /// Returns the session and the connection's epoch in it. No `identity` is anonymous.
    pub(crate) fn admit(
        &self,
        origin: &Origin,
        connect: &Connect<'_>,
        identity: Option<Identity>,
        now: Time,
    ) -> Result<(Arc<Session>, u32), Violation> {
        if let Some(will) = &connect.will {
            check_depth(will.topic, &self.context.config().limits)?;
        }
        if connect.client_id.starts_with(BRIDGE_CLIENT_PREFIX) && !origin.is_bridge() {
            let detail = "client ids that start with $bridge/ are reserved";
            return Err(Violation::new(Reason::ClientIdInvalid, detail));
        }
        let assigned_id = match (connect.client_id, connect.peer.version, connect.clean_start) {
            ("", Version::V5, _) | ("", Version::V311, true) => Some(unguessable_client_id()),
            ("", ..) => {
                return Err(Violation::new(Reason::ClientIdInvalid, "the client id is empty"));
            }
            _ => None,
        };
        let (mut has_ended_stored, mut has_storage) = (false, false);
        loop {
            let session = self
                .sessions
                .get_or_create(assigned_id.as_deref().unwrap_or(connect.client_id), &self.services);
            let epoch = session.with(&self.services, now, |turn| {
                let allowed = turn.check_access(connect, identity.as_ref(), origin);
                let allowed = allowed.and_then(|()| turn.check_room(connect, has_storage));
                allowed.inspect_err(|_| turn.end_if_new())?;
                // The old session may end now, and then it is too late for a full store to refuse.
                has_storage = true;
                has_ended_stored |= turn.is_persistent();
                turn.make_way(connect.clean_start);
                let is_open = turn.state.stage != Stage::Ended;
                Ok(is_open
                    .then(|| turn.attach(connect, identity.clone(), origin, has_ended_stored)))
            })?;
            if let Some(epoch) = epoch {
                return Ok((session, epoch));
            }
        }
    }
}

/// Whoever knows a client's id can take over its session.
fn unguessable_client_id() -> String {
    let secret = RandomState::new();
    format!("divvy-{:016x}{:016x}", secret.hash_one(0), secret.hash_one(1))
}
