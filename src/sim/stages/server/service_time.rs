//! How long the backend works on a request.

use std::ops::Range;

use rand_distr::{Distribution, Exp1, StandardNormal};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Invalid;
use crate::rng::Seed;
use crate::units::{Nanos, Period};

/// The standard normal distribution's 99th percentile.
const Z_99: f64 = 2.326_347_874_040_841;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Family {
    Constant,
    Exponential,
    Lognormal,
}

/// How long the backend works on a request.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub struct ServiceConfig {
    distribution: Family,
    mean: Period,
    /// The 99th percentile of a lognormal distribution.
    p99: Option<Period>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "ServiceConfig")]
pub enum ServiceTime {
    Constant(Nanos),
    Exponential { mean: f64 },
    Lognormal { mu: f64, sigma: f64 },
}

impl TryFrom<ServiceConfig> for ServiceTime {
    type Error = Invalid;

    fn try_from(config: ServiceConfig) -> Result<Self, Invalid> {
        let mean = config.mean.get().0 as f64;
        match (config.distribution, config.p99) {
            (Family::Constant, None) => Ok(Self::Constant(config.mean.get())),
            (Family::Exponential, None) => Ok(Self::Exponential { mean }),
            (Family::Lognormal, Some(p99)) => {
                // ln(p99 / mean) = z σ − σ² / 2, of whose two roots the smaller is the usual one.
                let discriminant = Z_99 * Z_99 - 2.0 * libm::log(p99.get().0 as f64 / mean);
                Invalid::unless(
                    p99 > config.mean && discriminant >= 0.0,
                    "p99",
                    "a lognormal's p99 lies between 1 and 14.9 times its mean",
                )?;
                let sigma = Z_99 - discriminant.sqrt();
                Ok(Self::Lognormal {
                    mu: libm::log(mean) - sigma * sigma / 2.0,
                    sigma,
                })
            }
            (Family::Lognormal, None) => {
                Err(Invalid::new("p99", "a lognormal distribution needs one"))
            }
            (_, Some(_)) => Err(Invalid::new(
                "p99",
                "only a lognormal distribution takes one",
            )),
        }
    }
}

/// The service times of a batch's first attempts, drawn ahead on the generator's thread because it
/// is otherwise idle.
#[derive(Debug, Default)]
pub struct DrawnServiceTimes {
    distribution: Option<ServiceTime>,
    first: u64,
    times: Vec<Nanos>,
}

impl DrawnServiceTimes {
    pub fn draw(&mut self, service: ServiceTime, seed: Seed, requests: Range<u64>) {
        (self.distribution, self.first) = (Some(service), requests.start);
        let seed = ServiceTime::seed(seed);
        self.times.clear();
        self.times
            .extend(requests.map(|request| service.draw(seed, request, 0)));
    }

    /// Becomes a copy of `other`, if that was drawn from the distribution `service`.
    pub fn copy_if_for(&mut self, service: ServiceTime, other: &Self) {
        if other.distribution == Some(service) {
            self.first = other.first;
            self.times.clone_from(&other.times);
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, request: u64, attempt: u32) -> Option<Nanos> {
        let index = usize::try_from(request.wrapping_sub(self.first)).ok()?;
        self.times.get(index).copied().filter(|_| attempt == 0)
    }
}

impl ServiceTime {
    /// The branch of a run's seed that [`Self::draw`] takes.
    pub(super) fn seed(run: Seed) -> Seed {
        run.named("service")
    }

    #[inline(always)]
    pub(super) fn draw(self, seed: Seed, request: u64, attempt: u32) -> Nanos {
        match self {
            Self::Constant(time) => time,
            Self::Exponential { mean } => {
                let unit: f64 = Exp1.sample(&mut seed.rng_for(request, attempt));
                Nanos::nearest(unit * mean)
            }
            Self::Lognormal { mu, sigma } => {
                let z: f64 = StandardNormal.sample(&mut seed.rng_for(request, attempt));
                Nanos::nearest(libm::exp(mu + sigma * z))
            }
        }
    }
}
