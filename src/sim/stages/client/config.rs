//! The keys of `[client]`, which each call between services has too.

use rand::{Rng, RngExt};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Invalid, SpecError, Table};
use crate::units::{Nanos, Period, Share};

const MAX_RETRIES: u32 = 100;
const MAX_HEDGES: u32 = 100;

/// How a backoff is randomised.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Jitter {
    #[default]
    None,
    /// From nothing to the whole backoff.
    Full,
    /// From half to the whole backoff.
    Equal,
    /// From `backoff` to three times the previous pause.
    Decorrelated,
}

/// How clients behave.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
pub struct ClientConfig {
    /// How long one attempt may take, limiter waits included. The backend still does the work.
    pub timeout: Option<Period>,
    /// How often to try again after a rejection, drop, error or timeout.
    #[serde(default)]
    #[schemars(range(max = MAX_RETRIES))]
    pub retries: u32,
    /// The pause before the first retry, doubled for each later one.
    #[serde(default)]
    backoff: Nanos,
    /// The longest pause.
    max_backoff: Option<Nanos>,
    #[serde(default)]
    jitter: Jitter,
    /// The retries and hedges of all clients together, as a share of their requests.
    pub(super) budget: Option<Share>,
    /// After a rejection, wait at least until the limiter would admit the request.
    #[serde(default)]
    pub retry_after: bool,
    /// While no answer has come, send another copy this often.
    pub hedge: Option<Period>,
    /// The most copies that `hedge` adds: 1 by default. 0 turns hedging off.
    hedges: Option<u32>,
    /// Tell the services when the client stops waiting, so that they skip the work that is left.
    #[serde(default)]
    pub propagate_deadline: bool,
}

impl ClientConfig {
    pub fn read(table: &mut Table) -> Result<Self, SpecError> {
        let mut config: Self = table.finish()?;
        config.hedge = config.hedge.filter(|_| config.hedges != Some(0));
        config
            .validate()
            .map_err(|invalid| table.error_for(invalid))?;
        Ok(config)
    }

    fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.retries <= MAX_RETRIES,
            "retries",
            "is above the limit of 100",
        )?;
        Invalid::unless(
            self.hedges() <= MAX_HEDGES,
            "hedges",
            "is above the limit of 100",
        )?;
        Invalid::unless(
            self.hedges.unwrap_or(0) == 0 || self.hedge.is_some(),
            "hedges",
            "give `hedge` too, to say when a copy is sent",
        )?;
        Invalid::unless(
            self.max_backoff.is_none_or(|most| most >= self.backoff),
            "max_backoff",
            "is shorter than `backoff`",
        )
    }

    pub fn has_unused_jitter(&self) -> bool {
        self.jitter != Jitter::None && self.backoff == Nanos::ZERO
    }

    /// Whether what happens to an attempt changes what the client does.
    pub fn reacts(&self) -> bool {
        self.timeout.is_some() || self.max_attempts() > 1
    }

    /// The most attempts at one request.
    pub fn max_attempts(&self) -> u32 {
        (self.retries + 1) * (self.hedges() + 1)
    }

    /// The most attempts for each request that can be kept up, which a budget lowers.
    pub fn sustained_attempts(&self) -> f64 {
        let most = f64::from(self.max_attempts());
        self.budget
            .map_or(most, |share| most.min(1.0 + share.get()))
    }

    pub fn hedges(&self) -> u32 {
        self.hedge.map_or(0, |_| self.hedges.unwrap_or(1))
    }

    /// The pause before the next retry, after so many `retries` and a `previous` pause.
    pub(super) fn backoff(&self, retries: u32, previous: Nanos, rng: &mut impl Rng) -> Nanos {
        let most = self.max_backoff.unwrap_or(Nanos::NEVER);
        let doubled = self
            .backoff
            .saturating_mul(2u64.saturating_pow(retries))
            .min(most);
        let mut between = |low: Nanos, high: Nanos| Nanos(rng.random_range(low.0..=high.0));
        match self.jitter {
            Jitter::None => doubled,
            Jitter::Full => between(Nanos::ZERO, doubled),
            Jitter::Equal => between(Nanos(doubled.0 / 2), doubled),
            Jitter::Decorrelated => {
                between(self.backoff, previous.max(self.backoff).saturating_mul(3)).min(most)
            }
        }
    }
}
