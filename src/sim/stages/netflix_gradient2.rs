//! Netflix's `Gradient2Limit`: the limit shrinks while requests are slower than their long-term
//! average, and otherwise grows.
//!
//! With the defaults, a limit of 50 becomes 50.8 after a request of average speed, and 45.8 after
//! one that took at least three times as long.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::adaptive::{Algorithm, Sample};
use crate::config::Invalid;
use crate::limiter::Declaration;
use crate::rng::Prng;
use crate::sim::registration::ProductStage;
use crate::units::Share;

/// The average is the plain mean of this many samples before it becomes exponential.
const WARM_UP: u32 = 10;

/// Netflix's Gradient2 concurrency limit.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Gradient2Config {
    /// The limit before any request has ended.
    initial_limit: NonZeroU32,
    /// The lowest limit.
    min_limit: u32,
    /// The highest limit.
    max_concurrency: NonZeroU32,
    /// The weight of each new estimate of the limit.
    smoothing: Share,
    /// What each estimate adds, so that the limit can grow.
    queue_size: u32,
    /// The samples that the long-term average spans.
    long_window: NonZeroU32,
    /// How many times the average a request may take before the limit shrinks.
    rtt_tolerance: f64,
}

impl ProductStage for Gradient2Config {
    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("0.5.4"),
            defaults: "initial_limit=20 min_limit=20 max_concurrency=200 smoothing=0.2 queue_size=4 \
                long_window=600 rtt_tolerance=1.5",
            unmodelled: "queueSizeFunction metricRegistry",
            ..Declaration::default()
        }
    }
}

/// The long-term average of the round-trip time, in nanoseconds.
#[derive(Clone, Default)]
pub struct Average {
    value: f64,
    warm_up_sum: f64,
    warm_up_samples: u32,
}

impl Average {
    fn add(&mut self, rtt: f64, window: u32) -> f64 {
        if self.warm_up_samples < WARM_UP {
            self.warm_up_samples += 1;
            self.warm_up_sum += rtt;
            self.value = self.warm_up_sum / f64::from(self.warm_up_samples);
        } else {
            let weight = 2.0 / (f64::from(window) + 1.0);
            self.value = self.value * (1.0 - weight) + rtt * weight;
        }
        self.value
    }
}

impl Algorithm for Gradient2Config {
    type Memory = Average;

    fn check(&self) -> Result<(), Invalid> {
        let is_tolerant = self.rtt_tolerance >= 1.0;
        Invalid::unless(is_tolerant, "rtt_tolerance", "must be at least 1")
    }

    fn initial_limit(&self) -> u32 {
        self.initial_limit.get()
    }

    fn update(&self, limit: f64, average: &mut Average, sample: Sample, _: &mut Prng) -> f64 {
        let rtt = sample.rtt.0 as f64;
        let long_rtt = average.add(rtt, self.long_window.get());
        // After an overload the average comes down faster than its window would let it.
        if long_rtt / rtt > 2.0 {
            average.value *= 0.95;
        }
        if sample.in_flight < limit / 2.0 {
            return limit;
        }
        let gradient = (self.rtt_tolerance * long_rtt / rtt).clamp(0.5, 1.0);
        let estimate = limit * gradient + f64::from(self.queue_size);
        let smoothing = self.smoothing.get();
        // As in the library, the minimum wins if it is above the maximum.
        (limit * (1.0 - smoothing) + estimate * smoothing)
            .min(self.max_concurrency.get().into())
            .max(self.min_limit.into())
    }
}
