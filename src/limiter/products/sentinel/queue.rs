//! Sentinel's `rate-limiter` behaviour, in which a request leaves cost / count seconds after the
//! one before it.
//!
//! At 10 a second, a request of cost 3 that comes just after another waits 300 ms.

use std::hint::select_unpredictable;

use crate::config::Invalid;
use crate::limiter::algorithm::decide_without_branch;
use crate::limiter::clock::Resolution;
use crate::limiter::{Algorithm, LimiterConfig, MaxWait, Nominal, RunInfo, Verdict, Visitor};
use crate::units::{Cost, Nanos};

#[derive(Debug, Clone)]
pub struct Queue {
    count: f64,
    max_wait: Nanos,
    /// Sentinel uses milliseconds where it takes the gaps to be whole ones.
    resolution: Resolution,
}

impl Queue {
    pub fn new(count: f64, max_wait: Nanos) -> Result<Self, Invalid> {
        Invalid::unless(
            count >= 0.5,
            "count",
            "Sentinel's rate-limiter fails on a count below 0.5",
        )?;
        let is_whole = count <= 1000.0 && 1000u64.is_multiple_of(count.round() as u64);
        let resolution = if is_whole {
            Resolution::Millisecond
        } else {
            Resolution::Nanosecond
        };
        Ok(Self {
            count,
            max_wait,
            resolution,
        })
    }

    /// When a request that comes at `now` leaves, plus one, and how long it waits for that.
    #[inline]
    fn departure(&self, previous: u64, now: Nanos, cost: Cost) -> (u64, Nanos) {
        let tick = self.resolution.tick();
        let ticks_a_second = if tick == Nanos(1) { 1e9 } else { 1e3 };
        let ticks = (ticks_a_second * f64::from(cost) / self.count + 0.5) as i64;
        let now = self.resolution.floor(now).0 + 1;
        let earliest = previous.saturating_add(tick.saturating_mul(ticks.cast_unsigned()).0);
        // The first request leaves at once, and so does one that costs nothing.
        let leaves = select_unpredictable((previous == 0) | (cost == 0), now, earliest.max(now));
        (leaves, Nanos(leaves - now))
    }
}

impl LimiterConfig for Queue {
    fn nominal(&self) -> Option<Nominal> {
        Nominal::per_second(self.count)
    }

    fn visit<V: Visitor>(&self, _: RunInfo, visitor: V) -> V::Output {
        visitor.visit_word(self.clone())
    }

    fn longest_delay(&self) -> Option<MaxWait> {
        Some(MaxWait::Within(self.max_wait))
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Self::new(1e9, Nanos::DAY).ok()
    }
}

impl Algorithm for Queue {
    /// The time of the last departure plus one, which leaves 0 for a new key.
    type State = u64;

    #[inline]
    fn check(&self, &previous: &u64, now: Nanos, cost: Cost) -> Verdict {
        let (_, wait) = self.departure(previous, now, cost);
        Verdict::of(wait <= self.max_wait, wait, true)
    }

    #[inline]
    fn charge(&self, previous: &mut u64, now: Nanos, cost: Cost) {
        if cost > 0 {
            (*previous, _) = self.departure(*previous, now, cost);
        }
    }

    fn explain(&self, &previous: &u64, now: Nanos, cost: Cost) -> String {
        match self.departure(previous, now, cost) {
            (_, Nanos::ZERO) => "the queue is empty".into(),
            (_, wait) if wait <= self.max_wait => "queues for its turn".into(),
            (_, wait) => format!("its turn is in {}, over max_queueing_time", wait.rounded()),
        }
    }

    #[inline]
    fn decide(&self, previous: &mut u64, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, previous, now, cost)
    }
}
