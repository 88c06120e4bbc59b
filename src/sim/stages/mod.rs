//! The stages that a policy is made of, one in each file.

mod adaptive;
mod behaviour;
mod breaker;
mod call_window;
mod challenge;
mod client;
mod client_throttle;
mod concurrency;
mod fallback;
mod hop;
mod load_balancer;
mod netflix_aimd;
mod netflix_gradient2;
mod netflix_vegas;
mod network;
mod rate_limit;
mod replicas;
mod resilience4j_breaker;
mod server;

pub(super) use client::Client;
pub use client::{CallConfig, ClientConfig};
pub(super) use load_balancer::LoadBalancer;
pub(super) use network::Network;
pub use server::{Discipline, Effect, Fault, ServerConfig};
pub(super) use server::{FaultConfig, Faults, FifoServer, Replica};

use std::sync::Arc;

use super::StageSpec;
use super::registration::{Registration, register, register_product};
use crate::config::{SpecError, Table};
use crate::limiter::AlgorithmConfig;
use crate::request::KeyBy;

/// The values of `algorithm` that are not rate limiters.
pub const STAGES: &[Registration] = &[
    register::<concurrency::ConcurrencyConfig>("concurrency"),
    register::<breaker::BreakerConfig>("breaker"),
    register_product::<netflix_aimd::AimdConfig>("netflix-aimd"),
    register_product::<netflix_gradient2::Gradient2Config>("netflix-gradient2"),
    register_product::<netflix_vegas::VegasConfig>("netflix-vegas"),
    register_product::<resilience4j_breaker::Resilience4jConfig>("resilience4j-breaker"),
    register::<client_throttle::ThrottleConfig>("client-throttle"),
    register::<fallback::FallbackConfig>("fallback"),
    register::<hop::Hop>("hop"),
    register::<behaviour::BehaviourConfig<false>>("behaviour"),
    register::<challenge::ChallengeConfig>("challenge"),
    register::<behaviour::BehaviourConfig<true>>("diversion"),
];

impl StageSpec {
    /// Reads a `[[limiter]]` table. `default_key` is for a limiter or defence that names no key.
    pub fn read(mut table: Table, default_key: Option<&KeyBy>) -> Result<Self, SpecError> {
        let stages = STAGES.iter().map(|stage| stage.name);
        let names: Vec<_> = AlgorithmConfig::NAMES
            .iter()
            .copied()
            .chain(stages)
            .collect();
        let algorithm = table.choice("algorithm", &names)?;
        Self::read_with(table, algorithm, default_key, |table| {
            match STAGES.iter().find(|stage| stage.name == algorithm) {
                Some(stage) => (stage.read)(stage.name, table),
                None => Ok(Arc::new(AlgorithmConfig::read(algorithm, table)?)),
            }
        })
    }
}
