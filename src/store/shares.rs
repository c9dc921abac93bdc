//! Who may use the room that is left, so that no queue can take it all from the others.

/// The last part of the store is one in so many.
const LAST_PART: u64 = 8;
/// In the last part, one in so many of the store may be garbage that is tolerated, as much may wait
/// for a sweep, and as much may be in the active segment. Together that leaves small queues room.
pub(super) const TIGHT: u64 = 64;
/// A queue is small next to some room if it would fit in it so many times.
const SMALL: u64 = 8;
/// State records may always take one in so many of the last part.
const RECORDS: u64 = 4;
/// A dormant queue is tiny if it is one in so many of the store, and tiny ones are spared while they
/// hold one in `TINY_TOGETHER`.
const TINY: u64 = 512;
const TINY_TOGETHER: u64 = 16;

/// How the room that is left is shared out, as of one moment.
///
/// The last eighth of the store is for queues that are being drained or are small, and its second
/// half for small ones alone. *Dormant* queues may hold half of the store together. In both cases
/// a queue is measured against what is left, so the largest stop first and some is always left.
#[derive(Clone, Copy, Debug)]
pub struct Shares {
    room: u64,
    last_part: u64,
    /// What is left of their half, once they hold more than a quarter.
    dormant_room: Option<u64>,
    /// A dormant queue may grow to this in any case. Otherwise one large queue that turns dormant
    /// could use up the half, and cost every other its messages.
    spared_size: u64,
    /// The disk is what limits the store. That may pass, so it costs no queue a message.
    is_crowded: bool,
}

/// Who takes entries from a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attendance {
    Drained,
    Unattended,
    /// Unattended, and named in [`super::Journal::set_dormant`].
    Dormant,
}

/// Whether a queue may grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    Within,
    /// Not now, but it is not to blame.
    Wait,
    /// It is large and unattended, and the store is down to its last part.
    TooLarge,
    /// It is larger than what is left for the dormant queues.
    TooLargeWhileDormant,
}

/// What one queue's entries take on disk.
#[derive(Clone, Copy)]
pub(super) struct Holding {
    /// If it shared no body.
    pub size: u64,
    /// With each body split among the queues that were given it and were as dormant as this one.
    /// It falls short once some of those have let go.
    pub portion: u64,
    pub is_dormant: bool,
}

/// The sums of every queue's [`Holding`].
pub(super) struct Holdings {
    others: u64,
    /// The sums of the dormant queues, by the number of bits in each one's size.
    dormant: [u64; u64::BITS as usize + 1],
    other_portions: u64,
    dormant_portions: u64,
}

impl Holdings {
    pub fn new() -> Self {
        Self { others: 0, dormant: [0; _], other_portions: 0, dormant_portions: 0 }
    }

    /// The sums wrap, since a damaged log can state any size.
    pub fn add(&mut self, holding: Holding) {
        self.change(holding, u64::wrapping_add);
    }

    pub fn remove(&mut self, holding: Holding) {
        self.change(holding, u64::wrapping_sub);
    }

    fn change(&mut self, holding: Holding, apply: impl Fn(u64, u64) -> u64) {
        let (sizes, portions) = match holding.is_dormant {
            true => (&mut self.dormant[bits(holding.size)], &mut self.dormant_portions),
            false => (&mut self.others, &mut self.other_portions),
        };
        (*sizes, *portions) = (apply(*sizes, holding.size), apply(*portions, holding.portion));
    }

    pub fn total(&self) -> u64 {
        self.others.saturating_add(self.dormant_up_to(u64::MAX))
    }

    /// How much of the log the dormant queues are charged with: only what the others cannot account
    /// for, so a body that many share counts once. Sizes make it too little while the others share
    /// bodies, and portions once a sharer has let go, so the larger holds.
    fn dormant_part_of(&self, used: u64) -> u64 {
        let by_size = self.dormant_up_to(u64::MAX).min(used.saturating_sub(self.others));
        by_size.max(self.dormant_portions.min(used.saturating_sub(self.other_portions)))
    }

    /// Of the dormant queues whose sizes have no more bits than `size`.
    fn dormant_up_to(&self, size: u64) -> u64 {
        self.dormant[..=bits(size)].iter().fold(0, |total, &sum| total.saturating_add(sum))
    }
}

fn bits(size: u64) -> usize {
    (u64::BITS - size.leading_zeros()) as usize
}

impl Shares {
    pub(super) const UNLIMITED: Self = Self {
        room: u64::MAX,
        last_part: 0,
        dormant_room: None,
        spared_size: 0,
        is_crowded: false,
    };

    /// For a log that is `used` bytes long.
    pub(super) fn new((used, room): (u64, u64), steady_max_size: u64, holdings: &Holdings) -> Self {
        let dormant = holdings.dormant_part_of(used);
        let tiny = steady_max_size / TINY;
        let are_tiny_spared = holdings.dormant_up_to(tiny) < steady_max_size / TINY_TOGETHER;
        let (capacity, half) = (used.saturating_add(room), steady_max_size / 2);
        Self {
            room,
            last_part: capacity / LAST_PART,
            dormant_room: (dormant > half / 2).then(|| half.saturating_sub(dormant)),
            spared_size: if are_tiny_spared { tiny } else { 0 },
            is_crowded: capacity < steady_max_size - steady_max_size / LAST_PART,
        }
    }

    pub(super) fn room(&self) -> u64 {
        self.room
    }

    /// Once `bytes` more are written.
    pub(super) fn after(self, bytes: u64) -> Self {
        Self { room: self.room.saturating_sub(bytes), ..self }
    }

    /// For entries that only move from another queue, and so take no room.
    pub fn for_moving(self) -> Self {
        Self { last_part: 0, ..self }
    }

    /// Whether to keep garbage to [`TIGHT`]. A crowded disk has no room for that much compaction.
    pub(super) fn is_tight(&self) -> bool {
        self.is_in_last_part() && !self.is_crowded
    }

    fn is_in_last_part(&self) -> bool {
        self.room < self.last_part
    }

    /// Whether some queue may be beyond its share.
    pub(super) fn is_short(&self) -> bool {
        self.is_in_last_part() || self.dormant_room.is_some()
    }

    /// For the records of sessions, subscriptions, groups and wills, which would then take `size`
    /// bytes. Every client needs them, so they may have more of the last part than one queue.
    pub fn admit_records(&self, size: u64) -> bool {
        size <= self.last_part / RECORDS
            || self.judge(size, Attendance::Unattended) == Share::Within
    }

    /// For a queue that would then hold `size` bytes.
    pub fn judge(&self, size: u64, attendance: Attendance) -> Share {
        let is_drained = attendance == Attendance::Drained;
        let kept_for_others = if is_drained { self.last_part / 2 } else { self.last_part };
        if attendance == Attendance::Dormant
            && self.dormant_room.is_some_and(|room| size > room.max(self.spared_size))
        {
            Share::TooLargeWhileDormant
        } else if self.room >= kept_for_others || size <= self.room / SMALL {
            Share::Within
        } else if is_drained || self.is_crowded || size <= self.last_part / SMALL {
            Share::Wait
        } else {
            Share::TooLarge
        }
    }
}
