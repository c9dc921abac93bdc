//! The user properties with which a publisher steers a job: `divvy-priority` and `divvy-id`.

use crate::message::{Content, Publication};
use crate::protocol::{AckReason, user_properties};

use super::Rejection;

/// 0 to 9. Higher ones are dealt first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priority(u8);

impl Priority {
    pub const DEFAULT: Self = Self(4);
    pub(super) const COUNT: usize = 10;

    pub(super) fn new(level: usize) -> Option<Self> {
        (level < Self::COUNT).then_some(Self(level as u8))
    }

    pub fn level(self) -> usize {
        self.0.into()
    }

    /// A bad value, which only a will can have, counts as none.
    #[inline]
    pub fn of(content: Content<'_>) -> Self {
        Controls::of(content).priority()
    }
}

/// The first value of each, as it was sent.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Controls<'a> {
    priority: Option<&'a [u8]>,
    id: Option<&'a [u8]>,
}

impl<'a> Controls<'a> {
    #[inline(always)]
    pub fn of(content: Content<'a>) -> Self {
        match content.properties() {
            [] => Self::default(),
            properties => Self::among(properties),
        }
    }

    #[inline(always)]
    fn among(properties: &'a [u8]) -> Self {
        let mut controls = Self::default();
        for (name, value) in user_properties(properties) {
            match name {
                b"divvy-priority" => controls.priority = controls.priority.or(Some(value)),
                b"divvy-id" => controls.id = controls.id.or(Some(value)),
                _ => {}
            }
        }
        controls
    }

    /// Whether any of these messages has one.
    #[inline]
    pub fn are_among(run: &[Publication<'_>]) -> bool {
        run.iter().any(|message| Controls::of(message.content()) != Controls::default())
    }

    fn stated_priority(self) -> Option<Priority> {
        let &[digit] = self.priority? else { return None };
        Priority::new(digit.wrapping_sub(b'0').into())
    }

    #[inline]
    pub(super) fn priority(self) -> Priority {
        self.stated_priority().unwrap_or(Priority::DEFAULT)
    }

    pub(super) fn id(self) -> Option<&'a [u8]> {
        self.id.filter(|id| !id.is_empty())
    }

    #[inline]
    pub fn check(self) -> Result<(), Rejection> {
        let refuse = |detail| Err(Rejection(AckReason::ImplementationSpecific, detail));
        match self {
            Self { priority: Some(_), .. } if self.stated_priority().is_none() => {
                refuse("divvy-priority is not a digit from 0 to 9")
            }
            // Most likely an unset variable, which would make every job a repeat of the first.
            Self { id: Some([]), .. } => refuse("divvy-id is empty"),
            _ => Ok(()),
        }
    }
}
