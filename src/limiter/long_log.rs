//! The stamps of a key that has too many for its state, on the heap.

use std::collections::VecDeque;

use crate::units::Cost;

/// Marks a word as the cost of the stamp before it. A stamp without one cost 1, which halves the
/// size of the usual log.
const COST: u64 = 1 << 63;

/// Stamps in order, each with the cost spent at it.
#[derive(Debug, Default)]
pub(super) struct LongLog {
    words: VecDeque<u64>,
    total: u64,
}

/// A copy keeps the spare room, so that it takes the same memory and grows at the same moments.
impl Clone for LongLog {
    fn clone(&self) -> Self {
        let mut words = VecDeque::with_capacity(self.words.capacity());
        words.extend(&self.words);
        Self { words, ..*self }
    }
}

impl LongLog {
    /// From stamps plus one, each of cost 1, newest first.
    #[cold]
    pub fn of(recent: &[u64], limit: u64) -> Box<Self> {
        let mut log = Box::<Self>::default();
        for stamp in recent.iter().rev() {
            log.add(stamp - 1, 1, limit);
        }
        log
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.words.capacity() * size_of::<u64>()
    }

    #[inline]
    pub fn first_word(&self) -> Option<u64> {
        self.words.front().copied()
    }

    /// The stamp at word `index`, its cost, and how many words the two take.
    #[inline]
    fn entry(&self, index: usize) -> Option<(u64, u64, usize)> {
        let stamp = *self.words.get(index)?;
        Some(match self.words.get(index + 1) {
            Some(word) if word & COST != 0 => (stamp, word & !COST, 2),
            _ => (stamp, 1, 1),
        })
    }

    /// The cost spent from stamp `oldest` on. The sum stops early once it is at most `enough`.
    #[inline]
    pub fn spent(&self, oldest: u64, enough: u64) -> u64 {
        let (mut total, mut index) = (self.total, 0);
        while total > enough
            && let Some((stamp, cost, words)) = self.entry(index)
            && stamp < oldest
        {
            total -= cost;
            index += words;
        }
        total
    }

    /// Drops what is older than `oldest`, and what cannot matter because later entries exceed the
    /// limit by themselves. So a flood of counted rejections takes no more memory than the limit.
    #[inline]
    pub fn forget(&mut self, oldest: u64, limit: u64) {
        while let Some((stamp, cost, words)) = self.entry(0)
            && (stamp < oldest || self.total - cost > limit)
        {
            self.total -= cost;
            for _ in 0..words {
                self.words.pop_front();
            }
        }
    }

    #[inline]
    pub fn add(&mut self, stamp: u64, cost: Cost, limit: u64) {
        let length = self.words.len();
        let (earlier, cost) = match self.words.back() {
            Some(&last) if last == stamp => (1, u64::from(cost) + 1),
            Some(&last) if last & COST != 0 && self.words[length - 2] == stamp => {
                self.words.pop_back();
                (last & !COST, (last & !COST) + u64::from(cost))
            }
            _ => {
                self.push(stamp, limit);
                (0, cost.into())
            }
        };
        let cost = cost.min(limit + 1);
        self.total += cost - earlier;
        if cost > 1 {
            self.push(COST | cost, limit);
        }
    }

    /// Doubles the room as usual, but stops at the `limit` words that admissions alone can need.
    #[inline]
    fn push(&mut self, word: u64, limit: u64) {
        let length = self.words.len() as u64;
        if self.words.len() == self.words.capacity() {
            let more = limit.saturating_sub(length).clamp(1, length.max(5));
            self.words.reserve_exact(more as usize);
        }
        self.words.push_back(word);
    }
}
