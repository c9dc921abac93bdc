//! What has happened to each message, as far as clients can tell.

#[derive(Default)]
pub struct Job {
    pub topic: String,
    pub qos: u8,
    pub can_expire: bool,
    /// Whether the group was collecting when it was published.
    pub is_for_group: bool,
    /// Its publisher has been told that the broker has it.
    pub is_accepted: bool,
    /// A member answered for it before it timed out.
    pub is_answered: bool,
    /// It has been seen among the dead letters.
    pub was_dead: bool,
    /// It was answered, but the power failed or it was replayed, so it may come again.
    pub may_repeat: bool,
    /// The member's session that got it at QoS 2.
    pub bound_to: Option<usize>,
}

/// By the number in the payload.
#[derive(Default)]
pub struct Ledger {
    pub jobs: Vec<Job>,
    pub sessions_begun: usize,
}

impl Ledger {
    /// The messages before `number` on its topic that were accepted and cannot have expired.
    pub fn predecessors(&self, number: usize) -> impl Iterator<Item = (usize, &Job)> {
        let earlier = self.jobs[..number].iter().enumerate();
        earlier.filter(move |(_, job)| job.is_owed() && job.topic == self.jobs[number].topic)
    }
}

impl Job {
    pub fn is_owed(&self) -> bool {
        self.is_accepted && !self.can_expire
    }
}
