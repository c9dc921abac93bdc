//! The user names of sessions, which some versions of Mosquitto write wrongly.

use super::chunk;
use crate::protocol::Reader;

/// Mosquitto 2.0.11, for one, leaves the last user name in the record of a session that has none,
/// and swaps the bytes of its length each time. So the first such session has the name followed by
/// whatever lay behind it in memory, the second has the name alone, and so on in turn.
#[derive(Default)]
pub(super) struct Users {
    last: Box<str>,
    /// Whether the record before had the name with a swapped length.
    was_stale: bool,
}

impl Users {
    /// The user of the next session, and whether that could as well be a stale one.
    pub fn next(&mut self, stored: &[u8]) -> Result<(Option<Box<str>>, bool), &'static str> {
        let (last, size) = (self.last.as_bytes(), stored.len() as u16);
        let is_stale = size != 0
            && size == (last.len() as u16).swap_bytes()
            && stored != last
            && stored.iter().zip(last.iter().chain(b"\0")).all(|(one, other)| one == other);
        let was_stale = std::mem::replace(&mut self.was_stale, is_stale);
        if is_stale {
            return Ok((None, false));
        }
        let is_doubtful = was_stale && stored == last;
        let user = chunk::user(&mut Reader::new(stored), size).map_err(|error| error.detail)?;
        self.last = user.unwrap_or_default().into();
        Ok((user.map(Box::from), is_doubtful))
    }
}
