//! What a client subscribes to, and keeping its outbox full from those sources.

mod memberships;
mod packets;
mod pending_tasks;
mod request;
mod scans;
mod subscriptions;

use std::sync::Arc;

use memberships::Memberships;
use packets::{Subscribing, Unsubscribing};
use pending_tasks::{PendingTask, PendingTasks, Teardown};
use request::{Refused, Request, Resolved};
use scans::RetainedScans;
use subscriptions::{Subscription, Subscriptions};

use super::record::{self, SubscriptionRecord};
use super::{Env, WorkBudget};
use crate::auth::{AclScope, Permissions};
use crate::group::{Group, GroupName};
use crate::outbox::{self, Finished, Outcome, Source};
use crate::protocol::reply::Peer;
use crate::protocol::{
    Frame, RetainHandling, Subscribe, SubscriptionOptions, Unsubscribe, Violation,
};
use crate::queue::{self, Entry, Saved};
use crate::router::RetainedScan;
use crate::topic::Filter;

/// The subscribing half of a session.
///
/// Every plain subscription is in the router, every shared one has a membership, and in a
/// persistent session each has a stored record. Publishers put messages straight into the outbox
/// while it has room. What had to wait is moved from here: the session's own backlog and its groups
/// take turns, so that neither starves the other.
///
/// What takes longer the more subscriptions there are is only added to its [`PendingTasks`], and
/// the caller follows that with [`Outbound::do_pending_tasks`].
#[derive(Default)]
pub(super) struct Outbound {
    subscriptions: Subscriptions,
    memberships: Memberships,
    scans: RetainedScans,
    pending_tasks: PendingTasks,
}

impl Outbound {
    pub fn subscriptions(&self) -> &Subscriptions {
        &self.subscriptions
    }

    #[inline]
    pub fn has_pending_tasks(&self) -> bool {
        !self.pending_tasks.is_empty()
    }

    /// Goes on until none is left or the budget is spent. An error is the client's.
    pub fn do_pending_tasks(&mut self, env: &Env<'_>) -> Result<(), Violation> {
        while !env.budget.is_spent()
            && let Some(task) = self.pending_tasks.pop_front()
        {
            if let Some(rest) = self.advance(task, env)? {
                self.pending_tasks.push_front(rest);
            }
        }
        Ok(())
    }

    /// Returns what is left to do.
    fn advance(
        &mut self,
        mut task: PendingTask,
        env: &Env<'_>,
    ) -> Result<Option<PendingTask>, Violation> {
        let is_done =
            match task {
                PendingTask::Subscribe(packet) => return packet.advance(self, env).map(Some),
                PendingTask::Unsubscribe(packet) => return packet.advance(self, env),
                PendingTask::Start { ref mut joined, peer } => self.start(joined, peer, env),
                PendingTask::Renew { ref mut done, ref mut needs_acl_filter } => {
                    self.renew(done, needs_acl_filter, env)
                }
                PendingTask::GoOnline { ref mut next, peer } => {
                    self.memberships.go_online(next, peer, env)
                }
                PendingTask::GoOffline { ref mut next, is_blameless } => self
                    .memberships
                    .go_offline(next, |has_worked| is_blameless[usize::from(has_worked)], env),
                PendingTask::Report { ref mut finished, ref mut done } => {
                    *done += self.report_some(&mut finished[*done..], env);
                    *done == finished.len()
                }
                PendingTask::End(ref mut teardown) => self.tear_down(teardown, env),
            };
        Ok((!is_done).then_some(task))
    }

    pub fn begin_subscribe(
        &mut self,
        frame: Frame<'_>,
        packet: Subscribe<'_>,
        peer: Peer,
        env: &Env<'_>,
    ) -> Result<(), Violation> {
        self.pending_tasks
            .push_back(PendingTask::Subscribe(Subscribing::new(frame, packet, peer, env)?));
        Ok(())
    }

    pub fn begin_unsubscribe(
        &mut self,
        frame: Frame<'_>,
        packet: Unsubscribe<'_>,
        peer: Peer,
        env: &Env<'_>,
    ) -> Result<(), Violation> {
        self.pending_tasks
            .push_back(PendingTask::Unsubscribe(Unsubscribing::new(frame, packet, peer, env)?));
        Ok(())
    }

    /// Serves one entry of a SUBSCRIBE, whose `count` limits how many jobs a member wants. Returns
    /// the membership that it began, if any. That gets no jobs until it is started.
    fn subscribe(
        &mut self,
        request: Request<'_>,
        (options, id): (SubscriptionOptions, u32),
        count: Option<u64>,
        peer: Peer,
        env: &Env<'_>,
    ) -> Result<Option<Source>, Refused> {
        let Some(resolved) = request.resolve(env)? else { return Ok(None) };
        let Resolved { text, address, .. } = &resolved;
        let filter = resolved.check(options, peer, &self.subscriptions, env)?;
        let is_new = self.subscriptions.get(text).is_none();
        let sends_retained = match options.retain_handling {
            RetainHandling::Always => true,
            RetainHandling::IfNew => is_new,
            RetainHandling::Never => false,
        };
        // The address may have stood for another filter when it was last subscribed to.
        let outdated = request.subscribed_filter(&self.subscriptions).filter(|old| old != text);
        let outdated = outdated.and_then(|old| self.subscriptions.remove(&old));
        let source = self.put((text, *address), filter, (options, id), sends_retained, env);
        self.save(text, env);
        self.memberships.set_count(source, count, env.now);
        if let Some(outdated) = outdated {
            self.cancel(*outdated, env);
        }
        Ok((is_new && source != Source::OWN).then_some(source))
    }

    /// Adds a subscription, or replaces its options without a gap [MQTT-3.8.4-3, -4].
    fn put(
        &mut self,
        (text, address): (&str, Option<&str>),
        filter: Filter<'_>,
        (options, id): (SubscriptionOptions, u32),
        sends_retained: bool,
        env: &Env<'_>,
    ) -> Source {
        let (router, scope) = (&env.services.router, env.account().read_scope(filter));
        let mut subscription = self.subscriptions.take_or_new(text, address, options, id);
        match filter.share_name {
            None => {
                if scope != AclScope::Everything {
                    env.lock_outbox().set_needs_acl_filter(true);
                }
                let begin_scan = || {
                    let cursor = sends_retained.then(|| router.retained.scan(text))??;
                    Some((cursor, env.lock_outbox().backlog.add_fence()))
                };
                if let Some((cursor, fence)) =
                    router.subscribe(text, env.outbox, (options, id), begin_scan)
                {
                    subscription.scan_number =
                        self.scans.begin(cursor, fence, &self.subscriptions, env);
                }
            }
            Some(_) if subscription.source != Source::OWN => {
                self.memberships.update(&subscription, scope, env);
            }
            Some(share_name) => {
                let name = GroupName::new(share_name, filter.pattern);
                subscription.source = self.memberships.join(&name, (options, id), scope, env);
            }
        }
        let source = subscription.source;
        self.subscriptions.insert(subscription);
        source
    }

    /// Lets what a SUBSCRIBE began send its messages: the memberships that it `joined`, and scans.
    fn start(
        &mut self,
        joined: &mut std::vec::IntoIter<Source>,
        peer: Peer,
        env: &Env<'_>,
    ) -> bool {
        for source in joined {
            self.memberships.start(source, peer, env.now);
            env.budget.spend(WorkBudget::GROUP_CALL);
            if env.budget.is_spent() {
                return false;
            }
        }
        if !self.scans.is_empty() {
            self.fill_outbox(env);
        }
        true
    }

    /// Serves one entry of an UNSUBSCRIBE. Returns whether there was such a subscription.
    fn unsubscribe(&mut self, request: Request<'_>, env: &Env<'_>) -> bool {
        let text = request.subscribed_filter(&self.subscriptions);
        let subscription = text.and_then(|text| self.subscriptions.remove(&text));
        subscription.map(|subscription| self.cancel(*subscription, env)).is_some()
    }

    /// Ends the subscriptions whose filters are not `wanted`.
    pub fn retain(&mut self, wanted: impl Fn(&str) -> bool, env: &Env<'_>) {
        for text in self.subscriptions.texts().iter().filter(|text| !wanted(text)) {
            if let Some(subscription) = self.subscriptions.remove(text) {
                self.cancel(*subscription, env);
            }
        }
    }

    /// What is queued or in flight for the subscription is still delivered [MQTT-3.10.4-3].
    fn cancel(&mut self, mut subscription: Subscription, env: &Env<'_>) {
        record::discard(&mut subscription.saved, env.store());
        match subscription.source {
            Source::OWN => env.services.router.unsubscribe(subscription.text(), env.outbox),
            source => self.memberships.leave(source, env),
        }
    }

    /// Does nothing in a session that is not persistent.
    fn save(&mut self, text: &str, env: &Env<'_>) {
        if let Some(session) = env.stored_queue()
            && let Some(subscription) = self.subscriptions.get_mut(text)
        {
            subscription.save(session, self.scans.record(subscription, env), env.store());
        }
    }

    pub fn save_all(&mut self, env: &Env<'_>) {
        self.subscriptions.texts().iter().for_each(|text| self.save(text, env));
    }

    /// Applies the ACL in force to the session's user. Subscriptions that may no longer receive
    /// anything stay, and work again if the access comes back.
    pub fn renew_permissions(&mut self, env: &Env<'_>) {
        if !env.account().renew_permissions(&env.services.auth()) {
            return;
        }
        self.pending_tasks.cancel(|task| matches!(task, PendingTask::Renew { .. }));
        let has_any = self.subscriptions.len() > 0;
        // Until it is known to be needless.
        env.lock_outbox().set_needs_acl_filter(has_any);
        if has_any {
            self.pending_tasks.push_back(PendingTask::Renew { done: 0, needs_acl_filter: false });
        }
    }

    fn renew(&mut self, done: &mut usize, needs_acl_filter: &mut bool, env: &Env<'_>) -> bool {
        for subscription in self.subscriptions.iter().skip(*done) {
            if env.budget.is_spent() {
                return false;
            }
            env.budget.spend_on_subscription(subscription.text());
            let scope = Filter::parse(subscription.text())
                .map_or(AclScope::Nothing, |filter| env.account().read_scope(filter));
            if subscription.source == Source::OWN {
                *needs_acl_filter |= scope != AclScope::Everything;
            } else {
                self.memberships.update(subscription, scope, env);
            }
            *done += 1;
        }
        env.lock_outbox().set_needs_acl_filter(*needs_acl_filter);
        true
    }

    /// A connection has been attached to the outbox.
    pub fn go_online(&mut self, peer: Peer, env: &Env<'_>) {
        self.fill_outbox(env);
        if !self.memberships.is_empty() {
            self.pending_tasks.push_back(PendingTask::GoOnline { next: 0, peer });
        }
    }

    /// The connection has been detached from the outbox, which has `returned` these jobs.
    pub fn go_offline(&mut self, returned: Vec<Finished>, is_blameless: impl Fn(bool) -> bool) {
        self.pending_tasks.cancel(PendingTask::needs_connection);
        // They go back first, so that no later ones overtake them on the way to a standby.
        self.report_in_turns(returned);
        if !self.memberships.is_empty() {
            self.pending_tasks.push_back(PendingTask::GoOffline {
                next: 0,
                is_blameless: [false, true].map(is_blameless),
            });
        }
    }

    /// The session has ended, and with it all of its subscriptions and deliveries.
    pub fn end(&mut self) {
        self.pending_tasks.cancel(|task| matches!(task, PendingTask::Renew { .. }));
        self.pending_tasks
            .push_back(PendingTask::End(Teardown::new(self.subscriptions.take_all())));
    }

    fn tear_down(&mut self, teardown: &mut Teardown, env: &Env<'_>) -> bool {
        if !teardown.advance(|subscription| self.cancel(subscription, env), env) {
            return false;
        }
        let mut unfinished = Vec::new();
        env.lock_outbox().end(&mut unfinished);
        self.report_in_turns(unfinished);
        true
    }

    fn report_in_turns(&mut self, mut finished: Vec<Finished>) {
        if !finished.is_empty() {
            let source = |one: &Finished| one.delivery.source.0;
            if !finished.is_sorted_by_key(source) {
                finished.sort_by_key(source);
            }
            self.pending_tasks.push_back(PendingTask::Report { finished, done: 0 });
        }
    }

    /// Reports those of the first source. Returns how many they are.
    fn report_some(&mut self, finished: &mut [Finished], env: &Env<'_>) -> usize {
        let is_alike =
            |one: &Finished, next: &Finished| one.delivery.source == next.delivery.source;
        let count = finished.chunk_by(is_alike).next().map_or(0, <[_]>::len);
        self.report_finished(&mut finished[..count], env);
        count
    }

    /// Tells the sources of deliveries that have ended. The outbox must not be locked.
    pub fn report_finished(&mut self, finished: &mut [Finished], env: &Env<'_>) {
        // One call for each source, so that a group takes back its jobs in their order.
        let source = |one: &Finished| one.delivery.source.0;
        if !finished.is_sorted_by_key(source) {
            finished.sort_by_key(source);
        }
        for deliveries in
            finished.chunk_by_mut(|one, next| one.delivery.source == next.delivery.source)
        {
            match deliveries[0].delivery.source {
                Source::OWN => {
                    let entries = |are_done| {
                        let is_done = |one: &Finished| one.outcome == Outcome::Acknowledged;
                        let chosen = deliveries.iter().filter(move |one| is_done(one) == are_done);
                        chosen.filter_map(|one| one.delivery.entry.as_ref())
                    };
                    queue::complete(env.store(), entries(true));
                    queue::release(env.store(), entries(false));
                }
                source => {
                    env.budget.spend(WorkBudget::GROUP_CALL);
                    self.memberships.report_finished(source, deliveries, env);
                }
            }
        }
    }

    /// Whether nothing waits for room in the outbox.
    #[inline]
    pub fn is_caught_up(&self, outbox: &outbox::State) -> bool {
        outbox.is_caught_up() && self.scans.is_empty()
    }

    /// Lets what has been waiting use the room there is. Returns whether it stopped short. The
    /// session has a connection.
    pub fn fill_outbox(&mut self, env: &Env<'_>) -> bool {
        let (permissions, mut undeliverable) = (env.account().permissions(), Vec::new());
        env.lock_outbox().resend(permissions.as_deref(), &mut undeliverable, env.now);
        self.report_finished(&mut undeliverable, env);
        let groups_go_first = self.memberships.go_first();
        if groups_go_first && self.memberships.resume(env) {
            self.memberships.set_go_first(false);
        }
        let mut outdated = Vec::new();
        let has_more = self.send_own(permissions.as_deref(), &mut outdated, env);
        // After the messages, so that a crash in between loses none.
        outdated.iter().for_each(|text| self.save(text, env));
        if !groups_go_first && self.memberships.resume(env) {
            self.memberships.set_go_first(false);
        }
        has_more || env.budget.is_spent()
    }

    /// Sends from the backlog, and from each scan when the backlog reaches its fence. Returns
    /// whether it stopped short. Adds to `outdated` the subscriptions that have to be saved again.
    fn send_own(
        &mut self,
        permissions: Option<&Permissions>,
        outdated: &mut Vec<Box<str>>,
        env: &Env<'_>,
    ) -> bool {
        let mut outbox = env.lock_outbox();
        loop {
            let waiting = outbox.backlog.ready();
            if outbox.send_backlog(permissions, env.now) {
                self.memberships.set_go_first(true);
            }
            env.budget.spend(waiting.saturating_sub(outbox.backlog.ready()));
            if !outbox.backlog.is_at_fence() {
                return false;
            }
            let slice = self.scans.advance(&self.subscriptions, &mut outbox, outdated, env);
            if slice.has_sent {
                self.memberships.set_go_first(true);
            }
            if !slice.can_go_on || env.budget.is_spent() {
                return slice.can_go_on;
            }
        }
    }

    /// Takes `saved` and returns true, unless the filter is invalid or has been restored already.
    pub fn restore_subscription(
        &mut self,
        record: &SubscriptionRecord<'_>,
        saved: &mut Saved,
        env: &Env<'_>,
    ) -> bool {
        let SubscriptionRecord { text, address, options, id, .. } = *record;
        let (Ok(filter), None) = (Filter::parse(text), self.subscriptions.get(text)) else {
            return false;
        };
        self.put((text, address), filter, (options, id), false, env);
        self.subscriptions.get_mut(text).map(|it| it.saved = std::mem::take(saved)).is_some()
    }

    /// Gives a QoS 2 job that was in flight back to this session's place in the group.
    pub fn restore_job(&mut self, group: &Arc<Group>, job: &mut Entry, env: &Env<'_>) -> Source {
        self.memberships.restore_job(group, job, env)
    }

    /// Goes on with scans that a restart interrupted, each after that seq of the backlog.
    pub fn restore_scans(&mut self, scans: Vec<(u64, RetainedScan)>, env: &Env<'_>) {
        self.scans.restore(scans, &mut self.subscriptions, env);
    }
}
