//! resilience4j's rate limiter, as a token bucket that refills in whole periods since its creation.
//!
//! With `limit_for_period=5 limit_refresh_period=2s` and the default timeout of 5 s, of 20 requests at
//! time 0, 5 pass at once, 5 wait 2 s, 5 wait 4 s and 5 are rejected.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declaration, Mapping, ProductConfig, cost_argument, java_duration, rate};
use crate::config::Invalid;
use crate::limiter::clock::Resolution;
use crate::limiter::snippet::{Placement, java_limiter};
use crate::limiter::{MaxWait, token_bucket};
use crate::units::{Nanos, Period};

/// resilience4j's RateLimiter, for Java.
///
/// Periods count from each limiter's creation: time 0, or its key's first request.
/// A request may wait for later periods, so a cost above the limit can pass.
/// The real call also sleeps out the timeout before it refuses, which is not simulated.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// The cost that each period permits.
    limit_for_period: NonZeroU32,
    /// The length of a period.
    limit_refresh_period: Period,
    /// The longest that a request waits for permission.
    timeout_duration: Nanos,
}

impl ProductConfig for Config {
    const TITLE: &str = "resilience4j";
    type Algorithm = token_bucket::Config;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("2.4.0"),
            defaults: "limit_for_period=50 limit_refresh_period=500ns timeout_duration=5s",
            unmodelled: "drainPermissionsOnResult writableStackTraceEnabled baseConfig",
            lenient_when_higher: &["limit_for_period"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        let limit = self.limit_for_period;
        Invalid::unless(
            i32::try_from(limit.get()).is_ok(),
            "limit_for_period",
            "must be at most 2147483647",
        )?;
        let rate = rate(
            "limit_for_period",
            limit.get().into(),
            self.limit_refresh_period,
        )?;
        let bucket = token_bucket::Config {
            max_wait: MaxWait::Within(self.timeout_duration),
            refill: token_bucket::Refill::Interval,
            lends_above_burst: true,
            lifetime: Some(token_bucket::Lifetime::from_creation(
                Resolution::Nanosecond,
            )),
            ..token_bucket::Config::new(rate, limit.into())
        };
        let terms = &[
            ("tokens", "permissions"),
            ("refill", "refresh"),
            ("max_wait", "timeout_duration"),
            ("burst", "limit_for_period"),
        ];
        Ok(Mapping::counting_cost(bucket, terms))
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        let create = format!(
            "\
RateLimiter.of(\"limit\", RateLimiterConfig.custom()
    .limitForPeriod({})
    .limitRefreshPeriod({})
    .timeoutDuration({})
    .build())",
            self.limit_for_period,
            java_duration(self.limit_refresh_period.get()),
            java_duration(self.timeout_duration)
        );
        let (declare, cost) = (
            java_limiter(placement, "RateLimiter", &create),
            cost_argument(placement),
        );
        Ok(format!(
            "{declare}\nboolean admitted = limiter.acquirePermission({cost});"
        ))
    }
}
