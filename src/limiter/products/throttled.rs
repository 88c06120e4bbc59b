//! Go's throttled, as a token bucket whose interval is truncated to nanoseconds.
//!
//! With `max_rate=10/1s max_burst=9`, 10 requests pass at once and then one every 100 ms.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Declaration, Mapping, ProductConfig, cost_argument, key_in_words, rate};
use crate::config::Invalid;
use crate::limiter::snippet::Placement;
use crate::limiter::{Nominal, token_bucket};
use crate::units::{Nanos, Period, Rate};

/// The GCRA limiter of throttled, for Go.
///
/// The bucket holds max_burst + 1.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Config {
    /// A whole number in a period, such as 20/1m.
    max_rate: Rate,
    /// The cost that may pass at once, beyond the first 1.
    max_burst: u32,
}

impl ProductConfig for Config {
    const TITLE: &str = "throttled";
    type Algorithm = token_bucket::Config;

    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("2.13.0"),
            defaults: "max_burst=0",
            unmodelled: "VaryBy maxKeys DeniedHandler",
            lenient_when_higher: &["max_burst"],
            ..Declaration::default()
        }
    }

    fn mapping(&self) -> Result<Mapping<Self::Algorithm>, Invalid> {
        let (count, nanos) = self.max_rate.ratio();
        Invalid::unless(
            self.max_rate.count().is_integer(),
            "max_rate",
            "throttled takes a whole number",
        )?;
        let interval = Period::new(Nanos(nanos.0 / count))
            .ok_or_else(|| Invalid::new("max_rate", "throttled takes at most 1 a nanosecond"))?;
        let burst = NonZeroU64::MIN.saturating_add(self.max_burst.into());
        let bucket = token_bucket::Config::new(rate("max_rate", 1, interval)?, burst);
        Ok(Mapping {
            nominal: Some(Nominal::of_rate(self.max_rate)),
            ..Mapping::counting_cost(
                bucket,
                &[
                    ("tokens left", "remaining (max_burst + 1)"),
                    ("the burst", "max_burst + 1, a limit"),
                ],
            )
        })
    }

    fn snippet(&self, placement: &Placement) -> Result<String, String> {
        Ok(format!(
            "\
store, err := memstore.NewCtx(0)
limiter, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{{
    MaxRate:  throttled.PerDuration({}, {}*time.Nanosecond),
    MaxBurst: {},
}})
// For each request, where `key` is {}:
limited, _, err := limiter.RateLimitCtx(ctx, key, {})",
            self.max_rate.count(),
            self.max_rate.period().get().0,
            self.max_burst,
            key_in_words(placement),
            cost_argument(placement)
        ))
    }
}
