//! A standby's way to whichever node leads: the links of each network thread.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::cluster::Directory;
use crate::net::host::Host;
use crate::net::link::{CLIENTS_PER_LINK, Channel, Dialer, Uplink};

/// A thread whose links have less room than this gets another.
const SPARE_ROOM: usize = CLIENTS_PER_LINK / 8;
/// The pause after a failed attempt doubles from the first of these to the second.
const RETRY_PAUSE: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));
/// For the operator's commands, while no node leads.
const ADMIN_PATIENCE: Duration = Duration::from_secs(5);

/// It outlasts changes of role, and has links while a `Carrier` keeps them.
pub(crate) struct Route {
    dialer: Dialer,
    directory: watch::Receiver<Directory>,
    state: watch::Sender<State>,
    room_is_short: Notify,
}

#[derive(Default)]
struct State {
    /// By thread. A client uses a link of its own thread, so that its bytes wake no other.
    links: Vec<Vec<Uplink>>,
    /// There has been no leader for so long that clients no longer wait for one.
    has_given_up: bool,
    /// Why the last attempt to link has failed.
    trouble: Option<String>,
}

impl State {
    fn is_linked(&self) -> bool {
        !self.links.is_empty() && self.links.iter().all(|links| !links.is_empty())
    }

    fn trouble(&self) -> &str {
        self.trouble.as_deref().unwrap_or("no node leads")
    }

    fn link_with_room(&self, thread: usize) -> Option<&Uplink> {
        self.links.get(thread)?.iter().find(|link| link.room() > 0)
    }

    fn room(&self, thread: usize) -> usize {
        self.links.get(thread).into_iter().flatten().map(Uplink::room).sum()
    }
}

#[derive(Clone, PartialEq)]
struct Leader {
    node: String,
    address: String,
}

impl Route {
    pub fn new(dialer: Dialer, directory: watch::Receiver<Directory>) -> Arc<Self> {
        let (state, room_is_short) = Default::default();
        Arc::new(Self { dialer, directory, state, room_is_short })
    }

    /// Whether clients are carried now.
    pub fn is_ready(&self) -> bool {
        self.state.borrow().is_linked()
    }

    /// It waits also once clients are refused, since this node may be about to lead.
    pub async fn open_admin(&self) -> io::Result<Channel> {
        let deadline = Instant::now() + ADMIN_PATIENCE;
        loop {
            _ = timeout_at(deadline, self.until(|state| state.link_with_room(0).is_some())).await;
            match self.link(0, Duration::ZERO).await?.open_admin().await {
                Ok(channel) => return Ok(channel),
                // Nothing has been asked yet, so the next leader will do as well.
                Err(_) if Instant::now() < deadline => sleep(RETRY_PAUSE.0).await,
                Err(cause) => return Err(io::Error::other(format!("its link failed: {cause}"))),
            }
        }
    }

    /// One with room for a client of `thread`.
    pub(super) async fn link(&self, thread: usize, patience: Duration) -> io::Result<Uplink> {
        if self.state.borrow().room(thread) < SPARE_ROOM {
            self.room_is_short.notify_waiters();
        }
        let is_decided = |it: &State| it.has_given_up || it.link_with_room(thread).is_some();
        _ = timeout(patience, self.until(is_decided)).await;
        let state = self.state.borrow();
        state.link_with_room(thread).cloned().ok_or_else(|| io::Error::other(state.trouble()))
    }

    pub(super) fn report_refusal(&self, address: SocketAddr, cause: &str) {
        if let Some(link) = self.state.borrow().link_with_room(0).cloned() {
            let cause = cause.to_owned();
            tokio::spawn(async move { link.report_refusal(address, cause).await });
        }
    }

    /// While a leader is expected, new clients are left in the kernel's queue. From there this node
    /// takes them also if it turns out to be the one.
    pub(super) async fn until_expecting_a_leader_is(&self, wanted: bool) {
        self.until(|state| wanted != (state.is_linked() || state.has_given_up)).await;
    }

    /// Refuses the clients that are waiting for a link.
    pub(super) fn give_up(&self) {
        self.state.send_modify(|state| state.has_given_up = true);
    }

    /// Keeps each of the `threads` linked, until the tasks are aborted. That cuts the links.
    pub(super) fn keep(self: &Arc<Self>, host: Arc<dyn Host>, threads: &[Handle]) -> JoinSet<()> {
        self.state
            .send_replace(State { links: vec![Vec::new(); threads.len()], ..State::default() });
        let mut tasks = JoinSet::new();
        for (thread, runtime) in threads.iter().enumerate() {
            tasks.spawn_on(
                Keeper { route: self.clone(), host: host.clone(), thread }.run(),
                runtime,
            );
        }
        let route = self.clone();
        tasks.spawn_on(async move { route.limit_waiting(&*host).await }, &threads[0]);
        tasks
    }

    async fn limit_waiting(&self, host: &dyn Host) {
        loop {
            let patience = host.config().limits.connect_timeout;
            if timeout(patience, self.until(State::is_linked)).await.is_err() {
                self.give_up();
                let cause = self.state.borrow().trouble().to_owned();
                tracing::warn!(cause, "refusing clients until a leader can be reached");
                self.until(State::is_linked).await;
            }
            self.state.send_modify(|state| (state.has_given_up, state.trouble) = (false, None));
            tracing::info!("carrying clients to the leader");
            self.until(|state| !state.is_linked()).await;
        }
    }

    fn forget(&self, thread: usize, is_meant: impl Fn(&Uplink) -> bool) {
        self.state.send_modify(|state| state.links[thread].retain(|link| !is_meant(link)));
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        _ = self.state.subscribe().wait_for(holds).await;
    }

    /// Waits until a node other than `last` leads. That no leader is heard of changes nothing: this
    /// node may only have lost NATS, and a leader that has lost the lead ends its links itself.
    async fn next_leader(&self, last: Option<&Leader>) -> Leader {
        let mut directory = self.directory.clone();
        loop {
            let Directory { leader, addresses } = directory.borrow_and_update().clone();
            let leader = leader
                .filter(|node| node != self.dialer.node())
                .and_then(|node| Some(Leader { address: addresses.get(&node)?.clone(), node }));
            match leader {
                Some(leader) if Some(&leader) != last => return leader,
                _ if directory.changed().await.is_ok() => {}
                _ => std::future::pending().await,
            }
        }
    }
}

/// Keeps one thread's links.
struct Keeper {
    route: Arc<Route>,
    host: Arc<dyn Host>,
    thread: usize,
}

impl Keeper {
    async fn run(self) {
        let mut leader = self.route.next_leader(None).await;
        loop {
            leader = tokio::select! {
                next = self.route.next_leader(Some(&leader)) => next,
                () = self.stay_linked(&leader) => return,
            };
            self.route.forget(self.thread, |_| true);
        }
    }

    /// It never ends. Dropping it cuts the links.
    async fn stay_linked(&self, leader: &Leader) {
        let (mut upkeep, mut pause) = (JoinSet::new(), RETRY_PAUSE.0);
        let mut changes = self.route.state.subscribe();
        loop {
            let room_is_short = self.route.room_is_short.notified();
            if changes.borrow_and_update().room(self.thread) >= SPARE_ROOM {
                tokio::select! {
                    () = room_is_short => {}
                    _ = changes.changed() => {}
                    Some(_) = upkeep.join_next() => {}
                }
                continue;
            }
            match self.add_link(leader, &mut upkeep).await {
                Ok(()) => pause = RETRY_PAUSE.0,
                Err(cause) => {
                    self.note_trouble(leader, &cause);
                    sleep(pause).await;
                    pause = RETRY_PAUSE.1.min(pause * 2);
                }
            }
        }
    }

    async fn add_link(&self, leader: &Leader, tasks: &mut JoinSet<()>) -> io::Result<()> {
        if leader.address.is_empty() {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it has no cluster.bind"));
        }
        let host = Some(self.host.clone());
        let (link, upkeep) = self.route.dialer.dial_for(&leader.address, host).await?;
        self.route.state.send_modify(|state| state.links[self.thread].push(link.clone()));
        let (route, thread, node) = (self.route.clone(), self.thread, leader.node.clone());
        tasks.spawn(async move {
            let forget = move || route.forget(thread, |other| other.is_same(&link));
            if let Err(cause) = upkeep.run(forget).await {
                tracing::warn!(node, %cause, "lost the link to the leader");
            }
        });
        Ok(())
    }

    /// A leader that does not answer is no news, as that is how each failover begins.
    fn note_trouble(&self, Leader { node, address }: &Leader, cause: &io::Error) {
        let trouble = format!("cannot link to node {node} at {address:?}: {cause}");
        let is_refusal =
            matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::PermissionDenied);
        self.route.state.send_if_modified(|state| {
            if state.trouble.replace(trouble.clone()).as_ref() != Some(&trouble) && is_refusal {
                tracing::warn!("{trouble}");
            }
            false
        });
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.route.forget(self.thread, |_| true);
    }
}
