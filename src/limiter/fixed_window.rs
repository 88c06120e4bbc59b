//! The fixed window, or counter: the cheapest limiter, one count that is reset now and then.
//!
//! Counts are in cost. At 100 a minute, 100 requests at 0:59 fill the first window and 100 more at
//! 1:00 fill the second, so twice the limit passes within a second.

use std::fmt;
use std::hint::select_unpredictable;
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::algorithm::decide_without_branch;
use super::clock::Grid;
use super::model::{Model, check_count, write_if};
use super::ticks::{Word, is_narrow};
use super::wording::usage;
use super::{Algorithm, Nominal, Setting, Verdict, Visitor};
use crate::config::Invalid;
use crate::units::{Cost, Nanos, Period};

/// A count that starts again with each window.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {
    /// The most cost admitted in one window.
    pub limit: NonZeroU64,
    pub window: Period,
    #[serde(default)]
    pub align: Align,
    /// Whether rejected requests use up the limit too.
    #[serde(default)]
    pub count_rejected: bool,
}

/// Where a window starts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Align {
    /// At each multiple of its length.
    #[default]
    Clock,
    /// At the first request after the last one ended.
    FirstRequest,
}

impl Model for Config {
    fn validate(&self) -> Result<(), Invalid> {
        check_count("limit", self.limit.get())
    }

    fn write_keys(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, " limit={} window={}", self.limit, self.window)?;
        write_if(
            out,
            self.align == Align::FirstRequest,
            "align=first-request",
        )?;
        write_if(out, self.count_rejected, "count_rejected")
    }

    fn nominal(&self) -> Option<Nominal> {
        let clock_aligned = self.align == Align::Clock;
        Some(Nominal::of_window(self.limit, self.window, clock_aligned))
    }

    fn counts_rejected(&self) -> bool {
        self.count_rejected
    }

    fn visit<V: Visitor>(&self, setting: Setting, visitor: V) -> V::Output {
        if self.align == Align::FirstRequest {
            return visitor.visit(FromFirstRequest(self.clone()));
        }
        let grid = Grid::new(self.window, setting.origin);
        let (last_window, _) = grid.locate(setting.horizon);
        let stride = u128::from(self.limit.get() + 2);
        if is_narrow((u128::from(last_window) + 1) * stride + u128::from(Cost::MAX)) {
            visitor.visit_word(OnTheClock::<u64>::new(self, grid))
        } else {
            visitor.visit(OnTheClock::<u128>::new(self, grid))
        }
    }
}

fn explain(used: u64, limit: u64, cost: Cost, remaining: Nanos) -> String {
    let place = format!("in the window that ends in {}", remaining.rounded());
    usage(used, limit, cost, &place)
}

struct OnTheClock<W> {
    grid: Grid,
    limit: u64,
    /// How many counts are told apart: 0 to the limit, and "over it".
    stride: W,
    count_rejected: bool,
}

impl<W: Word> OnTheClock<W> {
    fn new(config: &Config, grid: Grid) -> Self {
        Self {
            grid,
            limit: config.limit.get(),
            stride: (config.limit.get() + 2).into(),
            count_rejected: config.count_rejected,
        }
    }

    /// The state of a key that has used nothing of the current window.
    #[inline(always)]
    fn empty(&self, now: Nanos) -> W {
        W::from(self.grid.locate(now).0) * self.stride
    }
}

impl<W: Word> Algorithm for OnTheClock<W> {
    /// The window's number times the stride, plus its count. Any earlier window is below `empty`.
    type State = W;

    #[inline(always)]
    fn check(&self, &state: &W, now: Nanos, cost: Cost) -> Verdict {
        let (empty, cost) = (self.empty(now), u64::from(cost));
        let is_room = state.max(empty) + cost.into() <= empty + self.limit.into();
        Verdict::of(is_room, Nanos::ZERO, cost <= self.limit)
    }

    #[inline(always)]
    fn charge(&self, state: &mut W, now: Nanos, cost: Cost) {
        let empty = self.empty(now);
        let over = empty + (self.limit + 1).into();
        *state = over
            .max(*state)
            .min(empty.max(*state) + u64::from(cost).into());
    }

    fn explain(&self, &state: &W, now: Nanos, cost: Cost) -> String {
        let used = u64::saturating_from(state.saturating_sub(self.empty(now)).into());
        explain(used, self.limit, cost, self.grid.remaining(now))
    }

    #[inline(always)]
    fn counts_rejected(&self) -> bool {
        self.count_rejected
    }

    #[inline(always)]
    fn decide(&self, state: &mut W, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, state, now, cost)
    }

    fn retry_after(&self, state: &W, now: Nanos, cost: Cost) -> Option<Nanos> {
        if self.check(state, now, cost).is_admit() {
            return Some(Nanos::ZERO);
        }
        (u64::from(cost) <= self.limit).then(|| self.grid.remaining(now))
    }
}

struct FromFirstRequest(Config);

impl FromFirstRequest {
    /// The window that a request at `now` falls in or opens.
    #[inline(always)]
    fn current(&self, (end, used): (u64, u64), now: Nanos) -> (u64, u64) {
        let opened = (now.0.saturating_add(self.0.window.get().0), 0);
        select_unpredictable(now.0 < end, (end, used), opened)
    }
}

impl Algorithm for FromFirstRequest {
    /// When the window ends, and its count.
    type State = (u64, u64);

    #[inline(always)]
    fn check(&self, &state: &Self::State, now: Nanos, cost: Cost) -> Verdict {
        let (_, used) = self.current(state, now);
        let (cost, limit) = (u64::from(cost), self.0.limit.get());
        Verdict::of(used + cost <= limit, Nanos::ZERO, cost <= limit)
    }

    #[inline(always)]
    fn charge(&self, state: &mut Self::State, now: Nanos, cost: Cost) {
        let (end, used) = self.current(*state, now);
        *state = (end, (used + u64::from(cost)).min(self.0.limit.get() + 1));
    }

    fn explain(&self, &state: &Self::State, now: Nanos, cost: Cost) -> String {
        let (end, used) = self.current(state, now);
        explain(used, self.0.limit.get(), cost, Nanos(end) - now)
    }

    #[inline(always)]
    fn counts_rejected(&self) -> bool {
        self.0.count_rejected
    }

    #[inline(always)]
    fn decide(&self, state: &mut Self::State, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, state, now, cost)
    }
}
