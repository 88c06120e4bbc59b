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
use crate::rng::Prng;
use crate::units::{Nanos, Period, Share};

/// Netflix's AIMD concurrency limit.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct AimdConfig {
    /// The limit before any request has ended: 20 by default.
    initial_limit: Option<NonZeroU32>,
    /// 20 by default.
    min_limit: Option<u32>,
    /// 200 by default.
    max_limit: Option<NonZeroU32>,
    /// What a late or dropped request multiplies the limit by: 0.9 by default.
    backoff_ratio: Option<Share>,
    /// A request that takes longer is late: 5s by default.
    timeout: Option<Period>,
}

impl AimdConfig {
    fn backoff_ratio(&self) -> f64 {
        self.backoff_ratio.map_or(0.9, Share::get)
    }
}

impl Algorithm for AimdConfig {
    type Memory = ();

    fn check(&self) -> Result<(), Invalid> {
        Invalid::unless(
            (0.5..1.0).contains(&self.backoff_ratio()),
            "backoff_ratio",
            "must be at least 0.5 and below 1",
        )
    }

    fn initial_limit(&self) -> u32 {
        self.initial_limit.map_or(20, NonZeroU32::get)
    }

    fn update(&self, limit: f64, _: &mut (), sample: Sample, _: &mut Prng) -> f64 {
        let timeout = self.timeout.map_or(Nanos::from_secs(5), Period::get);
        let next = if sample.is_drop || sample.rtt > timeout {
            (limit * self.backoff_ratio()).trunc()
        } else if 2.0 * sample.in_flight >= limit {
            limit + 1.0
        } else {
            limit
        };
        // As in the library, the maximum wins if it is below the minimum.
        next.max(self.min_limit.unwrap_or(20).into())
            .min(self.max_limit.map_or(200, NonZeroU32::get).into())
    }
}
