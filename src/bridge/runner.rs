//! The thread of one bridge, which makes a new link whenever the last one ends.

use std::cell::RefCell;
use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::{runtime, task, time};

use super::memo::Memo;
use super::retained::EarlierRetained;
use super::splice::{Splice, SpliceError};
use super::status::Status;
use super::suspect::Suspect;
use super::{BridgeReport, LinkState, Plan, local};
use crate::broker::Broker;
use crate::client::{Backoff, ClientError, Connection};
use crate::config::Bridge;
use crate::connection::InternalClient;
use crate::protocol::request::ConnectOptions;
use crate::protocol::{QoS, Reason, Version};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(30));
/// A link that ends sooner counts as a failed attempt, as when two bridges share a client id.
const STEADY_AFTER: Duration = Duration::from_secs(10);

/// Dropping it ends the link and the thread.
pub(super) struct Runner {
    shared: Arc<Shared>,
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    broker: Arc<Broker>,
    settings: Arc<Bridge>,
    plan: Mutex<Plan>,
    status: Status,
}

impl Runner {
    pub fn start(broker: Arc<Broker>, plan: Plan) -> Self {
        let (settings, now) = (plan.settings.clone(), broker.now());
        let subscriptions = local::subscriptions(&settings);
        let is_wanted = |text: &str| subscriptions.iter().any(|(wanted, _)| wanted == text);
        InternalClient::new(&broker, &settings.name).keep_subscriptions(is_wanted);

        let mut memo = Memo::load(&broker, &settings.name);
        memo.change(|notes| {
            notes.subscriptions.extend(settings.incoming.iter().map(|it| it.subscription.clone()));
        });
        let retained =
            EarlierRetained::new(&broker, &settings, memo.notes().queued_filters.clone());
        let status = Status::new(&settings, now);
        let shared = Arc::new(Shared { broker, settings, plan: Mutex::new(plan), status });
        let (stop, stopped) = oneshot::channel();
        let thread = shared.clone().spawn(memo, retained, stopped);
        let thread = thread.inspect_err(|error| shared.status.disconnected(error, now)).ok();
        Self { shared, stop: Some(stop), thread }
    }

    /// Whether `plan` needs no new link.
    pub fn follows(&self, plan: &Plan) -> bool {
        self.thread.is_some() && self.shared.settings == plan.settings
    }

    pub fn plan(&self) -> Plan {
        self.shared.plan.lock().clone()
    }

    /// The password and certificates of `plan` are for the next link.
    pub fn renew_credentials(&self, plan: Plan) {
        *self.shared.plan.lock() = plan;
    }

    pub fn report(&self) -> BridgeReport {
        self.shared.status.report()
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.stop.take();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    fn spawn(
        self: Arc<Self>,
        memo: Memo,
        retained: EarlierRetained,
        stopped: oneshot::Receiver<()>,
    ) -> io::Result<JoinHandle<()>> {
        thread::Builder::new().name("bridge".into()).spawn(move || {
            let runtime = match runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime,
                Err(error) => return self.status.disconnected(error, self.broker.now()),
            };
            let memo = RefCell::new(memo);
            let work = async {
                tokio::join!(self.queue_retained(retained, &memo), self.keep_linking(&memo))
            };
            runtime.block_on(async {
                tokio::select! {
                    _ = stopped => {}
                    _ = work => {}
                }
            });
            // A name lookup cannot be cancelled, and must not hold up a reload.
            runtime.shutdown_background();
        })
    }

    async fn queue_retained(&self, retained: EarlierRetained, memo: &RefCell<Memo>) {
        retained.queue(&self.broker).await;
        let filters = self.settings.queued_rules().map(|rule| rule.pattern.clone());
        memo.borrow_mut().change(|notes| notes.queued_filters = filters.collect());
    }

    async fn keep_linking(&self, memo: &RefCell<Memo>) {
        Memo::stored(&self.broker).await;
        let made_up_id = || memo.borrow().notes().client_id.clone();
        let client_id = self.settings.client_id.clone().unwrap_or_else(made_up_id);
        let (mut backoff, mut suspect) = (BACKOFF, Suspect::default());
        loop {
            let Err(cause) = self.link(&client_id, &mut suspect, memo).await;
            let (BridgeReport { state, since, .. }, now) =
                (self.status.report(), self.broker.now());
            if state == LinkState::Connected && since + STEADY_AFTER <= now {
                backoff.reset();
            }
            self.status.disconnected(cause, now);
            time::sleep(backoff.next_pause()).await;
        }
    }

    async fn link(
        &self,
        client_id: &str,
        suspect: &mut Suspect,
        memo: &RefCell<Memo>,
    ) -> Result<Infallible, SpliceError> {
        let remote = self.connect(client_id).await?;
        let mut splice = Splice::new(&self.broker, &self.settings, &self.status, suspect, remote);
        splice.subscribe(&memo.borrow().notes().subscriptions);
        while !splice.is_subscribed() {
            step(&mut splice).await?;
        }
        let filters = self.settings.incoming.iter().map(|rule| rule.subscription.clone());
        memo.borrow_mut().change(|notes| notes.subscriptions = filters.collect());
        self.status.connected(self.broker.now());
        loop {
            step(&mut splice).await?;
        }
    }

    async fn connect(&self, client_id: &str) -> Result<Connection, ClientError> {
        let (settings, plan) = (&self.settings, self.plan.lock().clone());
        let limits = self.broker.context.config().limits.clone();
        let mut options = ConnectOptions {
            is_bridge: settings.version != Version::V5 && !settings.incoming.is_empty(),
            clean_start: self.needs_clean_start(),
            keep_alive_seconds: settings.keep_alive.as_secs() as u16,
            user_name: settings.username.as_deref(),
            password: plan.password.as_deref(),
            session_expiry_seconds: settings.session_expiry.as_secs() as u32,
            receive_maximum: limits.receive_maximum,
            max_packet_size: limits.max_packet_size,
            ..ConnectOptions::new(settings.version, client_id)
        };
        // In MQTT 3 a session that starts clean is not kept, so it can only clear the way.
        if options.clean_start
            && settings.version != Version::V5
            && !settings.session_expiry.is_zero()
        {
            plan.dialer
                .connect(&ConnectOptions { is_bridge: false, ..options.clone() })
                .await?
                .close()
                .await?;
            options.clean_start = false;
        }
        match plan.dialer.connect(&options).await {
            Err(error) if options.is_bridge && may_be_unknown_level(&error) => {
                plan.dialer.connect(&ConnectOptions { is_bridge: false, ..options }).await
            }
            connected => connected,
        }
    }

    /// A new local session reuses packet ids, and at QoS 2 an old remote one would take the new
    /// messages for those that it has.
    fn needs_clean_start(&self) -> bool {
        let Bridge { name, outgoing, session_expiry, .. } = &*self.settings;
        session_expiry.is_zero()
            || outgoing.iter().any(|rule| rule.qos == QoS::ExactlyOnce)
                && !InternalClient::new(&self.broker, name).has_session()
    }
}

async fn step(splice: &mut Splice<'_>) -> Result<(), SpliceError> {
    poll_fn(|task| splice.poll_step(task)).await?;
    task::yield_now().await;
    Ok(())
}

/// Brokers that do not know a bridge's protocol level either say so or hang up.
fn may_be_unknown_level(error: &ClientError) -> bool {
    match error {
        ClientError::Refused(verdict) => verdict.code == Reason::UnsupportedVersion as u8,
        ClientError::Io(error) => error.kind() == io::ErrorKind::ConnectionReset,
        error => matches!(error, ClientError::Closed),
    }
}
