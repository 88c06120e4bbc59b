//! Netflix's `AIMDLimit`: the limit grows by one for each timely request, and shrinks by a ratio
//! for each that is late or dropped.
//!
//! With the defaults, a limit of 50 becomes 51 after a request that was admitted with at least 25
//! in flight, and 45 after one that took over 5 s.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::adaptive::{Algorithm, Sample};
use crate::config::Invalid;
use crate::limiter::Declaration;
use crate::rng::Prng;
use crate::sim::registration::ProductStage;
use crate::units::{Period, Share};

/// Netflix's AIMD concurrency limit.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct AimdConfig {
    /// The limit before any request has ended.
    initial_limit: NonZeroU32,
    /// The lowest limit.
    min_limit: u32,
    /// The highest limit.
    max_limit: NonZeroU32,
    /// What a late or dropped request multiplies the limit by.
    backoff_ratio: Share,
    /// A request that takes longer is late.
    timeout: Period,
}

impl ProductStage for AimdConfig {
    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("0.5.4"),
            defaults: "initial_limit=20 min_limit=20 max_limit=200 backoff_ratio=0.9 timeout=5s",
            unmodelled: "metricRegistry",
            ..Declaration::default()
        }
    }
}

impl Algorithm for AimdConfig {
    type Memory = ();

    fn check(&self) -> Result<(), Invalid> {
        Invalid::unless(
            (0.5..1.0).contains(&self.backoff_ratio.get()),
            "backoff_ratio",
            "must be at least 0.5 and below 1",
        )
    }

    fn initial_limit(&self) -> u32 {
        self.initial_limit.get()
    }

    fn update(&self, limit: f64, _: &mut (), sample: Sample, _: &mut Prng) -> f64 {
        let next = if sample.is_drop || sample.rtt > self.timeout.get() {
            (limit * self.backoff_ratio.get()).trunc()
        } else if 2.0 * sample.in_flight >= limit {
            limit + 1.0
        } else {
            limit
        };
        // As in the library, the maximum wins if it is below the minimum.
        next.max(self.min_limit.into())
            .min(self.max_limit.get().into())
    }
}
