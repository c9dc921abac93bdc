//! What the rules that match a topic add up to.

use std::ops::{BitOr, BitOrAssign};

/// A set of grants and denials. Those of `pattern` lines are kept apart from those of `topic`
/// lines, which outrank them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Access(u8);

const PATTERN_SHIFT: u32 = 3;

impl Access {
    pub const NONE: Self = Self(0);
    pub const READ: Self = Self(0b001);
    pub const WRITE: Self = Self(0b010);
    pub const DENY: Self = Self(0b100);
    const EITHER_DENY: u8 = Self::DENY.0 | Self::DENY.by_pattern().0;

    pub const fn by_pattern(self) -> Self {
        Self(self.0 << PATTERN_SHIFT)
    }

    pub fn grants(self) -> Self {
        Self(self.0 & !Self::EITHER_DENY)
    }

    pub fn without_pattern_denials(self) -> Self {
        Self(self.0 & !Self::DENY.by_pattern().0)
    }

    pub fn denials(self) -> Self {
        Self(self.0 & Self::EITHER_DENY)
    }

    /// As in Mosquitto, patterns count only if no `topic` line grants `wanted` or denies.
    #[inline]
    pub fn allows(self, wanted: Self) -> bool {
        let relevant = wanted.0 | Self::DENY.0;
        match self.0 & relevant {
            0 => (self.0 >> PATTERN_SHIFT) & relevant == wanted.0,
            by_topic => by_topic == wanted.0,
        }
    }
}

impl BitOr for Access {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Access {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
