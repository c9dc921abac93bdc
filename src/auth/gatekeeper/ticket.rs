//! A login on its way to be checked, and the answer on its way back.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;

use super::login::{Login, Verdict};
use super::pool::Job;
use crate::clock::Time;

pub struct Ticket {
    pub login: Arc<Login>,
    pub issued_at: Time,
    pub has_turn: bool,
    /// The delay that it earned, if it is already on record as a failure.
    pub penalty: Option<Duration>,
    pub mailbox: Mutex<Mailbox>,
}

#[derive(Default)]
pub struct Mailbox {
    answer: Option<Answer>,
    waker: Option<Waker>,
}

pub enum Answer {
    Judged(Verdict),
    /// Attempts like it failed while it was queued. Otherwise a burst would outrun the throttle.
    WaitForTurn,
}

impl Ticket {
    /// The answer, or else `waker` is woken when there is one.
    pub fn collect(&self, waker: &Waker) -> Option<Answer> {
        let mut mailbox = self.mailbox.lock();
        mailbox.waker = Some(waker.clone());
        mailbox.answer.take()
    }

    fn send(&self, answer: Answer) {
        let mut mailbox = self.mailbox.lock();
        mailbox.answer = Some(answer);
        let waker = mailbox.waker.take();
        drop(mailbox);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl Job for Ticket {
    fn run(&self) {
        if !self.has_turn && self.penalty.is_none() && self.login.needs_turn() {
            return self.send(Answer::WaitForTurn);
        }
        let result = self.login.verify(self.issued_at);
        self.send(Answer::Judged(match self.penalty {
            Some(delay) => Verdict { result, delay },
            None => self.login.record(result, self.issued_at),
        }));
    }

    fn abandon(&self) {
        self.send(Answer::Judged(Verdict::BUSY));
    }
}
