//! nginx's `limit_req`, down to its integer arithmetic, which is why it surprises people.
//!
//! Its clock is in whole milliseconds, a key's level (the "excess" of its error log) is in
//! thousandths of a request, and cost is ignored. At `10r/s` a request raises the level by 1000 and
//! each millisecond drains 10. So with no `burst` a second request within 100 ms is rejected,
//! although only two came in that second. With `burst=20` it waits instead.

mod worst_case;
mod zone;

pub use zone::Zone;

use rust_decimal::prelude::ToPrimitive;
use schemars::JsonSchema;
use serde::Deserialize;
use strength_reduce::StrengthReducedU64;

use super::algorithm::decide_without_branch;
use super::config::{key_if, unreachable_rate};
use super::explanation::with_thousandths;
use super::snippet::{self, Placement, Snippet};
use super::store::WithStates;
use super::worst_case::WorstCase;
use super::{Algorithm, Keys, Limiter, LimiterConfig, MaxWait, Nominal, RunInfo, Verdict, Visitor};
use crate::config::Invalid;
use crate::units::{Cost, Nanos, Period, Rate, grouped};

/// How much one request raises the level.
pub const REQUEST: u64 = 1000;

/// A key is not forgotten until this many milliseconds after its last admission.
const REMEMBERED_MS: u64 = 60_000;

pub(super) const MAX_BURST: u64 = 1_000_000_000;

/// nginx's `limit_req`.
///
/// Without a burst, requests must be a whole interval apart: 10r/s means one per 100ms.
/// The rate is rounded down to thousandths of a request a second, and cost is ignored.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(extend("x-recorded" = "1.22.1"))]
pub struct Config {
    /// A whole number of requests a second or a minute: `10r/s`, `30r/m`.
    pub rate: Rate,
    /// How many requests may be in excess of the rate.
    #[serde(default)]
    pub burst: u64,
    /// Whether excess requests pass at once, instead of at the rate.
    #[serde(default)]
    pub nodelay: bool,
    /// How many excess requests pass at once before the others wait.
    #[serde(default)]
    pub delay: u64,
}

impl Config {
    /// The options of `limit_req` that are set, each after a space. A SPEC spells them the same.
    fn options(&self) -> String {
        key_if(self.burst > 0, format!("burst={}", self.burst))
            + &key_if(self.nodelay, "nodelay")
            + &key_if(self.delay > 0, format!("delay={}", self.delay))
    }

    /// The rate as nginx spells it.
    pub fn rate_text(&self) -> String {
        let unit = if self.rate.period() == Period::MINUTE {
            'm'
        } else {
            's'
        };
        format!("{}r/{unit}", self.rate.count())
    }

    /// The level that drains in a second, rounded down as nginx does.
    pub fn drain_rate(&self) -> u64 {
        let count = self.rate.count().to_u64().unwrap_or(Rate::MAX_COUNT);
        count * REQUEST / (self.rate.period().get().0 / Nanos::SECOND.0)
    }

    /// How many excess requests pass without waiting.
    pub fn undelayed(&self) -> u64 {
        if self.nodelay {
            self.burst
        } else {
            self.delay.min(self.burst)
        }
    }

    /// The wait of a request that fills the burst.
    fn delay_at_burst(&self) -> Nanos {
        let level = (self.burst - self.undelayed()) * REQUEST;
        Nanos::MILLISECOND.saturating_mul(level * 1000 / self.drain_rate())
    }

    /// The time after which any key is as if it were new.
    pub fn drain_time(&self) -> Nanos {
        let millis = ((self.burst + 1) * REQUEST * 1000).div_ceil(self.drain_rate());
        Nanos::MILLISECOND.saturating_mul(millis + 1)
    }

    /// Whether forgetting a key can change a verdict. A forgotten key comes back at level 0. So does
    /// a remembered one, if a whole burst and the new request drain before it can be forgotten.
    pub fn forgetting_matters(&self) -> bool {
        self.drain_rate().saturating_mul(REMEMBERED_MS / 1000) < (self.burst + 1) * REQUEST
    }

    pub fn algorithm(&self) -> Nginx {
        Nginx {
            rate: StrengthReducedU64::new(self.drain_rate()),
            longest_gap: u64::MAX / self.drain_rate(),
            burst: self.burst * REQUEST,
            undelayed: self.undelayed() * REQUEST,
        }
    }
}

impl LimiterConfig for Config {
    fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.rate.count().is_integer()
                && [Period::SECOND, Period::MINUTE].contains(&self.rate.period()),
            "rate",
            "nginx takes a whole number of requests a second or a minute, such as `10r/s` or `30r/m`",
        )?;
        Invalid::unless(
            !self.nodelay || self.delay == 0,
            "delay",
            "nginx takes either `delay` or `nodelay` beside a burst, not both",
        )?;
        Invalid::unless(self.burst <= MAX_BURST, "burst", "must be at most 10^9")?;
        Invalid::unless(
            self.delay_at_burst() <= Nanos::HORIZON,
            "burst",
            "at this rate it would take over 100 years to drain",
        )
    }

    fn spec_keys(&self) -> String {
        format!(" rate={}{}", self.rate_text(), self.options())
    }

    fn nominal(&self) -> Option<Nominal> {
        Some(Nominal {
            counts_cost: false,
            ..Nominal::of_rate(self.rate)
        })
    }

    fn longest_delay(&self) -> Option<MaxWait> {
        Some(MaxWait::Within(self.delay_at_burst()))
    }

    fn lenient_when_higher(&self) -> &'static [&'static str] {
        &["rate", "burst", "delay"]
    }

    /// The time counts from the last admission, and a later request can be rejected until one
    /// request has drained.
    fn forgets_after(&self) -> Nanos {
        let one_request = (REQUEST * 1000).div_ceil(self.drain_rate()) + 1;
        Nanos::from_millis(REMEMBERED_MS.saturating_sub(one_request))
    }

    fn forgets_keys(&self) -> bool {
        self.forgetting_matters()
    }

    fn visit<V: Visitor>(&self, _: RunInfo, visitor: V) -> V::Output {
        visitor.visit(self.algorithm())
    }

    fn start(&self, run: RunInfo) -> Box<dyn Limiter> {
        match run.keys {
            Keys::Dense(count) if count > 1 && self.forgetting_matters() => {
                Box::new((self.algorithm(), Zone::new(self, count, count)))
            }
            keys => self.visit(run, WithStates(keys)),
        }
    }

    fn worst_case(&self, extent: Nanos) -> WorstCase {
        WorstCase::Known(worst_case::strategy(self, extent))
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Some(Self {
            rate: unreachable_rate()?,
            burst: MAX_BURST,
            nodelay: !self.can_delay(),
            delay: 0,
        })
    }

    fn snippet(&self, placement: &Placement) -> Result<Snippet, String> {
        let options = key_if(self.burst > 0, self.options().trim_start());
        snippet::nginx::snippet(&self.rate_text(), &options, placement)
    }
}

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
type State = (u64, u64);

/// nginx's clock, started late enough that a new key's zero state has drained at any rate.
#[inline]
fn clock(now: Nanos) -> u64 {
    now.0 / Nanos::MILLISECOND.0 + 2 * REMEMBERED_MS
}

impl Nginx {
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
    fn may_forget(&self, (admitted_at, level): State, now: Nanos) -> bool {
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

    #[inline(always)]
    fn decide(&self, state: &mut State, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, state, now, cost)
    }
}
