//! What an import has carried over, and what it has not.

use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Report {
    pub listeners: u64,
    pub bridges: u64,
    pub retained: u64,
    pub sessions: u64,
    pub subscriptions: u64,
    /// In the queues of sessions.
    pub queued: u64,
    /// In the queues of bridges.
    pub bridged: u64,
    left_off: Vec<String>,
    no_equivalent: Vec<String>,
    notes: Vec<String>,
    losses: BTreeMap<Loss, u64>,
}

/// Why something in mosquitto.db is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loss {
    BridgeQueue,
    Withheld,
    Reserved,
    ReservedId,
    Filter,
    Properties,
    ExpiredSession,
    ExpiredMessage,
}

impl Loss {
    fn describe(self) -> &'static str {
        match self {
            Self::BridgeQueue => "messages that were queued for a bridge that is left off",
            Self::Withheld => {
                "retained messages that Mosquitto withheld, since the ACL no longer lets their \
                 publisher write them (`check_retain_source false` keeps them)"
            }
            Self::Reserved => "retained messages under $delayed/ or $job/, which are reserved",
            Self::ReservedId => "sessions whose client id is empty or starts with $bridge/",
            Self::Filter => "subscriptions whose filter would mean something else in divvy",
            Self::Properties => "the properties of messages where one breaks the standard",
            Self::ExpiredSession => "sessions that have expired",
            Self::ExpiredMessage => "messages that have expired",
        }
    }
}

impl Report {
    /// For a listener, a bridge or a bridge's topic.
    pub(super) fn leave_off(&mut self, line: String) {
        self.left_off.push(line);
    }

    pub(super) fn lack_equivalent(&mut self, line: String) {
        self.no_equivalent.push(line);
    }

    pub(super) fn note(&mut self, line: String) {
        self.notes.push(line);
    }

    pub(super) fn lose(&mut self, loss: Loss, count: u64) {
        if count > 0 {
            *self.losses.entry(loss).or_default() += count;
        }
    }

    pub(super) fn left_off(&self) -> &[String] {
        &self.left_off
    }

    /// The headings that have lines, the gravest first.
    pub fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let losses =
            self.losses.iter().map(|(loss, count)| format!("{}: {count}", loss.describe()));
        let sections = [
            ("Left off", self.left_off.clone()),
            ("Data that is left out", losses.collect()),
            ("To look at", self.notes.clone()),
            ("Settings with no equivalent", self.no_equivalent.clone()),
        ];
        sections.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
    }
}
