//! How much QoS 0 a queue may keep for a consumer that is behind.

use std::time::Duration;

use super::head::Head;
use super::{AdmissionState, Consumers, ENTRY_OVERHEAD};
use crate::clock::Time;
use crate::context::{Context, SCARCE_BUFFER};

/// A consumer that takes nothing while a message waits this long has stalled.
const STALLED_AFTER: Duration = Duration::from_secs(2);

/// A consumer that stalls while memory is short is *cut*: it loses most of what waits for it, and
/// may keep little until it has caught up. That is how the others keep their allowance.
#[derive(Default)]
pub(super) struct Qos0Allowance {
    is_cut: bool,
    /// Since the last look for a stall.
    has_moved: bool,
    loss: Loss,
}

/// Losses are reported once, until the consumer has caught up.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Loss {
    #[default]
    None,
    AtOwnLimit,
    InShortage,
    Reported,
}

impl Qos0Allowance {
    #[inline]
    pub fn note_pop(&mut self) {
        self.has_moved = true;
    }

    fn bytes(&self, context: &Context) -> usize {
        let usual = context.config().limits.max_qos0_backlog;
        context.buffer_limit(if self.is_cut { usual.min(SCARCE_BUFFER) } else { usual })
    }

    /// Whether a new message has to be dropped, once publishers no longer wait.
    pub fn turns_away(&mut self, head: &Head, context: &Context) -> bool {
        let is_over = head.qos0_memory() > self.bytes(context);
        if is_over && self.loss == Loss::None {
            let is_own = head.qos0_memory() > context.config().limits.max_qos0_backlog;
            self.loss = if is_own { Loss::AtOwnLimit } else { Loss::InShortage };
        }
        is_over
    }

    /// Tells publishers whether to wait for the consumer.
    #[inline]
    pub fn weigh(&mut self, head: &Head, admission: &AdmissionState, context: &Context, now: Time) {
        let (waiting, mut allowance) = (head.qos0_memory(), 0);
        if waiting > 0 {
            allowance = self.bytes(context);
        } else if self.is_cut || self.loss == Loss::Reported {
            (self.is_cut, self.loss) = (false, Loss::None);
        }
        let is_worth_waiting_for = admission.consumers() != Consumers::Absent && !self.is_cut;
        admission.weigh_qos0(waiting, allowance, is_worth_waiting_for, now);
    }

    /// Whether a timer has to look for a stall, or report a loss.
    #[inline]
    pub fn needs_watching(&self, head: &Head) -> bool {
        self.can_be_cut(head) || matches!(self.loss, Loss::AtOwnLimit | Loss::InShortage)
    }

    #[inline]
    fn can_be_cut(&self, head: &Head) -> bool {
        head.qos0_memory() > SCARCE_BUFFER && !self.is_cut
    }

    /// If the consumer is cut now, the index in the head from which to drop QoS 0 entries.
    pub fn cut_if_stalled(&mut self, head: &Head, context: &Context, now: Time) -> Option<usize> {
        let oldest = head.entries().front()?.content().envelope().received_at();
        let has_stalled = !std::mem::take(&mut self.has_moved) && oldest + STALLED_AFTER <= now;
        if !has_stalled || !self.can_be_cut(head) || !context.is_output_short() {
            return None;
        }
        // Some stay, so that it is clear when the consumer has caught up.
        let mut memory = 0;
        let start = head.entries().iter().position(|entry| {
            let is_beyond = memory > SCARCE_BUFFER;
            memory += if entry.is_qos0() { entry.size() + ENTRY_OVERHEAD } else { 0 };
            is_beyond
        });
        // The rest follow the tail.
        let start = start.or((memory < head.qos0_memory()).then_some(head.entries().len()))?;
        (self.is_cut, self.loss) = (true, Loss::InShortage);
        Some(start)
    }

    /// The setting that messages have been lost to, if that is yet to be reported.
    pub fn take_loss(&mut self) -> Option<&'static str> {
        let setting = match self.loss {
            Loss::None | Loss::Reported => return None,
            Loss::AtOwnLimit => "limits.max_qos0_backlog",
            Loss::InShortage => "limits.max_buffer_memory",
        };
        self.loss = Loss::Reported;
        Some(setting)
    }
}
