//! The bucketed window: a sliding log that remembers one count for each slice of the window.
//!
//! Counts are in cost. At 100 a second in 2 buckets, 100 requests at 0.499 s are logged under the
//! slice that began at 0, so they stop counting at 1 s, and 100 more pass 0.501 s after the first.

use std::fmt;
use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::Deserialize;

use super::clock::Grid;
use super::log::{Logged, Stamps};
use super::model::{Model, check_count};
use super::{Nominal, Setting, Visitor};
use crate::config::Invalid;
use crate::units::{Nanos, Period};

/// A count over the last few clock-aligned slices of the window.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {
    /// The most cost admitted in `buckets` consecutive slices.
    pub limit: NonZeroU64,
    pub window: Period,
    /// How many slices the window has.
    #[serde(default = "two")]
    pub buckets: NonZeroU32,
}

fn two() -> NonZeroU32 {
    const { NonZeroU32::new(2).unwrap() }
}

impl Model for Config {
    fn validate(&self) -> Result<(), Invalid> {
        check_count("limit", self.limit.get())?;
        Invalid::unless(
            u64::from(self.buckets.get()) <= self.window.get().0,
            "buckets",
            "each slice of the window must last at least a nanosecond",
        )
    }

    fn write_keys(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, " limit={} window={}", self.limit, self.window)?;
        write!(out, " buckets={}", self.buckets)
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal::of_window(self.limit, self.window, true))
    }

    fn visit<V: Visitor>(&self, setting: Setting, visitor: V) -> V::Output {
        let (window, buckets) = (self.window.get().0, u64::from(self.buckets.get()));
        // 1 s in 3 slices has edges between nanoseconds, which repeat only with the whole window.
        let (period, slices) = match Period::new(Nanos(window / buckets)) {
            Some(slice) if window.is_multiple_of(buckets) => (slice, 1),
            _ => (self.window, buckets),
        };
        visitor.visit(Logged {
            stamps: SliceStart {
                grid: Grid::new(period, setting.origin),
                slices,
                buckets,
            },
            limit: self.limit.get(),
            window: self.window,
            count_rejected: false,
        })
    }
}

struct SliceStart {
    grid: Grid,
    /// How many slices one period of the grid holds.
    slices: u64,
    buckets: u64,
}

impl Stamps for SliceStart {
    #[inline(always)]
    fn stamp(&self, now: Nanos) -> u64 {
        let (_, elapsed) = self.grid.locate(now);
        let period_start = self.grid.reading(now) - elapsed;
        if self.slices == 1 {
            return period_start;
        }
        let (period, slices) = (u128::from(self.grid.period()), u128::from(self.slices));
        let slice = u128::from(elapsed) * slices / period;
        period_start + (slice * period).div_ceil(slices) as u64
    }

    fn describe(&self, window: Period) -> String {
        let slice = Nanos(window.get().0 / self.buckets).rounded();
        match self.buckets {
            1 => format!("in this slice of {slice}"),
            buckets => format!("in the last {buckets} slices of {slice}"),
        }
    }
}
