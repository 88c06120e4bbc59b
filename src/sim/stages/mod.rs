//! The stages that a policy is made of, one in each file.

mod balancer;
mod behaviour;
mod breaker;
mod challenge;
mod client;
mod concurrency;
mod fallback;
mod hop;
mod network;
mod rate_limit;
mod replicas;
mod server;

pub(super) use balancer::{Balancer, LoadBalancer};
pub(super) use client::Client;
pub use client::ClientConfig;
pub(super) use network::Network;
pub use replicas::Replication;
pub use server::{Discipline, DrawnServiceTimes, Effect, Fault, ServerConfig};
pub(super) use server::{Faults, FifoServer, MAX_QUEUE, Replica};

use super::spec::{Registration, register};

/// The values of `algorithm` that are not rate limiters.
pub const STAGES: &[Registration] = &[
    register::<concurrency::ConcurrencyConfig>("concurrency"),
    register::<breaker::BreakerConfig>("breaker"),
    register::<fallback::FallbackConfig>("fallback"),
    register::<hop::Hop>("hop"),
    register::<behaviour::BehaviourConfig<false>>("behaviour"),
    register::<challenge::ChallengeConfig>("challenge"),
    register::<behaviour::BehaviourConfig<true>>("diversion"),
];
