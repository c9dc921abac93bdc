//! Messages that travel from the router to their destinations together.

use std::cell::OnceCell;

use super::writer::{OutgoingPublish, Writer};
use crate::clock::Time;
use crate::message::{Message, Publication};
use crate::protocol::reply::Peer;
use crate::protocol::{QoS, Version};
use crate::queue::{DeliveryOptions, Entry, Place};

/// Consecutive messages of one publisher that have the same destinations, QoS and retain flag.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub messages: &'a [Publication<'a>],
    /// Where this destination's copy of the first message is stored. The others follow it.
    pub first: Place,
    /// Present if the run has other destinations too.
    pub shared: Option<&'a Encodings>,
}

/// A run as plain QoS 0 packets, before and since MQTT 5. It is encoded once for all who take that.
#[derive(Default)]
pub struct Encodings([OnceCell<Option<Vec<u8>>>; 2]);

impl<'a> Run<'a> {
    #[inline(always)]
    pub(super) fn message(&self, index: usize) -> Message {
        let publication = &self.messages[index];
        if self.shared.is_some() { publication.keep() } else { publication.take() }
    }

    #[inline(always)]
    pub fn entry(&self, index: usize, options: DeliveryOptions) -> Entry {
        Entry { message: self.message(index), options, place: self.first.later_by(index) }
    }

    /// `None` unless that saves work.
    pub(super) fn encoded(&self, version: Version, now: Time) -> Option<&'a [u8]> {
        let Encodings(by_version) = self.shared.filter(|_| self.messages.len() > 1)?;
        let encode = || {
            let (mut writer, options) =
                (Writer::new(Peer::new(version)), &DeliveryOptions::new(QoS::AtMostOnce, false, 0));
            for message in self.messages {
                let publish = OutgoingPublish {
                    content: message.content(),
                    options,
                    packet_id: 0,
                    duplicate: false,
                };
                writer.write(publish, now, || message.keep());
            }
            writer.take()?.into_bytes()
        };
        by_version[usize::from(version == Version::V5)].get_or_init(encode).as_deref()
    }
}
