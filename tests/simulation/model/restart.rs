//! The broker stops, cleanly or not, and starts again.

use std::time::Duration;

use divvy_mqtt::metrics::Counter;

use super::run::Run;
use super::situation::Situation::*;
use crate::support::*;

impl Run {
    /// The power fails before, during or after a commit.
    pub fn cut_power(&mut self) {
        let store = self.world.store();
        self.world.disk.fail_after(self.random.u64(..4));
        let is_synced = store.commit().is_ok();
        if is_synced && self.random.bool() {
            self.world.disk.fail_after(self.random.u64(..40));
            _ = store.maintain();
        }
        self.ledger.tally.note(if is_synced { PowerCut } else { PowerCutBeforeSync });
        let downtime = self.downtime();
        for group in &mut self.groups {
            group.stop(&self.ledger);
            group.lose_power(&self.ledger);
        }
        let restart = self.world.now() + downtime;
        self.clients.iter_mut().for_each(|client| client.lose_power(&mut self.ledger, restart));
        self.start_again(downtime);
    }

    /// A shutdown ends connections in the order of a hash table, which no seed decides. So all but
    /// one are ended beforehand, in an order that the seed does decide.
    pub fn restart(&mut self) {
        let (broker, now) = (self.world.broker.clone(), self.world.now());
        let publishers = self.publishers.iter().map(|publisher| publisher.name);
        let online = self.clients.iter().filter(|it| it.is_online()).map(|client| client.name);
        let mut names: Vec<_> = publishers.chain(online).collect();
        self.random.shuffle(&mut names);
        while let Some(name) = names.pop() {
            trace!("  {name} is disconnected");
            if names.is_empty() {
                broker.shut_down(now);
            } else {
                broker.kick(name, now);
            }
            if let Some(index) = self.clients.iter().position(|client| client.name == name) {
                self.go_offline(index, true);
            }
            while self.read() {}
        }
        self.world.store().commit().unwrap();
        while self.read() {}
        self.note_sync();
        self.groups.iter_mut().for_each(|group| group.stop(&self.ledger));
        self.ledger.tally.note(CleanRestart);
        let downtime = self.downtime();
        self.start_again(downtime);
    }

    fn downtime(&mut self) -> Duration {
        seconds([0, 0, 1, 3, 6][self.random.usize(..5)])
    }

    fn start_again(&mut self, downtime: Duration) {
        trace!("  the broker is down for {downtime:?}");
        let (now, is_full) = (self.world.now(), self.is_full());
        let mut sessions = self.clients.iter().filter_map(|client| client.session.as_ref());
        let is_owed = sessions.any(|it| !it.plain.missing_retained(&self.ledger, now).is_empty());
        self.ledger.tally.note_if(is_owed, RestartWithRetainedOwed);
        self.ledger.tally.note_if(is_full, RestartWhileFull);
        self.collect_counters();

        self.follow_members();
        self.open_wills(now + downtime);
        self.groups.iter_mut().for_each(|it| it.restart(&mut self.ledger, (now, now + downtime)));
        self.world.power_cut(downtime);
        self.note_time();
        self.world.settle();
        self.note_sync();
        self.publishers.iter_mut().for_each(|it| it.reconnect(&self.world, &mut self.ledger));
        while self.read() {}
        for index in 0..self.clients.len() {
            if self.random.bool() {
                self.connect(index);
            }
        }
    }

    /// They start from zero with each run of the broker.
    pub fn collect_counters(&mut self) {
        self.ledger.tally.count(MessageExpired, self.world.count(Counter::Expired));
        self.ledger.tally.count(PublishHeld, self.world.count(Counter::PublishesHeld));
    }
}
