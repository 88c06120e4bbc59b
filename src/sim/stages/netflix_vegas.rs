//! Netflix's `VegasLimit`: it estimates the queue from how much longer a request takes than the
//! fastest, and moves the limit to keep that queue short.
//!
//! With a limit of 20 and a fastest time of 10 ms, a request of 20 ms means that 10 are queued.
//! That is more than `beta`, so the limit becomes 19.

use std::num::NonZeroU32;

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use super::adaptive::{Algorithm, Sample};
use crate::limiter::Declaration;
use crate::rng::Prng;
use crate::sim::registration::ProductStage;
use crate::units::{Nanos, Share};

/// Netflix's Vegas concurrency limit.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct VegasConfig {
    /// The limit before any request has ended.
    initial_limit: NonZeroU32,
    /// The highest limit.
    max_concurrency: NonZeroU32,
    /// The weight of each new estimate of the limit.
    smoothing: Share,
    /// The limit grows while the queue is shorter: by default 3, and more from a limit of 100.
    alpha: Option<u32>,
    /// The limit shrinks while the queue is longer: by default 6, and more from a limit of 100.
    beta: Option<u32>,
    /// The fastest time is measured anew after at most this many times the limit.
    probe_multiplier: NonZeroU32,
}

impl ProductStage for VegasConfig {
    fn declaration() -> Declaration {
        Declaration {
            recorded: Some("0.5.4"),
            defaults: "initial_limit=20 max_concurrency=1000 smoothing=1 probe_multiplier=30",
            unmodelled: "threshold increase decrease metricRegistry",
            ..Declaration::default()
        }
    }
}

#[derive(Clone, Default)]
pub struct Baseline {
    /// The time that a request takes without a queue.
    rtt: Option<Nanos>,
    samples_since_probe: u64,
    /// The share of the longest interval after which the next probe comes, once it is drawn.
    jitter: Option<f64>,
}

impl Algorithm for VegasConfig {
    type Memory = Baseline;

    fn initial_limit(&self) -> u32 {
        self.initial_limit.get()
    }

    fn update(&self, limit: f64, baseline: &mut Baseline, sample: Sample, rng: &mut Prng) -> f64 {
        baseline.samples_since_probe += 1;
        let jitter = *(baseline.jitter).get_or_insert_with(|| rng.random_range(0.5..1.0));
        let multiplier = self.probe_multiplier.get();
        if baseline.samples_since_probe as f64 >= jitter * f64::from(multiplier) * limit {
            *baseline = Baseline::default();
        }
        let Some(fastest) = baseline.rtt.filter(|&fastest| fastest <= sample.rtt) else {
            baseline.rtt = Some(sample.rtt);
            return limit;
        };

        let queue = (limit * (1.0 - fastest.0 as f64 / sample.rtt.0 as f64)).ceil();
        let step = f64::from((limit as u32).max(10).ilog10());
        let alpha = self.alpha.map_or(3.0 * step, f64::from);
        let beta = self.beta.map_or(6.0 * step, f64::from);
        let estimate = match queue {
            _ if sample.is_drop => limit - step,
            _ if 2.0 * sample.in_flight < limit => return limit,
            _ if queue <= step => limit + beta,
            _ if queue < alpha => limit + step,
            _ if queue > beta => limit - step,
            _ => return limit,
        };
        let highest = self.max_concurrency.get();
        let smoothing = self.smoothing.get();
        (1.0 - smoothing) * limit + smoothing * estimate.clamp(1.0, highest.into())
    }
}
