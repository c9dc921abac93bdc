//! The switches of a queue, in one byte, since every session has a queue.

#[derive(Clone, Copy)]
pub(super) enum Flag {
    SmallHead,
    OrderedBySeq,
    /// Its owner holds its publishers.
    Blocked,
    /// It has to store its head, and holds its publishers until the store has room for that.
    LacksRoom,
    /// A consumer is there to read ahead for.
    Consumer,
    /// It has the stored mark `EXPIRING`.
    MarkedExpiring,
}

#[derive(Default)]
pub(super) struct Flags(u8);

impl Flags {
    #[inline]
    pub fn has(&self, flag: Flag) -> bool {
        self.0 >> flag as u8 & 1 == 1
    }

    #[inline]
    pub fn set(&mut self, flag: Flag, value: bool) {
        self.0 = self.0 & !(1 << flag as u8) | u8::from(value) << flag as u8;
    }
}
