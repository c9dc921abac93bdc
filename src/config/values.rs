//! The kinds of value that keys take. Each type carries its own range.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Value;

/// The range of MQTT's four-byte intervals. It also keeps `now + duration` from overflowing.
pub(super) const MAX_SECONDS: u64 = u32::MAX as u64;

pub(super) const TABLES: &str = "tables in [[double brackets]]";

const MAX_INTEGER: u64 = i64::MAX as u64;

/// A whole number in `MIN..=MAX`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value", bound = "T: TryFrom<u64>")]
pub(super) struct Count<T, const MIN: u64 = 1, const MAX: u64 = MAX_INTEGER>(pub T);

/// A count that fits one of MQTT's two-byte fields.
pub(super) type ShortCount<const MIN: u64 = 1> = Count<u16, MIN, { u16::MAX as u64 }>;

impl<T: TryFrom<u64>, const MIN: u64, const MAX: u64> TryFrom<Value> for Count<T, MIN, MAX> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let count = value.as_integer().ok_or("expected a whole number, without quotes")?;
        within(count.into(), MIN, MAX, "").map(Self)
    }
}

/// From one to `MAX` bytes, written as `"32MiB"` or as a plain number.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value", bound = "T: TryFrom<u64>")]
pub(super) struct Size<T, const MAX: u64 = MAX_INTEGER>(pub T);

impl<T: TryFrom<u64>, const MAX: u64> TryFrom<Value> for Size<T, MAX> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let bytes = match value {
            Value::Integer(bytes) => Some(bytes.into()),
            Value::String(text) => text.parse().ok().map(|ByteSize(bytes)| bytes.into()),
            _ => None,
        };
        let bytes = bytes.ok_or("expected a size such as \"32MiB\", or a number of bytes")?;
        within(bytes, 1, MAX, " bytes").map(Self)
    }
}

/// A duration written as `"30m"`. It may be zero.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Period(pub Duration);

impl TryFrom<Value> for Period {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        const EXPECTED: &str = "expected a duration with a unit, such as \"30s\" or \"7d\"";
        let text = value.as_str().ok_or(EXPECTED)?;
        let duration = crate::clock::parse_duration(text).ok_or(EXPECTED)?;
        within::<u64>(duration.as_secs().into(), 0, MAX_SECONDS, " s")?;
        Ok(Self(duration))
    }
}

/// A duration above zero.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Period")]
pub(super) struct Timeout(pub Duration);

impl TryFrom<Period> for Timeout {
    type Error = &'static str;

    fn try_from(Period(duration): Period) -> Result<Self, Self::Error> {
        if duration.is_zero() { Err("must be longer than zero") } else { Ok(Self(duration)) }
    }
}

/// A duration that clients are told, which MQTT does in whole seconds.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Period")]
pub(super) struct Seconds<const MIN: u64, const MAX: u64>(pub Duration);

impl<const MIN: u64, const MAX: u64> TryFrom<Period> for Seconds<MIN, MAX> {
    type Error = String;

    fn try_from(Period(duration): Period) -> Result<Self, String> {
        if duration.subsec_nanos() != 0 {
            return Err("must be a whole number of seconds".into());
        }
        within(duration.as_secs().into(), MIN, MAX, " s").map(Duration::from_secs).map(Self)
    }
}

/// The tables written as `[[name]]`. Unlike a `Vec`, it tells what is wrong with `[name]`.
pub(super) struct Tables<T>(pub Vec<T>);

impl<T> Default for Tables<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Tables<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Tables<T> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(TABLES)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, tables: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(tables)).map(Self)
    }
}

fn within<T: TryFrom<u64>>(number: i128, min: u64, max: u64, unit: &str) -> Result<T, String> {
    if number < min.into() {
        return Err(format!("must be at least {min}"));
    }
    let number = u64::try_from(number).ok().filter(|&number| number <= max);
    number
        .and_then(|number| number.try_into().ok())
        .ok_or_else(|| format!("must be at most {max}{unit}"))
}
