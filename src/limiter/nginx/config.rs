//! The settings of `limit_req`, and the times that follow from them.

use rust_decimal::prelude::ToPrimitive;
use schemars::JsonSchema;
use serde::Deserialize;

use super::level::{Nginx, REMEMBERED_MS, REQUEST};
use crate::limiter::config::key_if;
use crate::units::{Nanos, Period, Rate};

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
    pub(super) fn options(&self) -> String {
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
    pub(super) fn delay_at_burst(&self) -> Nanos {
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
        Nginx::new(self.drain_rate(), self.burst, self.undelayed())
    }
}
