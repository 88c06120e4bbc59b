//! OpenResty's `resty.limit.req`: nginx's rule in floating point, which rounds differently.
//!
//! With `rate=10 burst=2`, of four requests at once the first leaves now, two wait 100 ms and 200 ms,
//! and the fourth is rejected.

use std::hint::select_unpredictable;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declaration, Mapping, ProductConfig, key_in_words, millis};
use crate::config::Invalid;
use crate::limiter::algorithm::decide_without_branch;
use crate::limiter::explanation::with_thousandths;
use crate::limiter::snippet::Placement;
use crate::limiter::{Algorithm, LimiterConfig, MaxWait, Nominal, RunInfo, Verdict, Visitor};
use crate::units::{Cost, Nanos};

/// OpenResty's resty.limit.req.
///
/// As nginx's limit_req without nodelay, but the rate may be fractional and waits are not rounded.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// Requests a second.
    rate: f64,
    /// How many requests may wait. Further ones are rejected.
    burst: f64,
}

impl ProductConfig for Config {
    const TITLE: &str = "OpenResty";
    type Algorithm = Excess;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("0.09"),
            unmodelled: "shdict_name commit",
            lenient_when_higher: &["rate", "burst"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        Invalid::unless(
            (1e-6..=1e9).contains(&self.rate),
            "rate",
            "must be from 0.000001 to 10^9",
        )?;
        Invalid::unless(
            (0.0..=1e9).contains(&self.burst),
            "burst",
            "must be from 0 to 10^9",
        )?;
        let drains = self.burst / self.rate <= Nanos::HORIZON.as_secs_f64();
        Invalid::unless(
            drains,
            "burst",
            "at this rate it would take over 100 years to drain",
        )?;
        let excess = Excess {
            rate: self.rate * REQUEST,
            burst: self.burst * REQUEST,
        };
        Ok(Mapping::counting_requests(excess, &[]))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        Ok(format!(
            "\
-- `key` is {}, and `limits` is a lua_shared_dict.
local limiter = require('resty.limit.req').new('limits', {}, {})
local delay = limiter:incoming(key, true)
if not delay then return ngx.exit(429) end
if delay > 0 then ngx.sleep(delay) end",
            key_in_words(placement),
            self.rate,
            self.burst
        ))
    }
}

/// How much one request raises the excess.
const REQUEST: f64 = 1000.0;

/// The settings, in thousandths of a request.
#[derive(Debug, Clone)]
pub struct Excess {
    rate: f64,
    burst: f64,
}

impl Excess {
    /// The excess with one more request. The order of the operations decides how it is truncated.
    #[inline]
    fn raised(&self, (admitted_at, stored): (u64, i64), now: Nanos) -> f64 {
        let elapsed = (millis(now) + 1).saturating_sub(admitted_at).cast_signed() as f64;
        let excess = stored as f64 - self.rate * elapsed / 1000.0 + REQUEST;
        select_unpredictable((admitted_at > 0) & (excess > 0.0), excess, 0.0)
    }

    #[inline]
    fn time_to_drain(&self, excess: f64) -> Nanos {
        Nanos(((excess * (1e9 / self.rate) + 0.5) as i64).cast_unsigned())
    }
}

impl LimiterConfig for Excess {
    fn nominal(&self) -> Option<Nominal> {
        Nominal::per_second(self.rate / REQUEST)
    }

    fn visit<V: Visitor>(&self, _: RunInfo, visitor: V) -> V::Output {
        visitor.visit(self.clone())
    }

    fn longest_delay(&self) -> Option<MaxWait> {
        Some(MaxWait::Within(self.time_to_drain(self.burst)))
    }

    fn with_unreachable_limit(&self) -> Option<Self> {
        Some(Self {
            rate: 1e12,
            burst: 1e12,
        })
    }
}

impl Algorithm for Excess {
    /// The millisecond of the last admission plus one, and the excess that it left.
    type State = (u64, i64);

    #[inline]
    fn check(&self, &state: &Self::State, now: Nanos, _: Cost) -> Verdict {
        let excess = self.raised(state, now);
        Verdict::of(excess <= self.burst, self.time_to_drain(excess), true)
    }

    #[inline]
    fn charge(&self, state: &mut Self::State, now: Nanos, _: Cost) {
        *state = (
            state.0.max(millis(now) + 1),
            self.raised(*state, now) as i64,
        );
    }

    fn explain(&self, &state: &Self::State, now: Nanos, _: Cost) -> String {
        let (excess, burst) = (self.raised(state, now), self.burst / REQUEST);
        let thousandths = excess.ceil() as u64;
        let requests = with_thousandths(thousandths / 1000, thousandths % 1000);
        if thousandths == 0 {
            "no excess".into()
        } else if excess > self.burst {
            format!("excess {requests} is over burst={burst}")
        } else {
            format!("excess {requests} is within burst={burst}; waits for it to drain")
        }
    }

    #[inline]
    fn decide(&self, state: &mut Self::State, now: Nanos, cost: Cost) -> Verdict {
        decide_without_branch(self, state, now, cost)
    }
}
