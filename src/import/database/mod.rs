//! Reads mosquitto.db. Only an index is kept in memory, and each message is read when it is wanted.

mod chunk;
mod users;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use chunk::Chunk;
pub use chunk::{Delivery, Stage, StoredMessage, Subscription};

use self::users::Users;
use crate::protocol::{MAX_PACKET_SIZE, Violation};

const MAGIC: &[u8] = b"\0\xB5\0mosquitto db";
/// The largest message, with its publisher's names.
const MAX_CHUNK_SIZE: u64 = MAX_PACKET_SIZE as u64 + (1 << 20);

#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    #[error("it is not a Mosquitto database")]
    Foreign,
    #[error("it has format {0}, from before Mosquitto 1.6; let a newer Mosquitto save it once")]
    OldFormat(u32),
    #[error("it has format {0}, and divvy reads formats 5 and 6")]
    NewFormat(u32),
    #[error("it is cut short or damaged: the record at byte {0} goes past its end")]
    Cut(u64),
    #[error("it is damaged at byte {offset}: {detail}")]
    Damaged { offset: u64, detail: &'static str },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A message's place in the order of publication.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MessageNumber(u32);

#[derive(Default)]
pub struct Session {
    pub user: Option<Box<str>>,
    /// The file would look the same if the session were anonymous.
    pub is_user_doubtful: bool,
    /// Of its listener. It is 0 or arbitrary if it had none, as after a restart.
    pub port: u16,
    pub expiry_seconds: u32,
    /// In seconds since 1970. `None` if it was connected.
    pub expires_at: Option<u64>,
    pub subscriptions: Vec<Subscription>,
    /// In the order of delivery.
    pub deliveries: Vec<(MessageNumber, Delivery)>,
}

/// What a file holds, but for the messages themselves.
#[derive(Default)]
pub struct Contents {
    /// By client id.
    pub sessions: BTreeMap<Box<str>, Session>,
    pub retained: Vec<MessageNumber>,
    /// Whether it was saved as Mosquitto stopped, and not while it ran.
    pub is_final: bool,
    /// Format 5 does not say whose a session is.
    pub has_users: bool,
    /// Why something seems to be missing. The format has no checksum and no end mark, so a file
    /// that is cut between two records shows only in what it leaves unconnected.
    pub gap: Option<&'static str>,
}

/// The messages of a file whose [`Contents`] have been read.
pub struct Messages<F> {
    file: BufReader<F>,
    position: u64,
    /// Sorted by id, once anything has referred to one.
    index: Vec<Location>,
    buffer: Vec<u8>,
}

struct Location {
    id: u64,
    offset: u64,
    size: u32,
    is_system: bool,
    /// It was published to be retained.
    retains: bool,
    is_claimed: bool,
}

fn damaged(offset: u64) -> impl Fn(Violation) -> DatabaseError {
    move |violation| {
        // The codec's reader takes all bytes for a packet's.
        let is_short = violation.detail.starts_with("the packet");
        let detail = if is_short { "a record has the wrong length" } else { violation.detail };
        DatabaseError::Damaged { offset, detail }
    }
}

/// Checks the whole file. `progress` is told how many bytes are done, and of how many.
pub fn read<F: Read + Seek>(
    mut file: F,
    mut progress: impl FnMut(u64, u64),
) -> Result<(Contents, Messages<F>), DatabaseError> {
    let size = file.seek(SeekFrom::End(0))?;
    file.rewind()?;
    let file = BufReader::new(file);
    let mut messages = Messages { file, position: 0, index: Vec::new(), buffer: Vec::new() };
    let format = messages.read_format(size)?;
    let mut scan = Scan::default();
    while messages.position < size || !scan.has_header {
        let offset = messages.position;
        let kind = messages.read_chunk(size)?;
        let chunk = Chunk::parse(kind, &messages.buffer, format).map_err(damaged(offset))?;
        let place = (offset + 8, messages.buffer.len() as u32);
        let added = scan.add(chunk, place, &mut messages.index);
        added.map_err(|detail| DatabaseError::Damaged { offset, detail })?;
        progress(messages.position, size);
    }
    let gap = scan.contents.gap.or(scan.find_cut(&mut messages)?);
    Ok((Contents { gap, has_users: format > 5, ..scan.contents }, messages))
}

impl<F: Read + Seek> Messages<F> {
    pub fn get(&mut self, number: MessageNumber) -> Result<StoredMessage<'_>, DatabaseError> {
        let Location { offset, size, .. } = self.index[number.0 as usize];
        self.file.seek_relative(offset.wrapping_sub(self.position).cast_signed())?;
        self.position = offset;
        self.fill(size.into())?;
        StoredMessage::parse(&self.buffer).map_err(damaged(offset))
    }

    fn fill(&mut self, size: u64) -> io::Result<()> {
        self.buffer.resize(size as usize, 0);
        self.position += size;
        self.file.read_exact(&mut self.buffer)
    }

    /// The big-endian number at this place in the buffer.
    fn number(&self, start: usize) -> u32 {
        self.buffer[start..start + 4].iter().fold(0, |number, &byte| number << 8 | u32::from(byte))
    }

    /// After the magic come a checksum that is always 0, and the format.
    fn read_format(&mut self, file_size: u64) -> Result<u32, DatabaseError> {
        let size = MAGIC.len() as u64 + 8;
        self.fill(size.min(file_size))?;
        if !self.buffer.iter().zip(MAGIC).all(|(found, wanted)| found == wanted) {
            return Err(DatabaseError::Foreign);
        } else if file_size < size {
            return Err(DatabaseError::Cut(0));
        }
        match self.number(MAGIC.len() + 4) {
            format @ ..5 => Err(DatabaseError::OldFormat(format)),
            format @ 5..=6 => Ok(format),
            format => Err(DatabaseError::NewFormat(format)),
        }
    }

    /// Returns its kind, and leaves its body in the buffer.
    fn read_chunk(&mut self, file_size: u64) -> Result<u32, DatabaseError> {
        let offset = self.position;
        let room = (file_size - offset).checked_sub(8).ok_or(DatabaseError::Cut(offset))?;
        self.fill(8)?;
        let (kind, size) = (self.number(0), u64::from(self.number(4)));
        if size > room {
            return Err(DatabaseError::Cut(offset));
        } else if size > MAX_CHUNK_SIZE {
            return Err(DatabaseError::Damaged { offset, detail: "a record is too large" });
        }
        self.fill(size)?;
        Ok(kind)
    }
}

/// Mosquitto writes the header, the messages, each session with its queue, the subscriptions, and
/// last which messages are retained.
#[derive(Default)]
struct Scan {
    contents: Contents,
    users: Users,
    has_header: bool,
    is_past_messages: bool,
    is_past_sessions: bool,
}

impl Scan {
    fn add(
        &mut self,
        chunk: Chunk<'_>,
        (offset, size): (u64, u32),
        index: &mut Vec<Location>,
    ) -> Result<(), &'static str> {
        match chunk {
            Chunk::Header { is_final } if !self.has_header => {
                (self.has_header, self.contents.is_final) = (true, is_final);
            }
            Chunk::Message(message) if self.has_header && !self.is_past_messages => {
                u32::try_from(index.len()).map_err(|_| "there are too many messages")?;
                let is_system = message.topic.starts_with("$SYS");
                let retains = message.retain && !message.payload.is_empty();
                let id = message.id;
                index.push(Location { id, offset, size, is_system, retains, is_claimed: false });
            }
            Chunk::Header { .. } | Chunk::Message(_) => return Err("a record is out of place"),
            _ if !self.has_header => return Err("the first record is missing"),
            Chunk::Client(client) => {
                self.end_messages(index)?;
                let (user, is_user_doubtful) = self.users.next(client.user)?;
                let session = Session {
                    user,
                    is_user_doubtful,
                    port: client.port,
                    expiry_seconds: client.expiry_seconds,
                    expires_at: client.expires_at,
                    ..Session::default()
                };
                // Some versions have saved sessions without an id, which no client can resume.
                if self.contents.sessions.insert(client.id.into(), session).is_some()
                    && !client.id.is_empty()
                {
                    return Err("two sessions have one client id");
                }
            }
            Chunk::Delivery { client_id, message_id, delivery } => {
                let number = self.claim(message_id, index)?;
                let session = self.contents.sessions.get_mut(client_id);
                let session = session.ok_or("a queued message is for no session")?;
                session.deliveries.extend(number.map(|number| (number, delivery)));
            }
            // A bridge with a clean local session leaves subscriptions without one.
            Chunk::Subscription { client_id, subscription } => {
                self.end_messages(index)?;
                self.is_past_sessions = true;
                if let Some(session) = self.contents.sessions.get_mut(client_id) {
                    session.subscriptions.push(subscription);
                }
            }
            Chunk::Retained { message_id } => {
                self.is_past_sessions = true;
                let number = self.claim(message_id, index)?;
                self.contents.retained.extend(number);
            }
        }
        Ok(())
    }

    fn end_messages(&mut self, index: &mut [Location]) -> Result<(), &'static str> {
        if !std::mem::replace(&mut self.is_past_messages, true) {
            index.sort_unstable_by_key(|location| location.id);
            if index.windows(2).any(|pair| pair[0].id == pair[1].id) {
                return Err("two earlier messages have one id");
            }
        }
        Ok(())
    }

    fn claim(
        &mut self,
        id: u64,
        index: &mut [Location],
    ) -> Result<Option<MessageNumber>, &'static str> {
        self.end_messages(index)?;
        let Ok(number) = index.binary_search_by_key(&id, |location| location.id) else {
            self.contents.gap = Some("it names a message that it does not hold");
            return Ok(None);
        };
        index[number].is_claimed = true;
        Ok(Some(MessageNumber(number as u32)))
    }

    /// A whole file has unclaimed messages too: those on their way to clients with clean sessions.
    fn find_cut<F: Read + Seek>(
        &self,
        messages: &mut Messages<F>,
    ) -> Result<Option<&'static str>, DatabaseError> {
        let ordinary = || messages.index.iter().zip(0..).filter(|(it, _)| !it.is_system);
        if !self.is_past_sessions && ordinary().next().is_some() {
            return Ok(Some("it holds messages, but no subscription and no retained topic"));
        }
        let strays = ordinary().filter(|(it, _)| it.retains && !it.is_claimed);
        let strays = Vec::from_iter(strays.map(|(_, number)| MessageNumber(number)));
        let mut topic_hash =
            |number| messages.get(number).map(|it| xxhash_rust::xxh3::xxh3_64(it.topic.as_bytes()));
        let mut lost: BTreeSet<u64> =
            strays.into_iter().map(&mut topic_hash).collect::<Result<_, _>>()?;
        // A stray that a newer value has replaced is no loss.
        for &number in &self.contents.retained {
            if lost.is_empty() {
                break;
            }
            lost.remove(&topic_hash(number)?);
        }
        Ok((!lost.is_empty()).then_some("it holds retained messages that it does not list"))
    }
}
