//! Which of a group's jobs a request is for, and reading through those.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::sync::Arc;

use serde::Deserialize;

use super::messages::once_committed;
use super::paging::{holds_text, refuse_empty};
use crate::admin::error::ApiError;
use crate::group::{Group, Listing};
use crate::queue::{Entry, JobId, Snapshot};

/// One that gives both is for the jobs that match both.
#[derive(Clone, Deserialize)]
pub struct Choice {
    id: Option<Ids>,
    search: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Ids(HashSet<JobId>);

impl TryFrom<String> for Ids {
    type Error = &'static str;

    fn try_from(list: String) -> Result<Self, Self::Error> {
        let parse = |id: &str| u64::from_str_radix(id, 16).ok().filter(|_| id.len() == 16);
        let ids: Option<_> = list.split(',').map(|id| parse(id).map(JobId)).collect();
        ids.map(Self).ok_or("a job's id is 16 hexadecimal digits, and commas separate several")
    }
}

impl Choice {
    pub fn id_count(&self) -> Option<usize> {
        self.id.as_ref().map(|Ids(ids)| ids.len())
    }

    pub fn is_of(&self, job: &Entry) -> bool {
        let is_named = |Ids(ids): &Ids| job.id().is_some_and(|id| ids.contains(&id));
        let is_found = |text: &String| {
            let reason = job.options.dead_letter().map(|info| info.reason.as_bytes());
            let places = [job.content().topic(), job.content().payload()];
            places.into_iter().chain(reason).any(|place| holds_text(place, text))
        };
        self.id.as_ref().is_none_or(is_named) && self.search.as_ref().is_none_or(is_found)
    }

    /// For a change.
    pub fn is_of_all(&self) -> Result<bool, ApiError> {
        refuse_empty(self.search.as_deref())?;
        Ok(self.search.is_none() && self.id.is_none())
    }

    /// Of the jobs that are in `listing` now.
    pub fn among(self, group: Arc<Group>, listing: Listing) -> ChosenJobs {
        let parts = group.snapshot(listing, 0, usize::MAX).into();
        ChosenJobs {
            left: self.id_count().unwrap_or(usize::MAX),
            choice: self,
            group,
            listing,
            parts,
        }
    }
}

/// The chosen jobs of one moment, some at a time. Reading them blocks on the disk.
#[derive(Clone)]
pub struct ChosenJobs {
    group: Arc<Group>,
    listing: Listing,
    choice: Choice,
    parts: VecDeque<Snapshot>,
    /// No more than this many can still be found.
    left: usize,
}

impl ChosenJobs {
    pub fn are_in(&self, group: &Arc<Group>, listing: Listing) -> bool {
        Arc::ptr_eq(&self.group, group) && self.listing == listing
    }

    pub fn count(&self) -> Result<u64, ApiError> {
        if self.choice.is_of_all()? {
            return Ok(self.parts.iter().map(|part| part.count() as u64).sum());
        }
        let (mut unread, mut count) = (self.clone(), 0);
        while let Some(jobs) = unread.next_page()? {
            count += jobs.len() as u64;
        }
        Ok(count)
    }

    /// It is never empty.
    pub fn next_page(&mut self) -> io::Result<Option<Vec<Entry>>> {
        while self.left > 0
            && let Some(part) = self.parts.front_mut()
        {
            let Some(mut jobs) = once_committed(|| part.next_page())? else {
                self.parts.pop_front();
                continue;
            };
            jobs.retain(|job| self.choice.is_of(job));
            self.left = self.left.saturating_sub(jobs.len());
            if !jobs.is_empty() {
                return Ok(Some(jobs));
            }
        }
        Ok(None)
    }
}
