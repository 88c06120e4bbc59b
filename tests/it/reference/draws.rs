//! The random draws. Only here does the model share code with the engine, to get the same numbers.

use std::ops::RangeInclusive;

use limsim::rng::Seed;
use rand::RngExt;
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
    fn rng(&self, purpose: &str) -> impl rand::Rng {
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

    /// All attempts of a request get the same answer.
    pub fn is_cached(&self, hit_ratio: f64) -> bool {
        let first = Self {
            attempt: 0,
            ..*self
        };
        first.rng("cache").random::<f64>() < hit_ratio
    }

    pub fn random_replica(&self, limiter: &str, replicas: u32) -> u32 {
        self.rng(limiter).random_range(0..replicas)
    }

    pub fn sticky_replica(&self, limiter: &str, replicas: u32) -> u32 {
        let client = self.request.source as u64;
        (self.seed.named(limiter).rng_for(client, 0)).random_range(0..replicas)
    }
}
