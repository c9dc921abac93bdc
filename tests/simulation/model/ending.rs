//! The end of a run: every message has to be accounted for, and nothing may be left behind.

use divvy_mqtt::store::QueueId;

use super::publisher::Publisher;
use super::run::Run;
use super::settings::LINGER;
use super::situation::Tally;
use crate::support::*;

impl Run {
    pub fn finish(mut self) -> Tally {
        trace!("everyone comes back and answers everything");
        self.settings.lift_limits();
        self.make_room();
        // What was held, or waited for room to move, is tried again within this time.
        self.pass_a_second();
        for round in 0.. {
            assert!(round < 100, "a delay never ends");
            if !self.gather() {
                break;
            }
            self.drain();
        }
        assert!(self.publishers.iter().all(Publisher::is_finished), "a publish is unanswered");
        self.groups.iter().for_each(|group| group.check_drained(&self.ledger, &self.world));
        self.collect_counters();
        self.check_messages_are_released();
        self.check_all_is_released();
        self.ledger.tally
    }

    /// Brings every client online and into its group. Returns whether there is more to do.
    fn gather(&mut self) -> bool {
        let mut has_changed = false;
        for index in 0..self.clients.len() {
            if !self.clients[index].is_online() {
                self.connect(index);
                has_changed = true;
            }
            let client = &mut self.clients[index];
            if client.group.is_some() && !client.is_member() {
                client.subscribe(None, &self.world, &mut self.ledger);
                self.follow_members();
                while self.read() {}
                has_changed = true;
            }
        }
        let mut groups = self.groups.iter().filter_map(|group| group.real(&self.world));
        if groups.any(|group| group.report().delayed > 0) {
            self.pass_a_second();
            has_changed = true;
        }
        has_changed || self.is_anything_held()
    }

    fn is_anything_held(&self) -> bool {
        self.clients.iter().any(|client| client.is_online() && !client.receiver.held.is_empty())
    }

    fn drain(&mut self) {
        for _ in 0..1000 {
            self.settle();
            if !self.is_anything_held() {
                return;
            }
            for client in 0..self.clients.len() {
                let held = self.clients[client].receiver.held.len();
                (0..held).rev().for_each(|index| self.answer(client, index, false));
                while self.read() {}
            }
        }
        let held = Vec::from_iter(self.clients.iter().map(|it| (it.name, &it.receiver.held)));
        panic!("an exchange never ends: {held:?}");
    }

    /// Ending a session or group deletes its queue, which would hide what it had failed to release.
    fn check_messages_are_released(&self) {
        let (broker, now) = (&self.world.broker, self.world.now());
        for group in broker.router.groups.all() {
            group.purge_dead_letters(now);
        }
        self.world.settle();
        for (id, queue) in self.world.stored().queues {
            assert!(
                id <= QueueId::LAST_RESERVED || queue.live.is_empty(),
                "{id:?} holds {queue:?}"
            );
        }
    }

    fn check_all_is_released(&mut self) {
        self.settings.groups.iter_mut().for_each(|group| group.is_kept = false);
        self.world.reload(&self.settings.file());
        self.clients.iter_mut().filter_map(|it| it.receiver.link.take()).for_each(Link::disconnect);
        let (broker, now) = (&self.world.broker, self.world.now());
        broker.client_ids().iter().for_each(|client| _ = broker.forget(client, now));
        for (_, record) in self.ledger.all().filter(|(_, record)| record.retain) {
            broker.router.retained.delete(&record.topic.name());
        }
        self.world.advance(LINGER);
        // Wills have been collected meanwhile.
        broker
            .router
            .groups
            .all()
            .iter()
            .for_each(|it| _ = it.purge_dead_letters(self.world.now()));
        self.world.settle();

        let (router, context) = (&broker.router, &broker.context);
        let sessions =
            [broker.session_count(), broker.connected_count(), broker.persistent_count()];
        assert_eq!(sessions, [0; 3]);
        assert_eq!(
            [router.groups.count(), router.retained.count(), router.retained.bytes()],
            [0; 3]
        );
        assert!(!router.has_subscribers());
        let budgets = [&context.input_memory, &context.output_memory, &context.backlog_memory];
        assert_eq!(budgets.map(|budget| budget.used()), [0; 3]);
        for (id, queue) in self.world.stored().queues {
            let is_empty = queue.live.is_empty() && queue.marks.is_empty();
            assert!(id <= QueueId::LAST_RESERVED && is_empty, "{id:?} is left: {queue:?}");
        }
    }
}
