//! `divvy drain`

use std::error::Error;
use std::time::Duration;

use super::api::{Api, Selection};
use super::console::{self, Console};
use super::endpoint::{Endpoint, block_on, parse_address, random_client_id};
use super::line::Line;
use super::node::Node;
use super::receiver::{Plan, receive};
use super::{Outcome, payload};
use crate::address::{Address, Role};
use crate::admin::model::Message;
use crate::protocol::QoS;
use crate::protocol::request::ConnectOptions;

const MAX_WINDOW: u64 = 4096;

#[derive(clap::Args)]
pub struct Arguments {
    /// NAME[/SUBJECT][; {OPTIONS}], such as 'news-service/#.news'.
    address: String,
    /// Stop once no message has come for this long.
    #[arg(short, long, value_name = "SECONDS", default_value = "0.5", value_parser = seconds)]
    timeout: Duration,
    /// Wait for messages for ever.
    #[arg(short, long, conflicts_with = "timeout")]
    forever: bool,
    /// Stop after this many messages.
    #[arg(short, long, value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    endpoint: Endpoint,
}

fn seconds(text: &str) -> Result<Duration, Box<dyn Error + Send + Sync>> {
    // The cap keeps a deadline within what a clock can hold.
    Ok(Duration::try_from_secs_f64(text.parse()?)?.min(Duration::from_secs(u32::MAX.into())))
}

pub fn run(arguments: &Arguments) -> Outcome {
    let address = &parse_address(&arguments.address)?;
    let (endpoint, link) = (&arguments.endpoint, &address.options.link);
    // A clean start under a durable link's id would discard all that the link has collected.
    let kind = if link.is_durable { "link" } else { "transient-link" };
    let of_link = || link.name.as_ref().map(|name| format!("divvy-{kind}-{name}"));
    let client_id = endpoint.client_id.clone().or_else(of_link).unwrap_or_else(random_client_id);
    let connect_options = &ConnectOptions {
        clean_start: !link.is_durable,
        session_expiry_seconds: if link.is_durable { u32::MAX } else { 0 },
        receive_maximum: window(arguments.count, link.qos),
        ..endpoint.connect_options(&client_id)
    };
    let node = Node { endpoint, address, role: Role::Receiver, connect_options };
    block_on(async {
        node.prepare().await?;
        match node.api_to_browse().await? {
            Some(api) => browse(arguments, &api, &node.queue())?,
            None => {
                receive(endpoint.connect(connect_options).await?, plan(arguments, address)).await?
            }
        }
        node.finish().await
    })
}

fn plan(arguments: &Arguments, address: &Address) -> Plan {
    let link = &address.options.link;
    Plan {
        subscription: address.subscription(),
        qos: link.qos,
        stays_subscribed: link.is_durable,
        idle_timeout: (!arguments.forever).then_some(arguments.timeout),
        count: arguments.count.unwrap_or(u64::MAX),
        is_json: arguments.console.json,
    }
}

/// A job that is fetched and not printed goes back to its queue with one attempt used up, and at
/// QoS 2 it cannot go back at all. With a window of 1 there is no such job.
fn window(count: Option<u64>, qos: QoS) -> u16 {
    match (count, qos) {
        (Some(_), QoS::ExactlyOnce) => 1,
        _ => (count.unwrap_or(u64::MAX) / 100).clamp(1, MAX_WINDOW) as u16,
    }
}

fn browse(arguments: &Arguments, api: &Api, queue: &str) -> Outcome {
    let limit = arguments.count.and_then(|count| count.try_into().ok());
    let (query, selection) =
        ([("subscription", queue), payload::WHOLE], Selection { search: None, limit });
    api.for_each_page("group/backlog", &query, &selection, |messages: Vec<Message>| {
        let mut lines = String::new();
        for message in &messages {
            let properties = message.user_properties.iter();
            let line = Line {
                topic: (&message.topic).into(),
                response_topic: message.response_topic.as_ref().map(Into::into),
                properties: properties.map(|(key, value)| (key.into(), value.into())).collect(),
                content: &payload::bytes(message),
            };
            line.append(&mut lines, arguments.console.json)?;
        }
        Ok(console::write_if_read(lines.as_bytes())?)
    })
}
