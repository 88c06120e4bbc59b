//! A random length of time, such as a service time or a think time.

use rand_distr::{Distribution, Exp1, StandardNormal};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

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

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DistributionKeys {
    distribution: Family,
    mean: Period,
    /// The 99th percentile of a lognormal distribution.
    p99: Option<Period>,
}

/// A fixed duration, or a table with a `distribution` and its `mean`.
#[derive(Debug, Clone, Copy, PartialEq, JsonSchema)]
#[schemars(with = "Spellings")]
pub enum TimeDistribution {
    Constant(Nanos),
    Exponential { mean: f64 },
    Lognormal { mu: f64, sigma: f64 },
}

/// The two ways to write a [`TimeDistribution`], for the schema.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code)]
enum Spellings {
    Duration(Nanos),
    Table(DistributionKeys),
}

impl Default for TimeDistribution {
    fn default() -> Self {
        Self::Constant(Nanos::ZERO)
    }
}

impl TryFrom<DistributionKeys> for TimeDistribution {
    type Error = Invalid;

    fn try_from(config: DistributionKeys) -> Result<Self, Invalid> {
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

impl<'de> Deserialize<'de> for TimeDistribution {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrTable)
    }
}

struct TextOrTable;

impl<'de> Visitor<'de> for TextOrTable {
    type Value = TimeDistribution;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("a duration, or a table with the keys distribution, mean and p99")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        text.parse()
            .map(TimeDistribution::Constant)
            .map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Self::Value, A::Error> {
        let keys = DistributionKeys::deserialize(de::value::MapAccessDeserializer::new(keys))?;
        keys.try_into().map_err(de::Error::custom)
    }
}

impl TimeDistribution {
    /// The time for one attempt at the request with this number.
    #[inline(always)]
    pub fn draw(self, seed: Seed, request: u64, attempt: u32) -> Nanos {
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
