//! The sliding log: the only limiter that keeps its limit in every window, wherever that starts.
//!
//! It pays by remembering when each request came. Counts are in cost. At 100 a minute, 100 requests
//! at 0:59 are admitted, and the next one is not until exactly 1:59.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::config::{HIGHEST_LIMIT, check_count, key_if};
use super::log::WindowLog;
use super::snippet;
use super::worst_case::WorstCase;
use super::worst_case::window::limit_per_window;
use super::{AlgorithmConfig, LimiterConfig, Nominal, RunInfo, Visitor};
use crate::config::Invalid;
use crate::units::{Nanos, Period};

/// An exact count over the last window.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {
    /// The most cost that the count over a window may reach.
    pub limit: NonZeroU64,
    pub window: Period,
    /// Whether rejected requests use up the limit too.
    #[serde(default)]
    pub count_rejected: bool,
}

impl LimiterConfig for Config {
    fn validate(&self) -> Result<(), Invalid> {
        check_count("limit", self.limit.get())
    }

    fn spec_keys(&self) -> String {
        format!(" limit={} window={}", self.limit, self.window)
            + &key_if(self.count_rejected, "count_rejected")
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal::of_window(self.limit, self.window, false))
    }

    fn counts_rejected(&self) -> bool {
        self.count_rejected
    }

    fn visit<V: Visitor>(&self, _: RunInfo, visitor: V) -> V::Output {
        visitor.visit(WindowLog {
            slices: None,
            limit: self.limit.get(),
            window: self.window,
            count_rejected: self.count_rejected,
        })
    }

    /// Cut the span into pieces of one window: none holds more than the limit.
    fn worst_case(&self, extent: Nanos) -> WorstCase {
        WorstCase::Known(limit_per_window(
            self.limit,
            self.window,
            Nanos::ZERO,
            extent,
        ))
    }

    /// The window is short, so that the log forgets as fast as it grows.
    fn with_unreachable_limit(&self) -> Option<AlgorithmConfig> {
        Some(AlgorithmConfig::SlidingLog(Self {
            limit: HIGHEST_LIMIT,
            window: Period::new(Nanos(100_000))?,
            ..*self
        }))
    }

    fn nearest_product(&self) -> Option<String> {
        Some(snippet::haproxy::like_window(self.limit, self.window))
    }
}
