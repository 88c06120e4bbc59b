//! A queue of instants in time order, at four bytes each.

use std::collections::VecDeque;

use crate::units::Nanos;

/// Marks a gap of over four seconds, whose length is in `long_gaps`.
const LONG: u32 = u32::MAX;

#[derive(Debug, Clone)]
pub struct Instants {
    oldest: Nanos,
    newest: Nanos,
    gaps: VecDeque<u32>,
    long_gaps: VecDeque<Nanos>,
}

impl Instants {
    pub fn starting_at(first: Nanos) -> Self {
        Self {
            oldest: first,
            newest: first,
            gaps: VecDeque::new(),
            long_gaps: VecDeque::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.gaps.len() + 1
    }

    pub fn extend(&mut self, times: &[Nanos]) {
        let (Some(&first), Some(&last)) = (times.first(), times.last()) else {
            return;
        };
        // A ring buffer touches all of its capacity in time, so doubling it would waste memory.
        if self.gaps.capacity() - self.gaps.len() < times.len() {
            self.gaps.reserve_exact(times.len() + self.gaps.len() / 8);
        }
        let first_gap = first - self.newest;
        let later_gaps = times.iter().zip(&times[1..]).map(|(&a, &b)| b - a);
        if last - self.newest < Nanos(LONG.into()) {
            self.gaps.push_back(first_gap.0 as u32);
            self.gaps.extend(later_gaps.map(|gap| gap.0 as u32));
        } else {
            let gaps = std::iter::once(first_gap).chain(later_gaps);
            self.gaps.extend(gaps.map(|gap| {
                if gap.0 < LONG.into() {
                    return gap.0 as u32;
                }
                self.long_gaps.push_back(gap);
                LONG
            }));
        }
        self.newest = last;
    }

    /// Lets `walk` drop instants from the front.
    #[inline(always)]
    pub fn drop_front(&mut self, walk: impl FnOnce(&mut Front<'_>)) {
        let (gaps, wrapped) = self.gaps.as_slices();
        let mut front = Front {
            oldest: self.oldest,
            gaps,
            wrapped,
            long_gaps: &mut self.long_gaps,
        };
        walk(&mut front);
        self.oldest = front.oldest;
        let dropped = self.gaps.len() - front.gaps.len() - front.wrapped.len();
        self.gaps.drain(..dropped);
    }
}

/// The oldest instants of the queue, as plain slices that are quick to walk.
pub struct Front<'a> {
    pub oldest: Nanos,
    gaps: &'a [u32],
    wrapped: &'a [u32],
    long_gaps: &'a mut VecDeque<Nanos>,
}

impl Front<'_> {
    /// Drops the oldest instant, which must not be the only one.
    #[inline(always)]
    pub fn advance(&mut self) {
        if self.gaps.is_empty() {
            self.gaps = std::mem::take(&mut self.wrapped);
        }
        self.oldest += match *self.gaps.split_off_first().expect("a later instant") {
            LONG => self.long_gaps.pop_front().expect("one for each marker"),
            gap => Nanos(gap.into()),
        };
    }

    /// Drops `N` instants at once, if it can quickly tell that the next is at or before `limit`.
    #[inline(always)]
    pub fn skip<const N: usize>(&mut self, limit: Nanos) -> bool {
        let Some((gaps, rest)) = self.gaps.split_first_chunk::<N>() else {
            return false;
        };
        let length: u64 = gaps.iter().map(|&gap| u64::from(gap)).sum();
        let skips = length < LONG.into() && self.oldest + Nanos(length) <= limit;
        if skips {
            (self.oldest, self.gaps) = (self.oldest + Nanos(length), rest);
        }
        skips
    }
}
