//! Sessions and subscriptions in the store. docs/storage.md describes the stored forms.

use super::Turn;
use super::lifecycle::Will;
use super::scan::Scan;
use crate::clock::Time;
use crate::message::Message;
use crate::protocol::{Reader, SubscriptionOptions, Version, Violation, put_binary};
use crate::queue::StateKind;
use crate::router::RetainedScan;
use crate::store::QueueId;

pub(crate) struct SessionRecord<'a> {
    /// The session's backlog, which also names the session in other records.
    pub queue: QueueId,
    pub expiry_seconds: u32,
    /// `NEVER` while it is connected.
    pub offline_since: Time,
    pub client_id: &'a str,
    pub user: Option<&'a str>,
    pub will: Option<Box<Will>>,
}

pub(crate) struct SubscriptionRecord<'a> {
    pub session: QueueId,
    pub options: SubscriptionOptions,
    pub id: u32,
    pub text: &'a str,
    pub address: Option<&'a str>,
    pub scan: Option<ScanRecord>,
}

/// A subscription's unfinished walk through the retained messages.
pub(crate) struct ScanRecord {
    pub cursor: RetainedScan,
    /// It comes after the entries of the session's backlog up to this one.
    pub last_seq: u64,
}

const NO_WILL: u8 = 0;
const WILL: u8 = 1;
const WILL_WITH_EXPIRY: u8 = 2;

impl Turn<'_> {
    /// Does nothing for a session that is not persistent.
    pub(crate) fn save(&mut self) {
        let Some(queue) = self.session.outbox.admission.durable_id() else { return };
        let mut record = queue.0.to_be_bytes().to_vec();
        record.extend(self.state.expiry_seconds.to_be_bytes());
        record.extend(self.state.offline_since.0.to_be_bytes());
        put_binary(&mut record, self.client_id().as_bytes());
        put_binary(&mut record, self.state.user.as_deref().unwrap_or_default().as_bytes());
        match &self.state.will {
            None => record.push(NO_WILL),
            Some(will) => {
                record.push(if will.expiry_seconds.is_some() { WILL_WITH_EXPIRY } else { WILL });
                record.extend(will.delay_seconds.to_be_bytes());
                record.extend(will.expiry_seconds.iter().flat_map(|seconds| seconds.to_be_bytes()));
                let message = will.message.content().with_stored(|parts| parts.concat());
                record.extend((message.len() as u32).to_be_bytes());
                record.extend(message);
            }
        }
        self.state.saved.replace(
            StateKind::Session,
            &record,
            &mut self.broker.context.store.journal(),
        );
    }

    pub(crate) fn save_subscription(&mut self, text: &str) {
        let Some(session) = self.session.outbox.admission.durable_id() else { return };
        let Some(subscription) = self.state.subscriptions.get_mut(text) else { return };
        let mut record = session.0.to_be_bytes().to_vec();
        record.push(subscription.options.to_byte());
        record.extend(subscription.id.to_be_bytes());
        put_binary(&mut record, text.as_bytes());
        let scan =
            self.state.scans.as_ref().and_then(|it| Scan::find(it, subscription.scan_number));
        let scan = scan.and_then(|scan| Some((scan.position, scan.cursor.bookmark()?)));
        if subscription.address.is_some() || scan.is_some() {
            put_binary(&mut record, subscription.address.as_deref().unwrap_or_default().as_bytes());
        }
        if let Some((position, (newest, topic))) = scan {
            let last_seq =
                self.session.outbox.lock(self.now).backlog.last_seq_before_fence(position);
            record.extend([last_seq, newest].into_iter().flat_map(u64::to_be_bytes));
            record.extend(topic);
        }
        let mut journal = self.broker.context.store.journal();
        subscription.saved.replace(StateKind::Subscription, &record, &mut journal);
    }
}

impl<'a> SessionRecord<'a> {
    pub fn decode(record: &'a [u8]) -> Result<Self, Violation> {
        let mut reader = Reader::new(record);
        Ok(Self {
            queue: QueueId(reader.u64()?),
            expiry_seconds: reader.u32()?,
            offline_since: Time(reader.u64()?),
            client_id: reader.string()?,
            user: Some(reader.string()?).filter(|user| !user.is_empty()),
            will: match reader.u8()? {
                NO_WILL => None,
                kind => Some(Box::new(Will {
                    delay_seconds: reader.u32()?,
                    expiry_seconds: (kind == WILL_WITH_EXPIRY).then(|| reader.u32()).transpose()?,
                    message: Message::from_stored(
                        reader.u32().and_then(|size| reader.bytes(size as usize))?,
                    )?,
                })),
            },
        })
    }
}

impl<'a> SubscriptionRecord<'a> {
    pub fn decode(record: &'a [u8]) -> Result<Self, Violation> {
        let mut reader = Reader::new(record);
        let session = QueueId(reader.u64()?);
        let options = SubscriptionOptions::from_byte(reader.u8()?, Version::V5)?;
        let (id, text) = (reader.u32()?, reader.string()?);
        let address = (!reader.is_empty()).then(|| reader.string()).transpose()?;
        let mut scan = None;
        if !reader.is_empty() {
            let (last_seq, newest) = (reader.u64()?, reader.u64()?);
            let cursor = RetainedScan::resumed(text, (newest, reader.rest()));
            scan = Some(ScanRecord { cursor, last_seq });
        }
        Ok(Self { session, options, id, text, address: address.filter(|it| !it.is_empty()), scan })
    }
}
