//! A small priority queue by time, as a tournament tree.
//!
//! Unlike a heap, it visits the same number of nodes whatever the times are, so the processor never
//! has to guess a branch. Values for one instant come out in no particular order.

use crate::units::Nanos;

const SLOTS: usize = 1 << u8::BITS;
const EMPTY: u64 = u64::MAX;

pub struct Tournament<T> {
    /// Node 1 is the root, and the second half are the leaves. Each holds the least key below it.
    /// A key is a time, with the number of its slot in the lowest byte.
    nodes: Box<[u64; 2 * SLOTS]>,
    values: Box<[Option<T>; SLOTS]>,
    free: Vec<u8>,
}

impl<T> Default for Tournament<T> {
    fn default() -> Self {
        Self {
            nodes: Box::new([EMPTY; 2 * SLOTS]),
            values: Box::new([const { None }; SLOTS]),
            free: (0..=u8::MAX).collect(),
        }
    }
}

impl<T> Tournament<T> {
    /// Whether there is a free slot, and the time leaves room for its number in a key.
    #[inline(always)]
    pub fn accepts(&self, at: Nanos) -> bool {
        !self.free.is_empty() && at.0 < EMPTY >> u8::BITS
    }

    /// The time of the earliest value, or [`Nanos::NEVER`] if the queue is empty.
    #[inline(always)]
    pub fn first_time(&self) -> Nanos {
        if self.nodes[1] == EMPTY {
            Nanos::NEVER
        } else {
            Nanos(self.nodes[1] >> u8::BITS)
        }
    }

    /// Adds a value. The caller has checked that the queue [accepts](Self::accepts) the time.
    #[inline(always)]
    pub fn push(&mut self, at: Nanos, value: T) {
        let slot = self.free.pop().expect("a free slot");
        self.values[usize::from(slot)] = Some(value);
        self.set_key(slot, at.0 << u8::BITS | u64::from(slot));
    }

    /// Takes the earliest value. The queue must not be empty.
    #[inline(always)]
    pub fn pop(&mut self) -> T {
        let slot = self.nodes[1] as u8;
        self.set_key(slot, EMPTY);
        self.free.push(slot);
        self.values[usize::from(slot)]
            .take()
            .expect("a value in the earliest slot")
    }

    #[inline(always)]
    fn set_key(&mut self, slot: u8, mut least: u64) {
        let leaf = SLOTS + usize::from(slot);
        for level in 0..u8::BITS {
            self.nodes[leaf >> level] = least;
            least = least.min(self.nodes[leaf >> level ^ 1]);
        }
        self.nodes[1] = least;
    }
}
