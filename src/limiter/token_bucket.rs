//! The token bucket: a steady rate, with room saved up for a burst.
//!
//! A token is one unit of cost. The balance is kept as the tick at which the bucket will be full
//! again, which is the generic cell rate algorithm. At 10 a second with a burst of 5, five requests
//! at time 0 move that instant to 500 ms. A sixth would move it to 600 ms, further ahead than five
//! tokens take to refill, so it is rejected, or waits 100 ms if `max_wait` allows.

use std::num::NonZeroU64;

use rust_decimal::prelude::ToPrimitive;
use schemars::JsonSchema;
use serde::Deserialize;

use super::algorithm::{LONGEST_RETRY, decide_without_branch};
use super::clock::AlignedPeriods;
use super::config::{HIGHEST_LIMIT, check_count, key_if, unreachable_rate};
use super::creation::FromCreation;
use super::explanation::{needs, never_fits};
use super::snippet;
use super::ticks::{TickRate, Unsigned, fits_u64};
use super::worst_case::WorstCase;
use super::worst_case::bucket::Bucket;
use super::{
    Algorithm, AlgorithmConfig, Align, LimiterConfig, MaxWait, Nominal, RunInfo, Verdict, Visitor,
};
use crate::config::Invalid;
use crate::units::{Cost, Nanos, Rate, grouped};

/// A bucket that starts full, and from which each request takes its cost.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {
    pub rate: Rate,
    /// The bucket's size. By default the rate's count as written, rounded up.
    burst: Option<NonZeroU64>,
    /// How long a request may wait for tokens that it borrows. By default it may not.
    #[serde(default)]
    pub max_wait: MaxWait,
    #[serde(default)]
    pub refill: Refill,
    /// Where the periods of an interval refill start.
    #[serde(default)]
    pub align: Align,
}

/// How tokens come back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Refill {
    /// All the time, in fractions.
    #[default]
    Continuous,
    /// The rate's count at the end of each of its periods.
    Interval,
}

impl Config {
    pub fn burst(&self) -> u64 {
        let as_written = || self.rate.count().ceil().to_u64().unwrap_or(Rate::MAX_COUNT);
        self.burst.map_or_else(as_written, NonZeroU64::get)
    }
}

impl LimiterConfig for Config {
    fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.align == Align::Clock || self.refill == Refill::Interval,
            "align",
            "only `refill=interval` has periods to align",
        )?;
        check_count("burst", self.burst())
    }

    fn spec_keys(&self) -> String {
        format!(" rate={}", self.rate)
            + &key_if(self.burst.is_some(), format!("burst={}", self.burst()))
            + &key_if(self.can_delay(), format!("max_wait={}", self.max_wait))
            + &key_if(self.refill == Refill::Interval, "refill=interval")
            + &key_if(self.align == Align::FirstRequest, "align=first-request")
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal {
            clock_aligned: self.refill == Refill::Interval && self.align == Align::Clock,
            ..Nominal::of_rate(self.rate)
        })
    }

    fn longest_delay(&self) -> Option<MaxWait> {
        Some(self.max_wait)
    }

    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
        if self.align == Align::FirstRequest {
            return visitor.visit(FromCreation(TokenBucket::<u128>::new(self, Nanos::ZERO)));
        }
        let wide = TokenBucket::<u128>::new(self, run.origin);
        let last_refill = wide.ticks(run.horizon.saturating_add(wide.max_wait));
        if !fits_u64(last_refill + 2 * wide.capacity) {
            visitor.visit(wide)
        } else if self.can_delay() || self.refill == Refill::Interval {
            visitor.visit_word(TokenBucket::<u64>::new(self, run.origin))
        } else {
            visitor.visit_word(TokenBucket::<u64, true>::new(self, run.origin))
        }
    }

    fn worst_case(&self, extent: Nanos) -> WorstCase {
        let every = match self.refill {
            Refill::Continuous => Nanos(1),
            Refill::Interval => self.rate.period().get(),
        };
        let bucket = Bucket::new(self.burst(), self.rate, every);
        WorstCase::Known(bucket.strategy(every, extent, self.can_delay(), self.align))
    }

    fn with_unreachable_limit(&self) -> Option<AlgorithmConfig> {
        Some(AlgorithmConfig::TokenBucket(Self {
            rate: unreachable_rate()?,
            burst: Some(HIGHEST_LIMIT),
            ..*self
        }))
    }

    fn lenient_when_higher(&self) -> &'static [&'static str] {
        match self.refill {
            Refill::Continuous => &["rate", "burst"],
            Refill::Interval => &["burst"],
        }
    }

    fn nearest_product(&self) -> Option<String> {
        let (tokens, period) = self.rate.ratio();
        let waiting = u128::from(self.max_wait.get().0) * u128::from(tokens) / u128::from(period.0);
        // nginx counts the requests beyond the first.
        Some(snippet::nginx::like_bucket(
            self.rate,
            self.burst() - 1,
            waiting,
        ))
    }
}

/// `BASIC` promises a continuous refill and no waiting, so that the commonest bucket is compiled
/// without the code for either.
struct TokenBucket<W, const BASIC: bool = false> {
    rate: TickRate,
    /// The periods of an interval refill.
    intervals: Option<AlignedPeriods>,
    burst: u64,
    /// The burst in ticks.
    capacity: W,
    max_wait: Nanos,
}

impl<W: Unsigned, const BASIC: bool> TokenBucket<W, BASIC> {
    fn new(config: &Config, origin: Nanos) -> Self {
        let rate = TickRate::new(config.rate);
        Self {
            rate,
            intervals: (config.refill == Refill::Interval)
                .then(|| AlignedPeriods::new(config.rate.period(), origin)),
            burst: config.burst(),
            capacity: W::saturating_from(rate.of_units(config.burst())),
            max_wait: config.max_wait.get(),
        }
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
        let fits = u64::from(cost) <= self.burst;
        let spare = self.capacity.saturating_sub(self.rate.of_cost(cost));
        let (deadline, wait) = if !BASIC && self.max_wait > Nanos::ZERO {
            let wait = self.time_in_debt(self.after_paying(full_at, now, cost), now);
            (now + self.max_wait, wait)
        } else {
            (now, Nanos::ZERO)
        };
        Verdict::of(fits & (full_at <= self.ticks(deadline) + spare), wait, fits)
    }

    #[inline]
    fn charge(&self, full_at: &mut W, now: Nanos, cost: Cost) {
        *full_at = self.after_paying(*full_at, now, cost);
    }

    fn explain(&self, &full_at: &W, now: Nanos, cost: Cost) -> String {
        if u64::from(cost) > self.burst {
            return never_fits(cost, "burst", self.burst);
        }
        let missing = full_at.saturating_sub(self.ticks(now));
        let balance = if missing <= self.capacity {
            let left = self.rate.units_text((self.capacity - missing).into());
            format!("{left} of {} tokens left", grouped(self.burst))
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
        format!("{balance}{}{borrowing}", needs(cost))
    }

    #[inline(always)]
    fn decide(&self, full_at: &mut W, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, full_at, now, cost)
    }

    fn retry_after(&self, &full_at: &W, now: Nanos, cost: Cost) -> Option<Nanos> {
        let full_at = self.after_paying(full_at, now, cost);
        let wait = self
            .time_in_debt(full_at, now)
            .saturating_sub(self.max_wait);
        (u64::from(cost) <= self.burst && full_at < W::max_value() && wait <= LONGEST_RETRY)
            .then_some(wait)
    }
}
