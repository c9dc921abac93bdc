//! Who is kept out. `broker/access/bans.rs` changes and stores them.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use parking_lot::RwLock;

use crate::clock::Time;
use crate::collections::Map;

const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Banned {
    Client(Arc<str>),
    User(Arc<str>),
    Network(IpNet),
}

impl Banned {
    /// The reverse of [`Banned::kind`] and [`Banned::value`].
    pub fn parse(kind: &str, value: &str) -> Result<Self, &'static str> {
        match kind {
            _ if !(1..=MAX_NAME_BYTES).contains(&value.len()) || value.contains('\0') => {
                Err("a ban names 1 to 1024 bytes, without U+0000")
            }
            "client" => Ok(Self::Client(value.into())),
            "user" => Ok(Self::User(value.into())),
            "network" => parse_network(value)
                .map(Self::Network)
                .ok_or("expected an address or a network, such as 192.0.2.7 or 192.0.2.0/24"),
            _ => Err("a ban is of a client, a user or a network"),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Client(_) => "client",
            Self::User(_) => "user",
            Self::Network(_) => "network",
        }
    }

    pub fn value(&self) -> String {
        match self {
            Self::Client(name) | Self::User(name) => name.to_string(),
            Self::Network(network) => network.to_string(),
        }
    }

    /// What the client is told.
    pub fn cause(&self) -> &'static str {
        match self {
            Self::Client(_) => "the client id is banned",
            Self::User(_) => "the user is banned",
            Self::Network(_) => "the address is banned",
        }
    }

    fn prefix(&self) -> Option<(bool, u8)> {
        let Self::Network(network) = self else { return None };
        Some((network.addr().is_ipv4(), network.prefix_len()))
    }
}

/// In the form in which clients' addresses are known: `::ffff:a.b.c.d` is IPv4.
fn parse_network(text: &str) -> Option<IpNet> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).ok()?.trunc();
    let (address, canonical) = (network.addr(), network.addr().to_canonical());
    let mapping_bits = if canonical == address { 0 } else { 96 };
    IpNet::new(canonical, network.prefix_len().checked_sub(mapping_bits)?).ok()
}

#[derive(Clone)]
pub struct Ban {
    /// For operators. The client is not told.
    pub reason: Box<str>,
    pub added_at: Time,
    pub expires_at: Time,
    /// Of its entry in the log.
    pub seq: u64,
}

/// Its lock is a leaf. A ban that has expired has no effect, whenever it is removed.
#[derive(Default)]
pub struct Bans(RwLock<Table>);

#[derive(Default)]
struct Table {
    bans: Map<Banned, Ban>,
    /// How many networks there are of each family and length. An address costs a lookup for each.
    prefixes: BTreeMap<(bool, u8), usize>,
}

impl Bans {
    /// Why the client is kept out, if it is.
    pub fn find(
        &self,
        client_id: &str,
        user: Option<&Arc<str>>,
        address: IpAddr,
        now: Time,
    ) -> Option<&'static str> {
        let Table { bans, prefixes } = &*self.0.read();
        if bans.is_empty() {
            return None;
        }
        let address = address.to_canonical();
        let networks = (prefixes.keys().filter(|(is_ipv4, _)| *is_ipv4 == address.is_ipv4()))
            .filter_map(|&(_, length)| IpNet::new(address, length).ok())
            .map(|network| Banned::Network(network.trunc()));
        let names =
            [Banned::Client(client_id.into())].into_iter().chain(user.cloned().map(Banned::User));
        let is_in_force = |it: &Banned| bans.get(it).is_some_and(|ban| now < ban.expires_at);
        names.chain(networks).find(is_in_force).map(|banned| banned.cause())
    }

    pub fn count(&self) -> usize {
        self.0.read().bans.len()
    }

    pub fn has(&self, banned: &Banned) -> bool {
        self.0.read().bans.contains_key(banned)
    }

    pub fn select(&self, is_wanted: impl Fn(&Ban) -> bool) -> Vec<(Banned, Ban)> {
        let table = self.0.read();
        let wanted = table.bans.iter().filter(|(_, ban)| is_wanted(ban));
        wanted.map(|(banned, ban)| (banned.clone(), ban.clone())).collect()
    }

    /// Returns the one that it replaces.
    pub fn insert(&self, banned: Banned, ban: Ban) -> Option<Ban> {
        let (mut table, prefix) = (self.0.write(), banned.prefix());
        let old = table.bans.insert(banned, ban);
        if let Some(prefix) = prefix.filter(|_| old.is_none()) {
            *table.prefixes.entry(prefix).or_default() += 1;
        }
        old
    }

    pub fn remove(&self, banned: &Banned) -> Option<Ban> {
        let mut table = self.0.write();
        let ban = table.bans.remove(banned)?;
        table.prefixes.retain(|&prefix, count| {
            *count -= usize::from(Some(prefix) == banned.prefix());
            *count > 0
        });
        Some(ban)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_holds_its_addresses_however_either_is_written() {
        let bans = Bans::default();
        let network = |text| Banned::parse("network", text).unwrap();
        let ban = Ban { reason: "".into(), added_at: Time::ZERO, expires_at: Time(2), seq: 1 };
        for text in ["192.0.2.9/28", "::ffff:198.51.100.0/124", "203.0.113.7", "2001:db8::/32"] {
            bans.insert(network(text), ban.clone());
        }
        let holds =
            |address: &str, now| bans.find("", None, address.parse().unwrap(), now).is_some();
        for address in
            ["192.0.2.0", "::ffff:192.0.2.15", "198.51.100.1", "203.0.113.7", "2001:db8:1::"]
        {
            assert!(holds(address, Time(1)) && !holds(address, Time(2)), "{address}");
        }
        assert!(!["192.0.2.16", "203.0.113.6", "2001:db9::"].iter().any(|it| holds(it, Time(1))));
        assert!(bans.remove(&network("192.0.2.0/28")).is_some());
        assert!(!holds("192.0.2.1", Time(1)) && holds("198.51.100.1", Time(1)));
        assert!(Banned::parse("network", "192.0.2.0/33").is_err());
    }
}
