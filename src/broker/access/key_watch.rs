//! Keeps the keys from `jwks_url` fresh, and drops the clients whose key is withdrawn.

use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::auth::Errand;
use crate::broker::Broker;
use crate::clock::Time;
use crate::timer::{Timer, TimerTask};

const INTERVAL: Duration = Duration::from_secs(1);

/// Its timer runs only while there is such a URL.
pub struct KeyWatch {
    broker: Weak<Broker>,
    state: parking_lot::Mutex<(Timer, Option<Errand<()>>)>,
}

impl KeyWatch {
    pub fn new(broker: Weak<Broker>) -> Arc<Self> {
        Arc::new(Self { broker, state: Default::default() })
    }
}

impl TimerTask for KeyWatch {
    fn on_timer(&self, now: Time) {
        let Some(broker) = self.broker.upgrade() else { return };
        let ((timer, errand), timers) = (&mut *self.state.lock(), &broker.context.timers);
        timers.cancel(timer);
        let Some(keys) = broker.services.auth().remote_keys().cloned() else { return };
        if errand.as_mut().is_none_or(Errand::is_over) && keys.is_due() {
            let weak = self.broker.clone();
            *errand = Some(broker.gatekeeper.ask(move || {
                if let Some(broker) = keys.refresh().then(|| weak.upgrade()).flatten() {
                    broker.reconfigure_sessions(broker.now());
                }
            }));
        }
        timers.schedule(timer, now + INTERVAL, &Arc::downgrade(&broker.key_watch));
    }
}
