//! What one client is owed: its backlog, the deliveries in flight, and the bytes to write.
//!
//! An outbox lasts as long as its session. Publishers' threads fill it; the connection takes from it.

mod answers;
mod attachment;
mod in_flight;
mod link;
mod output;
mod resend;
mod run;
mod send;
mod waiters;

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

pub use answers::{Finished, Outcome};
use in_flight::InFlight;
pub use in_flight::{Awaiting, Delivery};
pub use link::fits;
use link::{Link, OutgoingPublish};
pub use output::Output;
use parking_lot::{Mutex, MutexGuard};
pub use run::{Encodings, Run};
pub use waiters::Need;
use waiters::Waiters;

use crate::auth::{Account, Permissions};
use crate::budget::Charge;
use crate::clock::Time;
use crate::context::Context;
use crate::message::Content;
use crate::metrics::Counter;
use crate::queue::{self, AdmissionState, Limit, Queue};
use crate::timer::{Timer, TimerTask};

/// Where a delivery came from: one of the session's group memberships, or its own backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source(pub u32);

impl Source {
    pub const OWN: Self = Self(u32::MAX);
}

pub struct Outbox {
    pub client_id: Arc<str>,
    pub account: Account,
    pub admission: Arc<AdmissionState>,
    state: Mutex<State>,
}

pub struct State {
    context: Arc<Context>,
    outbox: Weak<Outbox>,
    link: Option<Link>,
    /// Counts connections, so that one that was taken over can tell.
    epoch: u32,
    handover: Option<Box<Handover>>,
    in_flight: InFlight,
    /// Whether the store has been told, since the start, which packet ids are in use.
    has_leased_packet_ids: bool,
    resends_left: u32,
    /// Messages for the session's plain subscriptions.
    pub backlog: Queue,
    waiters: Option<Box<Waiters>>,
    /// `None` without an ACL. Whatever has waited is checked as it is sent.
    permissions: Option<Arc<Permissions>>,
    /// Whether some subscription matches topics that the client may not read.
    needs_acl_filter: bool,
    has_reported_overflow: bool,
    timer: Timer,
    charge: Charge,
}

/// What is left over when one connection gives way to another.
#[derive(Default)]
struct Handover {
    /// The last bytes for connections that have lost the session and not yet noticed, by epoch.
    farewells: Vec<(u32, Box<Output>)>,
    /// Packet ids still to be sent again on this connection, the next one last.
    resends: Vec<u16>,
}

/// The locked state. Letting go of it wakes the connection, once for all that was added.
pub struct Locked<'a> {
    state: MutexGuard<'a, State>,
    client_id: &'a str,
    now: Time,
}

impl Outbox {
    pub fn new(context: Arc<Context>, client_id: Arc<str>) -> Arc<Self> {
        let backlog = Queue::new(context.clone(), backlog_limit(&context));
        Arc::new_cyclic(|outbox| Self {
            account: Account::new(client_id.clone()),
            client_id,
            admission: backlog.admission().clone(),
            state: Mutex::new(State {
                context,
                outbox: outbox.clone(),
                link: None,
                epoch: 0,
                handover: None,
                in_flight: InFlight::new(),
                has_leased_packet_ids: false,
                resends_left: 0,
                backlog,
                waiters: None,
                permissions: None,
                needs_acl_filter: false,
                has_reported_overflow: false,
                timer: Timer::default(),
                charge: Charge::default(),
            }),
        })
    }

    #[inline]
    pub fn lock(&self, now: Time) -> Locked<'_> {
        Locked { state: self.state.lock(), client_id: &self.client_id, now }
    }
}

fn backlog_limit(context: &Context) -> Limit {
    let sessions = &context.config().sessions;
    let max_bytes =
        sessions.max_backlog.unwrap_or((context.store.steady_max_size() / 4).min(1 << 30));
    Limit { max_bytes, overflow: sessions.overflow }
}

impl TimerTask for Outbox {
    fn on_timer(&self, now: Time) {
        queue::page_in(&self.state, |state| &mut state.backlog, now);
        self.fill_stubs(now);
        let state = &mut *self.lock(now);
        state.context.timers.cancel(&mut state.timer);
        state.backlog.expire(now);
        // The connection sends what was read, between its other sources.
        if let Some(link) = &mut state.link {
            link.wake();
        }
    }
}

impl State {
    pub fn set_permissions(
        &mut self,
        permissions: Option<Arc<Permissions>>,
        needs_acl_filter: bool,
    ) {
        (self.permissions, self.needs_acl_filter) = (permissions, needs_acl_filter);
    }

    #[inline]
    fn may_read(&self, content: Content<'_>) -> bool {
        self.permissions.as_ref().is_none_or(|permissions| permissions.may_read(content.topic()))
    }

    /// Takes up what the configuration now says.
    pub fn reconfigure(&mut self) {
        self.backlog.set_limit(backlog_limit(&self.context));
    }

    /// Whether nothing is waiting for room.
    #[inline]
    pub fn is_caught_up(&self) -> bool {
        self.resends_left == 0 && self.waiters.is_none() && self.backlog.is_empty()
    }

    /// Whether the session has overflowed and has since delivered all that it held.
    pub fn is_spent(&self) -> bool {
        self.backlog.admission().is_closed()
            && self.backlog.is_empty()
            && self.in_flight.count() == 0
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.context.output_memory.set(&mut self.charge, 0);
        self.context.timers.cancel(&mut self.timer);
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        let state = &mut *self.state;
        if state.backlog.is_over_limit() {
            // The default limit rises when the disk gains room.
            state.backlog.set_limit(backlog_limit(&state.context));
        }
        let due = state.backlog.settle(self.now);
        state.context.timers.schedule(&mut state.timer, due, &state.outbox);
        let memory = state.in_flight.bytes() + state.link.as_ref().map_or(0, Link::memory);
        state.context.output_memory.set(&mut state.charge, memory);
        if let Some(link) = &mut state.link {
            link.wake_for_news();
        }
        if state.backlog.admission().is_closed() && !state.has_reported_overflow {
            state.has_reported_overflow = true;
            report_overflow(&state.context, self.client_id);
        }
    }
}

#[cold]
fn report_overflow(context: &Context, client: &str) {
    context.metrics.add(Counter::SessionsOverflowed, 1);
    tracing::warn!(
        client,
        "the session is past sessions.max_backlog: it collects no more, and ends once it has \
         delivered what it holds"
    );
}
