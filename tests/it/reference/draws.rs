//! The random draws. Only here does the model share code with the engine, to get the same numbers.

use std::ops::RangeInclusive;

use limsim::rng::Seed;
use rand::{Rng, RngExt};
use rand_distr::{Distribution, Exp1};

use super::system::{Request, Time};

/// The draws for one attempt of one request.
#[derive(Clone, Copy)]
pub struct Draws {
    pub seed: Seed,
    pub request: Request,
    pub attempt: u32,
}

impl Draws {
    fn rng(&self, purpose: &str) -> impl Rng {
        (self.seed.named(purpose)).rng_for(self.request.number, self.attempt)
    }

    pub fn service_time(&self, mean: Time) -> Time {
        let unit: f64 = Exp1.sample(&mut self.rng("service"));
        (unit * mean as f64).round() as Time
    }

    pub fn fails(&self, chance: f64) -> bool {
        self.rng("errors").random::<f64>() < chance
    }

    pub fn pause(&self, range: RangeInclusive<Time>) -> Time {
        self.rng("jitter").random_range(range)
    }

    /// A number from 0 to 1 that is the same for all attempts of the request.
    fn for_request(&self, purpose: &str) -> f64 {
        (self.seed.named(purpose).rng_for(self.request.number, 0)).random()
    }

    pub fn is_cached(&self, hit_ratio: f64) -> bool {
        self.for_request("cache") < hit_ratio
    }

    pub fn is_called(&self, share: f64) -> bool {
        self.for_request("share") < share
    }

    /// The request number from which the draws of the attempt's `nth` call follow.
    pub fn call_number(&self, nth: u32) -> u64 {
        let step = self.seed.named("call").rng_for(nth.into(), 0).next_u64() | 1;
        let offset = step.wrapping_mul(2 * u64::from(self.attempt) + 1);
        self.request.number.wrapping_add(offset)
    }

    pub fn two_replicas(&self, replicas: u32) -> [u32; 2] {
        let mut rng = self.rng("balance");
        [(); 2].map(|()| rng.random_range(0..replicas))
    }

    pub fn random_replica(&self, limiter: &str, replicas: u32) -> u32 {
        self.rng(limiter).random_range(0..replicas)
    }

    pub fn sticky_replica(&self, limiter: &str, replicas: u32) -> u32 {
        let client = self.request.source as u64;
        (self.seed.named(limiter).rng_for(client, 0)).random_range(0..replicas)
    }
}
