//! The keys of a server: its workers, its queue and its replicas.

use std::num::{NonZeroU16, NonZeroU32};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Invalid;
use crate::sim::balancer::{Balance, check_replicas};
use crate::sim::overrun::MAX_QUEUE;
use crate::traffic::TimeDistribution;
use crate::units::{Cost, Nanos, Period};

const MAX_WORKERS: u32 = 1_000_000;

/// Which waiting call gets the next free worker.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Discipline {
    /// The oldest.
    #[default]
    Fifo,
    /// The newest.
    Lifo,
    /// The newest once the queue has not been empty for `interval`, and otherwise the oldest.
    AdaptiveLifo,
    /// The oldest, but calls that have waited twice `target` are dropped while the queue stands.
    Codel,
    /// The oldest of the first class in `priority` that has one.
    Priority,
    /// Nobody waits: all calls that are present share the workers equally.
    Shared,
}

impl Discipline {
    /// Whether a key of a service has an effect under this discipline.
    pub fn uses(self, key: &str) -> bool {
        match key {
            "priority" => self == Self::Priority,
            "target" => self == Self::Codel,
            "interval" => matches!(self, Self::Codel | Self::AdaptiveLifo),
            "max_wait" => self != Self::Shared,
            _ => true,
        }
    }
}

/// A pool of workers behind a queue.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub struct ServerConfig {
    /// How many calls each replica serves at once.
    pub workers: NonZeroU32,
    /// How many calls may wait for a worker at each replica: any number by default.
    pub queue: Option<u64>,
    /// How long it works on a call.
    pub service: TimeDistribution,
    /// Whether the service time is multiplied by the request's cost.
    #[serde(default)]
    pub(super) per_cost: bool,
    /// How many copies of the service run: 1 by default.
    replicas: Option<NonZeroU16>,
    pub balance: Option<Balance>,
    #[serde(default)]
    pub discipline: Discipline,
    /// For `priority`: classes, the most important first. The others come last.
    #[serde(default)]
    pub priority: Vec<String>,
    /// For `codel`: the wait that the queue aims to stay under, 5ms by default.
    pub target: Option<Period>,
    /// For `codel` and `adaptive-lifo`: how long a queue must last to count, 100ms by default.
    pub interval: Option<Period>,
    /// A call that has not begun after this long is dropped.
    pub max_wait: Option<Period>,
    /// Whether it makes all its calls at once and waits for all, instead of one after another.
    #[serde(default)]
    pub parallel: bool,
    /// Whether it holds its worker until its calls are answered: true by default.
    blocking: Option<bool>,
}

impl ServerConfig {
    pub fn replicas(&self) -> u16 {
        self.replicas.map_or(1, NonZeroU16::get)
    }

    /// The workers of all replicas together.
    pub fn total_workers(&self) -> NonZeroU32 {
        self.workers
            .saturating_mul(self.replicas.map_or(NonZeroU32::MIN, Into::into))
    }

    /// Whether a call holds its worker while it waits for other services. Under the discipline
    /// `shared` it never does, because the workers stand for processors.
    #[inline]
    pub fn is_blocking(&self) -> bool {
        self.blocking.unwrap_or(true) && self.discipline != Discipline::Shared
    }

    /// Multiplies a service time by the request's cost, if `per_cost` is set.
    #[inline]
    pub(super) fn for_cost(&self, time: Nanos, cost: impl Fn() -> Cost) -> Nanos {
        if self.per_cost {
            time.saturating_mul(cost().into())
        } else {
            time
        }
    }

    /// Drops the keys that its discipline does not use, which a policy may have inherited.
    pub fn without_unused_keys(mut self) -> Self {
        if !self.discipline.uses("priority") {
            self.priority.clear();
        }
        self.max_wait = self.max_wait.filter(|_| self.discipline.uses("max_wait"));
        self
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless(
            self.workers.get() <= MAX_WORKERS,
            "workers",
            "is above the limit of 1,000,000",
        )?;
        Invalid::unless(
            self.queue.is_none_or(|queue| queue <= MAX_QUEUE),
            "queue",
            "is above the limit of 50,000,000",
        )?;
        check_replicas(self.replicas())?;
        Invalid::unless(
            self.balance.is_none() || self.replicas.is_some(),
            "balance",
            "it has no effect without `replicas`",
        )?;
        Invalid::unless(
            self.discipline != Discipline::Priority || !self.priority.is_empty(),
            "discipline",
            "list the classes in `priority`, the most important first",
        )
    }
}
