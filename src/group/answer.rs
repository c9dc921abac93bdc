//! Explicit answers: the token that a job carries, and what a worker publishes to `$job/TOKEN/…`.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::clock::parse_duration;
use crate::message::Content;
use crate::protocol::AckReason;
use crate::queue::marks::Secret;
use crate::topic;

const MAX_DELAY: Duration = Duration::from_secs(30 * 24 * 3600);
/// A longer reason is cut.
const MAX_REASON_BYTES: usize = 4096;

/// Names one delivery of a job. Whoever has it may answer for the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Token {
    /// The group's number, of which five bytes are kept.
    pub group: u64,
    /// The member's index, and the job's among those that it has. They only say where to look
    /// first. Three bytes of each are kept.
    pub member: usize,
    pub slot: usize,
    pub secret: Secret,
}

impl Token {
    pub const LENGTH: usize = 28;

    /// `text` has its length.
    #[inline]
    pub fn write(self, text: &mut [u8]) {
        let mut bytes = [0; 21];
        let origin = self.group << 24 | self.member as u64 & 0xFF_FFFF;
        bytes[..8].copy_from_slice(&origin.to_be_bytes());
        bytes[8..11].copy_from_slice(&self.slot.to_le_bytes()[..3]);
        bytes[11..].copy_from_slice(&self.secret);
        let written = BASE64_URL_SAFE_NO_PAD.encode_slice(bytes, text);
        debug_assert_eq!(written, Ok(Self::LENGTH));
    }

    #[inline(always)]
    fn parse(text: &[u8]) -> Option<Self> {
        let mut bytes = [0; 21];
        let length = BASE64_URL_SAFE_NO_PAD.decode_slice(text, &mut bytes).ok()?;
        let (origin, rest) = bytes[..length].split_first_chunk()?;
        let (&[low, middle, high], secret) = rest.split_first_chunk()?;
        let origin = u64::from_be_bytes(*origin);
        Some(Self {
            group: origin >> 24,
            member: (origin & 0xFF_FFFF) as usize,
            slot: u32::from_le_bytes([low, middle, high, 0]) as usize,
            secret: secret.try_into().ok()?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Answer<'a> {
    Done,
    /// After this long, or else after the backoff.
    Retry(Option<Duration>),
    Fail(&'a str),
    Working,
}

/// Why an answer changed nothing: the reason code and the reason string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rejection(pub AckReason, pub &'static str);

impl Rejection {
    pub(super) const UNKNOWN_TOKEN: Self =
        Self(AckReason::TopicNameInvalid, "the token is unknown, or its job is finished");
    pub(super) const TAKEN_BACK: Self = Self(
        AckReason::ImplementationSpecific,
        "the job has gone back to its group, so only `done` still counts",
    );
    const BAD_TOPIC: Self =
        Self(AckReason::TopicNameInvalid, "expected $job/TOKEN/ and done, retry, fail or working");
    const BAD_DELAY: Self = Self(
        AckReason::PayloadFormatInvalid,
        "expected nothing, or a duration of up to 30 days with a unit, such as 90s",
    );
    const BAD_REASON: Self = Self(AckReason::PayloadFormatInvalid, "the reason is not UTF-8");
}

/// For a message whose topic [`topic::is_answer`].
#[inline(always)]
pub(super) fn parse(content: Content<'_>) -> Result<(Token, Answer<'_>), Rejection> {
    let levels = &content.topic()[topic::ANSWER_PREFIX.len()..];
    let slash = levels.iter().rposition(|&byte| byte == b'/').ok_or(Rejection::BAD_TOPIC)?;
    let text = || str::from_utf8(content.payload());
    let answer = match &levels[slash + 1..] {
        b"done" => Answer::Done,
        b"working" => Answer::Working,
        b"retry" if content.payload().trim_ascii().is_empty() => Answer::Retry(None),
        b"retry" => {
            let delay = text().ok().and_then(|text| parse_duration(text.trim()));
            Answer::Retry(Some(delay.filter(|it| *it <= MAX_DELAY).ok_or(Rejection::BAD_DELAY)?))
        }
        b"fail" => {
            let reason = text().map_err(|_| Rejection::BAD_REASON)?;
            Answer::Fail(&reason[..reason.floor_char_boundary(MAX_REASON_BYTES)])
        }
        _ => return Err(Rejection::BAD_TOPIC),
    };
    Ok((Token::parse(&levels[..slash]).ok_or(Rejection::UNKNOWN_TOKEN)?, answer))
}
