//! Keeping a task from running until its thread has looked for other ready sockets.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};

/// Has the task polled again, but only after the thread has looked for other ready sockets.
pub(super) fn give_way(task: &mut Context<'_>) {
    _ = pin!(tokio::task::yield_now()).poll(task);
}

/// To yield is not enough. A task that has output is woken at once all the same, and a thread that
/// always has a task to run looks at its sockets only after hundreds of polls.
pub(super) struct Pause {
    is_over: AtomicBool,
    task: Waker,
}

impl Pause {
    /// The task is woken when it is over.
    pub fn begin(task: &Context<'_>) -> Arc<Self> {
        let pause = Arc::new(Self { is_over: false.into(), task: task.waker().clone() });
        let waker = Waker::from(pause.clone());
        give_way(&mut Context::from_waker(&waker));
        pause
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(SeqCst)
    }
}

impl Wake for Pause {
    fn wake(self: Arc<Self>) {
        self.is_over.store(true, SeqCst);
        self.task.wake_by_ref();
    }
}
