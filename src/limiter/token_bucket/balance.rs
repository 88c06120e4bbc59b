//! The arithmetic of one bucket, whose balance is the tick at which it will be full again.

use crate::limiter::algorithm::{LONGEST_RETRY, decide_without_branch};
use crate::limiter::clock::AlignedPeriods;
use crate::limiter::explanation::{needs, never_fits};
use crate::limiter::ticks::{TickRate, Unsigned};
use crate::limiter::{Algorithm, Verdict};
use crate::units::{Cost, Nanos, grouped};

/// One bucket's settings. `BASIC` promises a continuous refill and no waiting, so that the
/// commonest bucket is compiled without the code for either.
pub(super) struct TokenBucket<W, const BASIC: bool = false> {
    pub rate: TickRate,
    /// The periods of an interval refill.
    pub intervals: Option<AlignedPeriods>,
    pub burst: u64,
    /// The largest cost that can ever be admitted.
    pub largest_cost: u64,
    /// The burst in ticks.
    pub capacity: W,
    pub max_wait: Nanos,
}

impl<W: Unsigned, const BASIC: bool> TokenBucket<W, BASIC> {
    /// The state of a bucket that lacks so many `tokens` at time 0.
    pub fn lacking(&self, tokens: u64) -> W {
        W::saturating_from(self.rate.of_units(tokens))
    }

    /// A bound on the ticks that are compared, if no request comes after `horizon`.
    pub fn last_tick(&self, horizon: Nanos) -> W {
        self.ticks(horizon.saturating_add(self.max_wait)) + self.capacity + self.capacity
    }

    /// All the tokens that have been added by `now`, in ticks.
    #[inline]
    fn ticks(&self, now: Nanos) -> W {
        self.rate.of_time(match &self.intervals {
            Some(intervals) if !BASIC => Nanos(intervals.locate(now).0 * intervals.length()),
            _ => now,
        })
    }

    /// When the bucket is full again, if it pays `cost` now.
    #[inline]
    fn after_paying(&self, full_at: W, now: Nanos, cost: Cost) -> W {
        full_at
            .max(self.ticks(now))
            .saturating_add(self.rate.of_cost(cost))
    }

    /// How long from `now` the balance stays below zero.
    #[inline]
    fn time_in_debt(&self, full_at: W, now: Nanos) -> Nanos {
        let last_borrowed = full_at.saturating_sub(self.capacity);
        let earned_at = self.rate.time_of(last_borrowed.into());
        let added_at = self
            .intervals
            .map_or(earned_at, |intervals| intervals.end_after(earned_at.0));
        added_at.saturating_sub(now)
    }
}

impl<W: Unsigned, const BASIC: bool> Algorithm for TokenBucket<W, BASIC> {
    /// The tick at which the bucket is full.
    type State = W;

    #[inline]
    fn check(&self, &full_at: &W, now: Nanos, cost: Cost) -> Verdict {
        let fits = u64::from(cost) <= self.largest_cost;
        if BASIC || self.max_wait == Nanos::ZERO {
            let spare = self.capacity.saturating_sub(self.rate.of_cost(cost));
            return Verdict::of(
                fits & (full_at <= self.ticks(now) + spare),
                Nanos::ZERO,
                fits,
            );
        }
        let full_at = self.after_paying(full_at, now, cost);
        let is_repaid = full_at <= self.ticks(now + self.max_wait) + self.capacity;
        Verdict::of(fits & is_repaid, self.time_in_debt(full_at, now), fits)
    }

    #[inline]
    fn charge(&self, full_at: &mut W, now: Nanos, cost: Cost) {
        *full_at = self.after_paying(*full_at, now, cost);
    }

    fn explain(&self, &full_at: &W, now: Nanos, cost: Cost) -> String {
        if u64::from(cost) > self.largest_cost {
            return never_fits(cost, "burst", self.burst);
        }
        let missing = full_at.saturating_sub(self.ticks(now));
        let balance = if missing <= self.capacity {
            let left = self.rate.units_text((self.capacity - missing).into());
            left + " of " + &grouped(self.burst) + " tokens left"
        } else {
            let owed = self.rate.units_text((missing - self.capacity).into());
            format!("tokens overdrawn by {owed}")
        };
        let wait = self.time_in_debt(self.after_paying(full_at, now, cost), now);
        let borrowing = if wait == Nanos::ZERO || self.max_wait == Nanos::ZERO {
            String::new()
        } else if wait <= self.max_wait {
            "; borrows and waits for the refill".into()
        } else {
            format!("; the refill takes {}, over max_wait", wait.rounded())
        };
        balance + &needs(cost) + &borrowing
    }

    #[inline]
    fn decide(&self, full_at: &mut W, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, full_at, now, cost)
    }

    fn retry_after(&self, &full_at: &W, now: Nanos, cost: Cost) -> Option<Nanos> {
        let full_at = self.after_paying(full_at, now, cost);
        let wait = self
            .time_in_debt(full_at, now)
            .saturating_sub(self.max_wait);
        (u64::from(cost) <= self.largest_cost && full_at < W::max_value() && wait <= LONGEST_RETRY)
            .then_some(wait)
    }
}
