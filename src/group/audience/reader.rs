//! One user or client that a group collects for, and its stored record.

use std::sync::Arc;

use crate::auth::{Acl, AclLines, AclScope, Grant, Permissions};
use crate::clock::Time;
use crate::group::GroupName;
use crate::protocol::{self, Violation, put_binary};
use crate::queue::{Saved, StateKind};
use crate::store::{QueueId, Store};

/// Through how many reloads a reader keeps what it could read before them.
const MAX_FORMER_RIGHTS: usize = 4;
/// Each group keeps and stores its readers' ids, so a longer one is cut just past this.
const MAX_CLIENT_ID_BYTES: usize = 256;

/// Whom to look up in the ACL. A `user` of `None` is anonymous.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Who {
    /// An internal or unrestricted client, or members that are not known by name. It may read everything.
    Anyone,
    /// Under any client id.
    User(Option<Arc<str>>),
    /// An id that is longer than `MAX_CLIENT_ID_BYTES` stands for all that start with it.
    Client(Option<Arc<str>>, Arc<str>),
    /// A user or a client with lines of its own. They are kept here, as they may go with its session.
    Granted(Box<Who>, Grant),
}

impl Who {
    pub fn client(user: Option<Arc<str>>, client_id: &Arc<str>) -> Self {
        let cut = (MAX_CLIENT_ID_BYTES + 1..client_id.len()).find_map(|end| client_id.get(..end));
        Self::Client(user, cut.map_or_else(|| client_id.clone(), Arc::from))
    }

    /// Its user under any client id, if it is one client.
    pub fn any_client(&self) -> Option<Self> {
        match self {
            Self::Client(user, _) => Some(Self::User(user.clone())),
            Self::Granted(who, grant) => {
                Some(Self::Granted(who.any_client()?.into(), grant.clone()))
            }
            Self::Anyone | Self::User(_) => None,
        }
    }

    /// Its user, its client id and its grant. `None` for anyone.
    fn parts(&self) -> Option<(Option<&str>, Option<&str>, Option<&Grant>)> {
        match self {
            Self::Anyone => None,
            Self::User(user) => Some((user.as_deref(), None, None)),
            Self::Client(user, client_id) => Some((user.as_deref(), Some(client_id), None)),
            Self::Granted(who, grant) => who.parts().map(|(user, id, _)| (user, id, Some(grant))),
        }
    }
}

/// How much of a group's filter someone may read.
enum Rights {
    Nothing,
    Some(Permissions),
    Everything,
}

impl Rights {
    fn of(who: &Who, acl: &Acl, group: &GroupName) -> Self {
        let permissions = who.parts().and_then(|(user, client_id, grant)| match client_id {
            Some(id) if id.len() <= MAX_CLIENT_ID_BYTES => {
                acl.permissions(user, id, grant.cloned())
            }
            start => acl.permissions_of_any_client(user, start.unwrap_or_default(), grant.cloned()),
        });
        let Some(permissions) = permissions else { return Self::Everything };
        match permissions.read_scope(&group.filter) {
            _ if !permissions.may_join(&group.share_name) => Self::Nothing,
            AclScope::Nothing => Self::Nothing,
            AclScope::Some => Self::Some(permissions),
            AclScope::Everything => Self::Everything,
        }
    }
}

/// One user or client whose right to read decides what the group collects. It outlasts its members
/// by `linger`.
pub(super) struct Reader {
    /// How many of the group's members it stands for.
    members: usize,
    left_at: Time,
    rights: Rights,
    /// With the time of the reload that replaced each. To lose a right counts as leaving, so a
    /// mistake in the ACL that is put right within `linger` costs no job.
    former_rights: Vec<(Rights, Time)>,
    saved: Saved,
}

impl Reader {
    /// It has just left.
    pub fn new(who: &Who, (acl, group): (&Acl, &GroupName), saved: Saved, now: Time) -> Self {
        let rights = Rights::of(who, acl, group);
        Self { members: 0, left_at: now, rights, former_rights: Vec::new(), saved }
    }

    pub fn has_left(&self) -> bool {
        self.members == 0
    }

    pub fn add_member(&mut self) {
        self.members += 1;
    }

    pub fn remove_member(&mut self, now: Time) {
        (self.members, self.left_at) = (self.members - 1, now);
    }

    pub fn linger_again(&mut self, now: Time) {
        self.left_at = now;
    }

    pub fn renew_rights(&mut self, who: &Who, (acl, group): (&Acl, &GroupName), now: Time) {
        let old = std::mem::replace(&mut self.rights, Rights::of(who, acl, group));
        if !matches!((&old, &self.rights), (Rights::Nothing, _) | (_, Rights::Everything)) {
            self.former_rights.insert(0, (old, now));
            self.former_rights.truncate(MAX_FORMER_RIGHTS);
        }
    }

    fn all_rights(&self) -> impl Iterator<Item = &Rights> {
        [&self.rights].into_iter().chain(self.former_rights.iter().map(|(rights, _)| rights))
    }

    pub fn reads_everything(&self) -> bool {
        self.all_rights().any(|rights| matches!(rights, Rights::Everything))
    }

    pub fn may_read(&self, topic: &[u8]) -> bool {
        self.all_rights().any(|rights| match rights {
            Rights::Nothing => false,
            Rights::Some(permissions) => permissions.may_read(topic),
            Rights::Everything => true,
        })
    }

    /// When it left or lost a right, whichever was first.
    pub fn oldest_departure(&self) -> Time {
        let left_at = if self.has_left() { self.left_at } else { Time::NEVER };
        self.former_rights.last().map_or(left_at, |&(_, lost_at)| lost_at.min(left_at))
    }

    /// Drops the rights whose time `is_over`. Returns whether the reader itself stays.
    pub fn expire(&mut self, is_over: impl Fn(Time) -> bool) -> bool {
        self.former_rights.retain(|&(_, lost_at)| !is_over(lost_at));
        !(self.has_left() && is_over(self.left_at))
    }

    pub fn discard_record(&mut self, store: &Store) {
        self.saved.discard(&mut store.journal());
    }
}

/// A reader's entry among the stored state. docs/storage.md describes it.
pub struct ReaderRecord {
    /// The backlog of its group.
    pub backlog: QueueId,
    pub(super) who: Who,
}

const ANYONE: u8 = 0;
const USER: u8 = 1;
const CLIENT: u8 = 2;

impl ReaderRecord {
    pub(super) fn save(&self, store: &Store) -> Saved {
        let (kind, user, client_id, grant) = match self.who.parts() {
            None => (ANYONE, None, "", None),
            Some((user, None, grant)) => (USER, user, "", grant),
            Some((user, Some(client_id), grant)) => (CLIENT, user, client_id, grant),
        };
        let (mut record, mut saved) = (self.backlog.0.to_be_bytes().to_vec(), Saved::default());
        record.push(kind);
        put_binary(&mut record, user.unwrap_or_default().as_bytes());
        put_binary(&mut record, client_id.as_bytes());
        if let Some(Grant { lines, is_of_login }) = grant {
            record.push((*is_of_login).into());
            put_binary(&mut record, lines.text().as_bytes());
        }
        saved.replace(StateKind::Reader, &record, &mut store.journal());
        saved
    }

    pub fn decode(record: &[u8]) -> Result<Self, Violation> {
        let mut fields = protocol::Reader::new(record);
        let (backlog, kind) = (QueueId(fields.u64()?), fields.u8()?);
        let user = Some(fields.any_string()?).filter(|user| !user.is_empty()).map(Arc::from);
        let client_id = fields.string()?;
        let mut who = match kind {
            ANYONE => Who::Anyone,
            USER => Who::User(user),
            CLIENT => Who::Client(user, client_id.into()),
            _ => return Err(Violation::malformed("the kind of a group's reader is unknown")),
        };
        if !fields.is_empty() {
            let (is_of_login, lines) =
                (fields.u8()? != 0, AclLines::from_stored(fields.any_string()?));
            who = Who::Granted(who.into(), Grant { lines, is_of_login });
        }
        Ok(Self { backlog, who })
    }
}
