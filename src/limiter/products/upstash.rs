//! Upstash's sliding window, which differs from the general one in its rounding and in what it counts.
//!
//! With `tokens=10`, a request of cost 5 that finds 8 used is rejected, but its cost is added all the
//! same. With the cache, the key is then blocked until the window ends.

use std::hint::select_unpredictable;
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::reject_all::{OrRejectAll, unless_zero};
use super::{
    Declaration, Mapping, ProductConfig, check_whole, cost_argument, key_in_words, millis,
};
use crate::config::Invalid;
use crate::limiter::block::{Block, Blocking};
use crate::limiter::clock::{AlignedPeriods, Resolution};
use crate::limiter::config::HIGHEST_LIMIT;
use crate::limiter::explanation::needs;
use crate::limiter::snippet::Placement;
use crate::limiter::{
    Algorithm, LimiterConfig, Nominal, RunInfo, Verdict, Visitor, sliding_window,
};
use crate::units::{Cost, Nanos, Period, grouped};

/// Upstash's Ratelimit, with a sliding window.
///
/// A cost that overshoots the limit is rejected and still counted.
/// With the cache, one rejection blocks the key for the rest of the window.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// Only sliding-window is modelled.
    limiter: Kind,
    /// The most cost in a window. 0 rejects everything.
    tokens: u32,
    /// Whole milliseconds. Windows follow the clock.
    window: Period,
    /// Whether rejected keys are remembered in memory.
    ephemeral_cache: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    #[serde(alias = "slidingWindow")]
    SlidingWindow,
    #[serde(alias = "fixedWindow")]
    FixedWindow,
    #[serde(alias = "tokenBucket")]
    TokenBucket,
}

impl ProductConfig for Config {
    const TITLE: &str = "Upstash";
    type Algorithm = OrRejectAll<Window>;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("2.2.3"),
            defaults: "limiter=sliding-window ephemeral_cache=true",
            unmodelled: "refillRate interval maxTokens timeout prefix analytics enableProtection dynamicLimits redis",
            lenient_when_higher: &["tokens"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        let cause = "that is a limiter of Upstash, but only `sliding-window` is modelled";
        Invalid::unless(self.limiter == Kind::SlidingWindow, "limiter", cause)?;
        check_whole("window", self.window.get(), Resolution::Millisecond)?;
        let window = unless_zero(self.tokens, |tokens| Window {
            tokens,
            length: self.window,
            has_cache: self.ephemeral_cache,
        });
        Ok(Mapping::counting_cost(
            window,
            &[("blocked", "blocked by the ephemeral cache")],
        ))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        Ok(format!(
            "\
const ratelimit = new Ratelimit({{
  redis: Redis.fromEnv(),
  limiter: Ratelimit.slidingWindow({}, '{} ms'),
  ephemeralCache: {},
}});
// For each request, where `key` is {}:
const {{ success }} = await ratelimit.limit(key, {{ rate: {} }});",
            self.tokens,
            millis(self.window.get()),
            if self.ephemeral_cache {
                "new Map()"
            } else {
                "false"
            },
            key_in_words(placement),
            cost_argument(placement)
        ))
    }
}

#[derive(Debug, Clone)]
pub struct Window {
    tokens: NonZeroU64,
    length: Period,
    has_cache: bool,
}

impl LimiterConfig for Window {
    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal::of_window(self.tokens, self.length, true))
    }

    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
        let windows = AlignedPeriods::new(self.length, run.origin);
        visitor.visit(Blocking {
            algorithm: Script(sliding_window::SlidingWindow {
                windows,
                limit: self.tokens.get(),
                count_rejected: false,
            }),
            block: self.has_cache.then_some(Block::ThroughWindowEnd(windows)),
        })
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Some(Self {
            tokens: HIGHEST_LIMIT,
            ..*self
        })
    }
}

/// What Upstash's Redis script does with the two counts of a sliding window.
struct Script(sliding_window::SlidingWindow);

impl Script {
    /// The order of the floating-point operations is Upstash's, because it decides the rounding.
    #[inline]
    fn used(&self, counts: sliding_window::Counts, now: Nanos) -> u64 {
        let (window, current, previous) = self.0.counts_at(counts, now);
        let as_float = |nanos| millis(Nanos(nanos)).cast_signed() as f64;
        let share = as_float(self.0.elapsed(window, now)) / as_float(self.0.windows.length());
        current + (((1.0 - share) * previous.cast_signed() as f64) as i64).cast_unsigned()
    }

    #[inline]
    fn verdict(&self, used: u64, cost: Cost) -> Verdict {
        let has_room = used + u64::from(cost.max(1)) <= self.0.limit;
        Verdict::of(has_room, Nanos::ZERO, u64::from(cost) <= self.0.limit)
    }
}

impl Algorithm for Script {
    type State = sliding_window::Counts;

    #[inline]
    fn check(&self, &counts: &Self::State, now: Nanos, cost: Cost) -> Verdict {
        self.verdict(self.used(counts, now), cost)
    }

    fn charge(&self, counts: &mut Self::State, now: Nanos, cost: Cost) {
        self.0.charge(counts, now, cost);
    }

    fn explain(&self, &counts: &Self::State, now: Nanos, cost: Cost) -> String {
        let [used, tokens] = [self.used(counts, now), self.0.limit].map(grouped);
        format!(
            "{used} of {tokens} tokens used in the sliding window{}",
            needs(cost)
        )
    }

    fn on_reject(&self, counts: &mut Self::State, now: Nanos, cost: Cost) {
        self.decide(counts, now, cost);
    }

    #[inline(always)]
    fn decide(&self, counts: &mut Self::State, now: Nanos, cost: Cost) -> Verdict {
        let used = self.used(*counts, now);
        self.0.charge(
            counts,
            now,
            select_unpredictable(used < self.0.limit, cost, 0),
        );
        self.verdict(used, cost)
    }
}
