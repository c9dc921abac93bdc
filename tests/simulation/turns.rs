//! Long work is done in turns, between which other clients are served.

use std::sync::{Arc, mpsc};
use std::task::{Wake, Waker};

use divvy_mqtt::broker::Broker;

use crate::support::*;

/// Finds out, when a member is dealt a job, whether a publisher could get at the subscriptions.
struct Bystander(Arc<Broker>, mpsc::Sender<bool>);

impl Wake for Bystander {
    fn wake(self: Arc<Self>) {
        let (broker, (done, outcome)) = (self.0.clone(), mpsc::channel());
        std::thread::spawn(move || done.send(broker.router.has_subscribers()));
        self.1.send(outcome.recv_timeout(seconds(10)).is_ok()).unwrap();
    }
}

#[test]
fn a_group_deals_only_once_the_subscriptions_are_unlocked() {
    let settings = |prefetch| format!("[group_defaults]\nstrategy = 'hash'\nprefetch = {prefetch}");
    let mut world = World::new(&settings(1));
    let mut worker = world.worker(&Connect::new("worker"));
    world.publish(numbered("jobs/a", 0..10));
    let (sender, outcomes) = mpsc::channel();
    worker.watch(&Waker::from(Arc::new(Bystander(world.broker.clone(), sender))));
    world.reload(&settings(5));
    assert_eq!(outcomes.try_recv(), Ok(true));
}
