//! How long a client waits, and when it tries again.

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Invalid, SpecError, Table};
use crate::rng::Seed;
use crate::units::{Nanos, Period, Share};

const MAX_RETRIES: u32 = 100;

/// The retries that a budget starts with, and the most that it saves up.
const BUDGET_RESERVE: f64 = 10.0;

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
    /// The retries of all clients together, as a share of their requests.
    budget: Option<Share>,
    /// After a rejection, wait at least until the limiter would admit the request.
    #[serde(default)]
    pub retry_after: bool,
}

impl ClientConfig {
    pub fn read(table: &mut Table) -> Result<Self, SpecError> {
        let config: Self = table.finish()?;
        Invalid::unless(
            config.retries <= MAX_RETRIES,
            "retries",
            "is above the limit of 100",
        )
        .and(Invalid::unless(
            config.max_backoff.is_none_or(|most| most >= config.backoff),
            "max_backoff",
            "is shorter than `backoff`",
        ))
        .map_err(|invalid| table.blame(invalid))?;
        Ok(config)
    }

    pub fn jitters_nothing(&self) -> bool {
        self.jitter != Jitter::None && self.backoff == Nanos::ZERO
    }

    /// Whether what happens to an attempt changes what the client does.
    pub fn reacts(&self) -> bool {
        self.timeout.is_some() || self.retries > 0
    }
}

/// All the clients of a run.
pub struct Client {
    pub config: ClientConfig,
    saved_retries: f64,
    seed: Seed,
}

impl Client {
    pub fn new(config: ClientConfig, seed: Seed) -> Self {
        Self {
            config,
            saved_retries: BUDGET_RESERVE,
            seed: seed.named("jitter"),
        }
    }

    /// A new request earns part of a retry.
    #[inline]
    pub fn earn(&mut self) {
        if let Some(budget) = self.config.budget {
            self.saved_retries = (self.saved_retries + budget.get()).min(BUDGET_RESERVE);
        }
    }

    /// Takes a retry from the budget, if there is one to take.
    #[inline]
    pub fn spend(&mut self) -> bool {
        let affordable = self.saved_retries >= 1.0;
        if affordable && self.config.budget.is_some() {
            self.saved_retries -= 1.0;
        }
        affordable
    }

    /// The pause after a failed `attempt`, which followed a pause of `previous`.
    pub fn pause(&self, request: u64, attempt: u32, previous: Nanos) -> Nanos {
        let ClientConfig {
            backoff,
            max_backoff,
            jitter,
            ..
        } = self.config;
        let most = max_backoff.unwrap_or(Nanos::NEVER);
        let doubled = backoff
            .saturating_mul(2u64.saturating_pow(attempt))
            .min(most);
        let between = |low: Nanos, high: Nanos| {
            Nanos(
                self.seed
                    .rng_for(request, attempt)
                    .random_range(low.0..=high.0),
            )
        };
        match jitter {
            Jitter::None => doubled,
            Jitter::Full => between(Nanos::ZERO, doubled),
            Jitter::Equal => between(Nanos(doubled.0 / 2), doubled),
            Jitter::Decorrelated => {
                between(backoff, previous.max(backoff).saturating_mul(3)).min(most)
            }
        }
    }
}
