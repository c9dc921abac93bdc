//! Progress on standard error: one line that changes on a terminal, and elsewhere one a second.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

/// Takes its line off the terminal when it is dropped.
pub struct Progress {
    subject: String,
    is_terminal: bool,
    /// The step and its percentage, and when they were shown.
    shown: Option<(&'static str, u64, Instant)>,
}

impl Progress {
    /// A line reads `STEP SUBJECT: 40%`.
    pub fn of(subject: impl Into<String>) -> Self {
        Self { subject: subject.into(), is_terminal: io::stderr().is_terminal(), shown: None }
    }

    pub fn show(&mut self, step: &'static str, done: u64, all: u64) {
        let percent = (done * 100).checked_div(all).unwrap_or(100);
        if let Some((_, earlier, at)) = self.shown.filter(|shown| shown.0 == step) {
            let is_due = || self.is_terminal || at.elapsed() >= Duration::from_secs(1);
            if percent == earlier || percent < 100 && !is_due() {
                return;
            }
        }
        self.clear();
        self.shown = Some((step, percent, Instant::now()));
        let end = if self.is_terminal { "" } else { "\n" };
        _ = write!(io::stderr(), "{step} {}: {percent}%{end}", self.subject);
    }

    fn clear(&self) {
        if self.is_terminal && self.shown.is_some() {
            _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
