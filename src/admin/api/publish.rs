//! Publishing one message, as a client with every right would.

use std::sync::Arc;

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::routing::post;
use serde::Deserialize;

use super::{Answer, Given, Routes, State};
use crate::admin::error::ApiError;
use crate::admin::model::Published;
use crate::admin::state::Shared;
use crate::auth::may_publish;
use crate::clock::Time;
use crate::group::{Controls, Rejection};
use crate::message::{Envelope, Publication, PublisherId};
use crate::protocol::{AddedProperties, QoS, check_text, check_topic_name, qos_from_bits};
use crate::router::{Publisher, Refusal, WhenBlocked};
use crate::scheduled::DelayedTopic;
use crate::store::Wait;
use crate::topic;

pub fn routes() -> Routes {
    Routes::new().route("/publish", post(publish))
}

#[derive(Deserialize)]
struct Heading {
    topic: String,
    qos: Option<u8>,
    #[serde(default)]
    retain: bool,
    expiry_seconds: Option<u32>,
}

impl Heading {
    fn qos(&self) -> Result<QoS, ApiError> {
        let qos = Some(self.qos.unwrap_or(1)).filter(|&qos| qos <= 2);
        let qos = qos.and_then(|bits| qos_from_bits(bits).ok());
        qos.ok_or_else(|| ApiError::invalid("the QoS must be 0, 1 or 2"))
    }

    fn check_topic(&self, max_levels: usize) -> Result<(), ApiError> {
        let name = mqtt_string(&self.topic)?.as_bytes();
        check_topic_name(name).map_err(|violation| ApiError::invalid(violation.detail))?;
        let in_the_end = DelayedTopic::final_topic(name);
        if !may_publish(None, in_the_end) {
            return Err(ApiError::invalid("no one may publish to this topic"));
        } else if topic::is_deeper_than(in_the_end, max_levels) {
            return Err(ApiError::invalid("the topic is deeper than limits.max_topic_levels"));
        }
        Ok(())
    }
}

fn mqtt_string(text: &str) -> Result<&str, ApiError> {
    if text.len() > u16::MAX.into() {
        return Err(ApiError::invalid("a topic or property has at most 65,535 bytes"));
    }
    check_text(text.as_bytes()).map_err(|violation| ApiError::invalid(violation.detail))?;
    Ok(text)
}

/// From the whole query, since `user_property` may be repeated.
fn properties(query: &[(String, String)]) -> Result<AddedProperties, ApiError> {
    let mut properties = AddedProperties::default();
    let values_of = |wanted| query.iter().filter(move |(key, _)| key == wanted).map(|it| &it.1);
    if let Some(content_type) = values_of("content_type").next() {
        properties.content_type(mqtt_string(content_type)?);
    }
    for property in values_of("user_property") {
        let (name, value) = (property.split_once('='))
            .ok_or_else(|| ApiError::invalid("a user property is written NAME=VALUE"))?;
        properties.user_property(mqtt_string(name)?, mqtt_string(value)?);
    }
    Ok(properties)
}

async fn publish(
    shared: State,
    Given(heading): Given<Heading>,
    Given(query): Given<Vec<(String, String)>>,
    body: Body,
) -> Answer<Published> {
    let config = Arc::clone(&shared.broker.context.config());
    heading.check_topic(config.limits.max_topic_levels)?;
    let (qos, properties) = (heading.qos()?, properties(&query)?);
    let too_large = || ApiError::invalid("the message is larger than limits.max_packet_size");
    let heading_size = heading.topic.len() + properties.bytes().len();
    let room = config.limits.max_packet_size.checked_sub(heading_size).ok_or_else(too_large)?;
    let payload = to_bytes(body, room).await.map_err(|_| too_large())?;
    let publish = move |shared: &Shared, now| {
        let Heading { topic, retain, expiry_seconds, .. } = heading;
        let envelope = Envelope::new(qos, retain, expiry_seconds, PublisherId(0), now);
        let message = Publication::new(envelope, topic.as_bytes(), properties.bytes(), &payload);
        let has_subscribers = route(shared, message, now)?;
        tracing::info!(topic, "an operator published a message");
        Ok(Json(Published { has_subscribers }))
    };
    shared.change(publish).await
}

/// Returns whether it has subscribers, unless it is scheduled.
fn route(shared: &Shared, message: Publication<'_>, now: Time) -> Result<Option<bool>, ApiError> {
    let (broker, content) = (&shared.broker, message.content());
    Controls::of(content).check().map_err(|Rejection(_, cause)| ApiError::invalid(cause))?;
    // The request then waits for all that is stored.
    let (publisher, wait) = (Publisher::new(None, WhenBlocked::RefuseIfFull), &mut Wait::default());
    let outcome = match DelayedTopic::parse(content.topic()).map_err(ApiError::invalid)? {
        Some(delayed) => {
            broker.schedule.add(&[(delayed, content)], publisher, wait, now).map(|_| None)
        }
        None => {
            let routes = broker.router.routes();
            let matches = routes.matches(content.topic());
            let accepted = routes.publish(&[message], &matches, publisher, wait, now);
            accepted.map(|it| Some(it.has_subscribers))
        }
    };
    outcome.map_err(|refusal| match refusal {
        Refusal::Full(cause) => ApiError::conflict(cause),
        Refusal::Stall => ApiError::conflict("a subscriber or the disk is behind; try again"),
    })
}
