//! Slow work for the pools that is not a login.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::pool::{Job, Pool};

/// Dropping it cancels the work, unless that has begun.
pub struct Errand<T> {
    _job: Arc<Task>,
    outcome: oneshot::Receiver<T>,
}

struct Task(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl<T: Send + 'static> Errand<T> {
    /// All errands take turns with the logins as if they came from one address.
    pub(super) fn start(pool: &Arc<Pool>, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, outcome) = oneshot::channel();
        let job = Arc::new(Task(Mutex::new(Some(Box::new(move || _ = sender.send(work()))))));
        let source = IpAddr::from(Ipv4Addr::UNSPECIFIED).into();
        if !pool.submit(source, Arc::<Task>::downgrade(&job)) {
            job.abandon();
        }
        Self { _job: job, outcome }
    }

    pub fn is_over(&mut self) -> bool {
        !matches!(self.outcome.try_recv(), Err(oneshot::error::TryRecvError::Empty))
    }

    /// `None` if the pool was full, or has stopped.
    pub async fn outcome(mut self) -> Option<T> {
        (&mut self.outcome).await.ok()
    }
}

impl Job for Task {
    fn run(&self) {
        let work = self.0.lock().take();
        work.into_iter().for_each(|work| work());
    }

    fn abandon(&self) {
        self.0.lock().take();
    }
}
