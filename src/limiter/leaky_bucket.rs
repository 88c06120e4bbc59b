//! The leaky bucket: a queue that drains at an even pace, so that what follows never sees a burst.
//!
//! Rate and queue are in cost, and time is in ticks. At 10 a second with a queue of 2, of four
//! requests at once the first leaves now, two wait 100 ms and 200 ms, and the fourth is rejected.

use schemars::JsonSchema;
use serde::Deserialize;

use super::algorithm::{LONGEST_RETRY, decide_without_branch};
use super::config::{HIGHEST_LIMIT, check_count, unreachable_rate};
use super::ticks::{TickRate, Unsigned, fits_u64};
use super::worst_case::bucket::Bucket;
use super::worst_case::{Tactic, WorstCase};
use super::{
    Algorithm, Align, LimiterConfig, MaxWait, Nominal, RunInfo, Verdict, Visitor, snippet,
};
use crate::config::Invalid;
use crate::units::{Cost, Nanos, Rate};

/// Releases requests at an even pace.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {
    /// How fast the queue drains.
    pub rate: Rate,
    /// A request is rejected if it would wait longer than this much cost takes to drain.
    pub queue: u64,
}

impl LimiterConfig for Config {
    fn validate(&self) -> Result<(), Invalid> {
        check_count("queue", self.queue)
    }

    fn spec_keys(&self) -> String {
        format!(" rate={} queue={}", self.rate, self.queue)
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal::of_rate(self.rate))
    }

    fn longest_delay(&self) -> Option<MaxWait> {
        Some(MaxWait::Within(
            self.rate.time_for(self.queue).min(Nanos::HORIZON),
        ))
    }

    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
        let rate = TickRate::new(self.rate);
        let max_wait = rate.of_units(self.queue).min(rate.of_time(Nanos::HORIZON));
        // Any cost is admitted, and the time to drain it must be exact as long as a retry can be.
        let longest_drain = rate
            .of_time::<u128>(LONGEST_RETRY)
            .min(rate.of_cost(Cost::MAX));
        if fits_u64(rate.of_time::<u128>(run.horizon) + max_wait + longest_drain) {
            let max_wait = max_wait as u64;
            visitor.visit_word(LeakyBucket { rate, max_wait })
        } else {
            visitor.visit(LeakyBucket { rate, max_wait })
        }
    }

    /// It releases as a token bucket of size 1 does when its requests may wait. That does not hold
    /// for a queue that drains within a nanosecond.
    fn worst_case(&self, extent: Nanos) -> WorstCase {
        let bucket = Bucket::new(1, self.rate, Nanos(1));
        if self.queue > 0 && u128::from(self.queue) * bucket.token < bucket.gain {
            return WorstCase::Unknown(Tactic::Greedy);
        }
        WorstCase::Known(bucket.strategy(Nanos(1), extent, self.queue > 0, Align::Clock))
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Some(Self {
            rate: unreachable_rate()?,
            queue: HIGHEST_LIMIT.get(),
        })
    }

    fn lenient_when_higher(&self) -> &'static [&'static str] {
        &["rate", "queue"]
    }

    fn nearest_product(&self) -> Option<String> {
        Some(snippet::nginx::like_bucket(self.rate, 0, self.queue.into()))
    }
}

struct LeakyBucket<W> {
    rate: TickRate,
    /// The longest wait, in ticks.
    max_wait: W,
}

impl<W: Unsigned> LeakyBucket<W> {
    #[inline]
    fn ahead(&self, free_at: W, now: Nanos) -> W {
        free_at.saturating_sub(self.rate.of_time(now))
    }
}

impl<W: Unsigned> Algorithm for LeakyBucket<W> {
    /// The tick at which the next request may leave.
    type State = W;

    #[inline]
    fn check(&self, &free_at: &W, now: Nanos, _: Cost) -> Verdict {
        let ahead = self.ahead(free_at, now);
        Verdict::of(
            ahead <= self.max_wait,
            self.rate.time_of(ahead.into()),
            true,
        )
    }

    #[inline]
    fn charge(&self, free_at: &mut W, now: Nanos, cost: Cost) {
        let leaves_at = (*free_at).max(self.rate.of_time(now));
        *free_at = leaves_at.saturating_add(self.rate.of_cost(cost));
    }

    fn explain(&self, &free_at: &W, now: Nanos, _: Cost) -> String {
        let ahead = self.ahead(free_at, now);
        let [queued, room] = [ahead, self.max_wait].map(|ticks| self.rate.units_text(ticks.into()));
        if ahead == W::default() {
            "the queue is empty".into()
        } else if ahead <= self.max_wait {
            format!("waits for {queued} ahead of it in a queue of {room}")
        } else {
            format!("the queue of {room} is full: {queued} still to drain")
        }
    }

    #[inline]
    fn decide(&self, free_at: &mut W, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, free_at, now, cost)
    }

    fn retry_after(&self, &free_at: &W, now: Nanos, _: Cost) -> Option<Nanos> {
        let excess = self.ahead(free_at, now).saturating_sub(self.max_wait);
        let wait = self.rate.time_of(excess.into());
        (free_at < W::max_value() && wait <= LONGEST_RETRY).then_some(wait)
    }
}
