//! A client that receives, and the life of its session.

use divvy_mqtt::clock::Time;
use divvy_mqtt::metrics::Counter;
use divvy_mqtt::store::{Attendance, Share};
use fastrand::Rng;

use super::ledger::{Ledger, NOT_YET, Tick};
use super::plain::{Filter, Plain};
use super::receiver::Receiver;
use super::settings::{GROUPS, Settings};
use super::situation::Situation::*;
use super::will::Will;
use crate::support::*;

const FOR_EVER: u32 = u32::MAX;

pub struct Client {
    pub name: &'static str,
    pub version: Version,
    /// Of all its subscriptions.
    pub qos: u8,
    /// The group that it joins. Its plain subscriptions then leave the jobs out.
    pub group: Option<usize>,
    pub receiver: Receiver,
    pub session: Option<Session>,
    pub will: Option<Will>,
    expiry_seconds: u32,
}

pub struct Session {
    pub began: Tick,
    pub plain: Plain,
    is_member: bool,
    expiry_seconds: u32,
    /// When its last connection ended.
    offline_since: Tick,
    /// The earliest and the latest time at which it expires.
    ends: (Time, Time),
}

impl Session {
    fn expiry_after(&self, time: Time) -> Time {
        if self.expiry_seconds == FOR_EVER {
            Time::NEVER
        } else {
            time.after_seconds(self.expiry_seconds)
        }
    }
}

impl Client {
    pub fn new(name: &'static str, group: Option<usize>, random: &mut Rng) -> Self {
        let version = *VERSIONS.get(random.usize(..5)).unwrap_or(&Version::V5);
        let is_v5 = version == Version::V5;
        let receive_maximum = (is_v5 && random.u8(..3) > 0).then(|| random.usize(1..5));
        Self {
            name,
            version,
            qos: [0, 1, 1, 1, 2, 2, 2][random.usize(..7)],
            group,
            receiver: Receiver { receive_maximum, ..Receiver::default() },
            session: None,
            will: None,
            expiry_seconds: [0, FOR_EVER, FOR_EVER, 5][random.usize(..if is_v5 { 4 } else { 3 })],
        }
    }

    pub fn is_online(&self) -> bool {
        self.receiver.link.is_some()
    }

    pub fn is_member(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.is_member)
    }

    pub fn is_persistent(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.expiry_seconds > 0)
    }

    /// This takes over its own connection if it has one.
    pub fn connect(
        &mut self,
        world: &World,
        ledger: &mut Ledger,
        settings: &Settings,
        random: &mut Rng,
    ) {
        let mut connect = Connect::new(self.name).version(self.version);
        connect.clean_start = self.expiry_seconds == 0 || random.u8(..10) == 0;
        let is_fleeting = self.version != Version::V5 && connect.clean_start;
        let expiry_seconds = if is_fleeting { 0 } else { self.expiry_seconds };
        connect.properties.push(SessionExpiry(expiry_seconds));
        connect
            .properties
            .extend(self.receiver.receive_maximum.map(|it| ReceiveMaximum(it as u16)));
        let will = random
            .bool()
            .then(|| Will::new(&mut connect, (self.name, expiry_seconds), ledger, random));
        trace!("  {} connects: clean {}, expiry {expiry_seconds}", self.name, connect.clean_start);

        let (is_full, now) = (is_nearly_full(world), world.now());
        let overflows = world.count(Counter::SessionsOverflowed);
        let Ok(link) = world.try_connect(&connect) else {
            return assert!(is_full, "refused although there is room");
        };
        ledger.tally.note_if(self.is_online(), Takeover);
        self.go_offline(true, ledger, now);
        if let Some(mut old) = std::mem::replace(&mut self.will, will) {
            if connect.clean_start {
                old.hasten(now);
            }
            ledger.tally.note_if(old.is_counting_down(now), WillCancelledByResume);
            old.open_if_due(now, ledger);
            old.close(!settings.may_lack_room(), ledger, now);
        }
        if connect.clean_start {
            self.end_session();
        }
        let is_present = self.session.is_some() && self.version != Version::V31;
        assert_eq!(link.session_present, is_present, "[MQTT-3.2.2-2, -3]");
        let tick = ledger.tick();
        let session = self.session.get_or_insert_with(|| Session {
            began: tick,
            plain: Plain::new(self.qos),
            is_member: false,
            expiry_seconds,
            offline_since: NOT_YET,
            ends: (Time::NEVER, Time::NEVER),
        });
        (session.plain.online_since, session.ends) = (tick, (Time::NEVER, Time::NEVER));
        self.receiver.link = Some(link);
        // The old connection's will may overflow the session. If that held nothing, it has ended
        // before anyone could ask.
        let has_any_overflowed = world.count(Counter::SessionsOverflowed) > overflows;
        if is_full && has_any_overflowed && world.broker.client(self.name, now).is_none() {
            session.plain.collects_until = tick.min(session.plain.collects_until);
        }
    }

    /// Notes that its connection ends, if it has one. Returns the link.
    pub fn go_offline(&mut self, keeps_will: bool, ledger: &mut Ledger, now: Time) -> Option<Link> {
        let (link, session) = (self.receiver.lose_connection()?, self.session.as_mut()?);
        (session.offline_since, session.plain.online_since) = (ledger.tick(), NOT_YET);
        session.ends = (session.expiry_after(now), session.expiry_after(now));
        if let Some(will) = self.will.as_mut().filter(|_| keeps_will) {
            will.count_down(now);
            will.open_if_due(now, ledger);
        }
        if !self.is_persistent() {
            self.end_session();
        }
        Some(link)
    }

    fn end_session(&mut self) {
        self.session = None;
        self.receiver.held.clear();
    }

    pub fn has_overflowed(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.plain.collects_until != NOT_YET)
    }

    /// Whether the broker has ended its session, as it does once that has overflowed and delivered
    /// what it held.
    pub fn is_spent(&self, world: &World) -> bool {
        self.has_overflowed()
            && self.receiver.link.as_ref().is_some_and(Link::has_closed)
            && world.broker.client(self.name, world.now()).is_none()
    }

    /// Whether the broker has ended its connection, and not for overflow.
    pub fn is_cut_off(&self, world: &World) -> bool {
        self.receiver.link.as_ref().is_some_and(Link::has_closed)
            && (self.receiver.is_stuck(world.now()) || !self.is_spent(world))
    }

    pub fn poll(&mut self, world: &World, ledger: &mut Ledger) -> Vec<Packet> {
        let packets = self.receiver.link.as_mut().map(Link::packets).unwrap_or_default();
        if self.is_cut_off(world) {
            assert!(self.receiver.is_stuck(world.now()), "{} was disconnected", self.name);
            ledger.tally.note(StuckMemberDisconnected);
            self.go_offline(true, ledger, world.now());
        } else if self.is_spent(world) {
            self.will.iter().for_each(|will| will.open_if_due(Time::NEVER, ledger));
        }
        packets
    }

    pub fn end_spent_session(&mut self, ledger: &mut Ledger, now: Time) {
        trace!("  {} has overflowed", self.name);
        self.session.iter().for_each(|session| session.plain.check_caught_up(ledger, now));
        ledger.tally.note(SessionOverflowed);
        self.go_offline(true, ledger, now);
        self.will.iter_mut().for_each(|will| will.hasten(now));
        self.end_session();
    }

    /// The power has failed, and the broker starts again at `restart`.
    pub fn lose_power(&mut self, ledger: &mut Ledger, restart: Time) {
        let is_online = self.is_online();
        match self.session.as_mut().filter(|session| session.expiry_seconds > 0) {
            None => self.will.iter_mut().for_each(|will| will.doubt(restart, ledger)),
            Some(session) => {
                session.plain.lose_power(ledger);
                if !is_online && session.offline_since > ledger.synced {
                    session.ends.1 = session.expiry_after(restart);
                    self.will.iter_mut().for_each(|will| will.doubt(restart, ledger));
                }
            }
        }
        self.go_offline(true, ledger, restart);
    }

    /// A session ends neither early nor late.
    pub fn check_session(&mut self, world: &World, ledger: &mut Ledger) {
        let (exists, now) = (world.broker.client(self.name, world.now()).is_some(), world.now());
        match &self.session {
            None => assert!(!exists, "the session of {} should have ended", self.name),
            Some(session) if exists => assert!(now < session.ends.1, "{} outlived it", self.name),
            Some(session) => {
                assert!(session.ends.0 <= now, "the session of {} was lost", self.name);
                ledger.tally.note(SessionExpired);
                self.end_session();
            }
        }
    }

    /// `None` stands for its group.
    fn text(&self, filter: Option<Filter>) -> String {
        let shared = || format!("$share/{}/jobs/#", GROUPS[self.group.expect("it has a group")]);
        filter.map_or_else(shared, |filter| filter.text().into())
    }

    pub fn random_filter(&self, random: &mut Rng) -> Option<Filter> {
        match self.group {
            Some(_) => (random.u8(..4) == 0).then_some(Filter::News),
            None => random.choice([Filter::Jobs, Filter::News, Filter::FirstLeaf]),
        }
    }

    pub fn subscribe(&mut self, filter: Option<Filter>, world: &World, ledger: &mut Ledger) {
        let (text, is_full) = (self.text(filter), is_nearly_full(world));
        let (Some(link), Some(session)) = (&mut self.receiver.link, &mut self.session) else {
            return;
        };
        trace!("  {} subscribes to {text}", self.name);
        if link.try_subscribe(&text, self.qos) != self.qos {
            return assert!(is_full, "refused although there is room");
        }
        match filter {
            Some(filter) => session.plain.subscribe(filter, ledger.tick()),
            None => session.is_member = true,
        }
    }

    pub fn unsubscribe(&mut self, filter: Option<Filter>, ledger: &mut Ledger) {
        let text = self.text(filter);
        let (Some(link), Some(session)) = (&mut self.receiver.link, &mut self.session) else {
            return;
        };
        trace!("  {} unsubscribes from {text}", self.name);
        link.unsubscribe(&text);
        ledger.tally.note_if(!self.receiver.held.is_empty(), UnsubscribedWithMessagesInFlight);
        match filter {
            Some(filter) => session.plain.unsubscribe(filter, ledger.tick()),
            None => session.is_member = false,
        }
    }
}

/// Whether a session's record could reach the last eighth of the store, where it may be refused.
fn is_nearly_full(world: &World) -> bool {
    let shares = world.store().shortage(1024);
    shares.is_some_and(|shares| shares.judge(u64::MAX, Attendance::Unattended) != Share::Within)
}
