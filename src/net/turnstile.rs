//! Keeps a storm of TLS handshakes from taking a whole thread.
//!
//! A thread looks at its sockets and timers only after hundreds of polls, and a signature may take
//! milliseconds. Connected clients would wait for seconds, and a link between nodes would fall silent.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use tokio::task::yield_now;

/// After so much work, the thread looks at its sockets.
const SLICE: Duration = Duration::from_millis(5);

thread_local! {
    /// Holds the time spent since the last look.
    static TURNSTILE: Arc<Mutex<Duration>> = Arc::default();
}

/// Runs `work`, whose first poll is costly. Only that waits its turn, so what has begun ends first.
pub(super) async fn pass<T>(work: impl Future<Output = T>) -> T {
    let mut spent = TURNSTILE.with(Arc::clone).lock_owned().await;
    if *spent >= SLICE {
        yield_now().await;
        *spent = Duration::ZERO;
    }
    let (mut work, start) = (pin!(work), Instant::now());
    let first = poll_fn(|task| Poll::Ready(work.as_mut().poll(task))).await;
    *spent += start.elapsed();
    drop(spent);
    match first {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => work.await,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use super::*;

    /// A task that yields runs again when its thread looks for ready sockets, as a bystander's would.
    #[tokio::test]
    async fn a_thread_looks_at_its_sockets_after_each_slice_of_a_storm() {
        let done = Arc::new(AtomicU32::new(0));
        for done in vec![done.clone(); 100] {
            tokio::spawn(pass(async move {
                std::thread::sleep(SLICE / 2);
                done.fetch_add(1, Relaxed)
            }));
        }
        let bystander = async move {
            while let before @ ..100 = done.load(Relaxed) {
                yield_now().await;
                assert!(done.load(Relaxed) - before <= 4);
            }
        };
        tokio::spawn(bystander).await.unwrap();
    }
}
