//! Which of a member's deliveries it has passed, and which it is to blame for when they time out.

/// Numbers one member's deliveries. The member has *passed* a delivery once it has answered that
/// one or a later one. Numbers wrap.
#[derive(Default)]
pub(super) struct DeliveryOrder {
    /// The numbers of the newest delivery, and of the newest one that it has answered.
    last_sent: u32,
    last_answered: u32,
    /// While it is overdue: `last_sent` when a job was last blamed. Deliveries up to there were
    /// stuck behind that job.
    excused_up_to: Option<u32>,
}

impl DeliveryOrder {
    /// Returns the number of the new delivery.
    #[inline]
    pub fn add(&mut self) -> u32 {
        self.last_sent = self.last_sent.wrapping_add(1);
        self.last_sent
    }

    pub fn last_sent(&self) -> u32 {
        self.last_sent
    }

    /// How many deliveries came after this one.
    #[inline]
    fn age(&self, number: u32) -> u32 {
        self.last_sent.wrapping_sub(number)
    }

    #[inline]
    pub fn not_passed(&self) -> u32 {
        self.age(self.last_answered)
    }

    fn has_passed(&self, number: u32) -> bool {
        self.age(number) >= self.not_passed()
    }

    /// Returns whether that is the newest delivery that it has answered.
    #[inline]
    pub fn note_answer(&mut self, number: u32) -> bool {
        let is_newest = !self.has_passed(number);
        if is_newest {
            self.last_answered = number;
        }
        is_newest
    }

    /// Whether the delivery that timed out is what the member was stuck on, or one that it skipped.
    pub fn blame(&mut self, number: u32) -> bool {
        if self.excused_up_to.is_some_and(|excused| self.age(number) >= self.age(excused)) {
            return self.has_passed(number);
        }
        if !self.has_passed(number) {
            self.excused_up_to = Some(self.last_sent);
        }
        true
    }

    /// Whether the member was found stuck on a delivery, and may still be.
    #[inline]
    pub fn is_overdue(&self) -> bool {
        self.excused_up_to.is_some()
    }

    #[inline]
    pub fn clear_overdue(&mut self) {
        self.excused_up_to = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipped_jobs_and_the_one_a_member_is_stuck_on_are_blamed_but_not_those_behind_it() {
        for start in [0, u32::MAX - 2] {
            let mut order =
                DeliveryOrder { last_sent: start, last_answered: start, excused_up_to: None };
            let [skipped, answered, stuck, behind] = [(); 4].map(|()| order.add());
            assert!(order.note_answer(answered));
            assert!(order.blame(skipped) && !order.is_overdue());
            assert!(order.blame(stuck) && order.is_overdue());
            assert!(!order.blame(behind));
            let later = order.add();
            assert!(order.blame(later));
        }
    }
}
