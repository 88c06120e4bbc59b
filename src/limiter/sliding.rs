//! The settings that the sliding log and the sliding window share.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::config::{HIGHEST_LIMIT, check_count, key_if};
use super::snippet;
use super::worst_case::WorstCase;
use super::{LimiterConfig, Nominal, RunInfo, Visitor};
use crate::config::Invalid;
use crate::units::{Nanos, Period};

/// A way to count the cost in the last window. Its methods are those of [`LimiterConfig`].
pub trait Counting: Default + Copy {
    /// What `limsim list` says of the algorithm.
    const DESCRIPTION: &str;
    /// See [`Nominal::clock_aligned`].
    const CLOCK_ALIGNED: bool;
    /// The window for [`LimiterConfig::with_unreachable_limit`], if it is not the user's own.
    const BENCH_WINDOW: Option<Period> = None;

    fn visit<V: Visitor>(config: &Config<Self>, run: RunInfo, visitor: V) -> V::Output;

    fn worst_case(config: &Config<Self>, extent: Nanos) -> WorstCase;
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(description = C::DESCRIPTION, bound = "")]
pub struct Config<C: Counting> {
    /// The most cost that the count over a window may reach.
    pub limit: NonZeroU64,
    /// The window's length.
    pub window: Period,
    /// Whether rejected requests use up the limit too.
    #[serde(default)]
    pub count_rejected: bool,
    #[serde(skip)]
    pub counting: C,
}

impl<C: Counting> Config<C> {
    pub fn new(limit: NonZeroU64, window: Period) -> Self {
        Self {
            limit,
            window,
            count_rejected: false,
            counting: C::default(),
        }
    }
}

impl<C: Counting> LimiterConfig for Config<C> {
    fn validate(&self) -> Result<(), Invalid> {
        check_count("limit", self.limit.get())
    }

    fn spec_keys(&self) -> String {
        format!(" limit={} window={}", self.limit, self.window)
            + &key_if(self.count_rejected, "count_rejected")
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal::of_window(
            self.limit,
            self.window,
            C::CLOCK_ALIGNED,
        ))
    }

    fn counts_rejected(&self) -> bool {
        self.count_rejected
    }

    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
        C::visit(self, run, visitor)
    }

    fn worst_case(&self, extent: Nanos) -> WorstCase {
        C::worst_case(self, extent)
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Some(Self {
            limit: HIGHEST_LIMIT,
            window: C::BENCH_WINDOW.unwrap_or(self.window),
            ..*self
        })
    }

    fn nearest_product(&self) -> Option<String> {
        Some(snippet::haproxy::like_window(self.limit, self.window))
    }
}
