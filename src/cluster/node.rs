//! One node of a cluster, as its driver sees it.

use std::mem;
use std::sync::Arc;
use std::task::Waker;

use super::cursor::Cursor;
use super::env::{Action, Env};
use super::leader::Leader;
use super::members::{ANNOUNCE_INTERVAL, Members};
use super::standby::Standby;
use super::watch::{Sighting, Watch};
use super::{Answer, Halt, HandoverError, Member, Profile, RequestId, Role, Settings, Status};
use crate::clock::Time;
use crate::store::{Disk, MemberFolder, Options, Replica, Standing, Store};

/// One thread drives it, with times from any monotonic clock. Its calls may wait for the disk.
pub struct Node {
    env: Env,
    state: State,
    watch: Watch,
    /// What it announced last that others should hear of at once, and when.
    announced: Option<((Role, bool), Time)>,
    is_carrying: bool,
    is_stopping: bool,
}

enum State {
    Standby(Box<Standby>),
    Leader(Box<Leader>),
    Ended,
}

impl Node {
    /// `waker` is woken when the broker has a commit for [`Node::poll`] to ship.
    pub fn open(
        disk: impl Disk,
        settings: Settings,
        waker: Waker,
        now: Time,
    ) -> Result<Self, Halt> {
        let folder = MemberFolder::new(disk, settings.store.clone(), waker)?;
        let mut env = Env::new(settings, folder, now);
        let state = State::Standby(Box::new(Standby::open(true, &mut env)?));
        Ok(Self {
            env,
            state,
            watch: Watch::default(),
            announced: None,
            is_carrying: false,
            is_stopping: false,
        })
    }

    /// To be called until it gives `None`: after any other call, a wake-up, or the deadline.
    pub fn poll(&mut self, now: Time) -> Option<Action> {
        self.env.next_action().or_else(|| {
            self.env.clear_deadline();
            self.run(now, Self::step);
            self.env.next_action()
        })
    }

    /// As of the last [`Node::poll`] that gave `None`. It may have passed.
    pub fn deadline(&self) -> Time {
        self.env.deadline()
    }

    pub fn handle_answer(&mut self, id: RequestId, answer: Answer, now: Time) {
        self.run(now, |Self { env, state, watch, .. }| {
            match &answer {
                Answer::Failed(cause) => env.report(cause),
                Answer::Missing => env.report("the stream does not exist"),
                _ => {}
            }
            if watch.is_waiting_for(id) {
                return match (state, watch.handle_answer(&answer, env)?) {
                    (State::Standby(it), Some(sighting)) => it.handle_sighting(sighting, env),
                    (State::Leader(it), Some(Sighting::Sound(stream))) => {
                        it.handle_description(stream, env);
                        Ok(())
                    }
                    _ => Ok(()),
                };
            }
            match state {
                State::Standby(standby) => standby.handle_answer(id, answer, env),
                State::Leader(leader) => leader.handle_answer(id, answer, env),
                State::Ended => Ok(()),
            }
        });
    }

    pub fn handle_announcement(&mut self, announcement: &[u8], now: Time) {
        self.env.now = now;
        let Some(member) = Members::decode(announcement) else { return };
        if member.profile.node != self.env.settings.profile.node {
            self.env.members.hear(member, now);
        } else if member.incarnation != self.env.settings.incarnation {
            self.env.report("another node has this node's name");
        }
    }

    /// `broker_now` is on the broker's timeline, and was read no later than `now`. Until this call,
    /// every acknowledgement waits for a commit.
    pub fn handle_broker_opened(&mut self, broker_now: Time, now: Time) {
        self.env.now = now;
        if let State::Leader(leader) = &mut self.state {
            leader.handle_broker_opened(broker_now, &self.env);
        }
    }

    /// Once for each [`Action::Lead`], when nothing uses its store any more. If the node has not
    /// asked for that, it hands over.
    pub fn handle_broker_stopped(&mut self, now: Time) {
        self.env.now = now;
        if let State::Leader(leader) = &mut self.state {
            leader.handle_broker_stopped(&mut self.env);
        }
    }

    /// Stops the broker, and invites the node called `to`, or else any standby.
    pub fn hand_over(&mut self, to: Option<&str>, now: Time) -> Result<(), HandoverError> {
        self.env.now = now;
        match &mut self.state {
            State::Leader(leader) if leader.is_leading() => {
                self.env.members.check_successor(to, now)?;
                leader.hand_over(to, &mut self.env);
                Ok(())
            }
            _ => Err(HandoverError::NotLeader),
        }
    }

    /// Leads to [`Action::Stopped`]. A leader hands over first.
    pub fn stop(&mut self, now: Time) {
        (self.env.now, self.is_stopping) = (now, true);
        if let State::Leader(leader) = &mut self.state {
            leader.hand_over(None, &mut self.env);
        }
    }

    pub fn set_profile(&mut self, profile: Profile) {
        self.env.settings.profile = profile;
    }

    /// Only for the others to hear.
    pub fn set_carrying(&mut self, is_carrying: bool) {
        self.is_carrying = is_carrying;
    }

    pub fn set_max_size(&mut self, max_size: Option<u64>) {
        self.env.folder.set_max_size(max_size);
        self.store().inspect(|store| store.set_max_size(max_size));
    }

    /// While this is false, a standby neither challenges nor claims.
    pub fn set_may_lead(&mut self, may_lead: bool) {
        self.env.may_lead = may_lead;
    }

    /// A folder that knows a stream must not take a new one for it.
    pub fn may_create_stream(&self) -> bool {
        self.seen() == 0
    }

    /// Unless the folder is being rebuilt.
    pub fn store(&self) -> Option<&Arc<Store>> {
        match &self.state {
            State::Standby(standby) => standby.replica().map(Replica::store),
            State::Leader(leader) => Some(leader.replica().store()),
            State::Ended => None,
        }
    }

    pub fn status(&self, now: Time) -> Status {
        let own = self.describe_self(now);
        let Member { role, epoch, sequence, .. } = own;
        let mut members = Vec::from_iter(self.env.members.listed(now).chain([own]));
        members.sort_by(|one, other| one.profile.node.cmp(&other.profile.node));
        // One that was deposed may not know it yet, or may have died.
        let newest = members.iter().map(|member| member.epoch).max();
        for member in members.iter_mut().filter(|member| Some(member.epoch) < newest) {
            member.is_ready &= member.role == Role::Standby;
            member.role = Role::Standby;
        }
        Status {
            role,
            leader: members.iter().find(|member| member.role == Role::Leader).cloned(),
            members,
            epoch,
            sequence,
            stream_bytes: self.watch.stream().bytes,
            problem: self.env.problem(now).map(String::from),
            counts: self.env.counts,
        }
    }

    fn cursor(&self) -> Cursor {
        match &self.state {
            State::Standby(standby) => standby.cursor().unwrap_or_default(),
            State::Leader(leader) => leader.cursor(),
            State::Ended => Cursor::default(),
        }
    }

    /// The stream is known to have reached this sequence.
    fn seen(&self) -> u64 {
        let has_read =
            self.env.folder.membership().is_some_and(|it| it.standing != Standing::Seeding);
        self.cursor().sequence().max(has_read.into())
    }

    /// Its role, and whether it could lead.
    fn fitness(&self) -> (Role, bool) {
        match &self.state {
            State::Leader(leader) if leader.is_leading() => (Role::Leader, true),
            State::Standby(standby) => (Role::Standby, standby.is_ready() && self.env.may_lead),
            _ => (Role::Standby, false),
        }
    }

    fn describe_self(&self, now: Time) -> Member {
        let (cursor, (role, is_ready)) = (self.cursor(), self.fitness());
        let others = self.env.members.all(now).map(|member| member.sequence);
        let last = others.fold(self.watch.stream().last, u64::max);
        Member {
            profile: self.env.settings.profile.clone(),
            role,
            epoch: cursor.epoch(),
            sequence: cursor.sequence(),
            lag: if role == Role::Leader { 0 } else { last.saturating_sub(cursor.sequence()) },
            is_ready,
            is_carrying: self.is_carrying,
            gap: if let State::Standby(standby) = &self.state { standby.gap() } else { None },
            incarnation: self.env.settings.incarnation,
        }
    }

    fn run(&mut self, now: Time, work: impl FnOnce(&mut Self) -> Result<(), Halt>) {
        self.env.now = now;
        if !matches!(self.state, State::Ended)
            && let Err(halt) = work(self)
        {
            self.state = State::Ended;
            self.env.act(Action::Halt(halt));
        }
    }

    fn step(&mut self) -> Result<(), Halt> {
        self.change_role()?;
        let mut is_urgent = false;
        match &mut self.state {
            State::Standby(standby) => {
                standby.poll(&mut self.env)?;
                is_urgent = standby.needs_description();
            }
            State::Leader(leader) => {
                leader.poll(&mut self.env)?;
                if leader.has_ended() {
                    self.env.poll_again();
                }
            }
            State::Ended => return Ok(()),
        }
        self.watch.poll(self.seen(), is_urgent, &mut self.env);
        let fitness = self.fitness();
        let is_due = |(last, time)| last != fitness || self.env.is_due(time + ANNOUNCE_INTERVAL);
        if self.announced.is_none_or(is_due) {
            self.announce();
        }
        Ok(())
    }

    /// Each role opens the folder anew, so nothing of a deposed broker outlives it.
    fn change_role(&mut self) -> Result<(), Halt> {
        let victory = match &self.state {
            State::Leader(leader) if leader.has_ended() => None,
            State::Standby(_) if self.is_stopping => None,
            State::Standby(standby) if standby.victory().is_some() => standby.victory(),
            _ => return Ok(()),
        };
        // A standby reads again what is not written, but a leader needs all of it.
        if self.store().is_some_and(|store| store.write_confirmed().is_err()) && victory.is_some() {
            return Ok(());
        }
        if self.is_stopping {
            self.env.may_lead = false;
            self.announce();
        }
        let left = match mem::replace(&mut self.state, State::Ended) {
            State::Leader(leader) => Some(leader.replica().clone()),
            // This stops its threads, which may write or find damage until then.
            State::Standby(standby) => standby.replica().cloned(),
            State::Ended => None,
        };
        let position = left.as_ref().and_then(Replica::position);
        let (is_damaged, env) = (left.is_some_and(|replica| replica.is_damaged()), &mut self.env);
        if self.is_stopping {
            env.act(Action::Stopped);
        } else if is_damaged {
            self.state = State::Standby(Standby::for_damaged_folder(env)?.into());
        } else if let Some(cursor) = victory
            && let (replica, recovered) = env.folder.open()?
            // Damage to the last frame passes for an unfinished write, and is cut off.
            && replica.position() == position
        {
            self.state = State::Leader(Leader::new(cursor, replica, recovered, env).into());
        } else {
            self.state = State::Standby(Standby::open(false, env)?.into());
        }
        Ok(())
    }

    fn announce(&mut self) {
        self.announced = Some((self.fitness(), self.env.now));
        if let Ok(json) = serde_json::to_vec(&self.describe_self(self.env.now)) {
            self.env.act(Action::Announce(json.into()));
        }
    }
}

/// Lets a single broker open a node's folder. Returns whether it belonged to a cluster.
pub fn leave(disk: impl Disk) -> Result<bool, Halt> {
    let mut folder = MemberFolder::new(disk, Options::default(), Waker::noop().clone())?;
    let Some(membership) = folder.membership() else { return Ok(false) };
    if membership.standing == Standing::Rebuilding {
        return Err(Halt::PartlyRebuilt);
    }
    folder.set_membership(None)?;
    Ok(true)
}
