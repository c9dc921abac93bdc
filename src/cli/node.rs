//! The queue or exchange that an address names: `create`, `assert` and `delete`.
//!
//! A name's type is looked up over MQTT. Only changing or browsing a node needs the admin API.

use std::error::Error;

use serde::de::IgnoredAny;
use ureq::http::Method;

use super::api::Api;
use super::endpoint::{Endpoint, random_client_id, subscription_options};
use super::text::printable;
use super::{Outcome, exchanges};
use crate::address::{Address, NodeType, Role};
use crate::client::Connection;
use crate::protocol::reply::SubscribeReasonCode;
use crate::protocol::request::ConnectOptions;
use crate::protocol::{QoS, Response};
use crate::topic::{ASSERT_PREFIX, ExchangeType, escape_level, queue_subscription};

pub struct Node<'a> {
    pub endpoint: &'a Endpoint,
    pub address: &'a Address,
    pub role: Role,
    /// The command's own CONNECT. The ACL may go by its client id.
    pub connect_options: &'a ConnectOptions<'a>,
}

impl Node<'_> {
    /// Creates and asserts, as the address says.
    pub async fn prepare(&self) -> Outcome {
        let options = &self.address.options;
        let [creates, asserts, deletes] =
            [options.create, options.assert, options.delete].map(|it| it.covers(self.role));
        if !(creates || asserts || deletes) {
            return Ok(());
        }
        let mut found = self.look_up().await?;
        if deletes {
            // Better to learn now that it cannot be done than after the messages have moved.
            self.api().await?;
        }
        if creates && found.is_none() {
            let node_type = options.node_type.unwrap_or(NodeType::Queue);
            self.create(&self.api().await?, node_type)?;
            found = Some(node_type);
        }
        let problem = match (found, options.node_type) {
            _ if !asserts => return Ok(()),
            (None, _) => "is not declared",
            (Some(NodeType::Queue), Some(NodeType::Topic)) => "is a queue, not a topic",
            (Some(NodeType::Topic), Some(NodeType::Queue)) => "is an exchange, not a queue",
            _ => return Ok(()),
        };
        Err(format!("assertion failed: {} {problem}", printable(&self.address.name)).into())
    }

    /// Deletes, if the address says so and no one else has.
    pub async fn finish(&self) -> Outcome {
        if !self.address.options.delete.covers(self.role) {
            return Ok(());
        }
        match self.look_up().await? {
            Some(NodeType::Queue) => self.change_queue(&self.api().await?, Method::DELETE),
            Some(NodeType::Topic) => {
                exchanges::remove(&self.api().await?, &self.address.name).map(drop)
            }
            None => Ok(()),
        }
    }

    /// The API to read the messages from, if the address browses and names a queue.
    pub async fn api_to_browse(&self) -> Result<Option<Api>, Box<dyn Error>> {
        if self.address.options.browses && self.look_up().await? == Some(NodeType::Queue) {
            return self.api().await.map(Some);
        }
        Ok(None)
    }

    /// The share group that this name stands for as a queue.
    pub fn queue(&self) -> String {
        queue_subscription(&escape_level(&self.address.name))
    }

    fn create(&self, api: &Api, node_type: NodeType) -> Outcome {
        match node_type {
            NodeType::Queue => self.change_queue(api, Method::PUT),
            NodeType::Topic => {
                exchanges::add(api, &self.address.name, ExchangeType::Topic).map(drop)
            }
        }
    }

    fn change_queue(&self, api: &Api, method: Method) -> Outcome {
        api.call::<IgnoredAny>(method, "group", &[("subscription", &self.queue())]).map(drop)
    }

    /// `None` if the name is not declared.
    async fn look_up(&self) -> Result<Option<NodeType>, Box<dyn Error>> {
        // A stored session starts delivering once it is resumed, so that is the last resort.
        if !self.connect_options.clean_start
            && let Ok(found) =
                self.look_up_as(&self.endpoint.connect_options(&random_client_id())).await
        {
            return Ok(found);
        }
        self.look_up_as(&ConnectOptions { receive_maximum: 1, ..self.connect_options.clone() })
            .await
    }

    async fn look_up_as(
        &self,
        connect_options: &ConnectOptions<'_>,
    ) -> Result<Option<NodeType>, Box<dyn Error>> {
        let (mut connection, topic) =
            (self.endpoint.connect(connect_options).await?, self.address.topic());
        let mut found = None;
        for (word, node_type) in [("queue", NodeType::Queue), ("topic", NodeType::Topic)] {
            if holds(&mut connection, &format!("{ASSERT_PREFIX}{word}/{topic}")).await? {
                found = Some(node_type);
            }
        }
        connection.close().await?;
        Ok(found)
    }

    /// The API is located without `--broker`, so it may belong to another broker. To check, this
    /// connects under a unique client id and asks the API for that client.
    async fn api(&self) -> Result<Api, Box<dyn Error>> {
        let api = Api::of(&self.endpoint.target())
            .map_err(|error| format!("create, delete and browse need the admin token: {error}"))?;
        let client_id = random_client_id();
        let witness = self.endpoint.connect(&self.endpoint.connect_options(&client_id)).await?;
        api.get::<IgnoredAny>("client", &[("id", &client_id)]).map_err(|error| {
            format!(
                "the admin API that was found is not that of --broker; name its --config or \
                 --data-dir ({error})"
            )
        })?;
        witness.close().await?;
        Ok(api)
    }
}

async fn holds(connection: &mut Connection, assertion: &str) -> Result<bool, Box<dyn Error>> {
    const DOES_NOT_HOLD: u8 = SubscribeReasonCode::ImplementationSpecific as u8;
    connection.outgoing.subscribe(1, assertion, subscription_options(QoS::AtMostOnce));
    loop {
        connection.transfer().await?;
        if let Some(Response::SubAck { verdict, .. }) = connection.incoming.next_packet()? {
            return match verdict.code {
                DOES_NOT_HOLD => Ok(false),
                _ if verdict.is_refusal() => {
                    Err(format!("cannot look up the name: {verdict}").into())
                }
                _ => Ok(true),
            };
        }
    }
}
