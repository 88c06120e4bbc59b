//! Guava's `RateLimiter`, the usual limiter inside a Java service.
//!
//! A caller waits only for the next free instant, and its own cost is paid by whoever comes next.
//! Time is in whole microseconds and permits are `f64`. The order of the floating-point operations
//! is Guava's, because it decides how each wait is truncated.
//!
//! At 2 a second, callers in a row leave 500 ms apart, and idle time stores up to 2 permits that
//! take no time. With a warm-up of 1 s, stored permits are the slow ones instead: the first gap
//! is 1 s, and the later ones 500 ms.

mod worst_case;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::config::{key_if, unreachable_rate};
use super::snippet::{Placement, Snippet, java_limiter};
use super::worst_case::WorstCase;
use super::{Algorithm, Keys, LimiterConfig, MaxWait, Nominal, RunInfo, Verdict, Visitor};
use crate::config::Invalid;
use crate::units::{Cost, Nanos, Period, Rate, significant};

const MICRO: u64 = Nanos::MICROSECOND.0;

/// How many times as long as usual a permit takes when the limiter is fully cold.
const COLD_FACTOR: f64 = 3.0;

/// Guava's `RateLimiter`, for Java.
///
/// A caller waits only for the next free instant, and the next caller pays for its cost.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(extend("x-recorded" = "31.1"))]
pub struct Config {
    /// Permits, each of which is 1 of cost.
    pub rate: Rate,
    /// The warm-up period of `SmoothWarmingUp`. Without it the limiter is `SmoothBursty`.
    pub warmup: Option<Period>,
    /// The timeout of `tryAcquire`, or `forever` for `acquire`.
    #[serde(default)]
    #[schemars(extend("default" = "0s"))]
    pub max_wait: MaxWait,
}

impl Config {
    /// The microseconds that a fresh permit takes.
    pub fn interval(&self) -> f64 {
        1e6 / self.rate.per_second()
    }

    fn algorithm(&self, keys: Keys) -> Guava {
        let interval = self.interval();
        let bursty = Guava {
            interval,
            max_permits: self.rate.per_second(),
            cool_down: interval,
            warmup_curve: None,
            max_wait: self.max_wait.get().0 / MICRO,
            starts_with_run: keys == Keys::Global,
        };
        let Some(warmup) = self.warmup else {
            return bursty;
        };
        let warmup = (warmup.get().0 / MICRO) as f64;
        let coldest = interval * COLD_FACTOR;
        let threshold = 0.5 * warmup / interval;
        let max_permits = threshold + 2.0 * warmup / (interval + coldest);
        let slope = (coldest - interval) / (max_permits - threshold);
        Guava {
            max_permits,
            cool_down: warmup / max_permits,
            warmup_curve: Some(Warmup { threshold, slope }),
            ..bursty
        }
    }
}

/// The arguments that give Guava a time. It counts no finer than microseconds.
fn java_time(time: Nanos) -> String {
    match time.0 % Nanos::MILLISECOND.0 {
        0 => format!("{}L, TimeUnit.MILLISECONDS", time.0 / Nanos::MILLISECOND.0),
        _ => format!("{}L, TimeUnit.MICROSECONDS", time.0 / Nanos::MICROSECOND.0),
    }
}

impl LimiterConfig for Config {
    fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.warmup.is_none_or(|warmup| warmup.get().0 >= MICRO),
            "warmup",
            "Guava counts whole microseconds, so it must be at least 1us",
        )
    }

    fn spec_keys(&self) -> String {
        let warmup = self.warmup.map(|warmup| format!(" warmup={warmup}"));
        format!(" rate={}{}", self.rate, warmup.unwrap_or_default())
            + &key_if(
                !self.max_wait.is_zero(),
                format!("max_wait={}", self.max_wait),
            )
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal::of_rate(self.rate))
    }

    fn longest_delay(&self) -> Option<MaxWait> {
        let longest = match self.max_wait {
            MaxWait::Within(wait) => MaxWait::Within(Nanos(wait.0 - wait.0 % MICRO)),
            MaxWait::Forever => MaxWait::Forever,
        };
        (longest.is_zero() || self.interval() >= 1.0).then_some(longest)
    }

    fn visit<V: Visitor>(&self, run: RunInfo, visitor: V) -> V::Output {
        visitor.visit(self.algorithm(run.keys))
    }

    fn worst_case(&self, extent: Nanos) -> WorstCase {
        let (interval, stored) = (self.interval(), self.rate.per_second());
        match self.warmup {
            // A permit's time is truncated to whole microseconds.
            _ if interval < 1.0 => WorstCase::Unbounded,
            None => WorstCase::Known(worst_case::bursty(interval, stored, extent)),
            Some(warmup) => WorstCase::Known(worst_case::warming_up(interval, warmup, extent)),
        }
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Some(Self {
            rate: unreachable_rate()?,
            warmup: self.warmup.and(Some(Period::SECOND)),
            max_wait: MaxWait::Forever,
        })
    }

    fn snippet(&self, placement: &Placement) -> Result<Snippet, String> {
        let warmup = self
            .warmup
            .map(|warmup| format!(", {}", java_time(warmup.get())));
        let rate = self.rate.per_second();
        let create = format!("RateLimiter.create({rate:?}{})", warmup.unwrap_or_default());
        let declaration = java_limiter(placement, "RateLimiter", &create);
        let mut lines = declaration.lines().map(String::from).collect_vec();
        let cost = placement.has_costs.then(|| "cost".to_owned());
        lines.push(match self.max_wait {
            MaxWait::Forever => format!("limiter.acquire({});", cost.unwrap_or_default()),
            MaxWait::Within(wait) => {
                let wait = (wait > Nanos::ZERO).then(|| java_time(wait));
                let arguments = cost.into_iter().chain(wait).join(", ");
                format!("boolean admitted = limiter.tryAcquire({arguments});")
            }
        });
        Ok(Snippet::new("Guava", lines))
    }

    fn stricter_when_higher(&self) -> &'static [&'static str] {
        &["warmup"]
    }
}

struct Guava {
    interval: f64,
    max_permits: f64,
    /// The idle microseconds that store one permit.
    cool_down: f64,
    warmup_curve: Option<Warmup>,
    max_wait: u64,
    /// Whether the limiter is created at time 0, rather than by its first request.
    starts_with_run: bool,
}

/// Stored permits above the threshold take longer, by `slope` microseconds for each.
struct Warmup {
    threshold: f64,
    slope: f64,
}

/// The next free microsecond and the stored permits. Zero is a limiter not yet created.
type State = (u64, f64);

/// Guava's clock in microseconds. It starts at 1, because 0 marks a limiter not yet created.
#[inline]
fn clock(now: Nanos) -> u64 {
    now.0 / MICRO + 1
}

/// Truncates as Java's cast to `long` does, which is also quicker than a cast to `u64`.
#[inline]
fn truncated(micros: f64) -> u64 {
    (micros as i64).max(0).cast_unsigned()
}

impl Guava {
    /// The state once idle time up to `now` has been stored.
    #[inline]
    fn with_idle_time(&self, state: State, now: u64) -> State {
        let (free_at, stored) = match (state, &self.warmup_curve) {
            ((0, _), Some(_)) => (now, self.max_permits),
            ((0, _), None) if self.starts_with_run => (clock(Nanos::ZERO), 0.0),
            ((0, _), None) => (now, 0.0),
            _ => state,
        };
        if now <= free_at {
            return (free_at, stored);
        }
        let earned = (now - free_at).cast_signed() as f64 / self.cool_down;
        (now, self.max_permits.min(stored + earned))
    }

    /// The microseconds that `taken` of `stored` permits take.
    #[inline]
    fn time_for_stored(&self, stored: f64, taken: f64) -> u64 {
        let Some(Warmup { threshold, slope }) = self.warmup_curve else {
            return 0;
        };
        let above = (stored - threshold).max(0.0);
        let on_slope = above.min(taken);
        let time_at = |height: f64| self.interval + height * slope;
        let sloped = on_slope * (time_at(above) + time_at(above - on_slope)) / 2.0;
        truncated(sloped).saturating_add(truncated(self.interval * (taken - on_slope)))
    }
}

impl Algorithm for Guava {
    type State = State;

    #[inline]
    fn check(&self, &(free_at, _): &State, now: Nanos, cost: Cost) -> Verdict {
        let ahead = free_at.saturating_sub(clock(now));
        // Guava has no call for zero permits. Such a request shares its microsecond with the next
        // caller, and leaves at the start of it so that the two stay in order.
        let early = if cost == 0 { now.0 % MICRO } else { 0 };
        let wait = ahead.saturating_mul(MICRO).saturating_sub(early);
        Verdict::of(ahead <= self.max_wait, Nanos(wait), true)
    }

    #[inline]
    fn charge(&self, state: &mut State, now: Nanos, cost: Cost) {
        let (free_at, stored) = self.with_idle_time(*state, clock(now));
        let taken = stored.min(cost.into());
        let fresh = (f64::from(cost) - taken) * self.interval;
        let time = self
            .time_for_stored(stored, taken)
            .saturating_add(truncated(fresh));
        *state = (free_at.saturating_add(time), stored - taken);
    }

    fn explain(&self, &state: &State, now: Nanos, _: Cost) -> String {
        let (free_at, stored) = self.with_idle_time(state, clock(now));
        let ahead = free_at - clock(now);
        let away = Nanos::MICROSECOND.saturating_mul(ahead).rounded();
        let [permits, most] = [stored, self.max_permits].map(|permits| significant(permits, 3));
        let store = match &self.warmup_curve {
            Some(warmup_curve) if stored > warmup_curve.threshold => "cold, ",
            Some(_) => "warm, ",
            None => "",
        };
        let turn = if ahead == 0 {
            "free now".into()
        } else if ahead <= self.max_wait {
            format!("waits for earlier callers' permits, paid off in {away}")
        } else {
            format!("next free in {away}, over max_wait")
        };
        format!("{turn}; {store}{permits} of {most} permits stored")
    }
}
