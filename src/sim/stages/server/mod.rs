//! The backend: a pool of workers behind a queue.

mod fault;
mod fifo;
mod service_time;
mod workers;

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

pub use fault::{Effect, Fault};
pub use fifo::FifoServer;
pub use service_time::{DrawnServiceTimes, ServiceTime};

use self::service_time::ServiceConfig;
use crate::config::{Invalid, SpecError, Table};

const MAX_WORKERS: u32 = 1_000_000;
/// The most attempts in a backend's queue.
pub const MAX_QUEUE: u64 = 50_000_000;

/// What serves the requests that the limiters release.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub struct BackendConfig {
    /// How many requests it serves at once.
    pub workers: NonZeroU32,
    /// How many may wait for a worker: any number by default.
    pub queue: Option<u64>,
    #[schemars(with = "ServiceConfig")]
    pub service: ServiceTime,
}

impl BackendConfig {
    pub fn read(table: &mut Table) -> Result<Self, SpecError> {
        // Read on its own first, so that a contradiction within it is shown at its line.
        table.value::<ServiceTime>("service")?;
        let config: Self = table.finish()?;
        Invalid::unless(
            config.workers.get() <= MAX_WORKERS,
            "workers",
            "is above the limit of 1,000,000",
        )
        .and(Invalid::unless(
            config.queue.is_none_or(|queue| queue <= MAX_QUEUE),
            "queue",
            "is above the limit of 50,000,000",
        ))
        .map_err(|invalid| table.error_for(invalid))?;
        Ok(config)
    }
}
