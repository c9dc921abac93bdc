//! `$delayed/SECONDS/TOPIC`

pub const PREFIX: &str = "$delayed/";
/// 366 days.
pub const MAX_DELAY_SECONDS: u32 = 31_622_400;

/// What a delayed topic asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DelayedTopic<'a> {
    pub seconds: u32,
    pub topic: &'a [u8],
}

impl<'a> DelayedTopic<'a> {
    #[inline]
    pub fn is_asked_by(topic: &[u8]) -> bool {
        topic.starts_with(PREFIX.as_bytes())
    }

    /// Where a message to `topic` is published in the end, which is what the ACL decides on.
    pub fn final_topic(topic: &'a [u8]) -> &'a [u8] {
        Self::parse(topic).ok().flatten().map_or(topic, |delayed| delayed.topic)
    }

    /// `None` for any other topic. An error says what is wrong with this one.
    pub fn parse(topic: &'a [u8]) -> Result<Option<Self>, &'static str> {
        let Some(rest) = topic.strip_prefix(PREFIX.as_bytes()) else { return Ok(None) };
        let (digits, topic) = match memchr::memchr(b'/', rest) {
            Some(slash) if slash + 1 < rest.len() => (&rest[..slash], &rest[slash + 1..]),
            _ => return Err("a delayed topic is $delayed/SECONDS/TOPIC"),
        };
        if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
            return Err("the delay must be a whole number of seconds");
        }
        let append = |sum: u32, digit: &u8| {
            Some(10 * sum + u32::from(digit - b'0')).filter(|&sum| sum <= MAX_DELAY_SECONDS)
        };
        let seconds = digits.iter().try_fold(0, append);
        let seconds = seconds.ok_or("the delay may be at most 31622400 seconds (366 days)")?;
        if Self::is_asked_by(topic) || topic.starts_with(b"$job/") {
            return Err("a message to $delayed/ or $job/ cannot be delayed");
        }
        Ok(Some(Self { seconds, topic }))
    }
}
