//! The sliding log: the only limiter that keeps its limit in every window, wherever that starts.
//!
//! It pays by remembering when each request came. Counts are in cost. At 100 a minute, 100 requests
//! at 0:59 are admitted, and the next one is not until exactly 1:59.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::block::Block;
use super::clock::Resolution;
use super::config::{HIGHEST_LIMIT, check_count, key_if};
use super::log::{Stamps, WindowLog};
use super::snippet;
use super::worst_case::window::limit_per_window;
use super::worst_case::{Tactic, WorstCase};
use super::{AlgorithmConfig, LimiterConfig, Nominal, RunInfo, Visitor};
use crate::config::Invalid;
use crate::units::{Nanos, Period};

/// An exact count over the last window.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {
    /// The most cost that the count over a window may reach.
    pub limit: NonZeroU64,
    /// The window's length.
    pub window: Period,
    /// Whether rejected requests use up the limit too.
    #[serde(default)]
    pub count_rejected: bool,
    /// For products: the clock by which requests are stamped.
    #[serde(skip)]
    pub(super) resolution: Resolution,
    /// For products: a rejection starts a block of this length, and empties the log.
    #[serde(skip)]
    pub(super) block: Option<Period>,
}

impl Config {
    pub(super) fn new(limit: NonZeroU64, window: Period) -> Self {
        Self {
            limit,
            window,
            count_rejected: false,
            resolution: Resolution::Nanosecond,
            block: None,
        }
    }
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
        let log = WindowLog {
            stamps: Stamps::Clock(self.resolution),
            limit: self.limit.get(),
            window: self.window,
            count_rejected: self.count_rejected,
        };
        log.visit(self.block.map(Block::ThenReset), visitor)
    }

    /// Cut the ticks that the span touches into runs of one window: none holds more than the limit.
    fn worst_case(&self, extent: Nanos) -> WorstCase {
        if self.block.is_some() {
            return WorstCase::Unknown(Tactic::UntilRejected);
        }
        let start = self.resolution.tick() - Nanos(1);
        WorstCase::Known(limit_per_window(self.limit, self.window, start, extent))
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
