//! A job as it arrives, and as its command sees it.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::protocol::{Publish, content_type, correlation_data, response_topic, user_properties};

const TOKEN: &str = "divvy-job";
const ACK_TIMEOUT: &str = "divvy-ack-timeout";
const ATTEMPT: &str = "divvy-attempt";
const PROPERTY_PREFIX: &str = "DIVVY_PROPERTY_";
/// A job may lack these, and its command must not inherit them instead.
const OPTIONAL: [&str; 3] =
    ["DIVVY_RESPONSE_TOPIC", "DIVVY_CONTENT_TYPE", "DIVVY_CORRELATION_DATA"];
/// The broker gives its timeout in whole seconds, so a short one may read as 0.
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(100);

pub struct Job {
    pub topic: String,
    /// `None` for a message at QoS 0 that takes no answer.
    pub token: Option<String>,
    /// How often the broker has to hear that the job is still being worked on.
    pub heartbeat: Option<Duration>,
    pub environment: BTreeMap<String, String>,
    pub payload: Vec<u8>,
}

impl Job {
    pub fn new(publish: &Publish<'_>) -> Self {
        let (text, block) = (|it| String::from_utf8_lossy(it).into_owned(), &*publish.properties);
        let mut properties =
            Vec::from_iter(user_properties(block).map(|it| (text(it.0), text(it.1))));
        // The broker adds its own behind those of the publisher.
        let mut take = |name| properties.extract_if(.., |it| it.0 == name).last().map(|it| it.1);
        let (token, timeout, attempt) = (take(TOKEN), take(ACK_TIMEOUT), take(ATTEMPT));
        let timeout = timeout.and_then(|seconds| seconds.parse::<u32>().ok());
        let heartbeat =
            timeout.map(|it| (Duration::from_secs(it.into()) / 3).max(SHORTEST_HEARTBEAT));

        let topic = text(publish.topic);
        let mut environment = BTreeMap::from([
            ("DIVVY_TOPIC".into(), topic.clone()),
            ("DIVVY_ATTEMPT".into(), attempt.unwrap_or_else(|| "1".into())),
            ("DIVVY_PROPERTIES".into(), serde_json::json!(properties).to_string()),
        ]);
        let optional = [
            response_topic(block).map(text),
            content_type(block).map(text),
            correlation_data(block).map(|data| BASE64_STANDARD.encode(data)),
        ];
        let present = OPTIONAL.into_iter().zip(optional);
        environment.extend(present.filter_map(|(name, value)| Some((name.into(), value?))));
        environment.extend(properties.into_iter().map(|(name, value)| (variable(&name), value)));
        Self { topic, token, heartbeat, environment, payload: publish.payload.into() }
    }

    /// Whether only a job's own value of this variable may reach a command.
    pub fn owns_variable(name: &str) -> bool {
        name.starts_with(PROPERTY_PREFIX) || OPTIONAL.contains(&name)
    }
}

/// The prefix keeps a publisher from setting variables such as `PATH`.
fn variable(property: &str) -> String {
    let plain = |it: char| if it.is_ascii_alphanumeric() { it.to_ascii_uppercase() } else { '_' };
    PROPERTY_PREFIX.chars().chain(property.chars().map(plain)).collect()
}
