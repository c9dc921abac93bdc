//! `divvy spout`

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Read};
use std::time::Duration;

use super::Outcome;
use super::endpoint::{Endpoint, block_on, parse_address, random_client_id};
use super::node::Node;
use crate::address::{Address, Role};
use crate::client::Connection;
use crate::protocol::{
    Ack, AckKind, AckReason, AddedProperties, MAX_PACKET_SIZE, Publish, QoS, Response,
};
use crate::scheduled::{self, MAX_DELAY_SECONDS};

#[derive(clap::Args)]
pub struct Arguments {
    /// NAME[/SUBJECT][; {OPTIONS}], such as news-service/usa.news.
    address: String,
    /// The content of each message, or - for all of standard input.
    content: Option<OsString>,
    /// Send this many messages.
    #[arg(short, long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// Add a property. May be repeated.
    #[arg(short = 'P', long = "property", value_name = "KEY=VALUE", value_parser = property)]
    properties: Vec<(String, String)>,
    /// Where replies should go.
    #[arg(short, long, value_name = "ADDRESS")]
    reply_to: Option<String>,
    /// Have the broker publish it after this long: seconds, or a time such as 15m.
    #[arg(long, value_name = "DURATION", value_parser = delay_seconds)]
    delay: Option<u32>,
    /// From 0 to 9. A group deals higher ones first [default: 4].
    #[arg(long, value_parser = clap::value_parser!(u8).range(..=9))]
    priority: Option<u8>,
    /// A group takes only one job with this id within its dedup_window.
    #[arg(long, value_parser = id)]
    id: Option<String>,
    #[command(flatten)]
    endpoint: Endpoint,
}

fn property(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        _ if text.len() > u16::MAX.into() => Err("a property must be under 64 KiB"),
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("expected KEY=VALUE"),
    }
}

fn delay_seconds(text: &str) -> Result<u32, &'static str> {
    let delay =
        text.parse().ok().map(Duration::from_secs).or_else(|| crate::clock::parse_duration(text));
    match delay.ok_or("expected seconds, or a time such as 90s, 15m or 2h")? {
        delay if delay.subsec_nanos() > 0 => Err("a delay is in whole seconds"),
        delay if delay.as_secs() > MAX_DELAY_SECONDS.into() => Err("the longest delay is 366 days"),
        delay => Ok(delay.as_secs() as u32),
    }
}

fn id(text: &str) -> Result<String, &'static str> {
    match u16::try_from(text.len()) {
        Ok(1..) => Ok(text.into()),
        _ => Err("an id must not be empty, and must be under 64 KiB"),
    }
}

pub fn run(arguments: &Arguments) -> Outcome {
    let (address, endpoint) = (&parse_address(&arguments.address)?, &arguments.endpoint);
    let series = Series::new(arguments, address)?;
    let client_id = endpoint.client_id.clone().unwrap_or_else(random_client_id);
    let connect_options = &endpoint.connect_options(&client_id);
    let node = Node { endpoint, address, role: Role::Sender, connect_options };
    block_on(async {
        node.prepare().await?;
        let mut connection = endpoint.connect(connect_options).await?;
        series.send(&mut connection).await?;
        if series.qos == QoS::AtMostOnce {
            await_reading(&mut connection, address).await?;
        }
        connection.close().await?;
        node.finish().await
    })
}

/// Messages that differ only in the number at the end of their `spout-id`.
struct Series {
    count: u64,
    qos: QoS,
    topic: String,
    properties: AddedProperties,
    uuid: String,
    content: Vec<u8>,
}

impl Series {
    fn new(arguments: &Arguments, address: &Address) -> Result<Self, Box<dyn Error>> {
        let mut properties = AddedProperties::default();
        if let Some(reply_to) = &arguments.reply_to {
            properties.response_topic(&parse_address(reply_to)?.topic());
        }
        if let Some(subject) = &address.subject {
            properties.user_property("qpid.subject", subject);
        }
        arguments
            .priority
            .inspect(|it| properties.user_property("divvy-priority", &it.to_string()));
        arguments.id.as_ref().inspect(|id| properties.user_property("divvy-id", id));
        arguments.properties.iter().for_each(|(key, value)| properties.user_property(key, value));
        let mut content = arguments.content.clone().unwrap_or_default().into_encoded_bytes();
        if content == b"-" {
            content.clear();
            io::stdin().take(MAX_PACKET_SIZE as u64).read_to_end(&mut content)?;
        }
        let topic = match arguments.delay {
            Some(seconds) => format!("{}{seconds}/{}", scheduled::PREFIX, address.topic()),
            None => address.topic(),
        };
        let (count, qos) = (arguments.count, address.options.link.qos);
        Ok(Self { count, qos, topic, properties, uuid: random_uuid(), content })
    }

    fn message(&self, number: u64) -> Publish<'_> {
        let mut id = AddedProperties::default();
        id.user_property("spout-id", &format!("{}:{number}", self.uuid));
        Publish {
            qos: self.qos,
            retain: false,
            // Answers come in order, so an id is free again by the time its turn comes.
            packet_id: (number % u64::from(u16::MAX)) as u16 + 1,
            topic: self.topic.as_bytes(),
            topic_alias: None,
            expiry_seconds: None,
            properties: [self.properties.bytes(), id.bytes()].concat().into(),
            payload: &self.content,
        }
    }

    /// Keeps as many messages in flight as the broker allows, until it has accepted them all.
    async fn send(&self, connection: &mut Connection) -> Outcome {
        let limit = connection.limits.max_packet_size;
        if connection.outgoing.size_of(&self.message(self.count - 1)) > limit {
            return Err(format!("the message is over the broker's limit of {limit} bytes").into());
        }
        let window = u64::from(connection.limits.receive_maximum);
        let (mut sent, mut done) = (0, 0);
        while done < self.count {
            while sent < self.count && sent < done + window && connection.outgoing.has_room() {
                connection.outgoing.publish(&self.message(sent));
                sent += 1;
                done += u64::from(self.qos == QoS::AtMostOnce);
            }
            connection.transfer().await?;
            while let Some(packet) = connection.incoming.next_packet()? {
                let Response::Ack(Ack { kind, packet_id, .. }, verdict) = packet else { continue };
                if verdict.is_refusal() {
                    let progress = format!("after accepting {done} of {}", self.count);
                    return Err(
                        format!("the broker refused a message {progress}: {verdict}").into()
                    );
                } else if kind == AckKind::PubRec {
                    connection.outgoing.ack(Ack::new(
                        AckKind::PubRel,
                        packet_id,
                        AckReason::Success,
                    ));
                } else {
                    done += 1;
                }
            }
        }
        Ok(())
    }
}

/// Nothing answers QoS 0. An answer to a later packet shows that the broker has read it all.
async fn await_reading(connection: &mut Connection, address: &Address) -> Outcome {
    connection.outgoing.unsubscribe(1, &address.subscription());
    while !matches!(connection.incoming.next_packet()?, Some(Response::UnsubAck { .. })) {
        connection.transfer().await?;
    }
    Ok(())
}

/// Version 4 of RFC 9562.
fn random_uuid() -> String {
    let (first, second, last) = (fastrand::u32(..), fastrand::u16(..), fastrand::u64(..1 << 48));
    let (version, variant) = (fastrand::u16(0x4000..0x5000), fastrand::u16(0x8000..0xC000));
    format!("{first:08x}-{second:04x}-{version:04x}-{variant:04x}-{last:012x}")
}
