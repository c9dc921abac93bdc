//! SUBSCRIBE and UNSUBSCRIBE.
//!
//! Their lists are checked whole and then read again one by one, so that a packet with a million
//! filters takes no memory beyond its own bytes.

use super::properties::{self, Allowed, SUBSCRIPTION_ID};
use super::{QoS, Reader, Version, Violation, qos_from_bits};

/// The user property of a SUBSCRIBE that limits how many messages each of its groups deals.
pub(super) const COUNT: &str = "divvy-count";
/// The one that, with the value `explicit`, says that the member answers for each job.
const ACK: &str = "divvy-ack";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum RetainHandling {
    Always = 0,
    IfNew = 1,
    Never = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubscriptionOptions {
    pub qos: QoS,
    pub no_local: bool,
    pub retain_as_published: bool,
    pub retain_handling: RetainHandling,
    /// From `divvy-ack`, and not part of the byte.
    pub explicit_answers: bool,
}

impl SubscriptionOptions {
    pub fn from_byte(byte: u8, version: Version) -> Result<Self, Violation> {
        if byte & if version == Version::V5 { 0xC0 } else { 0xFC } != 0 {
            return Err(Violation::malformed("a reserved subscription option is set"));
        }
        Ok(Self {
            qos: qos_from_bits(byte)?,
            no_local: byte & 0x04 != 0,
            retain_as_published: byte & 0x08 != 0,
            retain_handling: match byte >> 4 {
                0 => RetainHandling::Always,
                1 => RetainHandling::IfNew,
                2 => RetainHandling::Never,
                _ => return Err(Violation::forbidden("Retain Handling is 3")),
            },
            explicit_answers: false,
        })
    }

    pub fn to_byte(self) -> u8 {
        let flags = u8::from(self.no_local) << 2 | u8::from(self.retain_as_published) << 3;
        self.qos as u8 | flags | (self.retain_handling as u8) << 4
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Subscribe<'a> {
    pub packet_id: u16,
    /// 0 for none.
    pub subscription_id: u32,
    pub count: Option<u64>,
    explicit_answers: bool,
    list: Reader<'a>,
}

impl<'a> Subscribe<'a> {
    pub(super) fn decode(mut reader: Reader<'a>, version: Version) -> Result<Self, Violation> {
        let (packet_id, mut subscription_id) = (reader.packet_id()?, 0);
        let block = properties::block(&mut reader, version)?;
        properties::check(block, Allowed::only(&[SUBSCRIPTION_ID]), |id, number, _| {
            if id == SUBSCRIPTION_ID {
                subscription_id = number;
            }
        })?;
        check_list(reader, |list| request(list, version))?;
        let property = |name: &str| properties::user_property(block, name);
        let explicit_answers = match property(ACK) {
            None => false,
            Some(b"explicit") => true,
            Some(_) => return Err(Violation::forbidden("divvy-ack can only be `explicit`")),
        };
        let count = property(COUNT).map(|value| String::from_utf8_lossy(value).parse()).transpose();
        let count = count.map_err(|_| Violation::forbidden("divvy-count is not a whole number"))?;
        Ok(Self { packet_id, subscription_id, count, explicit_answers, list: reader })
    }

    /// The list as it was sent, less what [`Subscribe::next_request`] has taken.
    pub fn list(&self) -> &'a [u8] {
        self.list.rest()
    }

    /// The same packet with its list, or the rest of that, kept elsewhere.
    pub fn with_list<'b>(&self, list: &'b [u8]) -> Subscribe<'b> {
        let Self { packet_id, subscription_id, count, explicit_answers, .. } = *self;
        Subscribe { packet_id, subscription_id, count, explicit_answers, list: Reader::new(list) }
    }

    pub fn next_request(&mut self) -> Option<(&'a str, SubscriptionOptions)> {
        let (text, options) = request(&mut self.list, Version::V5).ok()?;
        Some((text, SubscriptionOptions { explicit_answers: self.explicit_answers, ..options }))
    }

    pub fn requests(mut self) -> impl Iterator<Item = (&'a str, SubscriptionOptions)> {
        std::iter::from_fn(move || self.next_request())
    }
}

fn request<'a>(
    list: &mut Reader<'a>,
    version: Version,
) -> Result<(&'a str, SubscriptionOptions), Violation> {
    Ok((list.string()?, SubscriptionOptions::from_byte(list.u8()?, version)?))
}

#[derive(Clone, Copy, Debug)]
pub struct Unsubscribe<'a> {
    pub packet_id: u16,
    list: Reader<'a>,
}

impl<'a> Unsubscribe<'a> {
    pub(super) fn decode(mut reader: Reader<'a>, version: Version) -> Result<Self, Violation> {
        let packet_id = reader.packet_id()?;
        let block = properties::block(&mut reader, version)?;
        properties::check(block, Allowed::only(&[]), |_, _, _| {})?;
        check_list(reader, Reader::string)?;
        Ok(Self { packet_id, list: reader })
    }

    /// The filters as they were sent, each a string with its length.
    pub fn list(&self) -> &'a [u8] {
        self.list.rest()
    }

    pub fn filters(mut self) -> impl Iterator<Item = &'a str> {
        std::iter::from_fn(move || self.list.string().ok())
    }
}

fn check_list<'a, T>(
    mut list: Reader<'a>,
    item: impl Fn(&mut Reader<'a>) -> Result<T, Violation>,
) -> Result<(), Violation> {
    if list.is_empty() {
        return Err(Violation::forbidden("the packet names no topic filter"));
    }
    while !list.is_empty() {
        item(&mut list)?;
    }
    Ok(())
}
