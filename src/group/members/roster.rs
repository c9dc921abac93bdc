//! Members in line, by rank and then by turn. No operation looks at other members.

const NONE: u32 = u32::MAX;

/// Members in line: the lowest rank first, and within a rank the one that has waited longest.
/// A member is in it at most once.
#[derive(Default)]
pub(super) struct Roster {
    /// By member index.
    nodes: Vec<Node>,
    /// By rank: the first member of a ring.
    firsts: Vec<u32>,
    /// One bit for each rank that has members.
    occupied: Vec<u64>,
    /// Every member in line, in no order, to draw one at random.
    present: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Node {
    rank: u32,
    previous: u32,
    next: u32,
    /// In `present`.
    position: u32,
}

impl Node {
    const ABSENT: Self = Self { rank: NONE, previous: NONE, next: NONE, position: NONE };
}

impl Roster {
    pub fn len(&self) -> usize {
        self.present.len()
    }

    #[inline]
    fn rank_of(&self, member: usize) -> Option<u32> {
        self.nodes.get(member).map(|node| node.rank).filter(|&rank| rank != NONE)
    }

    pub fn contains(&self, member: usize) -> bool {
        self.rank_of(member).is_some()
    }

    /// Of the members with the lowest rank, the one that has waited longest.
    #[inline]
    pub fn first(&self) -> Option<usize> {
        self.present.first()?;
        let word = self.occupied.iter().position(|&bits| bits != 0)?;
        Some(self.firsts[word * 64 + self.occupied[word].trailing_zeros() as usize] as usize)
    }

    pub fn random(&self, random: &mut fastrand::Rng) -> Option<usize> {
        random.choice(&self.present).map(|&member| member as usize)
    }

    /// Puts the member last among those of `rank`, unless it has that rank. `None` takes it out.
    #[inline]
    pub fn place(&mut self, member: usize, rank: Option<u32>) {
        let old_rank = self.rank_of(member);
        if old_rank == rank {
            return;
        }
        match old_rank {
            Some(_) => self.unlink(member),
            None => self.enter(member),
        }
        match rank {
            Some(rank) => self.link(member, rank),
            None => self.exit(member),
        }
    }

    /// If it was this member's turn, makes it the next one's.
    #[inline]
    pub fn end_turn(&mut self, member: usize) {
        if let Some(rank) = self.rank_of(member)
            && self.firsts[rank as usize] == member as u32
        {
            self.firsts[rank as usize] = self.nodes[member].next;
        }
    }

    fn enter(&mut self, member: usize) {
        self.nodes.resize(self.nodes.len().max(member + 1), Node::ABSENT);
        self.nodes[member].position = self.present.len() as u32;
        self.present.push(member as u32);
    }

    fn exit(&mut self, member: usize) {
        let position = std::mem::replace(&mut self.nodes[member], Node::ABSENT).position;
        self.present.swap_remove(position as usize);
        if let Some(&moved) = self.present.get(position as usize) {
            self.nodes[moved as usize].position = position;
        }
    }

    fn link(&mut self, member: usize, rank: u32) {
        let (index, slot) = (member as u32, rank as usize);
        if slot >= self.firsts.len() {
            self.firsts.resize(slot + 1, NONE);
            self.occupied.resize(slot / 64 + 1, 0);
        }
        let (previous, next) = match self.firsts[slot] {
            NONE => {
                self.firsts[slot] = index;
                self.occupied[slot / 64] |= 1 << (slot % 64);
                (index, index)
            }
            first => (self.nodes[first as usize].previous, first),
        };
        self.nodes[member] = Node { rank, previous, next, ..self.nodes[member] };
        self.nodes[previous as usize].next = index;
        self.nodes[next as usize].previous = index;
    }

    fn unlink(&mut self, member: usize) {
        let Node { rank, previous, next, .. } = self.nodes[member];
        let slot = rank as usize;
        self.nodes[previous as usize].next = next;
        self.nodes[next as usize].previous = previous;
        if next == member as u32 {
            self.firsts[slot] = NONE;
            self.occupied[slot / 64] &= !(1 << (slot % 64));
        } else if self.firsts[slot] == member as u32 {
            self.firsts[slot] = next;
        }
    }
}
