//! Who publishes what, and who is to receive it.

use std::time::Duration;

use divvy_mqtt::protocol::{QoS, Version};

use crate::options::Options;

pub const TOPIC_ROOT: &str = "plant";
pub const SHARE_NAME: &str = "workers";

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Every subscriber is a member of one share group.
    Share(Spread),
    /// Every topic has one subscriber.
    Pairs,
    /// Every subscriber gets every message.
    Fanout,
    /// Every topic is matched by a wildcard filter of its own.
    Wild,
}

/// What a share group's strategy promises.
#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    /// Every member gets messages.
    Even,
    /// So it is here, and each topic stays in order across the members.
    ByTopic,
    /// One member may get them all.
    Sticky,
}

#[derive(Clone, Copy)]
pub enum Pace {
    /// As fast as the broker goes, with this many messages under way.
    Window(usize),
    /// This many messages a second over all publishers, one write each.
    Rate(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    UserProperties,
    SubscriptionIds,
    /// Each publisher has one topic, and its alias.
    TopicAliases,
    /// Messages are retained, and read at QoS 0 so that no peer's in-flight limit drops them.
    Retain,
    /// One more client subscribes and unsubscribes this often a second.
    Churn(usize),
    /// Messages go to `$delayed/`, each for a random number of seconds between these.
    Delay(u32, u32),
    /// Members answer `done` at QoS 1 for each job.
    ExplicitAnswers,
    /// Each publisher's messages go through the ten priorities in turn.
    Priorities,
    /// Each message has a `divvy-id` of its own.
    Ids,
    /// Subscribers acknowledge each message this long after it has come.
    Work(Duration),
    /// Subscribers have a Receive Maximum of 1.
    OneAtATime,
}

#[derive(Clone, Copy)]
pub struct Traffic {
    pub shape: Shape,
    /// Begins topics and client ids, so that two loads can share a broker.
    pub root: &'static str,
    pub publishers: usize,
    pub subscribers: usize,
    /// At least this many. Each publisher cycles through an equal part of its own.
    pub topics: usize,
    pub qos: QoS,
    pub payload_size: usize,
    pub pace: Pace,
    /// Whether the subscribers' sessions outlive their connections.
    pub persistent: bool,
    pub version: Version,
    pub feature: Option<Feature>,
}

impl Traffic {
    pub const fn new(shape: Shape, publishers: usize, subscribers: usize) -> Self {
        Self {
            shape,
            root: TOPIC_ROOT,
            publishers,
            subscribers,
            topics: 1,
            qos: QoS::AtLeastOnce,
            payload_size: 64,
            pace: Pace::Window(4096),
            persistent: false,
            version: Version::V5,
            feature: None,
        }
    }

    pub const fn share(publishers: usize, members: usize) -> Self {
        Self::new(Shape::Share(Spread::Even), publishers, members)
    }

    pub fn scaled(self, options: &Options) -> Self {
        Self {
            publishers: options.scaled(self.publishers),
            subscribers: options.scaled(self.subscribers),
            topics: options.scaled(self.topics),
            pace: match self.pace {
                Pace::Rate(rate) => Pace::Rate(options.scaled(rate)),
                window @ Pace::Window(_) => window,
            },
            ..self
        }
    }

    pub fn uses(&self, feature: Feature) -> bool {
        self.feature == Some(feature)
    }

    /// A message's is its sequence number modulo this.
    pub fn priorities(&self) -> usize {
        if self.uses(Feature::Priorities) { 10 } else { 1 }
    }

    pub fn delivery_qos(&self) -> QoS {
        if self.uses(Feature::Retain) { QoS::AtMostOnce } else { self.qos }
    }

    /// How many subscribers get each message.
    pub fn copies(&self) -> usize {
        if self.shape == Shape::Fanout { self.subscribers } else { 1 }
    }

    /// How many messages one publisher may write at once.
    pub fn batch(&self) -> usize {
        match self.pace {
            Pace::Window(window) => (window / self.publishers).max(1),
            Pace::Rate(_) => 1,
        }
    }

    pub fn topic_count(&self) -> usize {
        self.topics.next_multiple_of(self.publishers)
    }

    pub fn topic(&self, number: usize) -> String {
        let (root, site, line) = (self.root, number % 1000, number / 1000);
        match self.shape {
            Shape::Wild => format!("{root}/{site}/line/{line}/sensor/temp"),
            _ => format!("{root}/device-{number}/telemetry"),
        }
    }

    /// The numbers of the filters that one subscriber holds.
    pub fn filters_of(&self, subscriber: usize) -> impl Iterator<Item = usize> + use<> {
        let count = if self.has_filter_per_topic() { self.topic_count() } else { self.subscribers };
        (subscriber..count).step_by(self.subscribers)
    }

    pub fn has_filter_per_topic(&self) -> bool {
        matches!(self.shape, Shape::Pairs | Shape::Wild)
    }

    pub fn filter(&self, number: usize) -> String {
        let (root, site, line) = (self.root, number % 1000, number / 1000);
        match (self.shape, number % 3) {
            (Shape::Share(_), _) => format!("$share/{SHARE_NAME}/{root}/+/telemetry"),
            (Shape::Fanout, _) => format!("{root}/#"),
            (Shape::Pairs, _) => self.topic(number),
            (Shape::Wild, 0) => format!("{root}/{site}/line/{line}/#"),
            (Shape::Wild, 1) => format!("{root}/{site}/+/{line}/sensor/+"),
            (Shape::Wild, _) => format!("+/{site}/line/{line}/+/temp"),
        }
    }
}
