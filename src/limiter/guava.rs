//! Guava's `RateLimiter`, the usual limiter inside a Java service.
//!
//! A caller waits only for the next free instant, and its own cost is paid by whoever comes next.
//! Time is in whole microseconds and permits are `f64`. The order of the floating-point operations
//! is Guava's, because it decides how each wait is truncated.
//!
//! At 2 a second, callers in a row leave 500 ms apart, and idle time stores up to 2 permits that
//! take no time. With a warm-up of 1 s, stored permits are the slow ones instead: the first gap
//! is 1 s, and the later ones 500 ms.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::model::{Model, write_if};
use super::{Algorithm, Keys, MaxWait, Nominal, Setting, Verdict, Visitor};
use crate::config::Invalid;
use crate::units::{Cost, Nanos, Period, Rate, significant};

const MICRO: u64 = Nanos::MICROSECOND.0;

/// How many stable intervals the coldest permit takes.
const COLD_FACTOR: f64 = 3.0;

/// Guava's `RateLimiter`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Config {
    pub rate: Rate,
    /// The warm-up period of `SmoothWarmingUp`. Without it the limiter is `SmoothBursty`.
    pub warmup: Option<Period>,
    /// The timeout of `tryAcquire`, by default 0, or `forever` for `acquire`.
    #[serde(default)]
    pub max_wait: MaxWait,
}

impl Config {
    /// The microseconds that a fresh permit takes.
    pub fn interval(&self) -> f64 {
        1e6 / self.rate.per_second()
    }

    pub(crate) fn algorithm(&self, keys: Keys) -> Guava {
        let interval = self.interval();
        let bursty = Guava {
            interval,
            max_permits: self.rate.per_second(),
            cool_down: interval,
            ramp: None,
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
            ramp: Some(Ramp { threshold, slope }),
            ..bursty
        }
    }
}

impl Model for Config {
    fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.warmup.is_none_or(|warmup| warmup.get().0 >= MICRO),
            "warmup",
            "Guava counts whole microseconds, so it must be at least 1us",
        )
    }

    fn write_keys(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, " rate={}", self.rate)?;
        if let Some(warmup) = self.warmup {
            write!(out, " warmup={warmup}")?;
        }
        write_if(
            out,
            !self.max_wait.is_zero(),
            format_args!("max_wait={}", self.max_wait),
        )
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal::of_rate(self.rate))
    }

    fn can_delay(&self) -> bool {
        self.max_wait.get().0 >= MICRO
    }

    /// Waits are whole microseconds, so two releases in one microsecond can swap. A permit loses
    /// under three to truncation, so from four up each waiting caller has a microsecond to itself.
    fn keeps_order(&self) -> bool {
        !self.can_delay() || self.interval() >= 4.0
    }

    fn visit<V: Visitor>(&self, setting: Setting, visitor: V) -> V::Output {
        visitor.visit(self.algorithm(setting.keys))
    }
}

pub(crate) struct Guava {
    interval: f64,
    max_permits: f64,
    /// The idle microseconds that store one permit.
    cool_down: f64,
    ramp: Option<Ramp>,
    max_wait: u64,
    /// Whether the limiter is created at time 0, rather than by its first request.
    starts_with_run: bool,
}

/// Stored permits above the threshold take longer, by `slope` microseconds for each.
struct Ramp {
    threshold: f64,
    slope: f64,
}

/// The next free microsecond and the stored permits. Zero is a limiter not yet created.
type State = (u64, f64);

/// Guava's clock, started at 1 to leave 0 free.
#[inline(always)]
fn clock(now: Nanos) -> u64 {
    now.0 / MICRO + 1
}

/// As Java casts to `long`, which is also quicker than to an unsigned number.
#[inline(always)]
fn truncated(micros: f64) -> u64 {
    (micros as i64).max(0).cast_unsigned()
}

impl Guava {
    /// The state once idle time up to `now` has been stored.
    #[inline(always)]
    fn rested(&self, state: State, now: u64) -> State {
        let (free_at, stored) = match (state, &self.ramp) {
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
    #[inline(always)]
    fn time_for_stored(&self, stored: f64, taken: f64) -> u64 {
        let Some(Ramp { threshold, slope }) = self.ramp else {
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

    #[inline(always)]
    fn check(&self, &(free_at, _): &State, now: Nanos, cost: Cost) -> Verdict {
        let ahead = free_at.saturating_sub(clock(now));
        // Guava has no call for zero permits. Such a request shares its microsecond with the next
        // caller, and leaves at the start of it so that the two stay in order.
        let early = if cost == 0 { now.0 % MICRO } else { 0 };
        let wait = ahead.saturating_mul(MICRO).saturating_sub(early);
        Verdict::of(ahead <= self.max_wait, Nanos(wait), true)
    }

    #[inline(always)]
    fn charge(&self, state: &mut State, now: Nanos, cost: Cost) {
        let (free_at, stored) = self.rested(*state, clock(now));
        let taken = stored.min(cost.into());
        let fresh = (f64::from(cost) - taken) * self.interval;
        let time = self
            .time_for_stored(stored, taken)
            .saturating_add(truncated(fresh));
        *state = (free_at.saturating_add(time), stored - taken);
    }

    fn explain(&self, &state: &State, now: Nanos, _: Cost) -> String {
        let (free_at, stored) = self.rested(state, clock(now));
        let ahead = free_at - clock(now);
        let away = Nanos::MICROSECOND.saturating_mul(ahead).rounded();
        let [permits, most] = [stored, self.max_permits].map(|permits| significant(permits, 3));
        let store = match &self.ramp {
            Some(ramp) if stored > ramp.threshold => "cold, ",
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
