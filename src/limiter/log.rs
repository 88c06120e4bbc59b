//! The algorithm of the sliding log and the bucketed window, which remember when cost was spent.

use std::hint::black_box;

use super::block::{Block, Blocking};
use super::clock::{AlignedPeriods, Resolution};
use super::explanation::usage;
use super::long_log::LongLog;
use super::{Algorithm, Verdict, Visitor};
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
    /// Hands the algorithm to `visitor`, with a state of one cache line if that holds the limit,
    /// and otherwise of two.
    pub fn visit<V: Visitor>(self, block: Option<Block>, visitor: V) -> V::Output {
        match block {
            None if self.limit <= 7 => visitor.visit(Inline::<7>(self)),
            None => visitor.visit(Inline::<15>(self)),
            Some(_) => visitor.visit(Blocking {
                algorithm: Inline::<15>(self),
                block,
            }),
        }
    }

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

/// A key holds `N` stamps without allocating. With many keys, most never need more.
struct Inline<const N: usize>(WindowLog);

impl<const N: usize> Algorithm for Inline<N>
where
    [u64; N]: Default,
{
    /// The long log, if the key has needed one. Until then the array has a stamp plus one for each of
    /// the last units of cost, newest first, and zeros after them.
    type State = (Option<Box<LongLog>>, [u64; N]);

    #[inline]
    fn check(&self, (long, recent): &Self::State, now: Nanos, cost: Cost) -> Verdict {
        let room = self.0.limit.checked_sub(cost.into());
        let (_, oldest) = self.0.stamps(now);
        let has_room = room.is_some_and(|room| match long {
            Some(long) => long.spent(oldest, room) <= room,
            None => room >= N as u64 || recent[room as usize] <= oldest,
        });
        Verdict::of(has_room, Nanos::ZERO, room.is_some())
    }

    #[inline]
    fn charge(&self, (long, recent): &mut Self::State, now: Nanos, cost: Cost) {
        let (stamp, oldest) = self.0.stamps(now);
        for left in (1..=cost).rev() {
            if long.is_some() || recent[N - 1] > oldest {
                let long = long.get_or_insert_with(|| LongLog::of(recent, self.0.limit));
                long.forget(oldest, self.0.limit);
                return long.add(stamp, left, self.0.limit);
            }
            recent.copy_within(..N - 1, 1);
            recent[0] = recent[0].max(stamp + 1);
        }
    }

    fn explain(&self, (long, recent): &Self::State, now: Nanos, cost: Cost) -> String {
        let (_, oldest) = self.0.stamps(now);
        let used = match long {
            Some(long) => long.spent(oldest, 0),
            None => recent.iter().filter(|&&stamp| stamp > oldest).count() as u64,
        };
        let slice = |count| Nanos(self.0.window.get().0 / count).rounded();
        let place = match self.0.stamps {
            Stamps::Clock(_) => format!("in the last {}", self.0.window),
            Stamps::SliceStart(Slices { per_window: 1, .. }) => {
                format!("in this slice of {}", slice(1))
            }
            Stamps::SliceStart(Slices { per_window, .. }) => {
                format!("in the last {per_window} slices of {}", slice(per_window))
            }
        };
        usage(used, self.0.limit, cost, &place)
    }

    fn heap_bytes(&self, (long, _): &Self::State) -> usize {
        long.as_ref().map_or(0, |long| long.bytes())
    }

    #[inline]
    fn fetch(&self, (long, recent): &Self::State) {
        black_box((
            recent[N / 2],
            recent[N - 1],
            long.as_ref().and_then(|long| long.first_word()),
        ));
    }

    #[inline]
    fn counts_rejected(&self) -> bool {
        self.0.count_rejected
    }
}
