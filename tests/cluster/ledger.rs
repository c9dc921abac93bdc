//! What was published and acknowledged, and who has had it.

use std::collections::BTreeMap;

use crate::packet::Message;

/// Where a job must arrive. The members of the group count as one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Destination {
    Workers,
    Observer,
    /// Offline until the end, so its backlog goes through every trim and rebuild.
    Archive,
}

impl Destination {
    pub const ALL: [Self; 3] = [Self::Workers, Self::Observer, Self::Archive];

    pub fn filter(self) -> &'static str {
        match self {
            Self::Workers => "$share/workers/jobs/#",
            Self::Observer => "jobs/#",
            Self::Archive => "jobs/kept",
        }
    }

    fn wants(self, topic: &str) -> bool {
        topic == "jobs/kept" || (self != Self::Archive && topic.starts_with("jobs/"))
    }
}

#[derive(Default)]
pub struct Ledger {
    /// By number.
    entries: Vec<Entry>,
    /// The number of each topic's last retained message that was acknowledged.
    retained: BTreeMap<String, usize>,
}

struct Entry {
    message: Message,
    is_acknowledged: bool,
    arrivals: [u32; 3],
}

fn number_of(message: &Message) -> usize {
    message.text().split(' ').next().unwrap().parse().unwrap()
}

impl Ledger {
    /// Gives the message a payload of about this length, which starts with its number.
    pub fn add(&mut self, message: Message, length: usize) -> Message {
        let word = format!("{} ", self.entries.len());
        let message = Message { payload: word.repeat(length / word.len() + 1).into(), ..message };
        let entry = Entry { message: message.clone(), is_acknowledged: false, arrivals: [0; 3] };
        self.entries.push(entry);
        message
    }

    pub fn acknowledge(&mut self, message: &Message) {
        self.entries[number_of(message)].is_acknowledged = true;
        if message.retain {
            self.retained.insert(message.topic.clone(), number_of(message));
        }
    }

    pub fn arrive(&mut self, message: &Message, destination: Destination) {
        let number = number_of(message);
        let Entry { message: sent, arrivals, .. } = &mut self.entries[number];
        assert_eq!((&sent.topic, &sent.payload), (&message.topic, &message.payload));
        arrivals[destination as usize] += 1;
        let is_repeated = sent.qos == 2 && arrivals[destination as usize] > 1;
        assert!(!is_repeated, "QoS 2 message {number} has come to {destination:?} twice");
    }

    pub fn acknowledged(&self) -> usize {
        self.entries.iter().filter(|entry| entry.is_acknowledged).count()
    }

    /// The numbers that were acknowledged and have not arrived there.
    pub fn missing(&self, destination: Destination) -> Vec<usize> {
        let is_missing = |entry: &Entry| {
            entry.is_acknowledged
                && destination.wants(&entry.message.topic)
                && entry.arrivals[destination as usize] == 0
        };
        (0..self.entries.len()).filter(|&number| is_missing(&self.entries[number])).collect()
    }

    /// A later one that was refused when it was sent again may have been kept the first time.
    pub fn check_retained(&self, found: &[Message]) {
        for (topic, &number) in &self.retained {
            let kept = found.iter().find(|message| message.topic == *topic).map(number_of);
            assert!(kept >= Some(number), "{topic} retains {kept:?} in place of {number}");
        }
    }
}
