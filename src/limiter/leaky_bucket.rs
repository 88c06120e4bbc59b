//! The leaky bucket: a queue that drains at an even pace, so that what follows never sees a burst.
//!
//! Rate and queue are in cost, and time is in ticks. At 10 a second with a queue of 2, of four
//! requests at once the first leaves now, two wait 100 ms and 200 ms, and the fourth is rejected.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::algorithm::{LONGEST_RETRY, decide_without_branch};
use super::model::{Model, check_count};
use super::ticks::{Pace, Word, is_narrow};
use super::{Algorithm, Nominal, Setting, Verdict, Visitor};
use crate::config::Invalid;
use crate::units::{Cost, Nanos, Rate};

/// Releases requests at an even pace.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {
    pub rate: Rate,
    /// A request is rejected if it would wait longer than this much cost takes to drain.
    pub queue: u64,
}

impl Model for Config {
    fn validate(&self) -> Result<(), Invalid> {
        check_count("queue", self.queue)
    }

    fn write_keys(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, " rate={} queue={}", self.rate, self.queue)
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal::of_rate(self.rate))
    }

    fn can_delay(&self) -> bool {
        self.queue > 0
    }

    fn visit<V: Visitor>(&self, setting: Setting, visitor: V) -> V::Output {
        let pace = Pace::new(self.rate);
        let depth = pace.of_units(self.queue).min(pace.of_time(Nanos::HORIZON));
        // Any cost is admitted, and the time to drain it must be exact as long as a retry can be.
        let heaviest = pace
            .of_time::<u128>(LONGEST_RETRY)
            .min(pace.of_cost(Cost::MAX));
        if is_narrow(pace.of_time::<u128>(setting.horizon) + depth + heaviest) {
            let depth = depth as u64;
            visitor.visit_word(LeakyBucket { pace, depth })
        } else {
            visitor.visit(LeakyBucket { pace, depth })
        }
    }
}

struct LeakyBucket<W> {
    pace: Pace,
    /// The longest wait, in ticks.
    depth: W,
}

impl<W: Word> LeakyBucket<W> {
    #[inline(always)]
    fn ahead(&self, free_at: W, now: Nanos) -> W {
        free_at.saturating_sub(self.pace.of_time(now))
    }
}

impl<W: Word> Algorithm for LeakyBucket<W> {
    /// The tick at which the next request may leave.
    type State = W;

    #[inline(always)]
    fn check(&self, &free_at: &W, now: Nanos, _: Cost) -> Verdict {
        let ahead = self.ahead(free_at, now);
        Verdict::of(ahead <= self.depth, self.pace.time_of(ahead.into()), true)
    }

    #[inline(always)]
    fn charge(&self, free_at: &mut W, now: Nanos, cost: Cost) {
        let leaves_at = (*free_at).max(self.pace.of_time(now));
        *free_at = leaves_at.saturating_add(self.pace.of_cost(cost));
    }

    fn explain(&self, &free_at: &W, now: Nanos, _: Cost) -> String {
        let ahead = self.ahead(free_at, now);
        let [queued, room] = [ahead, self.depth].map(|ticks| self.pace.units_text(ticks.into()));
        if ahead == W::default() {
            "the queue is empty".into()
        } else if ahead <= self.depth {
            format!("waits for {queued} ahead of it in a queue of {room}")
        } else {
            format!("the queue of {room} is full: {queued} still to drain")
        }
    }

    #[inline(always)]
    fn decide(&self, free_at: &mut W, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, free_at, now, cost)
    }

    fn retry_after(&self, &free_at: &W, now: Nanos, _: Cost) -> Option<Nanos> {
        let excess = self.ahead(free_at, now).saturating_sub(self.depth);
        let wait = self.pace.time_of(excess.into());
        (free_at < W::MAX && wait <= LONGEST_RETRY).then_some(wait)
    }
}
