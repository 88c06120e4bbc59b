//! The keys that spread a rate limiter over replicas.

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Deserialize;

use super::balancer::{Balance, check_replicas};
use crate::config::Invalid;
use crate::units::Nanos;

/// The keys that spread a rate limiter over replicas.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Replication {
    /// Run as this many replicas, each with the full limit.
    replicas: Option<NonZeroU16>,
    pub(super) balance: Option<Balance>,
    /// How often replicas are charged for what the others admitted. With 0 they share one count.
    pub sync: Option<Nanos>,
}

impl Replication {
    pub fn replicas(&self) -> u16 {
        self.replicas.map_or(1, NonZeroU16::get)
    }

    pub(super) fn validate(&self, is_rate_limiter: bool) -> Result<(), Invalid> {
        check_replicas(self.replicas())?;
        Invalid::unless(
            self.replicas() == 1 || is_rate_limiter,
            "replicas",
            "only a rate limiter can have replicas",
        )?;
        Invalid::unless(
            !self.balance.is_some_and(Balance::follows_load),
            "balance",
            "only a service knows the load of its replicas",
        )?;
        for (key, is_set) in [
            ("balance", self.balance.is_some()),
            ("sync", self.sync.is_some()),
        ] {
            Invalid::unless(
                !is_set || self.replicas.is_some(),
                key,
                "it has no effect without `replicas`",
            )?;
        }
        Ok(())
    }
}
