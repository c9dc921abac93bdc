//! Whether a client is finishing its deliveries.

use crate::clock::Time;

/// A client keeps up for about two seconds after each delivery that it finishes.
#[derive(Default)]
pub(super) struct Pace {
    stage: Stage,
    /// The `tick` of its latest.
    finished_at: u16,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    NoneFinished,
    /// An acknowledgement does not know the time, so `update` notes it.
    JustFinished,
    KeepingUp,
    Quiet,
}

/// About a second. It wraps.
fn tick(now: Time) -> u16 {
    (now.0 >> 20) as u16
}

impl Pace {
    #[inline]
    pub fn note_finished(&mut self) {
        self.stage = Stage::JustFinished;
    }

    #[inline]
    pub fn update(&mut self, now: Time) {
        match self.stage {
            Stage::JustFinished => (self.stage, self.finished_at) = (Stage::KeepingUp, tick(now)),
            // Another thread's `now` may be a tick behind.
            Stage::KeepingUp if tick(now).wrapping_sub(self.finished_at).wrapping_add(1) > 2 => {
                self.stage = Stage::Quiet;
            }
            _ => {}
        }
    }

    #[inline]
    pub fn is_keeping_up(&self) -> bool {
        matches!(self.stage, Stage::JustFinished | Stage::KeepingUp)
    }

    pub fn has_finished_any(&self) -> bool {
        self.stage != Stage::NoneFinished
    }
}
