//! A node that has claimed the lead, until its broker has stopped.

use std::time::Duration;

use super::appender::Appender;
use super::cursor::Cursor;
use super::env::{Action, Env};
use super::record::Kind;
use super::trimmer::{LIVE_PART_OF_LIMIT, Trimmer};
use super::{Answer, Halt, RequestId, StreamState};
use crate::clock::Time;
use crate::store::{Recovered, Replica, Standing};

/// How long a leader whose broker has stopped tries to get its last records into the stream.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Leader {
    replica: Replica,
    appender: Appender,
    trimmer: Trimmer,
    broker: Broker,
    phase: Phase,
    heartbeat_at: Time,
    /// Since when the folder has been too far behind for another commit.
    behind_since: Option<Time>,
    /// When the last confirmed record was sent.
    vouched_at: Option<Time>,
}

enum Broker {
    /// A seed is opened only once the stream has all of it.
    Unopened(Recovered),
    /// With one moment on its timeline and on the node's, once it is open.
    Running(Option<(Time, Time)>),
    Stopping,
    Stopped,
}

enum Phase {
    Leading,
    /// It commits until the broker has stopped, and then invites this node, or any if it is empty.
    HandingOver(String),
    /// The handover is on its way, and is given up at this time.
    Inviting(Time),
    /// It confirms nothing more.
    Over,
}

impl Leader {
    /// `cursor` has just passed its claim, and the folder has all commits before that.
    pub fn new(cursor: Cursor, replica: Replica, recovered: Recovered, env: &mut Env) -> Self {
        tracing::info!(epoch = cursor.epoch(), "this node leads the cluster");
        env.led_epoch = cursor.epoch();
        env.counts.elections += 1;
        Self {
            replica,
            appender: Appender::new(cursor, env.now),
            trimmer: Trimmer::new(is_seeding(env)),
            broker: Broker::Unopened(recovered),
            phase: Phase::Leading,
            heartbeat_at: env.now,
            behind_since: None,
            vouched_at: None,
        }
    }

    pub fn cursor(&self) -> Cursor {
        self.appender.cursor()
    }

    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    pub fn is_leading(&self) -> bool {
        matches!(self.phase, Phase::Leading)
    }

    /// Whether the folder is free for a standby.
    pub fn has_ended(&self) -> bool {
        matches!((&self.phase, &self.broker), (Phase::Over, Broker::Stopped))
    }

    pub fn hand_over(&mut self, to: Option<&str>, env: &mut Env) {
        if self.is_leading() {
            tracing::info!(to, "handing over the lead");
            self.enter(Phase::HandingOver(to.unwrap_or_default().into()), env);
        }
    }

    /// For any phase but the first.
    fn enter(&mut self, phase: Phase, env: &mut Env) {
        self.phase = phase;
        self.replica.set_lease(Time::ZERO);
        match self.broker {
            Broker::Unopened(_) => self.broker = Broker::Stopped,
            Broker::Running(_) => {
                env.act(Action::StepDown);
                self.broker = Broker::Stopping;
            }
            Broker::Stopping | Broker::Stopped => {}
        }
    }

    pub fn handle_broker_opened(&mut self, broker_now: Time, env: &Env) {
        if let Broker::Running(moment) = &mut self.broker {
            *moment = Some((broker_now, env.now));
            self.renew_lease(env);
        }
    }

    pub fn handle_broker_stopped(&mut self, env: &mut Env) {
        self.broker = Broker::Stopped;
        self.hand_over(None, env);
    }

    fn renew_lease(&self, env: &Env) {
        if let (Broker::Running(Some((theirs, ours))), Some(time)) = (&self.broker, self.vouched_at)
        {
            let end = time + env.settings.lease();
            self.replica.set_lease(if end > *ours { *theirs + (end - *ours) } else { Time::ZERO });
        }
    }

    pub fn handle_description(&mut self, stream: StreamState, env: &mut Env) {
        self.replica.set_ceiling(stream.max_bytes.map(|max| max / LIVE_PART_OF_LIMIT));
        if stream.first > self.cursor().sequence() + 1 {
            // Only a later leader can have trimmed this far, and its claim is gone with the rest.
            return self.step_down("another node has claimed the lead", env);
        }
        self.trimmer.handle_description(stream, &self.replica, env);
    }

    pub fn handle_answer(
        &mut self,
        id: RequestId,
        answer: Answer,
        env: &mut Env,
    ) -> Result<(), Halt> {
        if matches!(self.phase, Phase::Over) {
            return Ok(());
        }
        self.appender.handle_answer(id, answer, env.now)?;
        while let Some(confirmed) = self.appender.next_confirmed() {
            let (kind, cursor) = (confirmed.header.kind, confirmed.cursor);
            self.vouched_at = Some(confirmed.sent_at);
            self.trimmer.handle_confirmed(&confirmed, env.now);
            match kind {
                _ if !confirmed.header.is_last => {}
                Kind::Commit => self.replica.confirm(cursor.position()),
                Kind::Handover => self.enter(Phase::Over, env),
                _ if cursor.is_worth_noting(kind) => self.replica.pass(cursor.position()),
                _ => {}
            }
            if kind == Kind::End {
                env.folder.set_standing(Standing::Whole)?;
            }
        }
        self.renew_lease(env);
        if self.appender.is_deposed() {
            self.step_down("another node has claimed the lead", env);
        }
        Ok(())
    }

    fn step_down(&mut self, reason: &str, env: &mut Env) {
        if !matches!(self.phase, Phase::Over) {
            tracing::warn!("this node no longer leads: {reason}");
            self.enter(Phase::Over, env);
        }
    }

    pub fn poll(&mut self, env: &mut Env) -> Result<(), Halt> {
        self.replica.check()?;
        self.end_if_unfit(env);
        match &self.phase {
            Phase::Over => return Ok(()),
            Phase::Leading => {
                self.open_broker(env);
                self.trimmer.poll(&mut self.appender, &self.replica, env);
                if !self.trimmer.holds_commits() {
                    self.ship_commits(env);
                }
            }
            Phase::HandingOver(to) if matches!(self.broker, Broker::Stopped) => {
                let to = to.clone();
                self.replica.commit_the_rest()?;
                self.ship_commits(env);
                self.appender.push(Kind::Handover, to.as_bytes(), env);
                self.phase = Phase::Inviting(env.now + HANDOVER_TIMEOUT);
            }
            Phase::HandingOver(_) => self.ship_commits(env),
            Phase::Inviting(_) => {}
        }
        if self.appender.waiting_since().is_none() && env.is_due(self.heartbeat_at) {
            self.appender.push(Kind::Heartbeat, &[], env);
            self.heartbeat_at = env.now + env.settings.heartbeat();
        }
        self.appender.poll(env);
        Ok(())
    }

    fn end_if_unfit(&mut self, env: &mut Env) {
        let give_up = env.settings.give_up;
        self.behind_since = self.replica.is_behind().then(|| self.behind_since.unwrap_or(env.now));
        if self.appender.waiting_since().is_some_and(|since| env.is_due(since + give_up)) {
            self.step_down("the stream takes no records", env);
        } else if matches!(self.phase, Phase::Inviting(deadline) if env.is_due(deadline)) {
            self.step_down("the stream did not take its handover", env);
        } else if self.behind_since.is_some_and(|since| env.is_due(since + give_up)) {
            env.report("the data folder takes no commits");
            self.hand_over(None, env);
        } else if self.replica.is_damaged() {
            self.hand_over(None, env);
        }
    }

    fn open_broker(&mut self, env: &mut Env) {
        if let Broker::Unopened(recovered) = &mut self.broker
            && !is_seeding(env)
        {
            env.act(Action::Lead(self.replica.store().clone(), std::mem::take(recovered)));
            self.broker = Broker::Running(None);
        }
    }

    fn ship_commits(&mut self, env: &Env) {
        while let Some(commit) = self.replica.next_commit() {
            self.appender.push(Kind::Commit, &commit, env);
            self.heartbeat_at = env.now + env.settings.heartbeat();
        }
    }
}

fn is_seeding(env: &Env) -> bool {
    env.folder.membership().is_some_and(|it| it.standing == Standing::Seeding)
}
