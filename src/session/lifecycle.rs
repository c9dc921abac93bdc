//! How connections and sessions begin and end.

use std::sync::Arc;

use super::lifetime::Stage;
use super::login::{Login, NOT_THE_USERS_ID};
use super::record::{self, SessionRecord, WillRecord};
use super::{ConnectRequest, Env, Farewell, LockedSession};
use crate::clock::Time;
use crate::events::Cause;
use crate::metrics::Counter;
use crate::protocol::{Reason, Violation};
use crate::store::Pressure;

const TAKEN_OVER: Violation =
    Violation::new(Reason::SessionTakenOver, "another connection has the same client id");

/// Why a connection ends.
#[derive(Clone, Copy)]
pub enum Ending {
    /// The client sent DISCONNECT.
    ByClient {
        keeps_will: bool,
    },
    /// The connection closed without one.
    Lost,
    /// Likewise, but its jobs are known not to be the cause.
    Interrupted,
    ByBroker(Violation),
}

/// What came of a CONNECT that was not refused.
pub enum Attachment {
    /// With the connection's epoch.
    Attached(u32),
    /// The session has ended, and a new one is needed.
    Ended,
    /// The session is not done with its last connection. Each try takes that one turn further.
    Busy,
}

impl Ending {
    /// What the client is told in a DISCONNECT.
    fn violation(self) -> Option<Violation> {
        if let Self::ByBroker(violation) = self { Some(violation) } else { None }
    }

    pub(super) fn cause(self) -> Cause {
        match self {
            Self::ByClient { .. } => Cause::Disconnect,
            Self::Lost | Self::Interrupted => Cause::ConnectionLost,
            Self::ByBroker(violation) => violation.reason.into(),
        }
    }

    pub(super) fn detail(self) -> Option<&'static str> {
        self.violation().map(|violation| violation.detail)
    }

    fn log(self, login: &Login, env: &Env<'_>) {
        let (client, address, node) = (env.client_id(), env.account().address(), login.node(env));
        let node = node.as_deref();
        match self.violation().map(|cause| (cause.reason, cause)) {
            None | Some((Reason::ServerShuttingDown, _)) => tracing::debug!(client, "disconnected"),
            Some((
                Reason::SessionTakenOver | Reason::KeepAliveTimeout | Reason::MaximumConnectTime,
                cause,
            )) => tracing::info!(client, %address, node, %cause, "closed a connection"),
            Some((_, cause)) => {
                tracing::warn!(client, %address, node, %cause, "closed a connection")
            }
        }
    }
}

impl LockedSession<'_> {
    /// Whether it has begun and not ended.
    pub fn is_live(&self) -> bool {
        self.state.lifetime.stage() == Stage::Begun
    }

    pub fn is_owned_by(&self, user: &str) -> bool {
        self.owner().as_deref() == Some(user)
    }

    fn owner(&self) -> Option<Arc<str>> {
        self.env.account().user().filter(|_| self.is_live())
    }

    /// Gives the session to a new connection, in place of any that has it [MQTT-3.1.4-3].
    pub fn connect(&mut self, request: &mut ConnectRequest<'_>) -> Result<Attachment, Violation> {
        // Listed before its login is checked, so that a change to its user cannot miss it.
        let (owners, users) =
            (&self.env.services.owners, [self.owner(), request.login().user().cloned()]);
        owners.add(users[1].clone(), self.itself);
        let (outcome, owner) = (self.judge_connect(request), self.owner());
        users.into_iter().filter(|it| *it != owner).for_each(|it| owners.remove(it, self.itself));
        outcome
    }

    fn judge_connect(&mut self, request: &mut ConnectRequest<'_>) -> Result<Attachment, Violation> {
        if self.state.connection.is_none() && self.state.outbound.has_pending_tasks() {
            self.run_timers();
            return Ok(Attachment::Busy);
        }
        let is_connected = self.state.connection.is_some();
        if let Err(refusal) = request.admit(&self.state.lifetime, is_connected, &self.env) {
            if self.state.lifetime.stage() == Stage::New {
                self.end();
            }
            return Err(refusal);
        }
        if request.is_stranger_to(&self.state.lifetime, &self.env) {
            // Its user has lost the right to it. Nothing of it is passed on.
            self.shut_out(NOT_THE_USERS_ID);
            self.end();
        } else if self.is_live() {
            self.run_timers();
            self.disconnect(Ending::ByBroker(TAKEN_OVER));
            if request.is_clean_start() {
                self.end();
            }
        }
        Ok(match self.state.lifetime.stage() {
            _ if self.state.outbound.has_pending_tasks() => Attachment::Busy,
            Stage::Ending | Stage::Ended => Attachment::Ended,
            Stage::New | Stage::Begun => Attachment::Attached(self.attach(request)),
        })
    }

    fn attach(&mut self, request: &ConnectRequest<'_>) -> u32 {
        let (env, session_present) = (&self.env, self.is_live());
        let expiry_seconds = request.expiry_seconds(env);
        self.state.lifetime.go_online(expiry_seconds, request.will(env), env);
        self.state.lifetime.set_owned_by_password(request.login().is_from_password());
        env.account().begin_connection(request.address());
        self.state.traffic.begin_connection(request.packet_size());
        let earlier_user = env.account().user_id();
        let is_other_user = env.account().set_user(request.login().user().cloned());
        let has_other_acl =
            env.account().set_login_acl(request.login().acl(), &env.services.auth());
        if is_other_user || has_other_acl || !session_present {
            self.state.outbound.renew_permissions(env);
        }
        let user = env.account().user_id();
        if user != earlier_user && env.is_persistent() {
            env.services.count_persistent(earlier_user, -1);
            env.services.count_persistent(user, 1);
            env.lock_outbox().set_owner(env.account());
        }
        if expiry_seconds > 0 && !env.is_persistent() {
            env.lock_outbox().backlog.set_durable(true);
            env.services.count_persistent(user, 1);
        }
        env.tell_store_if_offline(false);
        self.save();

        let (env, connection) = (&self.env, request.accept(session_present, &self.env));
        let (epoch, peer, address) =
            (connection.epoch, connection.negotiated.peer, request.address());
        env.services.presence.announce_arrival(connection.since, session_present, env);
        self.state.connection = Some(connection);
        env.services.count_connected(user, 1);
        env.context().metrics.add(Counter::ConnectionsAccepted, 1);
        tracing::debug!(
            client = env.client_id(),
            %address,
            node = request.login().node(env).as_deref(),
            version = ?peer.version,
            "connected"
        );
        self.state.outbound.go_online(peer, env);
        self.do_pending_tasks();
        epoch
    }

    /// Ends the connection. Returns whether there was one.
    pub fn disconnect(&mut self, ending: Ending) -> bool {
        let Some(connection) = self.state.connection.take() else { return false };
        let env = &self.env;
        let pending_acks = self.state.inbound.close(&connection.negotiated, env);
        env.services.count_connected(env.account().user_id(), -1);
        ending.log(&connection.login, env);

        // A worker that does some jobs and says goodbye has not been brought down by the next.
        let said_goodbye = matches!(ending, Ending::ByClient { .. });
        let is_excused = env.services.is_stopping() || matches!(ending, Ending::Interrupted);
        let is_blameless = |has_worked| is_excused || said_goodbye && has_worked;
        let (mut outbox, mut returned) = (env.lock_outbox(), Vec::new());
        pending_acks.flush(&mut outbox, env.store());
        let messages = outbox.messages_written();
        let output = outbox.detach(ending.violation(), is_blameless, &mut returned);
        drop(outbox);
        if let Some(output) = output {
            let version = connection.negotiated.peer.version;
            self.state.traffic.note_output((&output, messages), version, env);
            self.state.final_outputs.put(connection.epoch, output);
        }
        self.state.outbound.go_offline(returned, is_blameless);
        self.report_departure(connection.since, ending);

        if matches!(ending, Ending::ByClient { keeps_will: false }) {
            self.state.lifetime.discard_will();
        }
        self.state.lifetime.go_offline(ending.cause(), env.now);
        env.tell_store_if_offline(true);
        self.run_timers();
        self.save();
        true
    }

    fn report_departure(&self, since: Time, ending: Ending) {
        let (env, services) = (&self.env, self.env.services);
        services.presence.announce_departure(since, ending, env);
        let counts = self.state.traffic.counts(env);
        services.departures.add(Farewell::departure(ending, (since, counts), env));
        if let Some(tap) = services.traces.tap(env.client_id(), env.now) {
            tap.farewell("disconnected", ending.cause(), ending.detail());
        }
    }

    /// Goes on with the session's pending tasks, as far as one turn goes.
    #[inline]
    pub(super) fn do_pending_tasks(&mut self) {
        if self.state.outbound.has_pending_tasks()
            && let Err(cause) = self.state.outbound.do_pending_tasks(&self.env)
        {
            self.disconnect(Ending::ByBroker(cause));
        }
    }

    pub(super) fn on_timer(&mut self) {
        self.run_timers();
        // A pending task may have left it something to send.
        self.wake_connection();
    }

    /// Does pending tasks. Without a connection it also publishes the will and ends the session,
    /// each when it is time.
    pub(super) fn run_timers(&mut self) {
        self.do_pending_tasks();
        if !self.is_live() {
            return self.finish_ending();
        }
        if self.state.lifetime.expires_at() <= self.env.now {
            return self.end();
        }
        if self.state.lifetime.will_due() <= self.env.now {
            self.state.lifetime.publish_will(&self.env);
            self.save();
        }
        self.state.lifetime.set_timer(
            self.itself,
            self.state.outbound.has_pending_tasks(),
            &self.env,
        );
    }

    fn finish_ending(&mut self) {
        if self.state.outbound.has_pending_tasks() {
            self.state.lifetime.set_timer(self.itself, true, &self.env);
        } else if self.state.lifetime.stage() == Stage::Ending {
            self.state.lifetime.finish_ending(&self.env);
            self.env.services.unregister(self.env.client_id());
        }
    }

    /// Ends a session that has no connection.
    pub fn end(&mut self) {
        let env = &self.env;
        if !self.state.lifetime.end(env) {
            return;
        }
        env.services.owners.remove(env.account().user(), self.itself);
        // First, so that after a crash the rest is known to belong to no one.
        record::discard(&mut self.state.saved, env.store());
        if env.is_persistent() {
            env.services.count_persistent(env.account().user_id(), -1);
        }
        self.state.outbound.end();
        self.run_timers();
    }

    /// Applies the settings in force. Only a client that could not connect now is dropped.
    pub fn reconfigure(&mut self) {
        self.env.lock_outbox().reconfigure();
        self.state.outbound.renew_permissions(&self.env);
        if self.state.outbound.has_pending_tasks() {
            self.on_timer();
        }
        if let Some(connection) = &self.state.connection
            && let Err(cause) = connection.login.check(self.env.account().address(), &self.env)
        {
            self.shut_out(cause);
        }
    }

    /// Drops the client if it is banned. Returns whether it was.
    pub fn apply_bans(&mut self) -> bool {
        let (connection, address) = (self.state.connection.as_ref(), self.env.account().address());
        let cause = connection.and_then(|it| it.login.check_bans(address, &self.env).err());
        cause.map(|cause| self.shut_out(cause)).is_some()
    }

    /// Ends any connection. The will is not published: its client may no longer publish.
    pub fn shut_out(&mut self, cause: Violation) {
        self.state.lifetime.discard_will();
        self.disconnect(Ending::ByBroker(cause));
    }

    /// Has the connection work out its deadlines again, since a token's follows the wall clock.
    pub fn wake_connection(&mut self) {
        self.env.lock_outbox().wake();
    }

    /// Ends the subscriptions whose filters are not `wanted`.
    pub fn keep_subscriptions(&mut self, wanted: impl Fn(&str) -> bool) {
        self.state.outbound.retain(wanted, &self.env);
    }

    /// Of a session that is not persistent, only the will is stored.
    pub(super) fn save(&mut self) {
        if !self.is_live() {
            return;
        }
        let Some(queue) = self.env.stored_queue() else { return self.save_will() };
        let (lifetime, user) = (&self.state.lifetime, self.env.account().user());
        let record = SessionRecord {
            queue,
            expiry_seconds: lifetime.expiry_seconds(),
            offline_since: lifetime.offline_since(),
            client_id: self.env.client_id(),
            user: user.as_deref(),
            is_owned_by_password: lifetime.is_owned_by_password(),
            login_acl: self.env.account().login_acl(),
            will: lifetime.will().cloned(),
            last_connection: Some((self.env.account().address(), lifetime.left_because())),
        };
        record.save(&mut self.state.saved, self.env.store());
    }

    /// No one waits for this. It is in the log before all that the client publishes, so none of that
    /// survives a crash without it. What a full store can spare is left for consumers.
    fn save_will(&mut self) {
        let (env, will) = (&self.env, self.state.lifetime.will());
        if let Some(will) = will.filter(|_| env.store().pressure() != Pressure::Full) {
            let user = env.account().user();
            let record = WillRecord {
                client_id: env.client_id(),
                user: user.as_deref(),
                login_acl: env.account().login_acl(),
                will: will.clone(),
            };
            record.save(&mut self.state.saved, env.store());
        }
    }
}
