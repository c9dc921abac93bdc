//! One seed: its random steps, and reading what comes of each.

use divvy_mqtt::clock::Time;
use divvy_mqtt::metrics::Counter;
use divvy_mqtt::store::Pressure;
use fastrand::Rng;

use super::client::Client;
use super::group::Group;
use super::ledger::{Ledger, NOT_YET, Tick};
use super::publisher::Publisher;
use super::receiver::number_of;
use super::settings::{ACK_TIMEOUT, AMPLE_STORE, Settings};
use super::situation::Situation::*;
use super::situation::Tally;
use crate::support::*;

const STEPS: usize = 300;
/// Each with the group that it joins.
const CLIENTS: [(&str, Option<usize>); 8] = [
    ("a", Some(0)),
    ("b", Some(0)),
    ("c", Some(0)),
    ("d", Some(1)),
    ("e", Some(1)),
    ("x", None),
    ("y", None),
    ("z", None),
];

pub struct Run {
    pub random: Rng,
    pub world: World,
    pub settings: Settings,
    pub ledger: Ledger,
    pub publishers: Vec<Publisher>,
    pub clients: Vec<Client>,
    pub groups: [Group; 2],
    /// When sessions were last looked at for overflow.
    overflow_checked: Tick,
    is_room_taken: bool,
    was_full: bool,
}

impl Run {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let settings = Settings::new(&mut random);
        trace!("{}", settings.file());
        let world = World::seeded(&settings.file(), seed);
        let old_version = if random.bool() { Version::V31 } else { Version::V311 };
        let mut clients = Vec::from(CLIENTS.map(|(name, it)| Client::new(name, it, &mut random)));
        // What they are sent is finished at once, so it is read before what may follow it.
        clients.sort_by_key(|client| client.qos > 0);
        let mut run = Self {
            publishers: vec![
                Publisher::new(&world, "new", Version::V5),
                Publisher::new(&world, "old", old_version),
            ],
            groups: [0, 1].map(|index| Group::new(index, &settings.groups[index])),
            ledger: Ledger::default(),
            overflow_checked: 0,
            is_room_taken: false,
            was_full: false,
            clients,
            random,
            world,
            settings,
        };
        run.follow_members();
        run.settle();
        run
    }

    pub fn play(mut self) -> Tally {
        (0..CLIENTS.len()).for_each(|index| self.subscribe(index));
        for _ in 0..STEPS {
            self.step();
            while self.read() {}
            self.follow_members();
            self.groups.iter().for_each(|group| group.check_state(&self.world));
        }
        self.finish()
    }

    fn step(&mut self) {
        let (client, publisher) = (self.random.usize(..CLIENTS.len()), self.random.usize(..2));
        let (step, now) = (self.random.u8(..100), self.world.now());
        let (name, stored) = (self.clients[client].name, self.world.store());
        trace!("step {step} with {name}; the log has {} bytes", stored.stats().disk_bytes);
        match step {
            0..16 => self.publishers[publisher].publish(&mut self.ledger, &mut self.random, now),
            16..56 => {
                for _ in 0..self.random.u8(1..6) {
                    let index = if self.random.u8(..4) == 0 { self.random.usize(..4) } else { 0 };
                    let would_refuse = self.random.u8(..15) == 0;
                    self.answer(client, index, would_refuse);
                    while self.read() {}
                }
            }
            56..68 => self.subscribe(client),
            68..72 => self.connect(client),
            72..74 => {
                let filter = self.clients[client].random_filter(&mut self.random);
                self.clients[client].unsubscribe(filter, &mut self.ledger);
                self.follow_members();
            }
            74..77 => _ = self.go_offline(client, true).map(Link::crash),
            77..79 => _ = self.go_offline(client, false).map(Link::disconnect),
            79 => self.publishers[publisher].reconnect(&self.world, &mut self.ledger),
            80..86 => (0..self.random.u8(1..5)).for_each(|_| self.pass_a_second()),
            86 => {
                self.settle();
                self.groups.iter_mut().for_each(|it| it.replay(&mut self.ledger, &self.world));
            }
            87 => {
                self.settings.vary(&mut self.random);
                self.reload();
            }
            88..90 => self.maintain(),
            90 if self.is_room_taken => self.make_room(),
            90..92 if self.settings.may_fill && !self.is_room_taken => self.take_room(),
            92..94 => self.cut_power(),
            94 => self.restart(),
            95 => self.world.store().commit_undeferred().unwrap(),
            96 => (0..ACK_TIMEOUT.as_secs()).for_each(|_| self.pass_a_second()),
            _ => self.settle(),
        }
    }

    pub fn connect(&mut self, index: usize) {
        let was_online = self.clients[index].is_online();
        self.clients[index].connect(
            &self.world,
            &mut self.ledger,
            &self.settings,
            &mut self.random,
        );
        self.note_change_of(index, was_online);
        while self.read() {}
    }

    fn subscribe(&mut self, index: usize) {
        if !self.clients[index].is_online() {
            self.connect(index);
        }
        let filter = self.clients[index].random_filter(&mut self.random);
        self.clients[index].subscribe(filter, &self.world, &mut self.ledger);
        self.follow_members();
        while self.read() {}
    }

    pub fn go_offline(&mut self, index: usize, keeps_will: bool) -> Option<Link> {
        let link = self.clients[index].go_offline(keeps_will, &mut self.ledger, self.world.now());
        self.note_change_of(index, link.is_some());
        link
    }

    fn note_change_of(&mut self, index: usize, has_lost_connection: bool) {
        if let Some(group) = self.clients[index].group.filter(|_| has_lost_connection) {
            self.groups[group].excuse_qos0(&self.ledger);
        }
        self.follow_members();
    }

    pub fn follow_members(&mut self) {
        for (group, settings) in self.groups.iter_mut().zip(&self.settings.groups) {
            group.follow(&self.clients, settings, &mut self.ledger, self.world.now());
        }
    }

    /// `index` says which of the messages that the client holds.
    pub fn answer(&mut self, client: usize, index: usize, would_refuse: bool) {
        let (held, group) =
            (self.clients[client].receiver.held.get(index), self.clients[client].group);
        match group.zip(held.filter(|held| held.is_overdue)) {
            Some((group, _)) => self.answer_late((client, index), group, would_refuse),
            None => self.answer_in_time(client, index, would_refuse),
        }
    }

    fn answer_late(&mut self, (client, index): (usize, usize), group: usize, would_refuse: bool) {
        // So that no copy of the job is on its way, where the model cannot see it.
        self.settle();
        if !self.clients[client].receiver.held.get(index).is_some_and(|held| held.is_overdue) {
            return;
        }
        let before = self.groups[group].census(&self.world);
        if let Some((held, false)) = self.clients[client].receiver.answer(index, would_refuse)
            && let Some(number) = held.number
        {
            let (clients, ledger) = (&mut self.clients, &mut self.ledger);
            self.groups[group].note_late_answer((number, before), clients, ledger, &self.world);
        }
    }

    fn answer_in_time(&mut self, client: usize, index: usize, would_refuse: bool) {
        let client = &mut self.clients[client];
        let Some((held, is_refused)) = client.receiver.answer(index, would_refuse) else { return };
        let Some(number) = held.number else { return };
        if let Some(group) = client.group.filter(|_| held.is_job) {
            self.groups[group].note_answer(number, is_refused, &mut self.ledger);
        } else if let Some(session) = client.session.as_mut().filter(|_| held.qos == 1) {
            session.plain.acknowledge(number, held.is_retained, self.ledger.tick());
        }
    }

    pub fn reload(&mut self) {
        trace!("{}", self.settings.file());
        self.world.reload(&self.settings.file());
        self.ledger.tally.note(Reload);
        self.follow_members();
        self.settle();
    }

    /// Leaves the store a few kilobytes, by its limit or by its disk. Never by both, since the
    /// reserve for so low a limit would not hold one message.
    fn take_room(&mut self) {
        self.is_room_taken = true;
        let room = self.random.u64(..3000);
        if self.random.bool() {
            self.settings.max_size = self.world.store().stats().disk_bytes + room;
            self.reload();
        } else {
            self.world.disk.set_capacity(self.world.disk.used_bytes() + room);
        }
    }

    pub fn make_room(&mut self) {
        self.is_room_taken = false;
        self.world.disk.set_capacity(1 << 40);
        self.settings.max_size = AMPLE_STORE;
        self.reload();
        self.maintain();
    }

    fn maintain(&mut self) {
        self.world.store().maintain().unwrap();
    }

    pub fn is_full(&self) -> bool {
        self.world.store().pressure() == Pressure::Full
    }

    /// Takes what has come without a sync. Returns whether there was anything.
    pub fn read(&mut self) -> bool {
        let (mut has_read, now) = (false, self.world.now());
        self.note_overflows();
        for publisher in &mut self.publishers {
            has_read |= publisher.read(&mut self.ledger, &self.settings, now);
        }
        self.note_overflows();
        let were_online = Vec::from_iter(self.clients.iter().map(Client::is_online));
        let poll = |client: &mut Client| client.poll(&self.world, &mut self.ledger);
        let polled = Vec::from_iter(self.clients.iter_mut().map(poll));
        for (index, packets) in polled.into_iter().enumerate() {
            has_read |= !packets.is_empty();
            if were_online[index] && !self.clients[index].is_online() {
                self.note_change_of(index, true);
                has_read = true;
            }
            packets.into_iter().for_each(|packet| self.receive(index, packet, now));
        }
        for index in 0..self.clients.len() {
            if self.clients[index].is_spent(&self.world) {
                self.clients[index].end_spent_session(&mut self.ledger, now);
                self.note_change_of(index, true);
                self.world.settle();
                has_read = true;
            }
        }
        let (is_full, tally) = (self.is_full(), &mut self.ledger.tally);
        if std::mem::replace(&mut self.was_full, is_full) != is_full {
            let is_limited = self.settings.max_size < AMPLE_STORE;
            let cause = if is_limited { StoreAtMaxSize } else { DiskFull };
            tally.note(if is_full { cause } else { RoomReturned });
        }
        has_read
    }

    fn receive(&mut self, index: usize, packet: Packet, now: Time) {
        let (client, ledger) = (&mut self.clients[index], &mut self.ledger);
        let message =
            client.receiver.receive(packet, client.group.is_some(), &mut ledger.tally, now);
        let Some((message, number)) =
            message.and_then(|it| number_of(&it).map(|number| (it, number)))
        else {
            return;
        };
        let Message { qos, retain, duplicate, .. } = message;
        trace!("  {} gets {number} at QoS {qos}, retain {retain}, DUP {duplicate}", client.name);
        ledger.check_delivery(number, &message, client.qos, now);
        let version = client.version as usize - Version::V31 as usize;
        let (by_qos, by_version) = match client.group.filter(|_| ledger[number].topic.is_job) {
            Some(group) => {
                let member = (&self.clients[index], &self.clients[..]);
                self.groups[group].check_delivery((number, &message), member, ledger, &self.world);
                ([JobAtQos0, JobAtQos1, JobAtQos2], [JobOverMqtt31, JobOverMqtt311, JobOverMqtt5])
            }
            None => {
                let session = client.session.as_mut().expect("it is connected");
                session.plain.check_delivery(number, &message, ledger, now);
                let by_version = [PlainOverMqtt31, PlainOverMqtt311, PlainOverMqtt5];
                ([PlainAtQos0, PlainAtQos1, PlainAtQos2], by_version)
            }
        };
        let will_delay = ledger[number].will_delay;
        ledger.tally.note(by_qos[usize::from(qos)]);
        ledger.tally.note(by_version[version]);
        ledger.tally.note_if(retain, RetainedDelivered);
        ledger.tally.note_if(will_delay == Some(0), WillDelivered);
        ledger.tally.note_if(will_delay > Some(0), DelayedWillDelivered);
    }

    /// When a session overflows depends on sizes that the model does not follow, so it asks.
    /// A power cut may undo an overflow, and then nothing may be missing.
    fn note_overflows(&mut self) {
        let checked = std::mem::replace(&mut self.overflow_checked, self.ledger.tick());
        let has_any = || {
            self.clients.iter().any(Client::has_overflowed)
                || self.world.count(Counter::SessionsOverflowed) > 0
        };
        if !self.settings.may_lack_room() || !has_any() {
            return;
        }
        for client in &mut self.clients {
            let report = self.world.broker.client(client.name, self.world.now());
            if let Some((session, report)) = client.session.as_mut().zip(report) {
                let until = &mut session.plain.collects_until;
                *until = if report.has_overflowed { checked.min(*until) } else { NOT_YET };
            }
        }
    }

    /// Lets everything happen that can at this instant, and checks that no one is kept waiting.
    pub fn settle(&mut self) {
        while self.read() {}
        self.world.settle();
        while self.read() {
            self.world.settle();
        }
        // Reading may have set off housekeeping, as when a message in flight is on disk.
        while self.world.has_pending_tasks() {
            self.settle();
        }
        self.world.settle();
        self.note_sync();
        let now = self.world.now();
        for client in &mut self.clients {
            client.check_session(&self.world, &mut self.ledger);
            let is_idle = client.is_online() && client.receiver.held.is_empty();
            let idle = client.session.as_ref().filter(|_| is_idle);
            idle.inspect(|session| session.plain.check_caught_up(&self.ledger, now));
        }
        for (group, settings) in self.groups.iter().zip(&self.settings.groups) {
            group.check_no_one_idles(&self.clients, settings, &self.world);
        }
    }

    /// All that has happened is on disk, the wills that were due included.
    pub fn note_sync(&mut self) {
        let (now, is_safe) = (self.world.now(), !self.settings.may_lack_room());
        for client in &mut self.clients {
            if let Some(will) = client.will.take_if(|will| will.is_past(now)) {
                will.close(is_safe, &mut self.ledger, now);
            }
        }
        self.ledger.synced = self.ledger.tick();
    }

    pub fn pass_a_second(&mut self) {
        self.settle();
        trace!("  a second passes");
        self.open_wills(self.world.now() + seconds(1));
        self.world.advance(seconds(1));
        self.note_time();
        self.settle();
    }

    /// Called before the broker gets to `time`.
    pub fn open_wills(&mut self, time: Time) {
        let wills = self.clients.iter().filter_map(|client| client.will.as_ref());
        wills.for_each(|will| will.open_if_due(time, &mut self.ledger));
    }

    /// The clock has moved.
    pub fn note_time(&mut self) {
        self.clients.iter_mut().for_each(|it| it.check_session(&self.world, &mut self.ledger));
        self.follow_members();
        for group in &mut self.groups {
            group.note_timeouts(&mut self.clients, &mut self.ledger, &self.world);
        }
    }
}
