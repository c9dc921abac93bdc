//! Whom a group collects for. Under an ACL, a group that is not kept takes only what one of its
//! members may read, counting those that have left within `linger`.

mod reader;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use reader::ReaderRecord;
use reader::{Reader, Who};

use super::GroupName;
use crate::auth::{Account, Acl};
use crate::clock::Time;
use crate::collections::Map;
use crate::context::Context;
use crate::message::Publication;
use crate::queue::{AdmissionState, Saved};

/// With so many readers that have left, the next is remembered only by its user, and then not by
/// name at all. Either errs towards collecting.
const MAX_LEFT_CLIENTS: usize = 1 << 10;
const MAX_LEFT_USERS: usize = 1 << 16;
/// A sweep looks at every reader, so there is at most one in this time.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// A group's readers. It has one only while clients can be restricted, and it lives under the group's lock.
///
/// Every reader has a stored record, since a restart ends the sessions of most workers.
pub(super) struct Audience {
    context: Arc<Context>,
    name: GroupName,
    admission: Arc<AdmissionState>,
    acl: Arc<Acl>,
    readers: BTreeMap<Who, Reader>,
    /// The reader of each member, by the member's index.
    members: Map<usize, Who>,
    /// How many readers have no member.
    left: usize,
    /// Whether some reader may read all that the filter matches.
    is_open: bool,
    oldest_departure: Time,
    swept_at: Time,
    was_paused: bool,
    has_recovered_any: bool,
}

/// What the rest of the group means for its audience.
pub(super) struct Circumstances {
    pub is_kept: bool,
    pub is_paused: bool,
    pub is_lingering: bool,
    pub linger: Duration,
}

/// What a group or a session says to the front of a run.
pub struct Selection {
    pub is_wanted: bool,
    /// How many messages that holds for.
    pub count: usize,
    /// How often the ACL was asked.
    pub lookups: usize,
}

impl Selection {
    pub fn all(run: &[Publication<'_>]) -> Self {
        Self { is_wanted: true, count: run.len(), lookups: 0 }
    }

    /// Judges the first message, and as many of the next as fare the same within `max_lookups`.
    /// `judge` says whether a topic is wanted, and how many lookups that took.
    pub fn of(
        run: &[Publication<'_>],
        max_lookups: usize,
        judge: impl Fn(&[u8]) -> (bool, usize),
    ) -> Self {
        let (mut selection, mut last_topic) = (Self::all(run), None);
        for (index, topic) in run.iter().map(|it| it.content().topic()).enumerate() {
            if last_topic.replace(topic) == Some(topic) {
                continue;
            }
            let (is_wanted, lookups) = judge(topic);
            selection.lookups += lookups;
            if index == 0 {
                selection.is_wanted = is_wanted;
            } else if selection.is_wanted != is_wanted || selection.lookups > max_lookups {
                return Self { count: index, ..selection };
            }
        }
        selection
    }
}

impl Audience {
    /// `None` if no client can be restricted.
    pub fn new(
        context: &Arc<Context>,
        name: &GroupName,
        admission: &Arc<AdmissionState>,
    ) -> Option<Box<Self>> {
        let acl = context.acl.load_full().filter(|_| !name.is_internal())?;
        admission.set_selective(true);
        Some(Box::new(Self {
            context: context.clone(),
            name: name.clone(),
            admission: admission.clone(),
            acl,
            readers: BTreeMap::new(),
            members: Map::default(),
            left: 0,
            is_open: false,
            oldest_departure: Time::NEVER,
            swept_at: Time::ZERO,
            was_paused: false,
            has_recovered_any: false,
        }))
    }

    /// Takes up the ACL that is now in force, which may be the first or none.
    pub fn follow_acl(
        audience: &mut Option<Box<Self>>,
        (context, name, admission): (&Arc<Context>, &GroupName, &Arc<AdmissionState>),
        now: Time,
    ) {
        match (audience.as_mut(), context.acl.load_full()) {
            (Some(audience), Some(acl)) => audience.set_acl(acl, now),
            (Some(_), None) => audience.take().into_iter().for_each(|it| it.destroy()),
            (None, _) => {
                *audience = Self::new(context, name, admission);
                // Until now its members could read everything.
                audience.iter_mut().for_each(|it| it.note_departure(Who::Anyone, now));
            }
        }
    }

    fn set_acl(&mut self, acl: Arc<Acl>, now: Time) {
        if !Arc::ptr_eq(&acl, &self.acl) {
            for (who, reader) in &mut self.readers {
                reader.renew_rights(who, (&acl, &self.name), now);
            }
            self.acl = acl;
            self.recount();
        }
    }

    /// A member has joined, or may now be another user.
    pub fn set_member(&mut self, index: usize, account: &Account, now: Time) {
        let (user, client_id) = (account.user(), account.client_id());
        let permissions = account.permissions();
        let grant = permissions.as_ref().and_then(|permissions| permissions.grant());
        let mut who = if account.is_internal() || !self.acl.has_file() && grant.is_none() {
            Who::Anyone
        } else if self.acl.uses_client_id() || grant.is_some_and(|it| it.lines.uses_client_id()) {
            Who::client(user, client_id)
        } else {
            Who::User(user)
        };
        if let Some(grant) = grant {
            who = Who::Granted(who.into(), grant.clone());
        }
        if self.members.get(&index) != Some(&who) {
            self.remove_member(index, now);
            let reader = self.reader(who.clone(), now);
            let had_left = reader.has_left();
            reader.add_member();
            self.left -= usize::from(had_left);
            self.members.insert(index, who);
        }
    }

    pub fn remove_member(&mut self, index: usize, now: Time) {
        let Some(who) = self.members.remove(&index) else { return };
        let Some(reader) = self.readers.get_mut(&who) else { return };
        reader.remove_member(now);
        if !reader.has_left() {
            return;
        }
        (self.left, self.oldest_departure) = (self.left + 1, self.oldest_departure.min(now));
        let wider = match who.any_client() {
            _ if self.left > MAX_LEFT_USERS && who != Who::Anyone => Who::Anyone,
            Some(user) if self.left > MAX_LEFT_CLIENTS => user,
            _ => return,
        };
        // First, so that a crash finds at least one of the two records.
        self.note_departure(wider, now);
        if let Some(mut reader) = self.readers.remove(&who) {
            reader.discard_record(&self.context.store);
            self.left -= 1;
        }
    }

    fn note_departure(&mut self, who: Who, now: Time) {
        self.reader(who, now).linger_again(now);
        self.oldest_departure = self.oldest_departure.min(now);
    }

    /// A new one is stored, and has just left.
    fn reader(&mut self, who: Who, now: Time) -> &mut Reader {
        self.readers.entry(who).or_insert_with_key(|who| {
            let record = |backlog| ReaderRecord { backlog, who: who.clone() };
            let saved = self.admission.store_id().map(|id| record(id).save(&self.context.store));
            let reader = Reader::new(who, (&self.acl, &self.name), saved.unwrap_or_default(), now);
            self.left += 1;
            self.is_open |= reader.reads_everything();
            reader
        })
    }

    fn recount(&mut self) {
        let readers = || self.readers.values();
        self.left = readers().filter(|reader| reader.has_left()).count();
        self.is_open = readers().any(Reader::reads_everything);
        self.oldest_departure =
            readers().map(Reader::oldest_departure).min().unwrap_or(Time::NEVER);
    }

    /// Forgets those whose time is over, and tells publishers whether to call
    /// [`Audience::select`]. Returns when to call this again.
    #[inline]
    pub fn review(&mut self, group: Circumstances, now: Time) -> Time {
        if std::mem::replace(&mut self.was_paused, group.is_paused) && !group.is_paused {
            self.readers.values_mut().for_each(|reader| reader.linger_again(now));
        }
        // Such a group goes on collecting for those who have left, however long that lasts.
        let next_sweep = |audience: &Self| match group.is_paused || group.is_lingering {
            true => Time::NEVER,
            false => {
                (audience.oldest_departure + group.linger).max(audience.swept_at + SWEEP_INTERVAL)
            }
        };
        if next_sweep(self) <= now {
            self.sweep(group.linger, now);
        }
        self.admission.set_selective(!group.is_kept && !self.is_open);
        next_sweep(self)
    }

    #[cold]
    fn sweep(&mut self, linger: Duration, now: Time) {
        let is_gone = |_: &Who, reader: &mut Reader| !reader.expire(|since| since + linger <= now);
        for (_, mut reader) in self.readers.extract_if(.., is_gone) {
            reader.discard_record(&self.context.store);
        }
        self.swept_at = now;
        self.recount();
    }

    pub fn select(&self, run: &[Publication<'_>], max_lookups: usize) -> Selection {
        Selection::of(run, max_lookups, |topic| {
            let reader = self.readers.values().position(|reader| reader.may_read(topic));
            (reader.is_some(), reader.map_or(self.readers.len(), |passed| passed + 1))
        })
    }

    /// Takes `saved` and returns true, unless it knows the reader. That counts as leaving now.
    pub fn recover(&mut self, record: ReaderRecord, saved: &mut Saved, now: Time) -> bool {
        if self.readers.contains_key(&record.who) {
            return false;
        }
        let reader = Reader::new(&record.who, (&self.acl, &self.name), std::mem::take(saved), now);
        self.is_open |= reader.reads_everything();
        (self.left, self.oldest_departure, self.has_recovered_any) = (self.left + 1, now, true);
        self.readers.insert(record.who, reader);
        true
    }

    /// For a group that had workers. If none is on record, they worked without an ACL.
    pub fn end_recovery(&mut self, now: Time) {
        if !self.has_recovered_any {
            self.note_departure(Who::Anyone, now);
        }
    }

    pub fn destroy(mut self) {
        self.readers.values_mut().for_each(|reader| reader.discard_record(&self.context.store));
        self.admission.set_selective(false);
    }
}
