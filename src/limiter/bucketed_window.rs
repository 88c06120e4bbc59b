//! The bucketed window: a sliding log that remembers one count for each slice of the window.
//!
//! Counts are in cost. At 100 a second in 2 buckets, 100 requests at 0.499 s are logged under the
//! slice that began at 0, so they stop counting at 1 s, and 100 more pass 0.501 s after the first.

use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::Deserialize;

use super::config::{HIGHEST_LIMIT, check_count};
use super::log::{Slices, Stamps, WindowLog};
use super::worst_case::WorstCase;
use super::worst_case::window::limit_per_window;
use super::{LimiterConfig, Nominal, RunInfo, Visitor, snippet};
use crate::config::Invalid;
use crate::units::{Nanos, Period};

/// A count over the last few clock-aligned slices of the window.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {
    /// The most cost admitted in `buckets` consecutive slices.
    pub limit: NonZeroU64,
    /// The window's length.
    pub window: Period,
    /// How many slices the window has.
    #[serde(default = "two")]
    pub buckets: NonZeroU32,
}

fn two() -> NonZeroU32 {
    const { NonZeroU32::new(2).unwrap() }
}

impl LimiterConfig for Config {
    fn validate(&self) -> Result<(), Invalid> {
        check_count("limit", self.limit.get())?;
        Invalid::unless(
            u64::from(self.buckets.get()) <= self.window.get().0,
            "buckets",
            "each slice of the window must last at least a nanosecond",
        )
    }

    fn spec_keys(&self) -> String {
        format!(
            " limit={} window={} buckets={}",
            self.limit, self.window, self.buckets
        )
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal::of_window(self.limit, self.window, true))
    }

    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
        let log = WindowLog {
            stamps: Stamps::SliceStart(Slices::new(
                self.window,
                self.buckets.get().into(),
                run.origin,
            )),
            limit: self.limit.get(),
            window: self.window,
            count_rejected: false,
        };
        log.visit(None, visitor)
    }

    /// Cut the slices that the span touches into runs of one window: none holds more than the limit.
    /// The span touches the most by opening in the last nanosecond of the first slice, a longest one.
    fn worst_case(&self, extent: Nanos) -> WorstCase {
        let first_slice = self.window.get().0.div_ceil(self.buckets.get().into());
        WorstCase::Known(limit_per_window(
            self.limit,
            self.window,
            Nanos(first_slice - 1),
            extent,
        ))
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Some(Self {
            limit: HIGHEST_LIMIT,
            ..*self
        })
    }

    fn nearest_product(&self) -> Option<String> {
        Some(snippet::haproxy::like_window(self.limit, self.window))
    }
}
