//! Sentinel's `warm-up` behaviour. Idle time stores tokens, and stored tokens lower the limit.
//!
//! With a count of 20 and a period of 10 s, the store holds 200. Full, it allows 6 a second. Each
//! admission takes a token from it, and from 100 down it allows the whole 20.

use std::hint::select_unpredictable;

use crate::config::Invalid;
use crate::limiter::explanation::{needs, never_fits};
use crate::limiter::worst_case::{Tactic, WorstCase};
use crate::limiter::{Algorithm, LimiterConfig, Nominal, RunInfo, Verdict, Visitor};
use crate::units::{Cost, Nanos, grouped};

/// The count divided by the limit of a cold rule.
const COLD_FACTOR: u32 = 3;

#[derive(Debug, Clone)]
pub struct WarmUp {
    count: f64,
    /// The limit is below the count while the store holds more than this. It holds at most twice this.
    warning: u32,
}

#[derive(Clone, Copy, Default)]
pub struct State {
    /// The second of the last request plus one, which leaves 0 for a new rule.
    second: u64,
    /// The cost admitted in the half second before that second, and in its own two halves.
    admitted: [u32; 3],
    stored: u32,
    /// The whole part of the limit during that second.
    limit: u32,
}

impl WarmUp {
    pub fn new(count: f64, seconds: u64) -> Result<Self, Invalid> {
        let tokens = seconds as f64 * count;
        Invalid::unless(
            tokens <= i32::MAX.into(),
            "warm_up_period",
            "times the count, it overflows Sentinel's 32 bits",
        )?;
        Ok(Self {
            count,
            warning: tokens as u32 / 2,
        })
    }

    /// The order of the floating-point operations is Sentinel's, because it decides the ties.
    fn limit(&self, stored: u32) -> u32 {
        let Some(above) = stored.checked_sub(self.warning) else {
            return self.count as u32;
        };
        let slope = f64::from(COLD_FACTOR - 1) / self.count / f64::from(self.warning);
        (1.0 / (f64::from(above) * slope + 1.0 / self.count)).next_up() as u32
    }

    /// The store is updated by the first request of each second.
    fn in_new_second(&self, state: State, second: u64) -> State {
        let idle_ms = (second - state.second) * 1000;
        let [_, first, last] = if idle_ms == 1000 {
            state.admitted
        } else {
            [0; 3]
        };
        let previous = first.saturating_add(last);
        let is_quiet = previous < self.count as u32 / COLD_FACTOR;
        let filled = if state.second == 0 {
            u32::MAX
        } else if state.stored < self.warning || (state.stored > self.warning && is_quiet) {
            (f64::from(state.stored) + idle_ms as f64 * self.count / 1000.0) as u32
        } else {
            state.stored
        };
        let stored = filled.min(2 * self.warning).saturating_sub(previous);
        State {
            second,
            admitted: [last, 0, 0],
            stored,
            limit: self.limit(stored),
        }
    }

    /// The state at `now`, and the place in `admitted` of the half second that holds `now`.
    #[inline]
    fn current(&self, state: State, now: Nanos) -> (State, usize) {
        let half_seconds = now.0 / (Nanos::SECOND.0 / 2);
        let (second, half) = (half_seconds / 2 + 1, half_seconds as usize % 2 + 1);
        if second > state.second {
            return (self.in_new_second(state, second), half);
        }
        (state, if second < state.second { 1 } else { half })
    }
}

impl State {
    /// The cost admitted in the half second at `half` and the one before.
    #[inline]
    fn recent(&self, half: usize) -> u64 {
        u64::from(self.admitted[half - 1]) + u64::from(self.admitted[half])
    }
}

impl LimiterConfig for WarmUp {
    fn nominal(&self) -> Option<Nominal> {
        Nominal::per_second(self.count)
    }

    fn visit<V: Visitor>(&self, _: RunInfo, visitor: V) -> V::Output {
        visitor.visit(self.clone())
    }

    fn worst_case(&self, _: Nanos) -> WorstCase {
        // Even at its cold rate, the rule takes a whole store within three times its period.
        let seconds =
            (f64::from(2 * COLD_FACTOR) * f64::from(self.warning) / self.count) as u64 + 2;
        WorstCase::Unknown(Tactic::WarmUp(Nanos::SECOND.saturating_mul(seconds)))
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Self::new(2e9, 1).ok()
    }
}

impl Algorithm for WarmUp {
    type State = State;

    #[inline]
    fn check(&self, &state: &State, now: Nanos, cost: Cost) -> Verdict {
        let (state, half) = self.current(state, now);
        let has_room = state.recent(half) + u64::from(cost) <= state.limit.into();
        Verdict::of(has_room, Nanos::ZERO, f64::from(cost) <= self.count)
    }

    #[inline]
    fn charge(&self, state: &mut State, now: Nanos, cost: Cost) {
        let half;
        (*state, half) = self.current(*state, now);
        state.admitted[half] = state.admitted[half].saturating_add(cost);
    }

    fn explain(&self, &state: &State, now: Nanos, cost: Cost) -> String {
        if f64::from(cost) > self.count {
            return never_fits(cost, "count", self.count as u64);
        }
        let (state, half) = self.current(state, now);
        let [recent, limit] = [state.recent(half), state.limit.into()].map(grouped);
        let phase = if state.stored > self.warning {
            "while warming up"
        } else {
            "now that it is warm"
        };
        format!("{recent} of {limit} used {phase}{}", needs(cost))
    }

    fn on_reject(&self, state: &mut State, now: Nanos, _: Cost) {
        self.charge(state, now, 0);
    }

    #[inline(always)]
    fn decide(&self, state: &mut State, now: Nanos, cost: Cost) -> Verdict {
        self.on_reject(state, now, cost);
        let verdict = self.check(state, now, cost);
        self.charge(
            state,
            now,
            select_unpredictable(verdict.is_admit(), cost, 0),
        );
        verdict
    }
}
