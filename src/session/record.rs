//! The stored records of sessions, subscriptions and wills. Only this file reads and writes them.
//! docs/storage.md describes their forms.

use std::net::{IpAddr, SocketAddr};

use super::will::Will;
use crate::auth::AclLines;
use crate::clock::Time;
use crate::events::Cause;
use crate::message::Message;
use crate::protocol::{Reader, SubscriptionOptions, Version, Violation, put_binary};
use crate::queue::{Saved, StateKind};
use crate::store::{QueueId, Store};

pub struct SessionRecord<'a> {
    /// The session's backlog, which also names the session in other records.
    pub queue: QueueId,
    pub client_id: &'a str,
    pub(super) expiry_seconds: u32,
    /// `None` while it is connected.
    pub(super) offline_since: Option<Time>,
    pub(super) user: Option<&'a str>,
    pub(super) is_owned_by_password: bool,
    pub(super) login_acl: Option<AclLines>,
    pub(super) will: Option<Will>,
    /// Its address, and why it ended if it has.
    pub(super) last_connection: Option<(SocketAddr, Option<Cause>)>,
}

/// The will of a connected client whose session is not stored.
pub struct WillRecord<'a> {
    pub(super) client_id: &'a str,
    pub(super) user: Option<&'a str>,
    pub(super) login_acl: Option<AclLines>,
    pub(super) will: Will,
}

pub struct SubscriptionRecord<'a> {
    pub session: QueueId,
    pub(super) options: SubscriptionOptions,
    pub(super) id: u32,
    pub(super) text: &'a str,
    pub(super) address: Option<&'a str>,
    pub(super) scan: Option<ScanRecord<'a>>,
}

/// A subscription's unfinished scan of the retained messages.
#[derive(Clone, Copy)]
pub(super) struct ScanRecord<'a> {
    /// The scan is sent after the entries of the session's backlog up to this one.
    pub last_seq: u64,
    /// From `RetainedScan::bookmark`.
    pub bookmark: (u64, &'a [u8]),
}

const OWNED_BY_PASSWORD: u8 = 1;
const HAS_LOGIN_ACL: u8 = 2;
const HAS_LAST_CONNECTION: u8 = 0x80;
const NO_WILL: u8 = 0;
const WILL: u8 = 1;
const WILL_WITH_EXPIRY: u8 = 2;
/// A bit that MQTT leaves free among the options of a subscription.
const EXPLICIT_ANSWERS: u8 = 0x40;

/// Deletes the record, if there is one.
pub(super) fn discard(saved: &mut Saved, store: &Store) {
    if saved.exists() {
        saved.discard(&mut store.journal());
    }
}

impl<'a> SessionRecord<'a> {
    /// Stores an offline session of another broker, for the next start to find.
    pub fn import(
        queue: QueueId,
        (client_id, user): (&'a str, Option<&'a str>),
        (expiry_seconds, offline_since): (u32, Time),
        store: &Store,
    ) {
        let offline_since = Some(offline_since);
        let record = Self {
            queue,
            client_id,
            expiry_seconds,
            offline_since,
            user,
            is_owned_by_password: false,
            login_acl: None,
            will: None,
            last_connection: None,
        };
        record.save(&mut Saved::default(), store);
    }

    /// Stores it in place of `saved`.
    pub(super) fn save(&self, saved: &mut Saved, store: &Store) {
        let mut record = self.queue.0.to_be_bytes().to_vec();
        record.extend(self.expiry_seconds.to_be_bytes());
        record.extend(self.offline_since.unwrap_or(Time::NEVER).0.to_be_bytes());
        put_binary(&mut record, self.client_id.as_bytes());
        put_binary(&mut record, self.user.unwrap_or_default().as_bytes());
        put_will(&mut record, self.will.as_ref());
        let flag = |is_set, bit| if is_set { bit } else { 0 };
        record.push(
            flag(self.is_owned_by_password, OWNED_BY_PASSWORD)
                | flag(self.login_acl.is_some(), HAS_LOGIN_ACL)
                | flag(self.last_connection.is_some(), HAS_LAST_CONNECTION),
        );
        put_acl(&mut record, self.login_acl.as_ref());
        self.last_connection.inspect(|&last| put_last_connection(&mut record, last));
        saved.replace(StateKind::Session, &record, &mut store.journal());
    }

    pub fn decode(record: &'a [u8]) -> Result<Self, Violation> {
        let mut reader = Reader::new(record);
        let mut record = Self {
            queue: QueueId(reader.u64()?),
            expiry_seconds: reader.u32()?,
            offline_since: Some(Time(reader.u64()?)).filter(|&since| since != Time::NEVER),
            client_id: reader.string()?,
            user: Some(reader.any_string()?).filter(|user| !user.is_empty()),
            will: read_will(&mut reader)?,
            is_owned_by_password: false,
            login_acl: None,
            last_connection: None,
        };
        let flags = reader.u8().unwrap_or(0);
        record.is_owned_by_password = flags & OWNED_BY_PASSWORD != 0;
        if flags & HAS_LOGIN_ACL != 0 {
            record.login_acl = Some(read_acl(&mut reader)?);
        }
        if flags & HAS_LAST_CONNECTION != 0 {
            record.last_connection = Some(read_last_connection(&mut reader)?);
        }
        Ok(record)
    }
}

impl<'a> WillRecord<'a> {
    /// Stores it in place of `saved`.
    pub(super) fn save(&self, saved: &mut Saved, store: &Store) {
        let mut record = Vec::with_capacity(128 + self.will.size());
        put_binary(&mut record, self.client_id.as_bytes());
        put_binary(&mut record, self.user.unwrap_or_default().as_bytes());
        put_will(&mut record, Some(&self.will));
        put_acl(&mut record, self.login_acl.as_ref());
        saved.replace(StateKind::Will, &record, &mut store.journal());
    }

    pub fn decode(record: &'a [u8]) -> Result<Self, Violation> {
        let mut reader = Reader::new(record);
        Ok(Self {
            client_id: reader.string()?,
            user: Some(reader.any_string()?).filter(|user| !user.is_empty()),
            will: read_will(&mut reader)?.ok_or(Violation::malformed("a will is missing"))?,
            login_acl: (!reader.is_empty()).then(|| read_acl(&mut reader)).transpose()?,
        })
    }
}

fn put_last_connection(record: &mut Vec<u8>, (address, cause): (SocketAddr, Option<Cause>)) {
    record.push(cause.map_or(0, |cause| cause as u8));
    record.extend(address.port().to_be_bytes());
    match address.ip() {
        IpAddr::V4(ip) => put_binary(record, &ip.octets()),
        IpAddr::V6(ip) => put_binary(record, &ip.octets()),
    }
}

fn read_last_connection(reader: &mut Reader<'_>) -> Result<(SocketAddr, Option<Cause>), Violation> {
    let (cause, port, ip) = (Cause::from_number(reader.u8()?), reader.u16()?, reader.binary()?);
    let ip = (<[u8; 4]>::try_from(ip).map(IpAddr::from))
        .or_else(|_| <[u8; 16]>::try_from(ip).map(IpAddr::from))
        .map_err(|_| Violation::malformed("an address has neither 4 nor 16 bytes"))?;
    Ok(((ip, port).into(), cause))
}

fn put_acl(record: &mut Vec<u8>, lines: Option<&AclLines>) {
    lines.into_iter().for_each(|lines| put_binary(record, lines.text().as_bytes()));
}

fn read_acl(reader: &mut Reader<'_>) -> Result<AclLines, Violation> {
    reader.any_string().map(AclLines::from_stored)
}

fn put_will(record: &mut Vec<u8>, will: Option<&Will>) {
    let Some(will) = will else { return record.push(NO_WILL) };
    record.push(if will.expiry_seconds.is_some() { WILL_WITH_EXPIRY } else { WILL });
    record.extend(will.delay_seconds.to_be_bytes());
    record.extend(will.expiry_seconds.iter().flat_map(|seconds| seconds.to_be_bytes()));
    let message = will.message.content().with_stored(|parts| parts.concat());
    record.extend((message.len() as u32).to_be_bytes());
    record.extend(message);
}

fn read_will(reader: &mut Reader<'_>) -> Result<Option<Will>, Violation> {
    Ok(match reader.u8()? {
        NO_WILL => None,
        kind => Some(Will {
            delay_seconds: reader.u32()?,
            expiry_seconds: (kind == WILL_WITH_EXPIRY).then(|| reader.u32()).transpose()?,
            message: Message::from_stored(
                reader.u32().and_then(|size| reader.bytes(size as usize))?,
            )?,
        }),
    })
}

impl<'a> SubscriptionRecord<'a> {
    /// Stores a subscription of a session that [`SessionRecord::import`] has stored.
    pub fn import(
        session: QueueId,
        text: &'a str,
        (options, id): (SubscriptionOptions, u32),
        store: &Store,
    ) {
        let record = Self { session, options, id, text, address: None, scan: None };
        record.save(&mut Saved::default(), store);
    }

    /// Stores it in place of `saved`.
    pub(super) fn save(&self, saved: &mut Saved, store: &Store) {
        let mut record = self.session.0.to_be_bytes().to_vec();
        let explicit = if self.options.explicit_answers { EXPLICIT_ANSWERS } else { 0 };
        record.push(self.options.to_byte() | explicit);
        record.extend(self.id.to_be_bytes());
        put_binary(&mut record, self.text.as_bytes());
        if self.address.is_some() || self.scan.is_some() {
            put_binary(&mut record, self.address.unwrap_or_default().as_bytes());
        }
        if let Some(ScanRecord { last_seq, bookmark: (newest, topic) }) = self.scan {
            record.extend([last_seq, newest].into_iter().flat_map(u64::to_be_bytes));
            record.extend(topic);
        }
        saved.replace(StateKind::Subscription, &record, &mut store.journal());
    }

    pub fn decode(record: &'a [u8]) -> Result<Self, Violation> {
        let mut reader = Reader::new(record);
        let session = QueueId(reader.u64()?);
        let flags = reader.u8()?;
        let mut options = SubscriptionOptions::from_byte(flags & !EXPLICIT_ANSWERS, Version::V5)?;
        options.explicit_answers = flags & EXPLICIT_ANSWERS != 0;
        let (id, text) = (reader.u32()?, reader.string()?);
        let address = (!reader.is_empty()).then(|| reader.string()).transpose()?;
        let mut scan = None;
        if !reader.is_empty() {
            let (last_seq, newest) = (reader.u64()?, reader.u64()?);
            scan = Some(ScanRecord { last_seq, bookmark: (newest, reader.rest()) });
        }
        Ok(Self { session, options, id, text, address: address.filter(|it| !it.is_empty()), scan })
    }
}
