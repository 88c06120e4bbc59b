//! The algorithm of the sliding log and the bucketed window, which remember when cost was spent.

use std::collections::VecDeque;
use std::hint::black_box;

use super::clock::{AlignedPeriods, Resolution};
use super::explanation::usage;
use super::{Algorithm, Verdict};
use crate::units::{Cost, Nanos, Period};

/// The clock-aligned slices of a window.
pub(super) struct Slices {
    periods: AlignedPeriods,
    per_period: u64,
    per_window: u64,
}

impl Slices {
    pub fn new(window: Period, count: u64, origin: Nanos) -> Self {
        // 1 s in 3 slices has edges between nanoseconds, which repeat only with the whole window.
        let (period, per_period) = match Period::new(Nanos(window.get().0 / count)) {
            Some(slice) if window.get().0.is_multiple_of(count) => (slice, 1),
            _ => (window, count),
        };
        Self {
            periods: AlignedPeriods::new(period, origin),
            per_period,
            per_window: count,
        }
    }

    /// When the slice that holds `now` began, counted from the start of the first period.
    #[inline]
    fn start(&self, now: Nanos) -> u64 {
        let (period, elapsed) = self.periods.locate(now);
        let period_start = period * self.periods.length();
        if self.per_period == 1 {
            return period_start;
        }
        let (length, slices) = (
            u128::from(self.periods.length()),
            u128::from(self.per_period),
        );
        let slice = u128::from(elapsed) * slices / length;
        period_start + (slice * length).div_ceil(slices) as u64
    }
}

/// The time that a request is stamped with.
pub(super) enum Stamps {
    Clock(Resolution),
    SliceStart(Slices),
}

/// A request counts until its stamp is a window old.
pub(super) struct WindowLog {
    pub stamps: Stamps,
    pub limit: u64,
    pub window: Period,
    pub count_rejected: bool,
}

impl WindowLog {
    /// The stamp of a request at `now`, and the oldest stamp that still counts then.
    #[inline]
    fn stamps(&self, now: Nanos) -> (u64, u64) {
        let stamp = match &self.stamps {
            Stamps::Clock(resolution) => resolution.floor(now).0,
            Stamps::SliceStart(slices) => slices.start(now),
        };
        (stamp, stamp.saturating_sub(self.window.get().0 - 1))
    }
}

impl Algorithm for WindowLog {
    /// A key that has not been seen takes one null pointer.
    type State = Option<Box<Log>>;

    #[inline]
    fn check(&self, log: &Self::State, now: Nanos, cost: Cost) -> Verdict {
        let room = self.limit.checked_sub(cost.into());
        let (_, oldest) = self.stamps(now);
        let is_room = room.is_some_and(|room| {
            log.as_ref()
                .is_none_or(|log| log.spent(oldest, room) <= room)
        });
        Verdict::of(is_room, Nanos::ZERO, room.is_some())
    }

    #[inline]
    fn charge(&self, log: &mut Self::State, now: Nanos, cost: Cost) {
        if cost > 0 {
            let (stamp, oldest) = self.stamps(now);
            let log = log.get_or_insert_default();
            log.forget(oldest, self.limit);
            log.add(stamp, cost, self.limit);
        }
    }

    fn explain(&self, log: &Self::State, now: Nanos, cost: Cost) -> String {
        let (_, oldest) = self.stamps(now);
        let used = log.as_ref().map_or(0, |log| log.spent(oldest, 0));
        let slice = |count| Nanos(self.window.get().0 / count).rounded();
        let place = match self.stamps {
            Stamps::Clock(_) => format!("in the last {}", self.window),
            Stamps::SliceStart(Slices { per_window: 1, .. }) => {
                format!("in this slice of {}", slice(1))
            }
            Stamps::SliceStart(Slices { per_window, .. }) => {
                format!("in the last {per_window} slices of {}", slice(per_window))
            }
        };
        usage(used, self.limit, cost, &place)
    }

    fn heap_bytes(&self, log: &Self::State) -> usize {
        log.as_ref().map_or(0, |log| {
            size_of::<Log>() + log.words.capacity() * size_of::<u64>()
        })
    }

    #[inline]
    fn fetch(&self, log: &Self::State) {
        black_box(log.as_ref().and_then(|log| log.words.front().copied()));
    }

    #[inline]
    fn counts_rejected(&self) -> bool {
        self.count_rejected
    }
}

/// Marks a word as the cost of the stamp before it. A stamp without one cost 1, which halves the
/// size of the usual log.
const COST: u64 = 1 << 63;

/// Stamps in order, each with the cost spent at it.
#[derive(Debug, Default)]
pub(super) struct Log {
    words: VecDeque<u64>,
    total: u64,
}

/// A copy keeps the spare room, so that it takes the same memory and grows at the same moments.
impl Clone for Log {
    fn clone(&self) -> Self {
        let mut words = VecDeque::with_capacity(self.words.capacity());
        words.extend(&self.words);
        Self { words, ..*self }
    }
}

impl Log {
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
    fn spent(&self, oldest: u64, enough: u64) -> u64 {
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
    fn forget(&mut self, oldest: u64, limit: u64) {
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
    fn add(&mut self, stamp: u64, cost: Cost, limit: u64) {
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
