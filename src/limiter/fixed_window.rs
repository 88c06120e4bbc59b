//! The fixed window, or counter: the cheapest limiter, one count that is reset now and then.
//!
//! Counts are in cost. At 100 a minute, 100 requests at 0:59 fill the first window and 100 more at
//! 1:00 fill the second, so twice the limit passes within a second.

use std::hint::select_unpredictable;
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::algorithm::decide_without_branch;
use super::block::{Block, Blocking};
use super::clock::{AlignedPeriods, Resolution};
use super::config::{HIGHEST_LIMIT, check_count, key_if};
use super::explanation::usage;
use super::ticks::{Unsigned, fits_u64};
use super::worst_case::window::limit_per_window;
use super::worst_case::{Strategy, Tactic, WorstCase};
use super::{Algorithm, Align, LimiterConfig, Nominal, RunInfo, Verdict, Visitor, snippet};
use crate::config::Invalid;
use crate::units::{Cost, Nanos, Period};

/// A count that starts again with each window.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {
    /// The most cost admitted in one window.
    pub limit: NonZeroU64,
    /// The window's length.
    pub window: Period,
    /// Whether windows follow the clock, or start at the first request after the last one ended.
    #[serde(default)]
    #[schemars(extend("default" = "clock"))]
    pub align: Align,
    /// Whether rejected requests use up the limit too.
    #[serde(default)]
    pub count_rejected: bool,
    /// For products: the clock by which a first request opens a window.
    #[serde(skip)]
    pub(super) resolution: Resolution,
    /// For products: a rejection replaces the rest of such a window with a block of this length.
    #[serde(skip)]
    pub(super) block: Option<Period>,
}

impl Config {
    pub(super) fn aligned(limit: NonZeroU64, window: Period) -> Self {
        Self {
            limit,
            window,
            align: Align::Clock,
            count_rejected: false,
            resolution: Resolution::Nanosecond,
            block: None,
        }
    }

    pub(super) fn from_first_request(
        limit: NonZeroU64,
        window: Period,
        resolution: Resolution,
    ) -> Self {
        Self {
            align: Align::FirstRequest,
            resolution,
            ..Self::aligned(limit, window)
        }
    }
}

impl LimiterConfig for Config {
    fn validate(&self) -> Result<(), Invalid> {
        check_count("limit", self.limit.get())
    }

    fn spec_keys(&self) -> String {
        format!(" limit={} window={}", self.limit, self.window)
            + &key_if(self.align == Align::FirstRequest, "align=first-request")
            + &key_if(self.count_rejected, "count_rejected")
    }

    fn nominal(&self) -> Option<Nominal> {
        let clock_aligned = self.align == Align::Clock;
        Some(Nominal::of_window(self.limit, self.window, clock_aligned))
    }

    fn counts_rejected(&self) -> bool {
        self.count_rejected
    }

    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
        if self.align == Align::FirstRequest {
            let algorithm = FromFirstRequest(self.clone());
            return match self.block.map(Block::ThenReset) {
                None => visitor.visit(algorithm),
                block => visitor.visit(Blocking { algorithm, block }),
            };
        }
        let windows = AlignedPeriods::new(self.window, run.origin);
        let (last_window, _) = windows.locate(run.horizon);
        let stride = u128::from(self.limit.get() + 2);
        if fits_u64((u128::from(last_window) + 1) * stride + u128::from(Cost::MAX)) {
            visitor.visit_word(ClockAligned::<u64>::new(self, run.origin))
        } else {
            visitor.visit(ClockAligned::<u128>::new(self, run.origin))
        }
    }

    /// Each window that the span touches gives at most the limit, and the span touches the most by
    /// opening in the last nanosecond of one. If windows start with a request, either all of them
    /// start inside the span, or the first was opened by an earlier request that is not in it.
    fn worst_case(&self, extent: Nanos) -> WorstCase {
        if self.block.is_some() {
            return WorstCase::Unknown(Tactic::UntilRejected);
        }
        let last_instant = self.window.get() - Nanos(1);
        let from = |start| limit_per_window(self.limit, self.window, start, extent);
        WorstCase::Known(match self.align {
            Align::Clock => from(last_instant),
            // Such a window outlasts any run.
            Align::FirstRequest if self.window.get() == Nanos::HORIZON => from(Nanos::ZERO),
            Align::FirstRequest => {
                let opened_earlier =
                    Strategy::greedy_from(last_instant, from(last_instant).released - 1);
                from(self.resolution.tick() - Nanos(1))
                    .or_better(opened_earlier.after_first_request())
            }
        })
    }

    /// The window is long, so that the state keeps its width with so high a limit.
    fn with_unreachable_limit(&self) -> Option<Self> {
        Some(Self {
            limit: HIGHEST_LIMIT,
            window: Period::new(Nanos::DAY)?,
            ..*self
        })
    }

    fn nearest_product(&self) -> Option<String> {
        Some(snippet::haproxy::like_window(self.limit, self.window))
    }
}

fn explain(used: u64, limit: u64, cost: Cost, remaining: Nanos) -> String {
    let place = format!("in the window that ends in {}", remaining.rounded());
    usage(used, limit, cost, &place)
}

pub(super) struct ClockAligned<W> {
    windows: AlignedPeriods,
    limit: u64,
    /// How many values a count can take: 0 to the limit, and one for "over the limit".
    stride: W,
    count_rejected: bool,
}

impl<W: Unsigned> ClockAligned<W> {
    pub fn new(config: &Config, origin: Nanos) -> Self {
        Self {
            windows: AlignedPeriods::new(config.window, origin),
            limit: config.limit.get(),
            stride: (config.limit.get() + 2).into(),
            count_rejected: config.count_rejected,
        }
    }

    /// The state of a key that has used nothing of the current window.
    #[inline]
    fn empty(&self, now: Nanos) -> W {
        self.stride * self.windows.locate(now).0.into()
    }
}

impl<W: Unsigned> Algorithm for ClockAligned<W> {
    /// The window's number times the stride, plus its count. Any earlier window is below `empty`.
    type State = W;

    #[inline]
    fn check(&self, &state: &W, now: Nanos, cost: Cost) -> Verdict {
        let (empty, cost) = (self.empty(now), u64::from(cost));
        let has_room = state.max(empty) + cost.into() <= empty + self.limit.into();
        Verdict::of(has_room, Nanos::ZERO, cost <= self.limit)
    }

    #[inline]
    fn charge(&self, state: &mut W, now: Nanos, cost: Cost) {
        let empty = self.empty(now);
        let over = empty + (self.limit + 1).into();
        *state = over
            .max(*state)
            .min(empty.max(*state) + u64::from(cost).into());
    }

    fn explain(&self, &state: &W, now: Nanos, cost: Cost) -> String {
        let used = u64::saturating_from(state.saturating_sub(self.empty(now)).into());
        explain(used, self.limit, cost, self.windows.remaining(now))
    }

    #[inline]
    fn counts_rejected(&self) -> bool {
        self.count_rejected
    }

    #[inline]
    fn decide(&self, state: &mut W, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, state, now, cost)
    }

    fn retry_after(&self, state: &W, now: Nanos, cost: Cost) -> Option<Nanos> {
        if self.check(state, now, cost).is_admit() {
            return Some(Nanos::ZERO);
        }
        (u64::from(cost) <= self.limit).then(|| self.windows.remaining(now))
    }
}

pub(super) struct FromFirstRequest(pub Config);

impl FromFirstRequest {
    /// The window that a request at `now` falls in or opens.
    #[inline]
    fn current(&self, (end, used): (u64, u64), now: Nanos) -> (u64, u64) {
        let opened = (
            self.0
                .resolution
                .floor(now)
                .saturating_add(self.0.window.get())
                .0,
            0,
        );
        select_unpredictable(now.0 < end, (end, used), opened)
    }
}

impl Algorithm for FromFirstRequest {
    /// When the window ends, and its count.
    type State = (u64, u64);

    #[inline]
    fn check(&self, &state: &Self::State, now: Nanos, cost: Cost) -> Verdict {
        let (_, used) = self.current(state, now);
        let (cost, limit) = (u64::from(cost), self.0.limit.get());
        Verdict::of(used + cost <= limit, Nanos::ZERO, cost <= limit)
    }

    #[inline]
    fn charge(&self, state: &mut Self::State, now: Nanos, cost: Cost) {
        let (end, used) = self.current(*state, now);
        *state = (end, (used + u64::from(cost)).min(self.0.limit.get() + 1));
    }

    fn explain(&self, &state: &Self::State, now: Nanos, cost: Cost) -> String {
        let (end, used) = self.current(state, now);
        explain(used, self.0.limit.get(), cost, Nanos(end) - now)
    }

    #[inline]
    fn counts_rejected(&self) -> bool {
        self.0.count_rejected
    }

    #[inline]
    fn decide(&self, state: &mut Self::State, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, state, now, cost)
    }
}
