//! The sliding window: two counts that estimate a sliding log, by assuming that the previous
//! window's requests came evenly.
//!
//! Counts are in cost. At 100 a minute, with 80 in the previous minute, a request at 1:15 sees
//! three quarters of those, 60, so this minute may hold 40 by then.

use std::hint::select_unpredictable;

use super::clock::AlignedPeriods;
use super::explanation::{needs, never_fits};
use super::sliding::{self, Counting};
use super::worst_case::window::most_in_sliding_window;
use super::worst_case::{Strategy, WorstCase};
use super::{Algorithm, RunInfo, Verdict, Visitor};
use crate::units::{Cost, Nanos, grouped};

pub type Config = sliding::Config<Estimated>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Estimated;

impl Counting for Estimated {
    const DESCRIPTION: &str = "This window's count, plus a fading share of the previous one's.";
    const CLOCK_ALIGNED: bool = true;

    fn visit<V: Visitor>(config: &Config, run: RunInfo, visitor: V) -> V::Output {
        visitor.visit(SlidingWindow {
            windows: AlignedPeriods::new(config.window, run.origin),
            limit: config.limit.get(),
            count_rejected: config.count_rejected,
        })
    }

    fn worst_case(config: &Config, extent: Nanos) -> WorstCase {
        let window = config.window.get();
        let released = most_in_sliding_window(config.limit, window.0.into(), extent.0.into());
        WorstCase::Known(Strategy::greedy_from(window - Nanos(1), released))
    }
}

pub(super) struct SlidingWindow {
    pub windows: AlignedPeriods,
    pub limit: u64,
    pub count_rejected: bool,
}

/// A window's number, its count, and the count of the window before it.
pub(super) type Counts = (u64, u64, u64);

impl SlidingWindow {
    #[inline]
    pub fn counts_at(&self, (window, current, previous): Counts, now: Nanos) -> Counts {
        let this_window = self.windows.locate(now).0.max(window);
        let age = this_window - window;
        let just_ended = select_unpredictable(age == 1, current, 0);
        let (current, previous) =
            select_unpredictable(age == 0, (current, previous), (0, just_ended));
        (this_window, current, previous)
    }

    /// How far `now` is into `window`, or 0 if it is earlier.
    #[inline]
    pub fn elapsed(&self, window: u64, now: Nanos) -> u64 {
        let (this_window, elapsed) = self.windows.locate(now);
        if this_window < window { 0 } else { elapsed }
    }

    /// The previous count's share, multiplied by the window's length.
    #[inline]
    fn weight(&self, (window, _, previous): Counts, now: Nanos) -> u128 {
        u128::from(previous) * u128::from(self.windows.length() - self.elapsed(window, now))
    }
}

impl Algorithm for SlidingWindow {
    type State = Counts;

    #[inline]
    fn check(&self, &counts: &Counts, now: Nanos, cost: Cost) -> Verdict {
        let counts @ (_, current, _) = self.counts_at(counts, now);
        // This tests ⌊weight / window⌋ ≤ room without a division, as weight < (room + 1) × window.
        let above_room = (self.limit + 1).saturating_sub(current.saturating_add(cost.into()));
        let has_room =
            self.weight(counts, now) < u128::from(above_room) * u128::from(self.windows.length());
        Verdict::of(has_room, Nanos::ZERO, u64::from(cost) <= self.limit)
    }

    #[inline]
    fn charge(&self, counts: &mut Counts, now: Nanos, cost: Cost) {
        let (window, current, previous) = self.counts_at(*counts, now);
        *counts = (window, current.saturating_add(cost.into()), previous);
    }

    fn explain(&self, &counts: &Counts, now: Nanos, cost: Cost) -> String {
        if u64::from(cost) > self.limit {
            return never_fits(cost, "limit", self.limit);
        }
        let counts @ (_, current, previous) = self.counts_at(counts, now);
        let carried = (self.weight(counts, now) / u128::from(self.windows.length())) as u64;
        let [used, limit, current, carried, previous] = [
            current.saturating_add(carried),
            self.limit,
            current,
            carried,
            previous,
        ]
        .map(grouped);
        format!(
            "{used} of {limit} used: {current} in this window, {carried} of the last one's {previous}{}",
            needs(cost)
        )
    }

    #[inline]
    fn counts_rejected(&self) -> bool {
        self.count_rejected
    }

    #[inline]
    fn decide(&self, counts: &mut Counts, now: Nanos, cost: Cost) -> Verdict {
        let verdict = self.check(counts, now, cost);
        // Charging nothing only moves the windows on, which changes no later verdict.
        let counted = verdict.is_admit() | self.count_rejected;
        self.charge(counts, now, select_unpredictable(counted, cost, 0));
        verdict
    }
}
