//! Which retained messages a request is for, and walking through those.

use std::collections::VecDeque;

use serde::Deserialize;

use super::paging::holds_text;
use crate::admin::error::ApiError;
use crate::clock::Time;
use crate::message::Message;
use crate::router::Retained;
use crate::topic::{self, Step, check_filter};

/// So many are taken under one lock. Publishers never wait while one is matched or described.
const SLICE: usize = 64;

/// A message must match all that is given. With neither `filter` nor `prefix`, the filter is `#`.
#[derive(Clone, Default, Deserialize)]
pub struct Matching {
    filter: Option<String>,
    /// Unlike `#`, an empty one also matches the topics that start with `$`.
    prefix: Option<String>,
    #[serde(default)]
    search: String,
}

impl Matching {
    pub fn starting_with(prefix: &str) -> Self {
        Self { prefix: Some(prefix.into()), ..Self::default() }
    }

    pub fn check(&self) -> Result<(), ApiError> {
        let checked = self.filter.as_deref().map_or(Ok(()), check_filter);
        checked.map_err(|error| ApiError::invalid(error.0))
    }

    fn prefix(&self) -> &[u8] {
        self.prefix.as_deref().unwrap_or_default().as_bytes()
    }

    /// For a topic that does not sort before the prefix.
    fn step(&self, topic: &[u8]) -> Step {
        let filter = self.filter.as_deref().or(self.prefix.is_none().then_some("#"));
        match filter.map_or(Step::Match, |filter| topic::step(filter.as_bytes(), topic)) {
            _ if !topic.starts_with(self.prefix()) => Step::Done,
            Step::Match if !holds_text(topic, &self.search) => Step::Next,
            step => step,
        }
    }
}

/// Gives the matching messages in the order of their topics, each with its seq.
pub struct Walk<'a> {
    retained: &'a Retained,
    matching: &'a Matching,
    now: Time,
    slice: VecDeque<(Message, u64)>,
    /// No topic before this is left to give.
    first: Vec<u8>,
}

impl<'a> Walk<'a> {
    pub fn new(retained: &'a Retained, matching: &'a Matching, now: Time) -> Self {
        Self { retained, matching, now, slice: VecDeque::new(), first: matching.prefix().into() }
    }

    pub fn skip_to(&mut self, topic: &[u8]) {
        if *topic > *self.first {
            self.first = topic.into();
            self.slice.retain(|(message, _)| message.content().topic() >= topic);
        }
    }
}

impl Iterator for Walk<'_> {
    type Item = (Message, u64);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if self.slice.is_empty() {
                self.slice = self.retained.slice(&self.first, SLICE).into();
            }
            let (message, seq) = self.slice.pop_front()?;
            let content = message.content();
            self.first.clear();
            self.first.extend(content.topic().iter().chain(&[0]));
            match self.matching.step(content.topic()) {
                Step::Match if content.envelope().expires_at >= self.now => {
                    return Some((message, seq));
                }
                Step::Match | Step::Next => {}
                Step::SkipTo(topic) => self.skip_to(&topic),
                Step::Done => return None,
            }
        }
    }
}
