//! A generator that speaks to the leader as a standby does, so that its devices need no sockets.

use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};
use divvy_mqtt::config::{Cluster, Config, Listener};
use divvy_mqtt::net::link::{CLIENTS_PER_LINK, Channel, Credentials, Dialer, Introduction, Uplink};
use divvy_mqtt::protocol::{Frame, PublishHeader, QoS, Version};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::OwnedSemaphorePermit;

use crate::generator::{Change, Connect, decode_connack};

const VERSION: Version = Version::V5;
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);
/// The devices that may wait for their CONNACK at a time.
const WAVE: usize = 1000;
const _: () = assert!(CLIENTS_PER_LINK.is_multiple_of(WAVE));

pub struct Node {
    dialer: Dialer,
    leader: String,
    listeners: Vec<Listener>,
    links: Vec<Uplink>,
    pub devices: Vec<Device>,
}

impl Node {
    /// It takes the secret and the address from the `leader`'s settings.
    pub fn new(leader: Config) -> Result<Self> {
        let cluster = leader.cluster.context("the leader has no [cluster]")?;
        let link = cluster.link.clone().context("the leader has no cluster.bind")?;
        let own = Cluster { node: "generator".into(), ..cluster };
        Ok(Self {
            dialer: Dialer::new(&own, Credentials::load(&link.proof)?),
            leader: link.advertise,
            listeners: leader.listeners,
            links: Vec::new(),
            devices: Vec::new(),
        })
    }

    /// Fills one link after another, until there are `count` devices. The links work only while
    /// the runtime of this call runs.
    pub async fn connect(&mut self, count: usize) -> Result<()> {
        for first in (0..count).step_by(WAVE) {
            if first.is_multiple_of(CLIENTS_PER_LINK) {
                let (link, upkeep) = self.dialer.dial(&self.leader).await?;
                tokio::spawn(upkeep.run(|| {}));
                self.links.push(link);
            }
            let link = &self.links[first / CLIENTS_PER_LINK];
            let wave = Vec::from_iter((first..count.min(first + WAVE)).map(|number| {
                let address = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + number as u32);
                let client = Introduction::new((address, 50_000).into(), 0, &self.listeners);
                tokio::spawn(Device::connect(link.clone(), client, number))
            }));
            for device in wave {
                self.devices.push(device.await??);
            }
        }
        Ok(())
    }

    /// Fails unless every device gets its PINGRESP.
    pub async fn ping_all(&mut self) -> Result<()> {
        for wave in self.devices.chunks_mut(WAVE) {
            for device in &mut *wave {
                device.send(&[0xC0, 0]).await?;
            }
            for device in wave {
                device.expect(0xD0).await?;
            }
        }
        Ok(())
    }
}

/// One MQTT client on a link.
pub struct Device {
    channel: Channel,
    _place: OwnedSemaphorePermit,
}

impl Device {
    async fn connect(link: Uplink, client: Introduction, number: usize) -> Result<Self> {
        let (client_id, mut packet) = (&format!("plant-publisher-{number}"), Vec::new());
        Connect { version: VERSION, client_id, persistent: false, feature: None, login: None }
            .encode(&mut packet);
        let (channel, _place) = link.carry(client, packet.into()).await?;
        let mut device = Self { channel, _place };
        decode_connack(&device.expect(0x20).await?, VERSION)?;
        Ok(device)
    }

    pub async fn subscribe(&mut self, filter: &str, qos: QoS) -> Result<()> {
        let mut packet = Vec::new();
        Change::Subscribe { qos, feature: None }.encode(VERSION, 1, filter, &mut packet);
        self.send(&packet).await?;
        ensure!(self.expect(0x90).await?.last() == Some(&(qos as u8)), "{filter} was refused");
        Ok(())
    }

    /// At QoS 1. [`Device::expect_ack`] has to follow before the next.
    pub async fn publish(&mut self, topic: &str, payload: &[u8]) -> Result<()> {
        let header = PublishHeader {
            version: VERSION,
            qos: QoS::AtLeastOnce,
            retain: false,
            duplicate: false,
            packet_id: 1,
            topic: topic.as_bytes(),
            properties: &[],
            added_properties: &[],
            payload_size: payload.len(),
        };
        let mut packet = Vec::new();
        header.encode(&mut packet);
        packet.extend(payload);
        self.send(&packet).await
    }

    pub async fn expect_ack(&mut self) -> Result<()> {
        let body = self.expect(0x40).await?;
        ensure!(
            matches!(body[..], [0, 1] | [0, 1, 0, ..]),
            "a publish was answered with {body:x?}"
        );
        Ok(())
    }

    pub async fn send(&mut self, packet: &[u8]) -> Result<()> {
        Ok(self.channel.write_all(packet).await?)
    }

    /// The body of the next packet, which has to begin with `first_byte`.
    pub async fn expect(&mut self, first_byte: u8) -> Result<Vec<u8>> {
        let mut packet = Vec::new();
        let size = loop {
            packet.push(self.channel.read_u8().await.context("the leader closed a connection")?);
            if let Some(size) = Frame::claimed_size(&packet)? {
                break size;
            }
        };
        let mut body = vec![0; size - packet.len()];
        self.channel.read_exact(&mut body).await?;
        ensure!(
            packet[0] == first_byte,
            "the leader sent {:02X} {}",
            packet[0],
            body.escape_ascii()
        );
        Ok(body)
    }
}
