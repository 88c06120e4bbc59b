//! The stages that a policy is made of, one in each file.

mod adaptive;
mod balancer;
mod behaviour;
mod breaker;
mod call_window;
mod challenge;
mod client;
mod client_throttle;
mod concurrency;
mod fallback;
mod hop;
mod netflix_aimd;
mod netflix_gradient2;
mod netflix_vegas;
mod network;
mod rate_limit;
mod replicas;
mod resilience4j_breaker;
mod server;

pub(super) use balancer::{Balancer, LoadBalancer};
pub(super) use client::Client;
pub use client::ClientConfig;
pub(super) use network::Network;
pub use replicas::Replication;
pub use server::{Discipline, DrawnServiceTimes, Effect, Fault, ServerConfig};
pub(super) use server::{Faults, FifoServer, MAX_QUEUE, Replica};

use super::registration::{Registration, register, register_product};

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
