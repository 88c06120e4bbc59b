//! The token bucket: a steady rate, with room saved up for a burst.
//!
//! A token is one unit of cost. The balance is kept as the tick at which the bucket will be full
//! again, which is the generic cell rate algorithm. At 10 a second with a burst of 5, five requests
//! at time 0 move that instant to 500 ms. A sixth would move it to 600 ms, further ahead than five
//! tokens take to refill, so it is rejected, or waits 100 ms if `max_wait` allows.

use std::fmt;
use std::num::NonZeroU64;

use rust_decimal::prelude::ToPrimitive;
use schemars::JsonSchema;
use serde::Deserialize;

use super::algorithm::{LONGEST_RETRY, decide_without_branch};
use super::clock::Grid;
use super::creation::FromCreation;
use super::fixed_window::Align;
use super::model::{Model, check_count, write_if};
use super::ticks::{Pace, Word, is_narrow};
use super::wording::{needs, never_fits};
use super::{Algorithm, MaxWait, Nominal, Setting, Verdict, Visitor};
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

    fn visit_with<V: Visitor, const WAITS: bool>(
        &self,
        tap: impl Tap,
        setting: Setting,
        visitor: V,
    ) -> V::Output {
        let pace = Pace::new(self.rate);
        let capacity = pace.of_units(self.burst());
        let last_refill = tap.flowed(setting.horizon.saturating_add(self.max_wait.get()));
        if is_narrow(pace.of_time::<u128>(last_refill) + 2 * capacity) {
            visitor.visit_word(TokenBucket::<_, _, WAITS>::new(self, tap, capacity as u64))
        } else {
            visitor.visit(TokenBucket::<_, _, WAITS>::new(self, tap, capacity))
        }
    }
}

impl Model for Config {
    fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.align == Align::Clock || self.refill == Refill::Interval,
            "align",
            "only `refill=interval` has periods to align",
        )?;
        check_count("burst", self.burst())
    }

    fn write_keys(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, " rate={}", self.rate)?;
        write_if(
            out,
            self.burst.is_some(),
            format_args!("burst={}", self.burst()),
        )?;
        write_if(
            out,
            self.can_delay(),
            format_args!("max_wait={}", self.max_wait),
        )?;
        write_if(out, self.refill == Refill::Interval, "refill=interval")?;
        write_if(
            out,
            self.align == Align::FirstRequest,
            "align=first-request",
        )
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal {
            clock_aligned: self.refill == Refill::Interval && self.align == Align::Clock,
            ..Nominal::of_rate(self.rate)
        })
    }

    fn can_delay(&self) -> bool {
        !self.max_wait.is_zero()
    }

    fn visit<V: Visitor>(&self, setting: Setting, visitor: V) -> V::Output {
        if self.align == Align::FirstRequest {
            let grid = Grid::new(self.rate.period(), Nanos::ZERO);
            let capacity = Pace::new(self.rate).of_units(self.burst());
            return visitor.visit(FromCreation(TokenBucket::<_, _, true>::new(
                self, grid, capacity,
            )));
        }
        let grid = Grid::new(self.rate.period(), setting.origin);
        match (self.refill, self.can_delay()) {
            (Refill::Continuous, false) => self.visit_with::<V, false>(Steadily, setting, visitor),
            (Refill::Continuous, true) => self.visit_with::<V, true>(Steadily, setting, visitor),
            (Refill::Interval, false) => self.visit_with::<V, false>(grid, setting, visitor),
            (Refill::Interval, true) => self.visit_with::<V, true>(grid, setting, visitor),
        }
    }
}

/// When the tokens that time earns reach the bucket.
trait Tap: Send + Sync + 'static {
    /// How much time's worth of tokens has come by `now`.
    fn flowed(&self, now: Nanos) -> Nanos;

    /// The first instant by which that reaches `worth`.
    fn reaches(&self, worth: Nanos) -> Nanos;
}

struct Steadily;

impl Tap for Steadily {
    #[inline(always)]
    fn flowed(&self, now: Nanos) -> Nanos {
        now
    }

    #[inline(always)]
    fn reaches(&self, worth: Nanos) -> Nanos {
        worth
    }
}

impl Tap for Grid {
    #[inline(always)]
    fn flowed(&self, now: Nanos) -> Nanos {
        Nanos(self.locate(now).0 * self.period())
    }

    #[inline(always)]
    fn reaches(&self, worth: Nanos) -> Nanos {
        self.first_edge_from(worth.0)
    }
}

/// Without `WAITS`, `max_wait` is zero and no wait is worked out.
struct TokenBucket<W, T, const WAITS: bool> {
    pace: Pace,
    tap: T,
    burst: u64,
    /// The burst in ticks.
    capacity: W,
    max_wait: Nanos,
}

impl<W: Word, T: Tap, const WAITS: bool> TokenBucket<W, T, WAITS> {
    fn new(config: &Config, tap: T, capacity: W) -> Self {
        Self {
            pace: Pace::new(config.rate),
            tap,
            burst: config.burst(),
            capacity,
            max_wait: config.max_wait.get(),
        }
    }

    #[inline(always)]
    fn ticks(&self, now: Nanos) -> W {
        self.pace.of_time(self.tap.flowed(now))
    }

    /// When the bucket is full again, if it pays `cost` now.
    #[inline(always)]
    fn after_paying(&self, full_at: W, now: Nanos, cost: Cost) -> W {
        full_at
            .max(self.ticks(now))
            .saturating_add(self.pace.of_cost(cost))
    }

    /// How long from `now` the balance stays below zero.
    #[inline(always)]
    fn time_in_debt(&self, full_at: W, now: Nanos) -> Nanos {
        let worth = self
            .pace
            .time_of(full_at.saturating_sub(self.capacity).into());
        self.tap.reaches(worth).saturating_sub(now)
    }
}

impl<W: Word, T: Tap, const WAITS: bool> Algorithm for TokenBucket<W, T, WAITS> {
    /// The tick at which the bucket is full.
    type State = W;

    #[inline(always)]
    fn check(&self, &full_at: &W, now: Nanos, cost: Cost) -> Verdict {
        let fits = u64::from(cost) <= self.burst;
        let spare = self.capacity.saturating_sub(self.pace.of_cost(cost));
        let (deadline, wait) = if WAITS {
            let wait = self.time_in_debt(self.after_paying(full_at, now, cost), now);
            (now + self.max_wait, wait)
        } else {
            (now, Nanos::ZERO)
        };
        Verdict::of(fits & (full_at <= self.ticks(deadline) + spare), wait, fits)
    }

    #[inline(always)]
    fn charge(&self, full_at: &mut W, now: Nanos, cost: Cost) {
        *full_at = self.after_paying(*full_at, now, cost);
    }

    fn explain(&self, &full_at: &W, now: Nanos, cost: Cost) -> String {
        if u64::from(cost) > self.burst {
            return never_fits(cost, "burst", self.burst);
        }
        let missing = full_at.saturating_sub(self.ticks(now));
        let balance = if missing <= self.capacity {
            let left = self.pace.units_text((self.capacity - missing).into());
            format!("{left} of {} tokens left", grouped(self.burst))
        } else {
            let owed = self.pace.units_text((missing - self.capacity).into());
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
        (u64::from(cost) <= self.burst && full_at < W::MAX && wait <= LONGEST_RETRY).then_some(wait)
    }
}
