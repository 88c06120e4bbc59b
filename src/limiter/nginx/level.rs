//! The arithmetic of one key's level.

use strength_reduce::StrengthReducedU64;

use crate::limiter::algorithm::decide_without_branch;
use crate::limiter::explanation::with_thousandths;
use crate::limiter::{Algorithm, Verdict};
use crate::units::{Cost, Nanos, grouped};

/// How much one request raises the level.
pub const REQUEST: u64 = 1000;

/// A key is not forgotten until this many milliseconds after its last admission.
pub const REMEMBERED_MS: u64 = 60_000;

/// The settings of a `limit_req` line, as levels.
pub struct Nginx {
    /// The level that drains each second.
    rate: StrengthReducedU64,
    /// The most milliseconds whose drain fits 64 bits, which is far more than any level.
    longest_gap: u64,
    burst: u64,
    undelayed: u64,
}

/// The millisecond of the last admission, and the level that it left.
pub type State = (u64, u64);

/// nginx's clock, started late enough that a new key's zero state has drained at any rate.
#[inline]
fn clock(now: Nanos) -> u64 {
    now.0 / Nanos::MILLISECOND.0 + 2 * REMEMBERED_MS
}

impl Nginx {
    /// `rate` is the level that drains each second. `burst` and `undelayed` count requests.
    pub(super) fn new(rate: u64, burst: u64, undelayed: u64) -> Self {
        Self {
            rate: StrengthReducedU64::new(rate),
            longest_gap: u64::MAX / rate,
            burst: burst * REQUEST,
            undelayed: undelayed * REQUEST,
        }
    }

    #[inline]
    fn drained(&self, since: u64, now: Nanos) -> u64 {
        self.rate.get() * self.longest_gap.min(clock(now).saturating_sub(since)) / 1000
    }

    /// The level with one more request.
    #[inline]
    fn raised(&self, (admitted_at, level): State, now: Nanos) -> u64 {
        (level + REQUEST).saturating_sub(self.drained(admitted_at, now))
    }

    #[inline]
    pub(super) fn may_forget(&self, (admitted_at, level): State, now: Nanos) -> bool {
        clock(now) >= admitted_at + REMEMBERED_MS && level <= self.drained(admitted_at, now)
    }
}

impl Algorithm for Nginx {
    type State = State;

    #[inline]
    fn check(&self, &state: &State, now: Nanos, _: Cost) -> Verdict {
        let level = self.raised(state, now);
        let wait = if self.undelayed < self.burst {
            let queued = level.min(self.burst).saturating_sub(self.undelayed);
            Nanos::from_millis(queued * 1000 / self.rate)
        } else {
            Nanos::ZERO
        };
        Verdict::of(level <= self.burst, wait, true)
    }

    #[inline]
    fn charge(&self, state: &mut State, now: Nanos, _: Cost) {
        *state = (clock(now).max(state.0), self.raised(*state, now));
    }

    fn explain(&self, &state: &State, now: Nanos, _: Cost) -> String {
        let level = self.raised(state, now);
        let excess = with_thousandths(level / REQUEST, level % REQUEST);
        let burst = grouped(self.burst / REQUEST);
        if level == 0 {
            "no excess".into()
        } else if self.burst == 0 {
            let gap = Nanos::from_millis((REQUEST * 1000).div_ceil(self.rate.get()));
            format!("excess {excess} with no burst: requests must be {gap} apart")
        } else if level > self.burst {
            format!("excess {excess} is over burst={burst}")
        } else if level <= self.undelayed {
            format!("excess {excess} is within burst={burst}")
        } else {
            let target = grouped(self.undelayed / REQUEST);
            format!("excess {excess} is within burst={burst}; waits for it to drain to {target}")
        }
    }

    #[inline]
    fn decide(&self, state: &mut State, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, state, now, cost)
    }
}
