//! Asks the engine about the stream as a whole, and notices if it has lost what a node has seen.

use std::time::Duration;

use super::env::Env;
use super::{Answer, Halt, Request, RequestId, StreamState};
use crate::clock::Time;

const INTERVAL: Duration = Duration::from_secs(1);
/// When a standby cannot go on without the answer.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
/// An engine in mid-election can be wrong about its stream, so one answer stops no node.
const MIN_DOUBTS: u32 = 5;
const MIN_DOUBT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Watch {
    /// The last request, with the sequence that the node had seen when it was made.
    asked: Option<(RequestId, u64)>,
    asked_at: Option<Time>,
    stream: StreamState,
    /// Since when, and in how many answers in a row, the stream has been too short or missing.
    doubt: Option<(Time, u32)>,
}

/// What an answer means for a node.
pub enum Sighting {
    Sound(StreamState),
    /// The stream seems to have lost records. If others take their place, the node must notice.
    Short,
}

impl Watch {
    pub fn poll(&mut self, seen: u64, is_urgent: bool, env: &mut Env) {
        let interval = if is_urgent && self.asked.is_none() { SHORTEST_INTERVAL } else { INTERVAL };
        if self.asked_at.is_none_or(|time| env.is_due(time + interval)) {
            self.asked = Some((env.request(Request::Describe), seen));
            self.asked_at = Some(env.now);
        }
    }

    pub fn is_waiting_for(&self, id: RequestId) -> bool {
        self.asked.is_some_and(|(asked, _)| asked == id)
    }

    pub fn handle_answer(
        &mut self,
        answer: &Answer,
        env: &mut Env,
    ) -> Result<Option<Sighting>, Halt> {
        let Some((_, seen)) = self.asked.take() else { return Ok(None) };
        let halt = match *answer {
            Answer::Described(stream) if stream.last >= seen => {
                (self.stream, self.doubt) = (stream, None);
                return Ok(Some(Sighting::Sound(stream)));
            }
            Answer::Described(StreamState { last: 0, .. }) => Halt::StreamMissing,
            Answer::Described(_) => Halt::AheadOfStream { sequence: seen },
            Answer::Missing if seen > 0 => Halt::StreamMissing,
            _ => return Ok(None),
        };
        let (since, count) = self.doubt.get_or_insert((env.now, 0));
        *count += 1;
        if *count >= MIN_DOUBTS && env.now >= *since + MIN_DOUBT {
            return Err(halt);
        }
        env.report(halt);
        Ok(Some(Sighting::Short))
    }

    /// As last described.
    pub fn stream(&self) -> StreamState {
        self.stream
    }
}
