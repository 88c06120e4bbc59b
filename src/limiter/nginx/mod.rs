//! nginx's `limit_req`, down to its integer arithmetic, which is why it surprises people.
//!
//! Its clock is in whole milliseconds, a key's level (the "excess" of its error log) is in
//! thousandths of a request, and cost is ignored. At `10r/s` a request raises the level by 1000 and
//! each millisecond drains 10. So with no `burst` a second request within 100 ms is rejected,
//! although only two came in that second. With `burst=20` it waits instead.

mod config;
mod level;
mod worst_case;
mod zone;

pub use self::config::Config;
pub use self::level::{Nginx, REQUEST};
pub use self::zone::Zone;

use self::level::REMEMBERED_MS;
use super::config::{key_if, unreachable_rate};
use super::snippet::{self, Placement, Snippet};
use super::store::WithStates;
use super::worst_case::WorstCase;
use super::{Keys, Limiter, LimiterConfig, MaxWait, Nominal, RunInfo, Visitor};
use crate::config::Invalid;
use crate::units::{Nanos, Period};

pub(super) const MAX_BURST: u64 = 1_000_000_000;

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
