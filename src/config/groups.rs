//! The `[group_defaults]` and `[[group]]` tables.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de};
use toml::Spanned;

use super::error::Mistake;
use super::limits::OverflowName;
use super::values::{Period, ShortCount, Size, Timeout};
use super::{AckMode, GroupRule, GroupSettings, HashKey, OnRefusal, Overflow, Strategy};
use crate::topic::check_filter;

/// Serves both tables, because serde cannot flatten shared keys and still refuse unknown ones.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [group_defaults] or [[group]] table")]
pub(super) struct GroupTable {
    name: Option<Spanned<ShareName>>,
    filter: Option<Spanned<Filter>>,
    keep: Option<Spanned<bool>>,
    durable: Option<bool>,
    strategy: Option<StrategyName>,
    key: Option<Spanned<Key>>,
    prefetch: Option<ShortCount>,
    ack: Option<AckMode>,
    ack_timeout: Option<Timeout>,
    max_attempts: Option<ShortCount>,
    retry_delay: Option<Period>,
    max_retry_delay: Option<Spanned<Period>>,
    on_refusal: Option<OnRefusal>,
    linger: Option<Period>,
    dedup_window: Option<Spanned<Period>>,
    dead_letter_expiry: Option<Timeout>,
    max_backlog: Option<Size<u64>>,
    overflow: Option<Spanned<OverflowName>>,
}

/// Returns the rules in the order of the file.
pub(super) fn resolve(
    tables: &[Spanned<GroupTable>],
    defaults: &GroupSettings,
) -> Result<Vec<GroupRule>, Mistake> {
    let mut rules: Vec<GroupRule> = Vec::new();
    for located in tables {
        let table = located.get_ref();
        let name = table.name().ok_or_else(|| Mistake::at(located, "a group needs a `name`"))?;
        let filter = table.filter().map(str::to_owned);
        if rules.iter().any(|rule| rule.name == name && rule.filter == filter) {
            let message = "an earlier [[group]] has the same `name` and `filter`; merge the two";
            return Err(Mistake::at(located, message));
        }
        let whole_name = tables.iter().map(Spanned::get_ref).find(|other| {
            filter.is_some() && other.name() == Some(name) && other.filter().is_none()
        });
        let settings = match whole_name {
            Some(parent) => table.inherit(&parent.inherit(defaults)?)?,
            None => table.inherit(defaults)?,
        };
        rules.push(GroupRule { name: name.to_owned(), filter, settings });
    }
    Ok(rules)
}

impl GroupTable {
    pub fn resolve_as_defaults(&self) -> Result<GroupSettings, Mistake> {
        let keys_of_one_group = [
            ("name", self.name.as_ref().map(Spanned::span)),
            ("filter", self.filter.as_ref().map(Spanned::span)),
            ("keep", self.keep.as_ref().map(Spanned::span)),
        ];
        for (key, span) in keys_of_one_group {
            if let Some(span) = span {
                let message = format!("`{key}` belongs in a [[group]], not in [group_defaults]");
                return Err(Mistake::new(span.start, message));
            }
        }
        self.inherit(&GroupSettings::default())
    }

    fn name(&self) -> Option<&str> {
        self.name.as_ref().map(|name| name.get_ref().0.as_str())
    }

    fn filter(&self) -> Option<&str> {
        self.filter.as_ref().map(|filter| filter.get_ref().0.as_str())
    }

    fn inherit(&self, parent: &GroupSettings) -> Result<GroupSettings, Mistake> {
        let (retry_delay, max_retry_delay) = self.retry_delays(parent)?;
        Ok(GroupSettings {
            keep: self.keep()?,
            durable: self.durable.unwrap_or(parent.durable),
            retry_delay,
            max_retry_delay,
            on_refusal: self.on_refusal.unwrap_or(parent.on_refusal),
            strategy: self.strategy(&parent.strategy)?,
            prefetch: self.prefetch.map(|count| count.0).or(parent.prefetch),
            ack: self.ack.unwrap_or(parent.ack),
            ack_timeout: self.ack_timeout.map_or(parent.ack_timeout, |time| time.0),
            max_attempts: self.max_attempts.map_or(parent.max_attempts, |count| count.0),
            linger: self.linger.map_or(parent.linger, |time| time.0),
            dedup_window: self.dedup_window()?.unwrap_or(parent.dedup_window),
            dead_letter_expiry: self
                .dead_letter_expiry
                .map(|time| time.0)
                .or(parent.dead_letter_expiry),
            max_backlog: self.max_backlog.map(|size| size.0).or(parent.max_backlog),
            overflow: self.overflow()?.unwrap_or(parent.overflow),
        })
    }

    /// Where this table sets only one of the two, the inherited one gives way.
    fn retry_delays(&self, parent: &GroupSettings) -> Result<(Duration, Duration), Mistake> {
        let first = self.retry_delay.map_or(parent.retry_delay, |time| time.0);
        match &self.max_retry_delay {
            None => Ok((first, parent.max_retry_delay.max(first))),
            Some(max) if self.retry_delay.is_some() && max.get_ref().0 < first => {
                Err(Mistake::at(max, "`max_retry_delay` is shorter than `retry_delay`"))
            }
            Some(max) => Ok((first.min(max.get_ref().0), max.get_ref().0)),
        }
    }

    fn dedup_window(&self) -> Result<Option<Duration>, Mistake> {
        match &self.dedup_window {
            Some(window) if window.get_ref().0 > Duration::from_hours(30 * 24) => {
                Err(Mistake::at(window, "`dedup_window` can be at most 30 days"))
            }
            window => Ok(window.as_ref().map(|window| window.get_ref().0)),
        }
    }

    fn keep(&self) -> Result<bool, Mistake> {
        match self.keep.as_ref().filter(|keep| *keep.get_ref()) {
            Some(keep) if self.filter.is_none() => {
                Err(Mistake::at(keep, "`keep` needs a `filter` to say which messages to collect"))
            }
            keep => Ok(keep.is_some()),
        }
    }

    fn strategy(&self, inherited: &Strategy) -> Result<Strategy, Mistake> {
        let strategy = match (self.strategy, inherited) {
            (None, _) | (Some(StrategyName::Hash), Strategy::Hash(_)) => inherited.clone(),
            (Some(StrategyName::Hash), _) => Strategy::Hash(HashKey::Topic),
            (Some(StrategyName::LeastLoaded), _) => Strategy::LeastLoaded,
            (Some(StrategyName::RoundRobin), _) => Strategy::RoundRobin,
            (Some(StrategyName::Random), _) => Strategy::Random,
            (Some(StrategyName::Sticky), _) => Strategy::Sticky,
        };
        match (&self.key, strategy) {
            (None, strategy) => Ok(strategy),
            (Some(key), Strategy::Hash(_)) => Ok(Strategy::Hash(key.get_ref().0.clone())),
            (Some(key), _) => Err(Mistake::at(key, "`key` needs `strategy = \"hash\"`")),
        }
    }

    fn overflow(&self) -> Result<Option<Overflow>, Mistake> {
        let Some(name) = &self.overflow else { return Ok(None) };
        match Overflow::from(*name.get_ref()) {
            Overflow::EndSession => Err(Mistake::at(
                name,
                "a group has no session to end; use `refuse` or `drop_oldest`",
            )),
            overflow => Ok(Some(overflow)),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct ShareName(String);

impl TryFrom<String> for ShareName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        // [MQTT-4.8.2-1], [MQTT-4.8.2-2]
        if name.is_empty() || name.contains(['/', '+', '#', '\0']) {
            return Err("expected the NAME of $share/NAME/FILTER: not empty, and without / + #");
        }
        Ok(Self(name))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Filter(String);

impl TryFrom<String> for Filter {
    type Error = String;

    fn try_from(filter: String) -> Result<Self, String> {
        if filter.starts_with("$share/") || filter.starts_with("$queue/") {
            return Err("expected only the FILTER of $share/NAME/FILTER or $queue/FILTER".into());
        }
        check_filter(&filter).map_err(|error| format!("invalid topic filter: {error}"))?;
        Ok(Self(filter))
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StrategyName {
    LeastLoaded,
    RoundRobin,
    Random,
    Hash,
    Sticky,
}

struct Key(HashKey);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const NAMES: &[&str] = &["topic", "client_id", "payload", "user_property:NAME"];
        let text = String::deserialize(deserializer)?;
        match (text.as_str(), text.strip_prefix("user_property:")) {
            ("topic", _) => Ok(Self(HashKey::Topic)),
            ("client_id", _) => Ok(Self(HashKey::ClientId)),
            ("payload", _) => Ok(Self(HashKey::Payload)),
            (_, Some(name)) if !name.is_empty() => Ok(Self(HashKey::UserProperty(name.into()))),
            _ => Err(de::Error::unknown_variant(&text, NAMES)),
        }
    }
}
